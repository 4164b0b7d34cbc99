"""H_min from start to finish: read, decide, have the verifier confirm it, and say what would change it."""

from conic._certificate import Proof, proof_size, prove
from conic._cover.cover import Cover
from conic._cover.estimate import Estimate, estimated_lags, read_sample_size
from conic._cover.losses import dependences
from conic._cover.notes import count_notes, proof_notes
from conic._problem.lags import Lags
from conic._problem.spectrum import Spectrum, read_spectrum
from conic._solver.choice import find_count
from conic._solver.count import Count
from spectral import FactoredProcess, InputError, SpectrumLike
from spectral._shared import NumberLike, Target, read_factors, why_inexact
from spectral._support import Note, distinct_notes, info, progress, warning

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

    Examples:
        >>> solve([0.3, -0.5]).h_min
        3
        >>> solve([0.3, -0.5], first_lag=1, max_lag=8).h_min
        2
        >>> fit = solve(["mess3(zeta=0.7)", "mess3(zeta=0.69)"], sample_size=30_000)
        >>> fit.h_min, fit.h_tolerance, fit.tolerance
        (2, 1, 0.0004)
    """
    lags = Lags.read(first_lag, max_lag)
    notes: list[Note] = []
    exact = read_spectrum(spectrum, target, notes)
    estimate = _estimate_if_wanted(exact, lags, sample_size, notes)
    with progress("Counting the heads"):
        count = find_count(exact, lags)
    proof, notes_on_proof = _prove_if_wanted(count, certify)
    with progress("Looking for what would change the count"):
        dependent = dependences(count)
        notes += [*count_notes(count), *(dependence.note for dependence in dependent), *notes_on_proof]
    return Cover(
        h_min=count.h_min,
        rank=count.rank,
        first_lag=lags.first,
        max_lag=lags.last,
        decided_by=count.decided_by,
        notes=distinct_notes(notes),
        _count=count,
        _dependences=dependent,
        _early_proof=proof,
        _estimate=estimate,
    )


def _estimate_if_wanted(
    spectrum: Spectrum, lags: Lags, sample_size: NumberLike | None, notes: list[Note]
) -> Estimate | None:
    """Return the estimate if a sample size was given or a process may be inexact. If it cannot be had, add a note."""
    if sample_size is not None:
        process = _as_process(spectrum)
        return Estimate(process, estimated_lags(process, lags), read_sample_size(sample_size))
    if not spectrum.factors:
        return None
    process = FactoredProcess(spectrum.factors)
    if (cause := why_inexact(process)) is None:
        return None
    try:
        return Estimate(process, estimated_lags(process, lags))
    except InputError as error:
        wording = (
            "The numbers may be estimates ({cause}), so far fewer heads than H_min may bring nearly all the gain. "
            "How many is {why}."
        )
        notes.append(warning("no_estimate", wording, cause=cause, why=str(error)))
        return None


def _as_process(spectrum: Spectrum) -> FactoredProcess:
    """Return the spectrum's processes, or the Mess3 factors with its eigenvalues."""
    if spectrum.factors:
        return FactoredProcess(spectrum.factors)
    if spectrum.zeta is None or any(zeta.imaginary for zeta in spectrum.zeta):
        raise InputError("a sample size needs a process, or real eigenvalues that stand for Mess3 factors")
    return read_factors([zeta.real for zeta in spectrum.zeta])


def _prove_if_wanted(count: Count, certify: bool | None) -> tuple[Proof | None, list[Note]]:
    """Return the proof if it was asked for or is cheap, and notes on it or on its absence."""
    required = certify or (certify is None and count.spectrum.has_explicit_eigenvalues)
    why = "one is built only on request"
    if required or (certify is None and _proof_is_cheap(count)):
        try:
            proof = prove(count)
        except InputError as error:
            if required:
                raise
            why = str(error)
        else:
            return proof, proof_notes(proof, count)
    wording = "The count is exact, but neither bound has a certificate: {why}."
    return None, [info("no_certificate", wording, bound="both", why=why)]


def _proof_is_cheap(count: Count) -> bool:
    """Return whether there are few modes and short entries. Those of a fit can have hundreds of digits."""
    size = proof_size(count)
    if size > _CHEAP_PROOF_SIZE:
        return False
    entries = (entry for factor in count.spectrum.factors for matrix in factor.matrices for entry in matrix.values())
    bits = max((entry.denominator.bit_length() for entry in entries), default=0)
    return size**3 * bits <= _CHEAP_PROOF_WORK
