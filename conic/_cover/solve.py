"""H_min from start to finish: read, decide, have the verifier confirm it, and say what would change it."""

from conic._certificate.proof import Proof, proof_size, prove
from conic._cover.cover import Cover
from conic._cover.notes import count_notes, proof_notes
from conic._problem.lags import Lags
from conic._problem.question import Question, read_question
from conic._solver.choice import find_count
from conic._solver.count import Count
from spectral import InputError
from spectral._input import SpectrumLike
from spectral._process import Target
from spectral._support import Note, distinct_notes

_CHEAP_PROOF_SIZE = 8


def solve(
    spectrum: SpectrumLike,
    *,
    first_lag: int = 0,
    max_lag: int | None = None,
    target: Target = "belief",
    certify: bool | None = None,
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
            process has more than 8 modes.

    Returns:
        The count with its reason and notes, the rays, their attention and the certificate.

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
    """
    lags = Lags.read(first_lag, max_lag)
    reading_notes: list[str] = []
    question = read_question(spectrum, target, reading_notes)
    solution = find_count(question, lags)
    notes_on_count = count_notes(question, solution)
    proof, notes_on_proof = _prove_if_wanted(question, solution, certify)
    return Cover(
        h_min=solution.h_min,
        h_modes=solution.per_mode_count(),
        rank=solution.rank,
        first_lag=lags.first,
        max_lag=lags.last,
        decided_by=solution.decided_by,
        notes=distinct_notes([*reading_notes, *notes_on_count, *notes_on_proof]),
        reason=solution.reason,
        _question=question,
        _solution=solution,
        _early_proof=proof,
    )


def _prove_if_wanted(question: Question, solution: Count, certify: bool | None) -> tuple[Proof | None, list[Note]]:
    """Return the proof if it was asked for or is cheap, and notes on it or on its absence."""
    required = certify or (certify is None and question.has_explicit_eigenvalues)
    worth_trying = certify is None and proof_size(question, solution) <= _CHEAP_PROOF_SIZE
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
