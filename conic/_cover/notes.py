"""The notes on a count: what would change it, and what its proof lacks."""

from fractions import Fraction

from conic._certificate import Proof
from conic._problem.heads import FLOAT_RESOLUTION
from conic._problem.lags import PAPER_WINDOW, Lags
from conic._problem.spectrum import Eigenvalue, Spectrum, read_spectrum
from conic._solver.choice import find_count
from conic._solver.count import Count
from conic._solver.real.count import RealCount
from spectral import FactoredProcess, InputError, Process
from spectral._shared import LAYOUT, Target, lag_curves, other_layouts, why_inexact
from spectral._support import Note, info, warning

_MAX_RECOUNTED_RANK = 32


def count_notes(count: Count) -> list[Note]:
    """Return a note for each nearby question that has another answer, and for eigenvalues beyond Mess3."""
    return [
        *_layout_notes(count),
        *_rounding_notes(count),
        *_lag_notes(count),
        *count.notes(),
        *_target_notes(count),
        *_range_notes(count.spectrum),
    ]


def proof_notes(proof: Proof, count: Count) -> list[Note]:
    """Return a note for each bound without a certificate, and one if the rays are badly conditioned."""
    wording = "The count is exact, but its {bound} bound has no certificate: {why}."
    missing = [info("no_certificate", wording, bound=bound, why=why) for bound, why in proof.missing.items()]
    return [*missing, *_conditioning_notes(proof, count)]


def _layout_notes(count: Count) -> list[Note]:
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
            return [info("other_layout", wording, h_min=count.h_min, other=other, **values)]
    return []


def _rounding_notes(count: Count) -> list[Note]:
    """Warn if rounded entries could have made some of the modes, and give the count without those."""
    spectrum, lags = count.spectrum, count.lags
    if not spectrum.factors or spectrum.merged:
        return []
    parts, merged = lag_curves(spectrum.factors, spectrum.target, digits=6)
    if merged is None or merged.values["modes"] > _MAX_RECOUNTED_RANK:
        return []
    other = find_count(Spectrum(parts), lags).h_min
    if other == count.h_min:
        return []
    wording = "H_min is {h_min} for the entries as read, and {other} if eigenvalues that agree to 5 digits are one."
    if not why_inexact(FactoredProcess(spectrum.factors)):  # If it is inexact, the answer says so already.
        wording += " If the entries were rounded, that is likely what you meant; give exact ones."
    return [warning("close_modes", wording, h_min=count.h_min, other=other)]


def _lag_notes(count: Count) -> list[Note]:
    """Give the count on the paper's window if all lags were asked for, and the reverse, where they differ."""
    wording, other_lags = "H_min is {h_min} on {lags}, but {other} on {other_lags}", Lags(count.lags.first, None)
    if count.lags.last is None:
        wording, other_lags = wording + ", which attention supplies in the paper's models", PAPER_WINDOW
    other = count.count_on(other_lags)
    if other == count.h_min:
        return []
    return [info("other_lags", f"{wording}.", h_min=count.h_min, lags=count.lags, other=other, other_lags=other_lags)]


def _target_notes(count: Count) -> list[Note]:
    """Give the count for the other target, where it differs."""
    factors, target = count.spectrum.factors, count.spectrum.target
    if not factors:
        return []
    other_target: Target = "predictive" if target == "belief" else "belief"
    spectrum = read_spectrum(factors, other_target, [])
    if spectrum.parts == count.spectrum.parts or (other := find_count(spectrum, count.lags).h_min) == count.h_min:
        return []
    wording = (
        "H_min is {h_min} for the target {target}, but {other} for the target {other_target}: part of the belief "
        "update changes no future word's probability."
    )
    return [info("other_target", wording, h_min=count.h_min, target=target, other=other, other_target=other_target)]


def _range_notes(spectrum: Spectrum) -> list[Note]:
    """Name the typed eigenvalues that no Mess3 process has."""
    distinct = dict.fromkeys(spectrum.zeta or ())
    outside = [str(zeta) for zeta in distinct if zeta.imaginary or not Fraction(-1, 2) <= zeta.real < 1]
    if not outside:
        return []
    wording = "Mess3 reaches only real eigenvalues in [-1/2, 1), so not {outside:list}. The count still holds."
    notes = [info("beyond_mess3", wording, outside=outside)]
    if Eigenvalue(Fraction(1), Fraction(0)) in distinct:
        wording = "If these are all the eigenvalues of a transition matrix, leave out the 1: no head supplies it."
        notes.append(info("eigenvalue_1", wording))
    return notes


def _conditioning_notes(proof: Proof, count: Count) -> list[Note]:
    """Give the rays' condition number if it is above rank + 1, which real eigenvalues over all lags never exceed."""
    if proof.heads is None:
        return []
    condition = proof.condition_number
    if condition is None:
        size = f"above {FLOAT_RESOLUTION:.0e}"
    elif condition <= count.rank + 1:
        return []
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
    return [info("conditioning", wording, size=size, cause=cause)]
