"""The notes on a count: what would change it, and what its proof lacks."""

from collections.abc import Iterable
from fractions import Fraction

import sympy as sp

from conic._certificate.proof import Proof
from conic._cover.dependence import dependences
from conic._problem.conditioning import FLOAT_RESOLUTION
from conic._problem.lags import PAPER_WINDOW, Lags
from conic._problem.question import Eigenvalue, Question, read_question
from conic._solver.choice import find_count
from conic._solver.count import Count
from conic._solver.real.count import RealCount
from spectral import FactoredProcess, InputError, LagCurve, Process
from spectral._numeric import float_modes
from spectral._process import LAYOUT, Target, curve_of_recurrence, other_layouts, why_inexact
from spectral._support import Note, listing

_ROUNDING = 3e-6  # What single precision leaves of a direction that is not there.
_ZERO_TO_5_DIGITS = 5e-6
_MAX_RECOUNTED_RANK = 32


class Caveat(Note):
    """A note that another reading of the question has another count. It is shown straight after the answer."""


def count_notes(question: Question, solution: Count) -> list[Note]:
    """Return a note for each nearby question that has another answer, and for eigenvalues beyond Mess3."""
    other_counts = [
        *_layout_notes(question, solution),
        *_rounding_notes(question, solution),
        *_lag_notes(solution),
        *solution.notes(),
        *_target_notes(question, solution),
    ]
    return [
        *map(Caveat, other_counts),
        *_range_notes(question),
        *(dependence.note for dependence in dependences(question, solution.lags)),
    ]


def proof_notes(proof: Proof, solution: Count) -> list[Note]:
    """Return a note for each bound without a certificate, and one if the rays are badly conditioned."""
    missing = [
        Note(f"The count is exact, but its {bound} bound has no certificate: {why}.")
        for bound, why in proof.missing.items()
    ]
    return [*missing, *_conditioning_notes(proof, solution)]


def _layout_notes(question: Question, solution: Count) -> list[Note]:
    """Give the count for another order of an array's axes, if the array is an HMM in that order too and it differs."""
    readings: dict[str, dict[Process, Process]] = {}
    for factor in dict.fromkeys(question.factors):
        for layout, other in other_layouts(factor):
            readings.setdefault(layout, {})[factor] = other

    for layout, others in readings.items():  # Arrays that are given together were most likely saved alike.
        factors = [others.get(factor, factor) for factor in question.factors]
        try:
            count = find_count(read_question(factors, question.target, []), solution.lags).h_min
        except InputError:
            continue
        if count != solution.h_min:
            names = listing([factor.name for factor in others])
            return [
                Note(
                    f"The axes of {names} were read as {LAYOUT}, which gives H_min = {solution.h_min}. Read as "
                    f"{layout} the numbers are a valid HMM too, and H_min is {count}. Check which was meant."
                )
            ]
    return []


def _rounding_notes(question: Question, solution: Count) -> list[Note]:
    """Warn if rounded entries could have made some of the modes, and give the count without those."""
    if not question.factors:
        return []
    factors = [factor.numeric() for factor in dict.fromkeys(question.factors)]
    modes = float_modes(factors, _ROUNDING, question.target == "predictive")
    mode_count = len(modes)
    if solution.lags.first == 1 and any(abs(modes) < _ZERO_TO_5_DIGITS):
        mode_count -= 1  # A mode at 0 acts on lag 0 alone.
    rank = len(solution.lags.head(mode_count))
    if rank >= solution.rank:
        return []

    text = f"The lag points span {solution.rank} dimensions, but only {rank} to about 5 digits."
    if len(modes) <= _MAX_RECOUNTED_RANK:
        count = find_count(Question((_curve_with_modes(modes),)), solution.lags).h_min
        if count == solution.h_min:
            return []
        text += f" H_min is {solution.h_min} for the entries as read, and {count} in that space."
    if not why_inexact(FactoredProcess(question.factors)):  # If it is inexact, the answer opens by saying so.
        text += " If the entries were rounded from floats, the smaller space is likely what you meant; give exact ones."
    return [Note(text, "warning")]


def _curve_with_modes(modes: Iterable[complex]) -> LagCurve:
    """Return a curve whose minimal polynomial has these roots, each rounded to 5 decimals."""
    x = sp.Dummy()
    polynomial = sp.Poly(1, x)
    for mode in modes:
        root = sp.Rational(f"{mode.real:.5f}") + sp.I * sp.Rational(f"{mode.imag:.5f}")
        polynomial *= sp.Poly(x - root, x)
    below_leading = polynomial.all_coeffs()[1:]
    return curve_of_recurrence([-coefficient for coefficient in reversed(below_leading)])


def _lag_notes(solution: Count) -> list[Note]:
    """Give the count on the paper's window if all lags were asked for, and the reverse, where they differ."""
    lags = solution.lags
    if lags.last is None:
        other_lags, remark = PAPER_WINDOW, ", which attention supplies in the paper's models"
    else:
        other_lags, remark = Lags(lags.first, None), ""
    count = solution.count_on(other_lags)
    if count == solution.h_min:
        return []
    return [Note(f"H_min is {solution.h_min} on {lags}, but {count} on {other_lags}{remark}.")]


def _target_notes(question: Question, solution: Count) -> list[Note]:
    """Give the count for the other target, where it differs."""
    if not question.factors:
        return []
    other_target: Target = "predictive" if question.target == "belief" else "belief"
    other = read_question(question.factors, other_target, [])
    if other.parts == question.parts:
        return []
    count = find_count(other, solution.lags).h_min
    if count == solution.h_min:
        return []
    counts = f"H_min is {solution.h_min} for the target {question.target}, but {count} for the target {other_target}"
    return [Note(f"{counts}: part of the belief update changes no future word's probability.")]


def _range_notes(question: Question) -> list[Note]:
    """Name the typed eigenvalues that no Mess3 process has."""
    distinct = dict.fromkeys(question.zeta or ())
    outside = [str(zeta) for zeta in distinct if zeta.imaginary or not Fraction(-1, 2) <= zeta.real < 1]
    if not outside:
        return []
    texts = [f"Mess3 reaches only real eigenvalues in [-1/2, 1), so not {listing(outside)}. The count still holds."]
    if Eigenvalue(Fraction(1), Fraction(0)) in distinct:
        texts.append("If these are all the eigenvalues of a transition matrix, leave out the 1: no head supplies it.")
    return [Note(text) for text in texts]


def _conditioning_notes(proof: Proof, solution: Count) -> list[Note]:
    """Give the rays' condition number if it is above rank + 1, which real eigenvalues over all lags never exceed."""
    if proof.heads is None:
        return []
    condition = proof.condition_number
    if condition is None:
        size = f"above {FLOAT_RESOLUTION:.0e}"
    elif condition <= solution.rank + 1:
        return []
    elif condition < 1e300:
        size = f"{float(condition):.3g}"
    else:
        size = str(condition.evalf(3))  # Too large for a float.

    if proof.heads.transfer is None:
        cause = ": they are the lag points themselves, one head a lag, and a wider cone may be better conditioned"
    elif isinstance(solution, RealCount):
        cause = ": the last lags point almost opposite ways, so the heads' writes must nearly cancel"
    else:
        cause = ", and were not chosen to make it small"
    return [Note(f"The rays have condition number {size}{cause}.")]
