"""What a reader must know beside the count: why it holds, and what would change it."""

import itertools
from fractions import Fraction

import sympy as sp

from conic._conditioning import FLOAT_RESOLUTION
from conic._lags import PAPER_WINDOW, Lags
from conic._problem import Problem
from conic._witness import exact_count
from spectral._numbers import short_text

_NEAR_TIE = Fraction(1, 10**9)
_LISTED = 4


def reason(problem: Problem, pointed: bool) -> str:
    """Why H_min is what it is, in a sentence or two."""
    rank, anchor = problem.rank, problem.anchor
    if not rank:
        return "Every lag point is zero, so attention has nothing to write."
    span = f"The lag points span {_count(rank, 'dimension')} and their closed cone is"
    if not pointed:
        if problem.lags.last is None:
            cause = (
                f"{short_text(problem.modes[0])} alone has the largest modulus, "
                "so even and odd lags tend to opposite directions"
            )
        else:
            cause = "no eigenvalue is positive, so a non-negative mixture of the points is zero"
        return f"{span} not pointed: {cause}. It holds a line, which takes one ray more than the dimension."
    if anchor is None:
        cause = "the nonzero points are linearly independent"
    elif problem.negative_dominates and problem.lags.last is not None:
        cause = f"the coordinate of {short_text(problem.modes[anchor])} is positive throughout the window"
    else:
        cause = f"the positive eigenvalue {short_text(problem.modes[anchor])} has the largest modulus"
    return f"{span} pointed: {cause}. So one ray a dimension is enough."


def lag_notes(eigenvalues: tuple[Fraction, ...], lags: Lags, h_min: int) -> list[str]:
    """The count on the paper's window if all lags were asked for, and the reverse, where they differ."""
    other = PAPER_WINDOW if lags.last is None else Lags(lags.first, None)
    count = exact_count(Problem.of(eigenvalues, other))
    if count == h_min:
        return []
    where = f"on {other}, which attention supplies in the paper's models" if lags.last is None else f"on {other}"
    return [f"H_min is {h_min} on {lags}, but {count} {where}."]


def tie_notes(eigenvalues: tuple[Fraction, ...], lags: Lags, h_min: int) -> list[str]:
    """Both answers, where distinct moduli are so close that they may have been meant as equal, or as 0."""
    moduli = sorted({Fraction(0), *map(abs, eigenvalues)})
    close = [(a, b) for a, b in itertools.pairwise(moduli) if b - a <= _NEAR_TIE]
    if not close:
        return []
    merged = {modulus: modulus for modulus in moduli}
    for smaller, larger in close:
        merged[larger] = merged[smaller]
    count = exact_count(Problem.of((merged[z] if z >= 0 else -merged[-z] for z in eigenvalues), lags))
    pairs = _listing([f"{short_text(a)} and {short_text(b)}" for a, b in close])
    return [f"The moduli {pairs} are within 1e-9. H_min is {h_min} as given, and {count} if they are equal."]


def range_notes(eigenvalues: tuple[Fraction, ...]) -> list[str]:
    outside = [short_text(zeta) for zeta in dict.fromkeys(eigenvalues) if not Fraction(-1, 2) <= zeta < 1]
    if not outside:
        return []
    return [f"Mess3 reaches only eigenvalues in [-1/2, 1), so not {_listing(outside)}. The count still holds."]


def conditioning_notes(problem: Problem, condition: sp.Float | None, rays_are_points: bool) -> list[str]:
    """A warning for rays that are worse than any that serve all lags, whose bound is rank + 1."""
    if condition is not None and condition <= problem.rank + 1:
        return []
    if condition is None:
        size = f"above {FLOAT_RESOLUTION:.0e}"
    else:
        size = f"{float(condition):.3g}" if condition < 1e300 else str(sp.Float(condition, 3))
    if rays_are_points:
        cause = "they are the lag points themselves, one head a lag, and a wider cone may be better conditioned"
    else:
        cause = "the last lags point almost opposite ways, so the heads' writes must nearly cancel"
    return [f"The rays have condition number {size}: {cause}."]


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _listing(items: list[str]) -> str:
    rest = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + rest
