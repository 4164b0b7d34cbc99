"""H_min in one case, from the modes of the factors: the closed forms of docs/theory.md, with repeated roots."""

from collections.abc import Sequence
from dataclasses import dataclass

from conic._problem.lags import Lags
from conic._regions.modes import Factor
from conic._regions.signs.cases import Case
from conic._regions.signs.polynomials import NON_NEGATIVE, POSITIVE
from conic._regions.symbols import Ratio


@dataclass
class Mode:
    """A root of the minimal polynomial of all factors together."""

    value: Ratio
    multiplicity: int


def count_in(case: Case, factors: Sequence[Factor], lags: Lags) -> int | None:
    """Return H_min at every point of the case, or None if it is undefined there."""
    roots_by_factor = []
    for factor in factors:
        if (roots := factor.modes(case)) is None:
            return None
        roots_by_factor.append(roots)
    modes = joint_modes(case, roots_by_factor, lags.first)
    rank = sum(mode.multiplicity for mode in modes)
    if lags.count <= rank or rank == 0:
        return len(lags.head(rank))
    is_pointed = carrier(case, modes) is not None if lags.last is None else _is_pointed_on_a_window(case, modes)
    return rank if is_pointed else rank + 1


def joint_modes(case: Case, roots_by_factor: list[list[Ratio]], first_lag: int) -> list[Mode]:
    """Return the distinct roots, each with the highest multiplicity that one factor gives it."""
    modes: list[Mode] = []
    for roots in roots_by_factor:
        seen = []
        for root in roots:
            equal = (n for n, mode in enumerate(modes) if case.is_zero(mode.value.plus(root, -1).top))
            index = next(equal, len(modes))
            if index == len(modes):
                modes.append(Mode(root, 0))
            seen.append(index)
            modes[index].multiplicity = max(modes[index].multiplicity, seen.count(index))
    if first_lag == 1:  # Leaving out lag 0 divides the minimal polynomial by x.
        for mode in modes:
            mode.multiplicity -= case.is_zero(mode.value.top)
    return [mode for mode in modes if mode.multiplicity]


def carrier(case: Case, modes: Sequence[Mode]) -> Mode | None:
    """Return a mode that is not negative and outlasts every negative one. Only with one is the cone pointed."""

    def outlasts(mode: Mode, other: Mode) -> bool:
        signs = NON_NEGATIVE if mode.multiplicity >= other.multiplicity else POSITIVE
        return case.has_sign(mode.value.plus(other.value).signed, signs)

    for mode in modes:  # A mode's own sign is asked last, as the others have then often settled it.
        if all(outlasts(mode, other) for other in modes if other is not mode) and outlasts(mode, mode):
            return mode
    return None


def _is_pointed_on_a_window(case: Case, modes: list[Mode]) -> bool:
    """Return whether a mode is positive or 0 is the only one, which decides a window of more lags than modes."""
    if len(modes) == 1:
        return case.has_sign(modes[0].value.signed, NON_NEGATIVE)
    return any(case.has_sign(mode.value.signed, POSITIVE) for mode in modes)
