"""Why a count holds, and which near ties would change it."""

import itertools
from fractions import Fraction

from conic._problem.lags import Lags
from conic._solver.real.problem import RealProblem
from conic._solver.real.witness import exact_count
from spectral._numbers import short_text
from spectral._support import Note, listing

_NEAR_TIE = Fraction(1, 10**9)


def cause(problem: RealProblem, pointed: bool) -> str:
    """Return why the cone is pointed, or is not, as a clause."""
    if not pointed and problem.lags.last is None:
        dominant = short_text(problem.modes[0])
        return f"{dominant} alone has the largest modulus, so even and odd lags tend to opposite directions"
    if not pointed:
        return "no eigenvalue is positive, so a non-negative mixture of the points is zero"
    if problem.anchor is None:
        return "the nonzero points are linearly independent"
    positive = short_text(problem.modes[problem.anchor])
    if problem.negative_dominates:
        return f"the coordinate of {positive} is positive throughout the window"
    return f"the positive eigenvalue {positive} has the largest modulus"


def tie_notes(eigenvalues: tuple[Fraction, ...], lags: Lags, h_min: int) -> list[Note]:
    """Give both counts, where distinct moduli are so close that they may have been meant as equal, or as 0."""
    moduli = sorted({Fraction(0), *map(abs, eigenvalues)})
    close = [(a, b) for a, b in itertools.pairwise(moduli) if b - a <= _NEAR_TIE]
    if not close:
        return []
    merged = {modulus: modulus for modulus in moduli}
    for smaller, larger in close:
        merged[larger] = merged[smaller]
    tied = [merged[zeta] if zeta >= 0 else -merged[-zeta] for zeta in eigenvalues]
    count = exact_count(RealProblem.of(tied, lags))
    pairs = listing([f"{short_text(a)} and {short_text(b)}" for a, b in close])
    return [Note(f"The moduli {pairs} are within 1e-9. H_min is {h_min} as given, and {count} if they are equal.")]
