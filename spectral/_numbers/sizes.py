"""How large a formula would be if it were multiplied out, found without doing so."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

MAX_ROOT_DEGREE = 16


class Size(NamedTuple):
    """Upper bounds for a formula written as one polynomial over another."""

    top_terms: int
    bottom_terms: int
    top_degree: int
    bottom_degree: int

    @property
    def terms(self) -> int:
        return max(self.top_terms, self.bottom_terms)

    @property
    def degree(self) -> int:
        return max(self.top_degree, self.bottom_degree)


@lru_cache(maxsize=4096)
def expanded_size(formula: sp.Expr) -> Size:
    """Return the size of a formula. Roots, pi and the values of functions count as symbols.

    >>> a, b = sp.symbols("a b")
    >>> expanded_size((a + b) ** 3 / (1 - a))
    Size(top_terms=4, bottom_terms=2, top_degree=3, bottom_degree=1)
    """
    if formula.is_Rational:
        return Size(1, 1, 0, 0)
    if formula.is_Add or formula.is_Mul:
        size, *others = map(expanded_size, formula.args)
        for other in others:
            size = _of_sum(size, other) if formula.is_Add else _of_product(size, other)
    elif formula.is_Pow and formula.exp.is_Rational:
        size = _of_power(expanded_size(formula.base), formula.exp.p)
    elif isinstance(formula, sp.exp):  # sympy works with exp(3*a/7) as the third power of exp(a/7).
        powers = (abs(term.as_coeff_Mul()[0].p) for term in sp.Add.make_args(formula.exp.expand()))
        return Size(1, 1, sum(powers), 0)
    else:
        return Size(1, 1, 1, 0)
    variables = len(formula.atoms(sp.Symbol, sp.NumberSymbol, sp.Function) | _roots(formula))
    return size._replace(
        top_terms=min(size.top_terms, math.comb(size.top_degree + variables, variables)),
        bottom_terms=min(size.bottom_terms, math.comb(size.bottom_degree + variables, variables)),
    )


def root_degree(formulas: Iterable[sp.Expr]) -> int:
    """Return a bound on the degree of the field that the formulas' roots span. Each square root doubles it."""
    degrees: dict[tuple[sp.Expr, int], int] = {}
    for formula in formulas:
        degrees |= {(root.base, root.exp.q): root.exp.q for root in _roots(formula)}
        for wave in formula.atoms(sp.sin, sp.cos):
            if (turns := wave.args[0] / sp.pi).is_Rational:
                degrees[turns, 1] = turns.q
    return math.prod(degrees.values())


def _roots(formula: sp.Expr) -> set[sp.Pow]:
    return {power for power in formula.atoms(sp.Pow) if power.exp.is_Rational and not power.exp.is_Integer}


def _of_sum(left: Size, right: Size) -> Size:
    return _of_product(left, right)._replace(
        top_terms=left.top_terms * right.bottom_terms + right.top_terms * left.bottom_terms,
        top_degree=max(left.top_degree + right.bottom_degree, right.top_degree + left.bottom_degree),
    )


def _of_product(left: Size, right: Size) -> Size:
    return Size(
        left.top_terms * right.top_terms,
        left.bottom_terms * right.bottom_terms,
        left.top_degree + right.top_degree,
        left.bottom_degree + right.bottom_degree,
    )


def _of_power(base: Size, exponent: int) -> Size:
    if exponent < 0:
        base, exponent = Size(base.bottom_terms, base.top_terms, base.bottom_degree, base.top_degree), -exponent
    return Size(
        math.comb(base.top_terms + exponent - 1, exponent),
        math.comb(base.bottom_terms + exponent - 1, exponent),
        base.top_degree * exponent,
        base.bottom_degree * exponent,
    )
