"""H_min from start to finish: read, decide, have the verifier confirm it, and say what would change it."""

from fractions import Fraction

import sympy as sp

from conic._cover.cover import Cover
from conic._problem.conditioning import FLOAT_RESOLUTION
from conic._problem.heads import fraction
from conic._problem.lags import PAPER_WINDOW, Lags
from conic._problem.question import Question, read_question
from conic._solver.count import Count
from conic._solver.real.count import RealCount
from conic._solver.real.notes import listing
from spectral import InputError
from spectral._numeric import float_modes
from spectral._process import Target, curve_of_recurrence
from spectral._support import Note, distinct_notes

_CHEAP_RANK = 8
_ROUNDING = 3e-6  # What single precision leaves of a direction that is not there.
_MAX_RECOUNTED_RANK = 32


def solve(
    spectrum: object,
    *,
    first_lag: int = 0,
    max_lag: int | None = None,
    target: Target = "belief",
    certify: bool | None = None,
) -> Cover:
    """H_min = min {H : every p_k lies in cone(b_1, ..., b_H)} (Eq. 49), with rays and a verified proof.

    `spectrum` is a list of eigenvalues of modulus at most 1 (a complex one implies its conjugate), a lag curve, or
    one or more processes, each as an object, an array, a name or a file. Strings and rationals are exact, and
    floats are snapped to a short rational within a few ulp. The lags run from `first_lag` (0 or 1) to `max_lag`, or
    without end if that is None. The target "predictive" leaves out what changes no future word's probability.

    `certify` says whether to build and verify the proof now. By default that is done unless a process has more than
    8 modes. Bad input raises `spectral.InputError`.

    >>> solve([0.3, -0.5]).h_min, solve([0.3, -0.5], first_lag=1, max_lag=8).h_min, solve(["0.3+0.4j"]).h_min
    (3, 2, 3)
    """
    notes: list[str] = []
    lags = Lags.read(first_lag, max_lag)
    question = read_question(spectrum, target, notes)
    solution = _solution(question, lags)
    notes += _rounding_notes(question, solution)
    notes += [*_lag_notes(solution), *solution.notes(), *_target_notes(question, solution), *_range_notes(question)]
    cover = Cover(
        h_min=solution.h_min,
        h_modes=solution.per_mode_count(),
        rank=solution.rank,
        first_lag=lags.first,
        max_lag=lags.last,
        decided_by=solution.decided_by,
        notes=(),
        reason=solution.reason,
        _question=question,
        _solution=solution,
    )
    if certify or (certify is None and (question.zeta is not None or isinstance(solution, RealCount))):
        notes += _proof_notes(cover)
    elif certify is None and max(solution.rank, *(part.start.cols for part in question.parts)) <= _CHEAP_RANK:
        try:
            notes += _proof_notes(cover)
        except InputError as error:
            notes.append(f"The count is exact, but neither bound has a certificate. That is {error}.")
    else:
        notes.append("The count is exact, but neither bound has a certificate yet: one is built only on request.")
    object.__setattr__(cover, "notes", distinct_notes(notes))  # Some of them come from the cover's own proof.
    return cover


def _solution(question: Question, lags: Lags) -> Count:
    eigenvalues = question.curve.eigenvalues
    if eigenvalues is not None:
        return RealCount(tuple(map(fraction, eigenvalues)), lags)
    from conic._solver.general.count import GeneralCount  # It needs python-flint, which the paper's case does without.

    return GeneralCount(question, lags)


def _lag_notes(solution: Count) -> list[str]:
    """The count on the paper's window if all lags were asked for, and the reverse, where they differ."""
    lags = solution.lags
    other = PAPER_WINDOW if lags.last is None else Lags(lags.first, None)
    if (count := solution.count_on(other)) == solution.h_min:
        return []
    remark = ", which attention supplies in the paper's models" if lags.last is None else ""
    return [f"H_min is {solution.h_min} on {lags}, but {count} on {other}{remark}."]


def _target_notes(question: Question, solution: Count) -> list[str]:
    if not question.factors:
        return []
    other = read_question(question.factors, "predictive" if question.target == "belief" else "belief", [])
    if other.parts == question.parts or (count := _solution(other, solution.lags).h_min) == solution.h_min:
        return []
    return [
        f"H_min is {solution.h_min} for the target {question.target}, but {count} for the target {other.target}: "
        "part of the belief update changes no future word's probability."
    ]


def _rounding_notes(question: Question, solution: Count) -> list[str]:
    """The count without the modes that rounded entries could have made, where that differs."""
    if not question.factors:
        return []
    factors = [factor.numeric() for factor in dict.fromkeys(question.factors)]
    modes = float_modes(factors, _ROUNDING, question.target == "predictive")
    # From lag 1 on, a mode at 0 does not count.
    rank = len(solution.lags.head(len(modes) - (solution.lags.first and any(abs(modes) < 5e-6))))
    if rank >= solution.rank:
        return []
    lead = f"The lag points span {solution.rank} dimensions, but only {rank} to about 5 digits."
    advice = "If the entries were rounded from floats, the smaller space is likely what you meant; give exact entries."
    if len(modes) > _MAX_RECOUNTED_RANK:
        return [Note(f"{lead} {advice}", "warning")]
    x = sp.Dummy()
    roots = [sp.Rational(f"{mode.real:.5f}") + sp.I * sp.Rational(f"{mode.imag:.5f}") for mode in modes]
    polynomial = sp.prod([sp.Poly(x - root, x) for root in roots], sp.Poly(1, x))
    curve = curve_of_recurrence([-c for c in polynomial.all_coeffs()[:0:-1]])
    if (count := _solution(Question((curve,)), solution.lags).h_min) == solution.h_min:
        return []
    counts = f"H_min is {solution.h_min} for the entries as read, and {count} in that space."
    return [Note(f"{lead} {counts} {advice}", "warning")]


def _range_notes(question: Question) -> list[str]:
    zeta = dict.fromkeys(question.zeta or ())
    outside = [str(z) for z in zeta if z.imaginary or not Fraction(-1, 2) <= z.real < 1]
    if not outside:
        return []
    notes = [f"Mess3 reaches only real eigenvalues in [-1/2, 1), so not {listing(outside)}. The count still holds."]
    if (1, 0) in zeta:
        notes.append("If these are all the eigenvalues of a transition matrix, leave out the 1: no head supplies it.")
    return notes


def _proof_notes(cover: Cover) -> list[str]:
    """Each bound without a certificate, and rays that are worse than any for real eigenvalues over all lags."""
    proof = cover._proof
    notes = [
        f"The count is exact, but its {bound} bound has no certificate: {why}." for bound, why in proof.missing.items()
    ]
    if proof.heads is None or ((condition := cover.condition_number) is not None and condition <= cover.rank + 1):
        return notes
    if condition is None:
        size = f"above {FLOAT_RESOLUTION:.0e}"
    else:
        size = f"{float(condition):.3g}" if condition < 1e300 else str(condition.evalf(3))
    if proof.heads.transfer is None:
        cause = ": they are the lag points themselves, one head a lag, and a wider cone may be better conditioned"
    elif isinstance(cover._solution, RealCount):
        cause = ": the last lags point almost opposite ways, so the heads' writes must nearly cancel"
    else:
        cause = ", and were not chosen to make it small"
    return [*notes, f"The rays have condition number {size}{cause}."]
