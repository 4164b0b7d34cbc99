"""From a spectrum with symbols to its formula: split into cases, count in each, and join those of equal count.

The count in one case is by the closed forms of docs/theory.md, with repeated roots.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import sympy as sp

from conic._problem.lags import Lags
from conic._regions.modes import Factor, ProcessFactor, curve_factor, eigenvalue_factor
from conic._regions.signs.cases import Case, all_cases, short_domain, short_union
from conic._regions.signs.feasibility import ExhaustedError, at_most, is_possible
from conic._regions.signs.polynomials import ANY, NON_NEGATIVE, POSITIVE, Conditions, Term, both
from conic._regions.spectrum import Part, SymbolicSpectrum
from conic._regions.symbols import Ratio, Symbols
from conic._regions.writing import Cases
from conic._solver.choice import find_count
from spectral import InputError, LagCurve, Process

MAX_FACTORS = {1: 16, 2: 8, 3: 5, 4: 4}
"""How many different eigenvalues or processes there may be, by the number of symbols."""
MAX_STEPS = 2_000_000


@dataclass(frozen=True)
class Formula:
    """H_min by rising count. It is undefined outside the domain."""

    symbols: Symbols
    factors: list[Factor]
    stated: Conditions
    """The domain, apart from the signs that the symbols were declared with."""
    pieces: dict[int | None, list[Conditions]]
    """Each count, None first, applies where one of its conditions holds and no earlier count applies."""

    @property
    def domain(self) -> Conditions:
        return both(self.symbols.assumed, self.stated)

    @property
    def terms(self) -> list[Term]:
        parts = [self.domain, *(part for union in self.pieces.values() for part in union)]
        return list(dict.fromkeys(term for part in parts for term in part))

    def count_at(self, sign: Callable[[Term], int]) -> int | None:
        """Return H_min at a point, given the sign of each polynomial there."""

        def holds(conditions: Conditions) -> bool:
            return all(sign(term) in signs for term, signs in conditions.items())

        counts = (count for count, union in self.pieces.items() if any(map(holds, union)))
        return next(counts) if holds(self.domain) else None

    def cases(self) -> Cases:
        return [(count, [*map(self.symbols.relations, union)]) for count, union in self.pieces.items()]

    def pairs(self) -> list[tuple[sp.Expr, sp.Basic]]:
        """Return the arguments of a `Piecewise`, which is nan where there is no count."""
        outside = [self.symbols.relation(term, ANY - signs) for term, signs in self.stated.items()]
        conditions = {count: sp.Or(*(sp.And(*part) for part in union)) for count, union in self.cases()}
        undefined = sp.Or(*outside, conditions.pop(None, False))
        defined = [(sp.Integer(count), condition) for count, condition in conditions.items()]
        return defined if undefined is sp.false else [(sp.nan, undefined), *defined]


@dataclass
class JointRoot:
    """A root of the minimal polynomial of all factors together."""

    value: Ratio
    multiplicity: int


def find_formula(spectrum: SymbolicSpectrum, lags: Lags) -> Formula:
    symbols = Symbols(spectrum.symbols)
    if spectrum.exact is not None:
        return Formula(symbols, [], {}, {find_count(spectrum.exact, lags).h_min: [{}]})
    if (count := len(set(spectrum.parts))) > (limit := MAX_FACTORS[len(symbols.symbols)]):
        raise InputError(
            f"regions in {', '.join(map(str, symbols.symbols))} are limited to {limit} different eigenvalues or "
            f"processes, and there are {count}; fewer symbols allow more"
        )
    distinct = {part: _factor(part, symbols) for part in dict.fromkeys(spectrum.parts)}
    factors = [factor for part in spectrum.parts if (factor := distinct[part])]
    try:
        with at_most(MAX_STEPS):
            return _formula_of(factors, symbols, spectrum, lags)
    except ExhaustedError:
        raise InputError(
            f"out of reach: the boundaries for {spectrum.name} cross in too many ways; give some symbols values"
        ) from None


def _formula_of(factors: list[Factor], symbols: Symbols, spectrum: SymbolicSpectrum, lags: Lags) -> Formula:
    nowhere = InputError(f"{spectrum.name} has no count: at every value of its symbols, {spectrum.why_undefined}")
    if not is_possible(both(symbols.assumed, symbols.required)):
        raise nowhere
    stated = short_domain(symbols.required, symbols.assumed)
    domain = both(symbols.assumed, stated)

    compute = partial(count_in, factors=list(dict.fromkeys(factors)), lags=lags)
    cases: dict[int | None, list[Conditions]] = {}
    for conditions, count in all_cases(compute, domain, symbols.radicands):
        cases.setdefault(count, []).append(conditions)
    counts = sorted(cases, key=lambda count: -1 if count is None else count)
    if counts == [None]:
        raise nowhere

    pieces: dict[int | None, list[Conditions]] = {}
    for index, count in enumerate(counts):
        later = [case for other in counts[index + 1 :] for case in cases[other]]
        pieces[count] = short_union(cases[count], later, domain) if later else [{}]
    return Formula(symbols, factors, stated, {count: union for count, union in pieces.items() if union})


def _factor(part: Part, symbols: Symbols) -> Factor | None:
    """Return the factor of a part, unless it has no mode."""
    if isinstance(part, LagCurve):
        return curve_factor(part, "the lag curve", symbols)
    if not isinstance(part, Process):
        return eigenvalue_factor(part, symbols)
    if part.free_symbols:
        return ProcessFactor(part, symbols).modes
    return curve_factor(part.lag_curve(), part.name, symbols) if part.lag_curve().start.cols else None


def count_in(case: Case, factors: Sequence[Factor], lags: Lags) -> int | None:
    """Return H_min at every point of the case, or None if it is undefined there."""
    roots_by_factor = []
    for factor in factors:
        if (roots := factor(case)) is None:
            return None
        roots_by_factor.append(roots)
    modes = joint_modes(case, roots_by_factor, lags.first)
    rank = sum(mode.multiplicity for mode in modes)
    if lags.count <= rank or rank == 0:
        return len(lags.head(rank))
    if lags.last is None:
        is_pointed = carrier(case, modes) is not None
    else:  # On a window, a mode must be positive, or 0 be the only one.
        signs = NON_NEGATIVE if len(modes) == 1 else POSITIVE
        is_pointed = any(case.has_sign(mode.value.signed, signs) for mode in modes)
    return rank if is_pointed else rank + 1


def joint_modes(case: Case, roots_by_factor: list[list[Ratio]], first_lag: int) -> list[JointRoot]:
    """Return the distinct roots, each with the highest multiplicity that one factor gives it."""
    modes: list[JointRoot] = []
    for roots in roots_by_factor:
        seen = []
        for root in roots:
            equal = (n for n, mode in enumerate(modes) if case.is_zero(mode.value.plus(root, -1).top))
            index = next(equal, len(modes))
            if index == len(modes):
                modes.append(JointRoot(root, 0))
            seen.append(index)
            modes[index].multiplicity = max(modes[index].multiplicity, seen.count(index))
    if first_lag == 1:  # Leaving out lag 0 divides the minimal polynomial by x.
        for mode in modes:
            mode.multiplicity -= case.is_zero(mode.value.top)
    return [mode for mode in modes if mode.multiplicity]


def carrier(case: Case, modes: Sequence[JointRoot]) -> JointRoot | None:
    """Return a mode that is not negative and outlasts every negative one. Only with one is the cone pointed."""

    def outlasts(mode: JointRoot, other: JointRoot) -> bool:
        signs = NON_NEGATIVE if mode.multiplicity >= other.multiplicity else POSITIVE
        return case.has_sign(mode.value.plus(other.value).signed, signs)

    for mode in modes:  # A mode's own sign is asked last, as the others have then often settled it.
        if all(outlasts(mode, other) for other in modes if other is not mode) and outlasts(mode, mode):
            return mode
    return None
