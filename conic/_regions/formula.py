"""From a spectrum with symbols to its formula: split into cases, count in each, and join those of equal count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import sympy as sp

from conic._problem.lags import Lags
from conic._regions.count import count_in
from conic._regions.modes import CurveFactor, EigenvalueFactor, Factor, ProcessFactor
from conic._regions.signs.cases import all_cases
from conic._regions.signs.effort import ExhaustedError, at_most
from conic._regions.signs.feasibility import is_possible
from conic._regions.signs.polynomials import ANY, Conditions, Term, both
from conic._regions.signs.shortening import short_domain, short_union
from conic._regions.subject import Part, Subject
from conic._regions.symbols import Symbols
from conic._solver.choice import find_count
from spectral import InputError, LagCurve, Process

MAX_FACTORS = {1: 16, 2: 8, 3: 5, 4: 4}
"""How many different eigenvalues or processes there may be, by the number of symbols."""
MAX_STEPS = 2_000_000


@dataclass(frozen=True)
class Piece:
    """One line of a formula."""

    count: int | None
    """H_min, or None where it is undefined."""
    union: list[Conditions]
    """The line applies where one of these holds, and no earlier line applies."""


@dataclass(frozen=True)
class Formula:
    """H_min by rising count. It is undefined outside the domain."""

    symbols: Symbols
    factors: list[Factor]
    stated: Conditions
    """The domain, apart from the signs that the symbols were declared with."""
    pieces: list[Piece]

    @property
    def domain(self) -> Conditions:
        return both(self.symbols.assumed, self.stated)

    @property
    def terms(self) -> list[Term]:
        """The polynomials in the domain and the pieces."""
        parts = [self.domain, *(part for piece in self.pieces for part in piece.union)]
        return list(dict.fromkeys(term for part in parts for term in part))

    def count_at(self, sign: Callable[[Term], int]) -> int | None:
        """Return H_min at a point, given the sign of each polynomial there."""

        def holds(conditions: Conditions) -> bool:
            return all(sign(term) in signs for term, signs in conditions.items())

        return (
            next(piece.count for piece in self.pieces if any(map(holds, piece.union))) if holds(self.domain) else None
        )

    def condition(self, piece: Piece) -> sp.Basic:
        """Return the condition of one line in the user's symbols."""
        return sp.Or(*(sp.And(*self.symbols.relations(part)) for part in piece.union))

    def pairs(self) -> list[tuple[sp.Expr, sp.Basic]]:
        """Return the arguments of a `Piecewise`, which is nan where there is no count."""
        outside = [self.symbols.relation(term, ANY - signs) for term, signs in self.stated.items()]
        undefined = sp.Or(*outside, *(self.condition(piece) for piece in self.pieces if piece.count is None))
        defined = [(sp.Integer(piece.count), self.condition(piece)) for piece in self.pieces if piece.count is not None]
        return defined if undefined is sp.false else [(sp.nan, undefined), *defined]


def find_formula(subject: Subject, lags: Lags) -> Formula:
    """Return H_min for every value of the symbols, or raise `InputError`."""
    symbols = Symbols(subject.symbols)
    if subject.question is not None:
        return Formula(symbols, [], {}, [Piece(find_count(subject.question, lags).h_min, [{}])])
    factors = _factors(subject.parts, symbols)
    try:
        with at_most(MAX_STEPS):
            return _formula_of(factors, symbols, subject, lags)
    except ExhaustedError:
        raise InputError(
            f"out of reach: the boundaries for {subject.name} cross in too many ways; give some symbols values"
        ) from None


def _formula_of(factors: list[Factor], symbols: Symbols, subject: Subject, lags: Lags) -> Formula:
    if not is_possible(both(symbols.assumed, symbols.required)):
        raise _nowhere(subject)
    stated = short_domain(symbols.required, symbols.assumed)
    domain = both(symbols.assumed, stated)
    cases = _cases_by_count(factors, lags, domain, symbols)
    counts = sorted(cases, key=lambda count: -1 if count is None else count)
    if counts == [None]:
        raise _nowhere(subject)

    pieces = []
    for index, count in enumerate(counts):
        later = [case for other in counts[index + 1 :] for case in cases[other]]
        pieces.append(Piece(count, short_union(cases[count], later, domain) if later else [{}]))
    return Formula(symbols, factors, stated, [piece for piece in pieces if piece.union])


def _factors(parts: Sequence[Part], symbols: Symbols) -> list[Factor]:
    """Return a factor for each part that can have a mode, unless there are too many."""
    if (count := len(set(parts))) > (limit := MAX_FACTORS[len(symbols.symbols)]):
        raise InputError(
            f"regions in {', '.join(map(str, symbols.symbols))} are limited to {limit} different eigenvalues or "
            f"processes, and there are {count}; fewer symbols allow more"
        )
    factors = {part: _factor(part, symbols) for part in dict.fromkeys(parts)}
    return [factor for part in parts if (factor := factors[part])]


def _factor(part: Part, symbols: Symbols) -> Factor | None:
    if isinstance(part, LagCurve):
        return CurveFactor(part, "the lag curve", symbols)
    if not isinstance(part, Process):
        return EigenvalueFactor(part, symbols)
    if part.free_symbols:
        return ProcessFactor(part, symbols)
    return CurveFactor(part.lag_curve(), part.name, symbols) if part.lag_curve().start.cols else None


def _cases_by_count(
    factors: list[Factor], lags: Lags, domain: Conditions, symbols: Symbols
) -> dict[int | None, list[Conditions]]:
    found = all_cases(partial(count_in, factors=list(dict.fromkeys(factors)), lags=lags), domain, symbols.radicands)
    cases: dict[int | None, list[Conditions]] = {}
    for conditions, count in found:
        cases.setdefault(count, []).append(conditions)
    return cases


def _nowhere(subject: Subject) -> InputError:
    return InputError(f"{subject.name} has no count: at every value of its symbols, {subject.why_undefined}")
