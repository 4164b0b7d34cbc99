"""The points of a phase diagram: a grid, the boundaries and their crossings, each with its own count."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq

from conic._regions.formula import Formula
from conic._regions.signs.feasibility import implies, projected, real_roots
from conic._regions.signs.polynomials import ANY, NON_NEGATIVE, NON_POSITIVE, RING, Polynomial, Term, sign_of, value_at

_ROUNDING = fmpq(1, 10**11)  # At an irrational point, which is known to 15 digits, a smaller value is 0.

_Root = tuple[fmpq, fmpq]
"""An interval around a coordinate. Its ends are equal if the coordinate is rational."""


@dataclass(frozen=True)
class Mark:
    """A point on a boundary."""

    place: tuple[float, ...]
    count: int | None
    beside: tuple[int | None, ...]
    """The counts as the polynomials that are 0 here turn negative or positive. For one of them, in that order."""
    curves: tuple[Term, ...]
    """Those polynomials."""


class Diagram:
    """A formula in one or two symbols, within a box around its domain."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self._variables = range(len(formula.symbols.symbols))
        self._curves = list(dict.fromkeys(factor for term in formula.terms for factor in term.factors))
        self._counts: dict[tuple[int, ...], int | None] = {}

    @cached_property
    def box(self) -> list[tuple[fmpq, fmpq]]:
        """The range of each symbol: that of the domain, or where that has no end, 1 past the last event."""
        ranges = []
        for variable in self._variables:
            events = self._events[variable] or [(fmpq(0), fmpq(0))]
            lows = [low for low, _ in events if self._keeps_side(variable, low, NON_NEGATIVE)]
            highs = [high for _, high in events if self._keeps_side(variable, high, NON_POSITIVE)]
            low, high = max(lows, default=events[0][0] - 1), min(highs, default=events[-1][1] + 1)
            ranges.append((low, high) if low < high else (low - 1, high + 1))
        return ranges

    def centres(self, variable: int, cells: int) -> list[fmpq]:
        """Return the centres of so many equal parts of a symbol's range."""
        low, high = self.box[variable]
        return [low + (high - low) * fmpq(2 * index + 1, 2 * cells) for index in range(cells)]

    def count_at(self, point: Sequence[fmpq]) -> int | None:
        return self._count(tuple(sign_of(value_at(curve.polynomial, point)) for curve in self._curves))

    def boundaries(self, cells: int) -> Iterator[Mark]:
        """Yield the points where the lines of a grid in two symbols meet a boundary at which the count changes."""
        for fixed, free in ((0, 1), (1, 0)):
            for value in self.centres(fixed, cells):
                for root in real_roots(self._curves, free, {fixed: value}):
                    mark = self._mark([(value, value), root] if fixed == 0 else [root, (value, value)])
                    if mark and len(mark.curves) == 1:
                        yield mark

    def corners(self) -> Iterator[Mark]:
        """Yield the points that may have a count of their own: where boundaries cross, or for one symbol, lie."""
        for place in itertools.product(*self._events):
            mark = self._mark(place)
            if mark and (len(mark.curves) >= len(place) or self._is_singular(mark.curves[0], place)):
                yield mark

    @cached_property
    def _events(self) -> list[list[_Root]]:
        """For each symbol, the values at which boundaries cross, turn back or end."""
        events = []
        for variable in self._variables:
            terms = set(self._curves)
            for other in set(self._variables) - {variable}:
                terms = projected(terms, other)
            events.append(real_roots(terms, variable, {}))
        return events

    def _keeps_side(self, variable: int, value: fmpq, signs: frozenset[int]) -> bool:
        return implies(self._formula.domain, Term.of(RING.gen(variable) - value), signs)

    def _mark(self, place: Sequence[_Root]) -> Mark | None:
        """Return the mark of a point in the box, unless the count is the same all around it."""
        if any(high < start or low > end for (low, high), (start, end) in zip(place, self.box, strict=True)):
            return None
        signs = [_sign_at(curve.polynomial, place) for curve in self._curves]
        count = self._count(tuple(signs))
        beside = tuple(map(self._count, itertools.product(*([sign] if sign else [-1, 1] for sign in signs))))
        if set(beside) == {count}:
            return None
        zeros = [index for index, sign in enumerate(signs) if sign == 0]
        if len(zeros) == 2:  # Often one of the two is a boundary only somewhere else.
            zeros = [one for one, other in (zeros, zeros[::-1]) if self._matters(one, other, signs)]
        return Mark(tuple(float(low) for low, _ in place), count, beside, tuple(self._curves[n] for n in zeros))

    def _matters(self, one: int, other: int, signs: list[int]) -> bool:
        """Return whether the sign of one curve changes the count, for some sign of the other."""

        def count(changes: dict[int, int]) -> int | None:
            return self._count(tuple(changes.get(index, sign) for index, sign in enumerate(signs)))

        return any(len({count({one: x, other: y}) for x in ANY}) > 1 for y in ANY)

    def _is_singular(self, curve: Term, place: Sequence[_Root]) -> bool:
        return not any(_sign_at(curve.polynomial.derivative(variable), place) for variable in self._variables)

    def _count(self, signs: tuple[int, ...]) -> int | None:
        """Return H_min where the boundaries' polynomials have these signs."""

        def sign(term: Term) -> int:
            constant, powers = term.factored
            return constant * math.prod(signs[self._curves.index(factor)] ** power for factor, power in powers)

        if signs not in self._counts:
            self._counts[signs] = self._formula.count_at(sign)
        return self._counts[signs]


def _sign_at(polynomial: Polynomial, place: Sequence[_Root]) -> int:
    value = value_at(polynomial, [low for low, _ in place])
    is_rounded = any(low != high for low, high in place)
    return (
        0 if is_rounded and abs(value) < _ROUNDING * max(map(abs, polynomial.coeffs()), default=1) else sign_of(value)
    )
