"""Whether strict inequalities can hold together, by trying one rational point in each open cell that they cut out.

This is the open part of a cylindrical algebraic decomposition. As the last variable runs along a line, the order of the
polynomials' roots changes only where a leading coefficient, a discriminant or a resultant is 0. Those have one variable
fewer, and are treated in the same way.
"""

import itertools
from collections.abc import Iterable
from functools import lru_cache

from flint import arb, fmpq, fmpq_poly

from conic._regions.signs.polynomials import Conditions, Term, coefficients, sign_of, spend

_MAX_PROJECTED = 24
_MAX_DEGREE = 12
_MAX_ROOTS = 200
_MAX_LINES = 200

Point = dict[int, fmpq]


class UndecidedError(Exception):
    """The answer would take too long to find."""


def has_open_solution(strict: Conditions, zero: Term | None = None) -> bool:
    """Return whether the strict inequalities hold somewhere, and if `zero` is given, somewhere that it changes sign.

    Raises `UndecidedError` if there are too many cells.
    """
    terms = {*strict, zero} if zero else {*strict}
    order = _order_of_variables(terms, zero)
    levels = _project(terms, order)
    points: list[Point] = [{}]
    for _ in range(_MAX_LINES):
        if not points:
            return False
        point = points.pop()
        variable, level = order[len(point)], levels[len(point)]
        spend(sum(term.degree**2 for term in level))
        line = [point | {variable: value} for value in _between(real_roots(level, variable, point))]
        decided = [term for term in level if term in strict]
        inside = [each for each in line if all(_sign_at(term, each) in strict[term] for term in decided)]
        if variable != order[-1]:
            points += inside
        elif inside and zero is None:
            return True
        elif zero is not None:
            for left, right in itertools.pairwise(line):
                if left in inside and _sign_at(zero, left) != _sign_at(zero, right):
                    return True
    raise UndecidedError


def _order_of_variables(terms: set[Term], zero: Term | None) -> list[int]:
    """Return the variables in the order in which they get values. The last is of low degree, and occurs in `zero`."""

    def cost(variable: int) -> tuple[int, int, int]:
        degrees = [int(term.polynomial.degrees()[variable]) for term in terms]
        return max(degrees), sum(degrees), variable

    variables = frozenset().union(*(term.variables for term in terms))
    last = min(zero.variables if zero else variables, key=cost)
    return [*sorted(variables - {last}, key=cost, reverse=True), last]


def _project(terms: set[Term], order: list[int]) -> list[list[Term]]:
    """Return for each variable the polynomials whose roots cut its line, once the earlier variables have values."""
    levels = []
    for variable in reversed(order[1:]):
        level = [term for term in terms if variable in term.variables]
        if len(level) > _MAX_PROJECTED or any(term.degree > _MAX_DEGREE for term in level):
            raise UndecidedError
        spend(sum(term.degree for term in level) ** 2 // 4)
        terms = projected(terms, variable)
        levels.append(level)
    if sum(term.degree for term in terms) > _MAX_ROOTS:
        raise UndecidedError
    return [list(terms), *reversed(levels)]


def projected(terms: set[Term], variable: int) -> set[Term]:
    """Return polynomials without the variable. Where none of them is 0, the roots in the variable keep their order."""
    level = [term for term in terms if variable in term.variables]
    pairs = itertools.combinations_with_replacement(level, 2)
    return terms.difference(level).union(*(_shadow(first, second, variable) for first, second in pairs))


def real_roots(terms: Iterable[Term], variable: int, point: Point) -> list[tuple[fmpq, fmpq]]:
    """Return in rising order an interval around each real root, with the point's values put in for other variables."""
    factors = {factor for term in terms for factor in Term.of(term.polynomial.subs(point)).factors}
    return sorted(root for factor in factors for root in _real_roots(factor, variable))


@lru_cache(maxsize=2**15)
def _shadow(first: Term, second: Term, variable: int) -> list[Term]:
    """Return the factors that are 0 where roots in the variable meet, or where a polynomial's own roots escape."""
    if first != second:
        return Term.of(first.polynomial.resultant(second.polynomial, variable)).factors
    leading = coefficients(first.polynomial, variable)[-1]
    return Term.of(leading * first.polynomial.discriminant(variable)).factors


def _between(roots: list[tuple[fmpq, fmpq]]) -> list[fmpq]:
    """Return a number below the roots, one in each gap between them, and one above them."""
    if not roots:
        return [fmpq(0)]
    gaps = [_short_number(left[1], right[0]) for left, right in itertools.pairwise(roots)]
    return [fmpq(roots[0][0].floor() - 1), *gaps, fmpq(roots[-1][1].ceil() + 1)]


@lru_cache(maxsize=2**14)
def _real_roots(factor: Term, variable: int) -> list[tuple[fmpq, fmpq]]:
    """Return an interval around each real root of an irreducible polynomial in one variable."""
    numbers = [part.leading_coefficient() for part in coefficients(factor.polynomial, variable)]
    if factor.degree == 1:
        return [(-numbers[0] / numbers[1],) * 2]
    balls = [root.real for root, _ in fmpq_poly(numbers).complex_roots() if root.imag.is_zero()]
    return [(_exact(ball.lower()), _exact(ball.upper())) for ball in balls]


def _exact(number: arb) -> fmpq:
    mantissa, exponent = number.man_exp()
    return mantissa * fmpq(2) ** int(exponent)


def _short_number(low: fmpq, high: fmpq) -> fmpq:
    """Return a number with few binary digits strictly between two others."""
    if low >= high:
        raise UndecidedError  # Two roots are too close to be told apart.
    scale = 1
    while (number := fmpq((low * scale).floor() + 1, scale)) >= high:
        scale *= 2
    return number


def _sign_at(term: Term, point: Point) -> int:
    return sign_of(term.polynomial.subs(point).leading_coefficient())
