"""H_min from start to finish: read, decide, have the verifier confirm it, and say what would change it."""

from collections.abc import Iterator
from fractions import Fraction

from conic._certificate import Proof, proof_size, prove
from conic._cover.cover import Cover
from conic._cover.estimate import Estimate, estimated_lags, read_sample_size
from conic._cover.losses import dependences
from conic._problem.heads import FLOAT_RESOLUTION
from conic._problem.lags import PAPER_WINDOW, Lags
from conic._problem.spectrum import Eigenvalue, Spectrum, read_spectrum
from conic._solver.choice import find_count
from conic._solver.count import Count
from conic._solver.real import RealCount
from spectral import FactoredProcess, InputError, Process, SpectrumLike
from spectral._shared import LAYOUT, NumberLike, Target, lag_curves, other_layouts, read_factors, why_inexact
from spectral._support import Note, distinct_notes, info, progress, warning

_CHEAP_PROOF_SIZE = 8
_CHEAP_PROOF_WORK = 250_000  # Modes cubed, times the bits of the longest entry: about two seconds.
_MAX_RECOUNTED_RANK = 32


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
        >>> solve([0.3, -0.5]).h_min, solve([0.3, -0.5], first_lag=1, max_lag=8).h_min
        (3, 2)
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
        rank=count.rank,
        first_lag=lags.first,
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
        if not spectrum.factors and (spectrum.zeta is None or any(zeta.imaginary for zeta in spectrum.zeta)):
            raise InputError("a sample size needs a process, or real eigenvalues that stand for Mess3 factors")
        process = read_factors(spectrum.factors or [zeta.real for zeta in spectrum.zeta or ()])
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
            return proof, list(proof_notes(proof, count))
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


def count_notes(count: Count) -> Iterator[Note]:
    """Yield a note for each nearby question that has another answer, and for eigenvalues beyond Mess3."""
    yield from _layout_notes(count)
    yield from _rounding_notes(count)

    wording, other_lags = "H_min is {h_min} on {lags}, but {other} on {other_lags}", Lags(count.lags.first, None)
    if count.lags.last is None:
        wording, other_lags = wording + ", which attention supplies in the paper's models", PAPER_WINDOW
    if (other := count.count_on(other_lags)) != count.h_min:
        yield info("other_lags", f"{wording}.", h_min=count.h_min, lags=count.lags, other=other, other_lags=other_lags)

    yield from count.notes()
    yield from _target_notes(count) if count.spectrum.factors else _range_notes(count.spectrum)


def _layout_notes(count: Count) -> Iterator[Note]:
    """Give the count for another order of an array's axes, if the array is an HMM in that order too and it differs."""
    spectrum = count.spectrum
    readings: dict[str, dict[Process, Process]] = {}
    for factor in dict.fromkeys(spectrum.factors):
        for layout, reading in other_layouts(factor):
            readings.setdefault(layout, {})[factor] = reading

    for layout, others in readings.items():  # Arrays that are given together were most likely saved alike.
        factors = [others.get(factor, factor) for factor in spectrum.factors]
        try:
            other = find_count(read_spectrum(factors, spectrum.target, []), count.lags).h_min
        except InputError:
            continue
        if other != count.h_min:
            wording = (
                "The axes of {names:list} were read as {read}, which gives H_min = {h_min}. Read as {layout} the "
                "numbers are a valid HMM too, and H_min is {other}. Check which was meant."
            )
            values = {"names": [factor.name for factor in others], "read": LAYOUT, "layout": layout}
            yield info("other_layout", wording, h_min=count.h_min, other=other, **values)
            return


def _rounding_notes(count: Count) -> Iterator[Note]:
    """Warn if rounded entries could have made some of the modes, and give the count without those."""
    spectrum = count.spectrum
    if not spectrum.factors or spectrum.merged:
        return
    parts, merged = lag_curves(spectrum.factors, spectrum.target, digits=6)
    if merged is None or merged.values["modes"] > _MAX_RECOUNTED_RANK:
        return
    wording = "H_min is {h_min} for the entries as read, and {other} if eigenvalues that agree to 5 digits are one."
    if not why_inexact(FactoredProcess(spectrum.factors)):  # If it is inexact, the answer says so already.
        wording += " If the entries were rounded, that is likely what you meant; give exact ones."
    if (other := find_count(Spectrum(parts), count.lags).h_min) != count.h_min:
        yield warning("close_modes", wording, h_min=count.h_min, other=other)


def _target_notes(count: Count) -> Iterator[Note]:
    """Give the count for the other target, where it differs."""
    target = count.spectrum.target
    other_target: Target = "predictive" if target == "belief" else "belief"
    spectrum = read_spectrum(count.spectrum.factors, other_target, [])
    if spectrum.parts != count.spectrum.parts and (other := find_count(spectrum, count.lags).h_min) != count.h_min:
        wording = (
            "H_min is {h_min} for the target {target}, but {other} for the target {other_target}: part of the belief "
            "update changes no future word's probability."
        )
        yield info("other_target", wording, h_min=count.h_min, target=target, other=other, other_target=other_target)


def _range_notes(spectrum: Spectrum) -> Iterator[Note]:
    """Name the typed eigenvalues that no Mess3 process has."""
    distinct = dict.fromkeys(spectrum.zeta or ())
    outside = [str(zeta) for zeta in distinct if zeta.imaginary or not Fraction(-1, 2) <= zeta.real < 1]
    if outside:
        wording = "Mess3 reaches only real eigenvalues in [-1/2, 1), so not {outside:list}. The count still holds."
        yield info("beyond_mess3", wording, outside=outside)
    if Eigenvalue(Fraction(1), Fraction(0)) in distinct:
        wording = "If these are all the eigenvalues of a transition matrix, leave out the 1: no head supplies it."
        yield info("eigenvalue_1", wording)


def proof_notes(proof: Proof, count: Count) -> Iterator[Note]:
    """Yield a note for each bound without a certificate, and one if the rays are badly conditioned."""
    wording = "The count is exact, but its {bound} bound has no certificate: {why}."
    for bound, why in proof.missing.items():
        yield info("no_certificate", wording, bound=bound, why=why)
    if proof.heads is None:
        return
    condition = proof.condition_number
    if condition is None:
        size = f"above {FLOAT_RESOLUTION:.0e}"
    elif condition <= count.rank + 1:  # Real eigenvalues over all lags never exceed that.
        return
    elif condition < 1e300:
        size = f"{float(condition):.3g}"
    else:
        size = str(condition.evalf(3))  # Too large for a float.

    if proof.heads.transfer is None:
        cause = ". Each head serves one lag, and a wider cone may be better conditioned"
    elif isinstance(count, RealCount):
        cause = ". The last lags point almost opposite ways, so the heads' writes must nearly cancel"
    else:
        cause = ". They were not chosen to make it small"
    wording = "The rays have condition number {size}, which is how much they magnify errors{cause}."
    yield info("conditioning", wording, size=size, cause=cause)
