"""Running a computation on symbols: wherever it asks for a sign that is open, it is run again for each answer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import TypeVar

from flint import fmpq

from conic._regions.signs.feasibility import implies, is_possible
from conic._regions.signs.polynomials import (
    ANY,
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
        """Return -1, 0 or 1."""
        return 0 if self.is_zero(polynomial) else 1 if self.has_sign(polynomial, POSITIVE) else -1

    def is_zero(self, polynomial: Polynomial) -> bool:
        """Return whether the polynomial is 0."""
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
