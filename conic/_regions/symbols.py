"""Between sympy's expressions and the polynomials whose signs decide a count."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import sympy as sp
from flint import fmpq

from conic._regions.signs.polynomials import (
    ANY,
    NEGATIVE,
    NON_NEGATIVE,
    NON_POSITIVE,
    NON_ZERO,
    ONE,
    PARAMETERS,
    POSITIVE,
    RING,
    SQUARE_ROOTS,
    ZERO,
    Conditions,
    Polynomial,
    Signs,
    Term,
    both,
    scaled,
    variables_of,
)
from spectral import InputError
from spectral._support import quoted

MAX_DEGREE = 12

_RELATIONS = {ZERO: sp.Eq, NON_ZERO: sp.Ne, POSITIVE: sp.Gt, NON_NEGATIVE: sp.Ge, NEGATIVE: sp.Lt, NON_POSITIVE: sp.Le}


class Ratio(NamedTuple):
    """One polynomial over another, which is not 0 in the domain."""

    top: Polynomial
    bottom: Polynomial = ONE

    def plus(self, other: "Ratio", times: int = 1) -> "Ratio":
        shared = self.bottom.gcd(other.bottom)
        own, others = self.bottom / shared, other.bottom / shared
        return Ratio(self.top * others + times * other.top * own, self.bottom * others)

    @property
    def signed(self) -> Polynomial:
        return self.top * self.bottom


class Symbols:
    """A user's symbols, and what reading expressions in them has shown that their values must satisfy."""

    def __init__(self, symbols: Iterable[sp.Symbol]) -> None:
        self.symbols = tuple(sorted(symbols, key=str))
        self.required: Conditions = {}
        """Conditions without which there is no count, such as that no denominator is 0."""
        self.radicands: list[Polynomial] = []
        """What stands under each square root."""
        names = [str(symbol) for symbol in self.symbols]
        if len(names) > len(PARAMETERS):
            raise InputError(f"regions are limited to {len(PARAMETERS)} symbols, and there are {len(names)}")
        for symbol in self.symbols:
            if names.count(str(symbol)) > 1:
                raise InputError(f"two symbols are called {quoted(symbol)} but have different assumptions; use one")
            if symbol.is_real is False:
                raise InputError(f"the symbol {quoted(symbol)} is not real")

    @property
    def assumed(self) -> Conditions:
        """The signs that the symbols were declared with, as by `positive=True`."""
        conditions = {}
        for variable, symbol in enumerate(self.symbols):
            possible = {-1: symbol.is_negative, 0: symbol.is_zero, 1: symbol.is_positive}
            signs = frozenset(sign for sign, holds in possible.items() if holds is not False)
            if signs != ANY:
                conditions[Term.of(RING.gen(variable))] = signs
        return conditions

    def require(self, polynomial: Polynomial, signs: Signs) -> None:
        """Leave out of the domain the points where a polynomial without square roots has none of the signs."""
        self.required = both(self.required, {Term.of(polynomial): signs})

    def read(self, expression: sp.Expr) -> Ratio:
        """Return an expression as a ratio. Nothing is cancelled, so it stays undefined where it divides by 0."""
        if expression.has(sp.I):
            raise InputError(f"{quoted(expression)} is complex, and regions need real eigenvalues in closed form")
        if expression.is_Rational:
            return Ratio(RING.constant(fmpq(int(expression.p), int(expression.q))))
        if expression in self.symbols:
            return Ratio(RING.gen(self.symbols.index(expression)))
        if expression.is_Add:
            return _within_limit(reduce(Ratio.plus, map(self.read, expression.args)), expression)
        if expression.is_Mul:
            tops, bottoms = zip(*map(self.read, expression.args), strict=True)
            return _within_limit(Ratio(math.prod(tops), math.prod(bottoms)), expression)
        if isinstance(expression, sp.Abs):
            return self._power(sp.Pow(expression.args[0], 2, evaluate=False), sp.S.Half)
        if expression.is_Pow and (2 * expression.exp).is_Integer:
            return self._power(*expression.args)
        raise InputError(
            f"regions take + - * /, whole powers and square roots, but not {quoted(expression)}; "
            "give it a symbol of its own, and substitute it in the result"
        )

    def square_root(self, radicand: Polynomial) -> Polynomial:
        """Return the variable that stands for the square root of a polynomial."""
        if radicand not in self.radicands:
            if len(self.radicands) == len(SQUARE_ROOTS):
                raise InputError(f"regions are limited to {len(SQUARE_ROOTS)} different square roots")
            self.radicands.append(radicand)
        return RING.gen(SQUARE_ROOTS[self.radicands.index(radicand)])

    def expression(self, polynomial: Polynomial) -> sp.Expr:
        """Return a polynomial in the user's symbols."""
        meanings = dict(enumerate(self.symbols))
        for variable in variables_of(polynomial).intersection(SQUARE_ROOTS):
            meanings[variable] = sp.sqrt(self.expression(self.radicands[SQUARE_ROOTS.index(variable)]))
        terms = []
        for powers, number in polynomial.terms():
            factors = (meaning ** int(powers[variable]) for variable, meaning in meanings.items())
            terms.append(sp.Mul(sp.Rational(int(number.p), int(number.q)), *factors))
        return sp.Add(*terms)

    def relation(self, term: Term, signs: Signs) -> sp.Rel:
        """Return a condition as one would write it: a + b <= 1, a = b, q > 1/3."""
        whole = self.expression(term.polynomial)
        if len(term.factors) > 1:
            return _RELATIONS[signs](sp.factor(whole), 0, evaluate=False)
        constant, rest = whole.as_coeff_Add()
        size = rest.as_content_primitive()[0] * (-1 if rest.could_extract_minus_sign() else 1)
        left, right = sp.expand(rest / size), -constant / size
        if right == 0:
            right = -sp.Add(*(part for part in sp.Add.make_args(left) if part.could_extract_minus_sign()))
            left += right
        return _RELATIONS[scaled(signs, int(sp.sign(size)))](left, right, evaluate=False)

    def relations(self, conditions: Conditions) -> list[sp.Rel]:
        """Return each condition as one would write it, the simplest first."""
        return [self.relation(term, conditions[term]) for term in sorted(conditions, key=lambda term: term.complexity)]

    def _power(self, base: sp.Expr, exponent: sp.Rational) -> Ratio:
        top, bottom = _within_limit(self.read(base), base, exponent)
        if exponent < 0:
            if not is_plain(top):
                raise InputError(f"regions need the denominator of {quoted(base**exponent)} without its square root")
            self.require(top, NON_ZERO)
            top, bottom = bottom, top
        if not exponent.is_Integer:
            top, bottom = self.square_root(top * bottom**3), bottom**2
        return Ratio(top ** abs(exponent.p), bottom ** abs(exponent.p))


def is_plain(polynomial: Polynomial) -> bool:
    """Return whether it holds no square root."""
    return variables_of(polynomial).issubset(PARAMETERS)


def _within_limit(ratio: Ratio, expression: sp.Expr, power: sp.Rational = sp.S.One) -> Ratio:
    if abs(power) * max(ratio.top.total_degree(), ratio.bottom.total_degree()) > MAX_DEGREE:
        past = quoted(expression**power)
        raise InputError(f"regions are limited to expressions of degree {MAX_DEGREE}, which {past} is past")
    return ratio
