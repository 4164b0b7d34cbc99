"""The decay patterns of a lag curve, by name, and the part that each plays in the count."""

import cmath
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

from conic._problem.heads import fraction
from conic._solver.real.problem import RealProblem
from spectral._numbers import short_text

if TYPE_CHECKING:
    from conic._cover.cover import Cover

_SHORT, _LONGEST = 10, 60  # The characters of an exact eigenvalue.


@dataclass(frozen=True)
class Patterns:
    """Sequences over the lags k whose combinations are the coordinates of a lag curve, such as "0.7^k"."""

    names: list[str]
    """All of them, the slowest to fade first."""
    signed: list[str]
    """Those that change sign."""
    positive: str | None
    """Of those that are positive at every lag, the slowest to fade."""
    rival: str | None
    """One that changes sign and outlasts every positive one. All lags then take a head more than there are patterns."""


def decay_patterns(cover: "Cover") -> Patterns:
    """Return the patterns of a cover. Which one outlasts which is decided exactly."""
    eigenvalues = cover.curve.eigenvalues
    if eigenvalues is None:
        return _general_patterns(cover)
    problem = RealProblem.of(map(fraction, eigenvalues), cover._solution.lags)
    moduli = {Fraction(1), *map(abs, problem.modes)}
    may_round = len({f"{float(modulus):.6g}" for modulus in moduli}) == len(moduli)
    names = {zeta: _power(_real_text(zeta, may_round)) if zeta else _single_lag(0) for zeta in problem.modes}
    return Patterns(
        names=list(names.values()),
        signed=[name for zeta, name in names.items() if zeta < 0],
        positive=None if problem.anchor is None else names[problem.modes[problem.anchor]],
        rival=names[problem.modes[0]] if problem.negative_dominates else None,
    )


def _general_patterns(cover: "Cover") -> Patterns:
    from conic._solver.general.count import GeneralCount  # It needs python-flint.

    assert isinstance(cover._solution, GeneralCount)
    radius = cover._solution._radius
    modes = [mode for mode in cover.modes if mode.multiplicity]
    digits = _digits_that_tell_apart([abs(mode.value) for mode in modes])

    names, signed = [], []
    for value, multiplicity in modes:
        if not value:
            names += [_single_lag(cover.first_lag + step) for step in range(multiplicity)]
            continue
        own = _mode_names(value, multiplicity, digits)
        names += own
        if value.imag or value.real < 0:
            signed += own
    positive, rival = (
        _mode_names(complex(root.ball), root.multiplicity, digits)[0] if root else None
        for root in (radius.anchor, radius.rival)
    )
    return Patterns(names, signed, positive, rival)


def _mode_names(value: complex, multiplicity: int, digits: int) -> list[str]:
    """Return the patterns of one eigenvalue, the slowest to fade first. A complex one has its conjugate's too."""
    if value.imag:
        decay, angle = _power(f"{abs(value):.{digits}g}"), f"{abs(cmath.phase(value)):.6g}"
        simple = [f"{decay} cos({angle} k)", f"{decay} sin({angle} k)"]
    else:
        simple = [_power(f"{value.real:.{digits}g}")]
    return [_growth(order) + name for order in reversed(range(multiplicity)) for name in simple]


def _digits_that_tell_apart(moduli: list[float]) -> int:
    """Return 6, or 14 if six digits would show two different moduli as one, or one below 1 as 1."""
    coarse, fine = ({f"{modulus:.{digits}g}" for modulus in [1, *moduli]} for digits in (6, 14))
    return 6 if len(coarse) == len(fine) else 14


def _growth(order: int) -> str:
    """Return the factor that a Jordan block adds. It is k+1, not k, so that it is positive at lag 0."""
    return {0: "", 1: "(k+1) "}.get(order, f"(k+1)^{order} ")


def _real_text(zeta: Fraction, may_round: bool) -> str:
    """Return the exact number if it is short, or if six digits would hide which mode is the larger."""
    text = short_text(zeta)
    if may_round:
        return text if len(text) <= _SHORT else f"{float(zeta):.6g}"
    return text if len(text) <= _LONGEST else f"{float(zeta):.14g}"


def _power(base: str) -> str:
    return f"{base}^k" if base.replace(".", "").isdigit() else f"({base})^k"


def _single_lag(lag: int) -> str:
    return f"a spike at lag {lag}"
