"""H_min from start to finish: read, decide, have the verifier confirm it, and say what would change it."""

from conic._certificate.proof import Proof, proof_size, prove
from conic._cover.cover import Cover
from conic._cover.estimate import Estimate, estimated_lags
from conic._cover.notes import count_notes, proof_notes
from conic._problem.lags import Lags
from conic._problem.noise import read_sample_size
from conic._problem.question import Question, read_question
from conic._solver.choice import find_count
from conic._solver.count import Count
from spectral import FactoredProcess, InputError
from spectral._input import SpectrumLike, read_factors
from spectral._numbers import NumberLike
from spectral._process import Target, why_inexact
from spectral._support import Note, distinct_notes, progress

_CHEAP_PROOF_SIZE = 8
_CHEAP_PROOF_WORK = 250_000  # Modes cubed, times the bits of the longest entry: about two seconds.


def solve(
    spectrum: SpectrumLike,
    *,
    first_lag: int = 0,
    max_lag: int | None = None,
    target: Target = "belief",
    certify: bool | None = None,
    sample_size: NumberLike | None = None,
) -> Cover:
    """Return the least number of attention heads that a spectrum needs, with their rays and a verified proof.

    That number is H_min = min {H : every lag point p_k lies in cone(b_1, ..., b_H)} (Eq. 49).

    Args:
        spectrum: Eigenvalues of modulus at most 1 (a complex one implies its conjugate), a lag curve, or one or more
            processes, each as an object, an array, a name or a file. Strings and rationals are exact, and floats are
            snapped to a short rational within a few ulp.
        first_lag: 0, or 1 to leave lag 0 to the skip connection.
        max_lag: The last lag, at most 10,000. None means all lags.
        target: "belief" for the whole belief update, or "predictive" to leave out what changes no future word's
            probability.
        certify: Whether to build and verify the proof now, and not on first use. By default that is done unless a
            process has more than 8 modes, or nearly as many and entries of over 140 digits.
        sample_size: The number of tokens that the process was fitted to. `h_tolerance` is then the fewest heads whose
            loss that many tokens cannot tell from 0. For this, eigenvalues stand for Mess3 factors with q = 0.6.

    Returns:
        The count with its reason and notes, the rays, their attention and the certificate. If the process is a
        fit, counts or a rounded table, `h_tolerance` says how many of the heads matter.

    Raises:
        spectral.InputError: The input cannot be read, or the count is past a stated limit. With `certify=True`, also
            if the proof is.

    Examples:
        >>> solve([0.3, -0.5]).h_min
        3
        >>> solve([0.3, -0.5], first_lag=1, max_lag=8).h_min
        2
        >>> solve(["0.3+0.4j"]).h_min
        3
        >>> solve("mess3(p=0.1, q=0.6)").h_min
        1
        >>> fit = solve(["mess3(zeta=0.7)", "mess3(zeta=0.69)"], sample_size=30_000)
        >>> fit.h_min, fit.h_tolerance, fit.tolerance
        (2, 1, 0.0004)
    """
    lags = Lags.read(first_lag, max_lag)
    reading_notes: list[str] = []
    question = read_question(spectrum, target, reading_notes)
    estimate, notes_on_estimate = _estimate_if_wanted(question, lags, sample_size)
    with progress("Counting the heads"):
        solution = find_count(question, lags)
    proof, notes_on_proof = _prove_if_wanted(question, solution, certify)
    with progress("Looking for what would change the count"):
        notes_on_count = count_notes(question, solution)
    return Cover(
        h_min=solution.h_min,
        h_modes=solution.per_mode_count(),
        rank=solution.rank,
        first_lag=lags.first,
        max_lag=lags.last,
        decided_by=solution.decided_by,
        notes=distinct_notes([*reading_notes, *notes_on_estimate, *notes_on_count, *notes_on_proof]),
        reason=solution.reason,
        _question=question,
        _solution=solution,
        _early_proof=proof,
        _estimate=estimate,
    )


def _estimate_if_wanted(
    question: Question, lags: Lags, sample_size: NumberLike | None
) -> tuple[Estimate | None, list[Note]]:
    """Return the estimate if a sample size was given or a process is inexact, or else a note on its absence."""
    if sample_size is not None:
        return Estimate(_as_process(question), estimated_lags(lags), read_sample_size(sample_size)), []
    if not question.factors:
        return None, []
    process = FactoredProcess(question.factors)
    cause = why_inexact(process)
    if cause is None:
        return None, []
    try:
        return Estimate(process, estimated_lags(lags)), []
    except InputError as error:
        text = f"The numbers are only estimates ({cause}), so far fewer heads than H_min may bring nearly all the gain."
        return None, [Note(f"{text} How many is {error}.", "warning")]


def _as_process(question: Question) -> FactoredProcess:
    """Return the question's processes, or the Mess3 factors with its eigenvalues."""
    if question.factors:
        return FactoredProcess(question.factors)
    if question.zeta is None or any(zeta.imaginary for zeta in question.zeta):
        raise InputError("a sample size needs a process, or real eigenvalues that stand for Mess3 factors")
    return read_factors([zeta.real for zeta in question.zeta])


def _prove_if_wanted(question: Question, solution: Count, certify: bool | None) -> tuple[Proof | None, list[Note]]:
    """Return the proof if it was asked for or is cheap, and notes on it or on its absence."""
    required = certify or (certify is None and question.has_explicit_eigenvalues)
    worth_trying = certify is None and not required and _proof_is_cheap(question, solution)
    if not required and not worth_trying:
        return None, [
            Note("The count is exact, but neither bound has a certificate yet: one is built only on request.")
        ]
    try:
        proof = prove(question, solution)
    except InputError as error:
        if required:
            raise
        return None, [Note(f"The count is exact, but neither bound has a certificate. That is {error}.")]
    return proof, proof_notes(proof, solution)


def _proof_is_cheap(question: Question, solution: Count) -> bool:
    """Return whether there are few modes and short entries. Those of a fit can have hundreds of digits."""
    size = proof_size(question, solution)
    if size > _CHEAP_PROOF_SIZE:
        return False
    entries = (entry for factor in question.factors for matrix in factor.matrices for entry in matrix.values())
    bits = max((entry.denominator.bit_length() for entry in entries), default=0)
    return size**3 * bits <= _CHEAP_PROOF_WORK
