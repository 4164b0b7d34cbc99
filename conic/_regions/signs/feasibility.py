"""Whether conditions on signs can hold together at a real point.

"No" is always proved. "Yes" may also mean that no proof was found, which costs a formula a needless case but never
makes it wrong.

Strict inequalities are tried at one rational point in each open cell of a cylindrical algebraic decomposition. As the
last variable runs along a line, the order of the polynomials' roots changes only where a leading coefficient, a
discriminant or a resultant is 0. Those have one variable fewer, and are treated in the same way.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from flint import fmpq, fmpq_poly

from conic._regions.signs.polynomials import (
    ANY,
    NON_NEGATIVE,
    NON_POSITIVE,
    NON_ZERO,
    PARAMETERS,
    ZERO,
    Conditions,
    Polynomial,
    Signs,
    Term,
    both,
    coefficients,
    sign_of,
)

_MAX_DEGREE = 40
_Row = tuple[int, ...]
"""The coefficients of the parameters, and then the constant."""
_MAX_PROJECTED = 24
_MAX_PROJECTED_DEGREE = 12
_MAX_ROOTS = 200
_MAX_LINES = 200

Point = dict[int, fmpq]
_steps_left: ContextVar[float] = ContextVar("steps_left", default=math.inf)


class ExhaustedError(Exception):
    """The steps that were allowed have been spent. How long a proof takes cannot be told from its input."""


@contextmanager
def at_most(steps: int) -> Iterator[None]:
    """Allow so many steps within the block."""
    token = _steps_left.set(steps)
    try:
        yield
    finally:
        _steps_left.reset(token)


def spend(steps: int) -> None:
    """Count steps, of which each is about one operation on a short polynomial."""
    _steps_left.set(_steps_left.get() - steps)
    if _steps_left.get() < 0:
        raise ExhaustedError


def is_possible(conditions: Conditions) -> bool:
    """Return False if it is proved that no real point meets the conditions."""
    return all(conditions.values()) and _is_possible(frozenset(conditions.items()))


def implies(conditions: Conditions, term: Term, signs: Signs) -> bool:
    """Return whether it is proved that the term has one of the signs wherever the conditions hold."""
    return not is_possible(both(conditions, {term: ANY - signs}))


@lru_cache(maxsize=2**16)
def _is_possible(items: frozenset[tuple[Term, Signs]]) -> bool:
    spend(len(items))
    given = dict(sorted(items, key=lambda item: item[0].complexity))
    groups = _independent_groups(given)
    if len(groups) > 1:
        return all(map(is_possible, groups))
    known, products = _on_factors(given)
    if not all(known.values()) or not linear_part_is_possible(known):
        return False
    if products:
        if not is_possible(known):
            return False
        factor = max(next(iter(products)).factors, key=lambda each: len(known.get(each, ANY)))
        branches = sorted(known.get(factor, ANY), key=abs, reverse=True)
        return any(is_possible(known | products | {factor: frozenset({sign})}) for sign in branches)
    if solvable := _solvable(term for term, signs in known.items() if signs == ZERO):
        return _is_possible_on(*solvable, known)
    return _is_possible_inside_or_on_a_face(known)


def _independent_groups(conditions: Conditions) -> list[Conditions]:
    groups: list[tuple[frozenset[int], Conditions]] = []
    for term, signs in conditions.items():
        variables, group = term.variables, {term: signs}
        for other_variables, other in groups:
            if other_variables & term.variables:
                variables, group = variables | other_variables, other | group
        groups = [*(pair for pair in groups if not pair[0] & variables), (variables, group)]
    return [group for _, group in groups]


def _on_factors(conditions: Conditions) -> tuple[Conditions, Conditions]:
    """Return the conditions on irreducible polynomials, and those on products with several factors of unknown sign."""
    known: Conditions = {}
    products: Conditions = {}
    for term, signs in sorted(conditions.items(), key=lambda item: len(item[0].factors)):
        constant, powers = term.factored
        if 0 not in signs:
            known = both(known, dict.fromkeys(term.factors, NON_ZERO))
        choices = {factor: {sign**power for sign in known.get(factor, ANY)} for factor, power in powers}
        outcomes = {constant}
        for choice in choices.values():
            outcomes = {outcome * sign for outcome in outcomes for sign in choice}
        if outcomes <= signs:
            continue
        unknown = [(factor, power) for factor, power in powers if len(choices[factor]) > 1]
        if not outcomes & signs:
            return {term: frozenset()}, {}
        if len(unknown) > 1:
            products[term] = signs
            continue
        factor, power = unknown[0]
        rest = constant * math.prod(min(choice) for other, choice in choices.items() if other != factor)
        known[factor] = frozenset(sign for sign in known.get(factor, ANY) if rest * sign**power in signs)
    return known, products


def _solvable(equations: Iterable[Term]) -> tuple[Term, int] | None:
    """Return the simplest equation that is linear in some variable, with that variable."""
    options = [
        (coefficients(term.polynomial, variable)[1].total_degree(), term.complexity, variable, term)
        for term in equations
        for variable in term.variables
        if term.polynomial.degrees()[variable] == 1
    ]
    if not options:
        return None
    *_, variable, term = min(options, key=lambda option: option[:3])
    return term, variable


def _is_possible_on(equation: Term, variable: int, known: Conditions) -> bool:
    """Decide by solving `offset + slope * variable = 0`. Where the slope is 0, so must the offset be."""
    offset, slope = coefficients(equation.polynomial, variable)
    others = {term: signs for term, signs in known.items() if term != equation}
    solved = {Term.of(slope): NON_ZERO}
    for term, signs in others.items():
        if term.degree * equation.degree <= _MAX_DEGREE:
            solved = both(solved, {Term.of(_at_ratio(term.polynomial, variable, -offset, slope)): signs})
    if is_possible(solved):
        return True
    return not slope.is_constant() and is_possible(both(others, {Term.of(slope): ZERO, Term.of(offset): ZERO}))


def _at_ratio(polynomial: Polynomial, variable: int, top: Polynomial, bottom: Polynomial) -> Polynomial:
    """Return the value at variable = top / bottom, times an even power of `bottom` that clears the fractions."""
    spend(len(polynomial))
    parts = coefficients(polynomial, variable)
    even_degree = len(parts) // 2 * 2
    return sum(part * top**power * bottom ** (even_degree - power) for power, part in enumerate(parts))


def _is_possible_inside_or_on_a_face(known: Conditions) -> bool:
    """Decide with every weak inequality made strict, and then with each in turn made an equation."""
    weak = [term for term, signs in known.items() if signs in (NON_NEGATIVE, NON_POSITIVE)]
    if _is_possible_strictly(both(known, dict.fromkeys(weak, NON_ZERO))):
        return True
    for index, term in enumerate(weak):
        if is_possible(both(known, dict.fromkeys(weak[:index], NON_ZERO) | {term: ZERO})):
            return True
    return False


def _is_possible_strictly(known: Conditions) -> bool:
    """Decide where no inequality is weak, and no equation is linear in a variable."""
    if not linear_part_is_possible(known):
        return False
    equations = [term for term, signs in known.items() if signs == ZERO]
    alone = [term.variables for term in equations if len(term.variables) == 1]
    if len(set(alone)) < len(alone):
        return False  # Different irreducible polynomials in one variable share no root.
    # Where a polynomial is 0 is too thin to fill an open set, or the smooth part of where another one is 0.
    strict = {term: signs for term, signs in known.items() if len(signs) == 1 and signs != ZERO}
    try:
        if not equations:
            return all(term.degree == 1 for term in strict) or has_open_solution(strict)
        return all(has_open_solution(strict, term) or _may_be_singular(term, known) for term in equations)
    except UndecidedError:
        return True


def _may_be_singular(equation: Term, known: Conditions) -> bool:
    """Return whether the conditions may hold where the equation's polynomial is 0 without changing sign."""
    if len(equation.variables) == 1:
        return False
    slopes = {Term.of(equation.polynomial.derivative(variable)): ZERO for variable in equation.variables}
    # Other equations are left out, and so is this one unless it loses a variable. So the search ends.
    others = {term: signs for term, signs in known.items() if signs != ZERO}
    if any(slope.degree == 1 for slope in slopes):
        others[equation] = ZERO
    return is_possible(both(others, slopes))


def linear_part_is_possible(conditions: Conditions) -> bool:
    """Return whether the linear equations and inequalities alone have a solution, by Fourier-Motzkin elimination."""
    is_strict: dict[_Row, bool] = {}
    for term, signs in conditions.items():
        if term.degree == 1:
            for direction in (1, -1):
                if -direction not in signs:
                    is_strict[tuple(direction * entry for entry in _row(term))] = 0 not in signs
    for variable in PARAMETERS:
        is_strict = _without(variable, is_strict)
    return all(row[-1] > 0 if strict else row[-1] >= 0 for row, strict in is_strict.items())


def _without(variable: int, is_strict: dict[_Row, bool]) -> dict[_Row, bool]:
    """Return the inequalities that say that each lower bound on the variable is below each upper bound."""
    remaining = {row: strict for row, strict in is_strict.items() if row[variable] == 0}
    upper_bounds = [row for row in is_strict if row[variable] < 0]
    for lower in (row for row in is_strict if row[variable] > 0):
        for upper in upper_bounds:
            combined = [x * -upper[variable] + y * lower[variable] for x, y in zip(lower, upper, strict=True)]
            divisor = math.gcd(*combined) or 1
            row = tuple(entry // divisor for entry in combined)
            remaining[row] = is_strict[lower] or is_strict[upper] or remaining.get(row, False)
    return remaining


@lru_cache(maxsize=2**12)
def _row(term: Term) -> _Row:
    """Return the row of an irreducible factor of degree 1. A factor's coefficients are whole numbers."""
    row = [0] * (len(PARAMETERS) + 1)
    for powers, coefficient in term.polynomial.terms():
        row[powers.index(1) if any(powers) else -1] = int(coefficient)
    return tuple(row)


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
        if len(level) > _MAX_PROJECTED or any(term.degree > _MAX_PROJECTED_DEGREE for term in level):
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
    below = fmpq(roots[0][0].floor() - 1)
    above = fmpq(roots[-1][1].ceil() + 1)
    return [below, *gaps, above]


@lru_cache(maxsize=2**14)
def _real_roots(factor: Term, variable: int) -> list[tuple[fmpq, fmpq]]:
    """Return an interval around each real root of an irreducible polynomial in one variable."""
    numbers = [part.leading_coefficient() for part in coefficients(factor.polynomial, variable)]
    if factor.degree == 1:
        return [(-numbers[0] / numbers[1],) * 2]
    balls = [root.real for root, _ in fmpq_poly(numbers).complex_roots() if root.imag.is_zero()]
    return [(ball.lower().fmpq(), ball.upper().fmpq()) for ball in balls]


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
