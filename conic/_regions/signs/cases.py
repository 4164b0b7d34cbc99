"""Running a computation on symbols, again for each answer wherever it asks for a sign that is open, and then saying
the cases with fewer conditions. Each step is proved, so no point changes its value.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeVar

from flint import fmpq

from conic._regions.signs.feasibility import implies, is_possible
from conic._regions.signs.polynomials import (
    ANY,
    NEGATIVE,
    NON_NEGATIVE,
    NON_POSITIVE,
    NON_ZERO,
    POSITIVE,
    RING,
    SQUARE_ROOTS,
    ZERO,
    Conditions,
    Polynomial,
    Signs,
    Term,
    both,
    coefficients,
    scaled,
    sign_of,
    value_at,
    variables_of,
)

Outcome = TypeVar("Outcome")


class Case:
    """A set of points in the domain, which shrinks until each question has one answer on all of it.

    If a point is given, it shrinks to the part that holds that point.
    """

    def __init__(self, domain: Conditions, radicands: Sequence[Polynomial], point: Sequence[fmpq] = ()) -> None:
        self.conditions: Conditions = {}
        """What sets the case apart within the domain."""
        self.alternatives: list[Case] = []
        """The parts that were split off."""
        self._domain, self._radicands, self._point = domain, radicands, point
        self._proved: Conditions = dict(domain)

    def sign(self, polynomial: Polynomial) -> int:
        return 0 if self.is_zero(polynomial) else 1 if self.has_sign(polynomial, POSITIVE) else -1

    def is_zero(self, polynomial: Polynomial) -> bool:
        if parts := self._split_at_root(polynomial):
            return self.is_zero(self._norm(polynomial)) and self.has_sign(parts[0] * parts[1], NON_POSITIVE)
        return polynomial.is_zero() or not all(self._ask(factor, NON_ZERO) for factor in Term.of(polynomial).factors)

    def are_zero(self, polynomials: Iterable[Polynomial]) -> bool:
        """Return whether all are 0. Common factors are asked about first, which makes far fewer cases."""
        entries = [entry for entry in polynomials if not entry.is_zero()]
        if not entries:
            return True
        if any(map(self._split_at_root, entries)):
            return self.are_zero(map(self._norm, entries)) and all(map(self.is_zero, entries))
        common = reduce(Polynomial.gcd, entries)
        if self.is_zero(common):
            return True
        rest = sorted({Term.of(entry / common) for entry in entries}, key=lambda term: term.complexity)
        if not is_possible(both(both(self._domain, self.conditions), dict.fromkeys(rest, ZERO))):
            return False
        return all(self.is_zero(term.polynomial) for term in rest)

    def has_sign(self, polynomial: Polynomial, signs: Signs) -> bool:
        """Return whether the polynomial has one of the signs. It may hold square roots that are real here."""
        if parts := self._split_at_root(polynomial):
            plain, weight, radicand = parts
            first, second = self.sign(plain), self.sign(weight * radicand)
            return (first * self.sign(self._norm(polynomial)) if first * second < 0 else first or second) in signs
        sign, powers = Term.of(polynomial).factored
        if not powers:
            return sign in signs
        *simpler, (last, last_power) = powers
        for factor, power in simpler:
            sign *= self.sign(factor.polynomial) if power % 2 else self._ask(factor, NON_ZERO)
        return self._ask(last, frozenset(each for each in ANY if sign * each**last_power in signs))

    def _ask(self, factor: Term, signs: Signs) -> bool:
        """Return whether an irreducible polynomial has one of the signs. Where it has not is split off."""
        proved, known = self._proved.get(factor, ANY), both(self._domain, self.conditions)
        if proved <= signs or not proved & signs:
            return proved <= signs
        if self._point and sign_of(value_at(factor.polynomial, self._point)) not in signs:
            return not self._ask(factor, ANY - signs)
        if implies(known, factor, ANY - signs):
            self._proved[factor] = proved - signs
            return False
        if not implies(known, factor, signs):
            other = Case(self._domain, self._radicands)
            other.conditions = both(self.conditions, {factor: ANY - signs})
            other._proved = self._proved | {factor: proved - signs}
            self.alternatives.append(other)
            self.conditions = both(self.conditions, {factor: signs})
        self._proved[factor] = proved & signs
        return True

    def _split_at_root(self, polynomial: Polynomial) -> tuple[Polynomial, Polynomial, Polynomial] | None:
        """Return (a, b, d) such that the polynomial is a + b sqrt(d), for its last square root, if it has one."""
        roots = variables_of(polynomial).intersection(SQUARE_ROOTS) if self._radicands else ()
        if not roots:
            return None
        radicand = self._radicands[SQUARE_ROOTS.index(max(roots))]
        halves = [RING.constant(0), RING.constant(0)]
        for power, part in enumerate(coefficients(polynomial, max(roots))):
            halves[power % 2] += part * radicand ** (power // 2)
        return halves[0], halves[1], radicand

    def _norm(self, polynomial: Polynomial) -> Polynomial:
        """Return (a + b sqrt(d)) (a - b sqrt(d)), which has one square root fewer, or else the polynomial."""
        parts = self._split_at_root(polynomial)
        return parts[0] ** 2 - parts[1] ** 2 * parts[2] if parts else polynomial


def all_cases(
    compute: Callable[[Case], Outcome], domain: Conditions, radicands: Sequence[Polynomial]
) -> Iterator[tuple[Conditions, Outcome]]:
    """Yield cases that divide the domain, each with what `compute` gives at all of its points."""
    waiting = [Case(domain, radicands)]
    while waiting:
        case = waiting.pop()
        outcome = compute(case)
        waiting += case.alternatives
        yield case.conditions, outcome


def short_domain(required: Conditions, assumed: Conditions) -> Conditions:
    """Return simple conditions that say the same as `required`, wherever `assumed` holds."""
    domain = dict(required)
    for factor in _simplest_first({factor: ANY for term in required for factor in term.factors}):
        for signs in (NON_NEGATIVE, NON_POSITIVE, NON_ZERO):
            if implies(both(assumed, domain), factor, signs):
                domain = both(domain, {factor: signs})
    for term in reversed(_simplest_first(domain)):
        others = {other: signs for other, signs in domain.items() if other != term}
        if implies(both(assumed, others), term, domain[term]):
            domain = others
    return domain


def short_union(wanted: Sequence[Conditions], avoided: Sequence[Conditions], domain: Conditions) -> list[Conditions]:
    """Return a few short conditions whose union holds every wanted case and meets no avoided one, within the domain."""
    cases = sorted(wanted, key=lambda case: (list(case.values()).count(ZERO), len(case)))
    obstacles = [both(domain, case) for case in avoided]
    union: list[Conditions] = []
    for case in cases:
        if not any(_lies_within(both(domain, case), part) for part in union):
            union.append(_widened(case, obstacles))
    for part in sorted(union, key=len, reverse=True):
        others = [other for other in union if other is not part]
        if not any(_escapes(both(both(domain, case), part), others) for case in cases):
            union = others
    return sorted((_with_values_put_in(_with_equations(part, domain)) for part in union), key=len)


def _widened(case: Conditions, obstacles: list[Conditions]) -> Conditions:
    """Return the case without each condition that it can spare, and with each boundary that it can take in."""
    for term in reversed(_simplest_first(case)):
        wider = {other: signs for other, signs in case.items() if other != term}
        if _avoids(wider, obstacles):
            case = wider
    for term in _simplest_first(case):
        if case[term] in (POSITIVE, NEGATIVE) and _avoids(wider := case | {term: case[term] | ZERO}, obstacles):
            case = wider
    return case


def _with_equations(case: Conditions, domain: Conditions) -> Conditions:
    """Return the same part of the domain, with "a = 1" in place of "a >= 1" where a is never larger."""
    inside = both(domain, case)
    return {term: ZERO if 0 in signs and implies(inside, term, ZERO) else signs for term, signs in case.items()}


def _with_values_put_in(case: Conditions) -> Conditions:
    """Return the same set, with "a = 0 and b = 0" in place of "a = 0 and a = b"."""
    for equation in [term for term, signs in case.items() if signs == ZERO and term.degree == len(term.variables) == 1]:
        (variable,) = equation.variables
        offset, slope = (part.leading_coefficient() for part in coefficients(equation.polynomial, variable))
        shorter: Conditions = {}
        for term, signs in case.items():
            sign, powers = Term.of(term.polynomial.subs({variable: -offset / slope})).factored
            is_simple = len(powers) == 1 and (powers[0][1] % 2 == 1 or signs in (ZERO, NON_ZERO))
            shorter = both(shorter, {powers[0][0]: scaled(signs, sign)} if is_simple else {term: signs})
        case = both(shorter, {equation: ZERO})
    return case


def _avoids(case: Conditions, obstacles: list[Conditions]) -> bool:
    """Return whether the case meets no obstacle. One that it meets moves to the front, to be tried first."""
    for index, obstacle in enumerate(obstacles):
        if is_possible(both(obstacle, case)):
            obstacles.insert(0, obstacles.pop(index))
            return False
    return True


def _lies_within(case: Conditions, part: Conditions) -> bool:
    return all(both(case, part).values()) and all(implies(case, term, signs) for term, signs in part.items())


def _escapes(case: Conditions, union: Sequence[Conditions]) -> bool:
    """Return whether some point of the case may lie outside the union."""
    if not is_possible(case):
        return False
    if any(_lies_within(case, part) for part in union):
        return False
    for index, part in enumerate(union):
        if is_possible(both(case, part)):
            return any(_escapes(both(case, {term: ANY - signs}), union[index + 1 :]) for term, signs in part.items())
    return True


def _simplest_first(conditions: Conditions) -> list[Term]:
    return sorted(conditions, key=lambda term: term.complexity)
