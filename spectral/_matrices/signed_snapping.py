"""Finding the exact generalised process behind an array of floats. Its sum T must get the eigenvalue 1 exactly."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.long_run import fixed_rows
from spectral._matrices import definitions
from spectral._matrices.definitions import Matrices
from spectral._matrices.rows import RealEntries
from spectral._matrices.snapping import MAX_ROUNDED_DIGITS, SINGLE, digits_of, short_fraction
from spectral._numbers.writing import short_text
from spectral._support.errors import InputError
from spectral._support.floats import Floats
from spectral._support.notes import InexactNote

_ULPS = 16  # Of the largest entry: signed entries come from differences, so small ones are no more precise.
_SCANNED_DENOMINATORS = 200_000
_SHORT = 1e-3  # A denominator is short if it is less than this over the tolerance.
_CHANCE = 0.05  # A fit counts only if random numbers would find one as short less often than this.


def snap_signed(entries: RealEntries, normaliser: np.ndarray | None, notes: list[str]) -> np.ndarray:
    """Return exact matrices for the entries, and note how they were found.

    An array that is not within rounding of a process comes back as it was written, for the caller to refuse.
    """
    if entries.eps is None or (entries.look_typed and _exact_ones(entries.written)):
        return entries.written
    array = entries.written.astype(float)
    eps = _precision(array, entries.eps)
    tolerance = _ULPS * eps * np.abs(array).max()
    singular_values = np.linalg.svd(array.sum(axis=0) - np.eye(array.shape[1]), compute_uv=False)
    ones = int((singular_values <= tolerance * math.sqrt(array.size)).sum())
    if not ones:
        return entries.written

    for matrices, how in _fits(array, eps, tolerance):
        exact = np.array(matrices, dtype=object)
        if np.abs(exact.astype(float) - array).max() <= tolerance and _exact_ones(exact) == ones:
            notes.append(f"The floats were read as a whole, to about {digits_of(eps)} digits: {how}.")
            return exact

    digits = min(digits_of(eps), MAX_ROUNDED_DIGITS)
    text = f"No short fractions fit the floats, so they were rounded to {digits} significant digits."
    exact = _rounded(array, digits, tolerance)
    transition = _over_one_denominator(array.sum(axis=0, keepdims=True), tolerance)
    if transition is not None and _exact_ones(transition) == ones:
        _set_sum(exact, transition[0])
        text += " T itself was kept exact."
    else:
        _set_normaliser(exact, _rough_normaliser(array, digits, tolerance, normaliser))
    if _exact_ones(exact) != ones:
        raise InputError(
            f"the matrices' sum has the eigenvalue 1 about {ones} times, which rounded floats cannot keep; "
            "give fractions, or the parts to mixture"
        )
    notes.append(InexactNote(text, reason="the floats were rounded"))
    return exact


def snap_row(entries: RealEntries) -> np.ndarray:
    """Return a start or a normaliser with each float as the short fraction that it stands for, or else as written."""
    written = entries.written.ravel()
    if entries.eps is None or entries.look_typed:
        return written
    eps = _precision(written.astype(float), entries.eps)
    short = [short_fraction(float(entry), eps) for entry in written]
    return np.array([entry if fraction is None else fraction for entry, fraction in zip(written, short, strict=True)])


def _precision(array: Floats, eps: float) -> float:
    """Return `eps`, or a coarser precision if the values were once singles or were printed to fewer digits."""
    for decimals in range(5, 12):
        if (array.round(decimals) == array).all():
            eps = max(eps, 10.0**-decimals / 4)
    singles = array.clip(-1e38, 1e38).astype(np.float32)
    printed_singles = singles.astype(str).astype(float)
    return max(eps, SINGLE) if (singles == array).all() or (printed_singles == array).all() else eps


def _exact_ones(entries: np.ndarray) -> int:
    """Return how many independent columns the sum of the matrices fixes."""
    total = entries.sum(axis=0)
    rationals = [sp.QQ(entry.numerator, entry.denominator) for entry in total.flat]
    return int(fixed_rows(DomainMatrix.from_list_flat(rationals, total.shape, sp.QQ).to_dense()).shape[0])


def _fits(array: Floats, eps: float, tolerance: float) -> Iterator[tuple[Matrices, str]]:
    """Yield the exact arrays that the floats may stand for, the simplest first."""
    families = list(_families_of_shape(array))
    for name, define, estimates in families:
        values = [short_fraction(estimate, _ULPS / 4 * eps) for estimate in estimates.values()]
        if None not in values:
            yield from _member(name, define, dict(zip(estimates, values, strict=True)), "")
    long_fractions = []
    if (fractions := _over_one_denominator(array, tolerance)) is not None:
        denominator = math.lcm(*(entry.denominator for entry in fractions.flat))
        fit = (fractions.tolist(), f"fractions with the denominator {denominator:,}")
        if denominator * tolerance < _SHORT:
            yield fit
        else:  # A family's entries depend on each other, so a long denominator can fit them all by chance.
            long_fractions.append(fit)
    for name, define, estimates in families:
        rounded = {key: short_fraction(x, eps) or _to_digits(x, digits_of(eps) + 1) for key, x in estimates.items()}
        yield from _member(name, define, rounded, ", rounded, so a tie with another factor may have been lost")
    yield from long_fractions


def _member(name: str, define: Callable[..., Matrices], values: dict, caveat: str) -> Iterator[tuple[Matrices, str]]:
    """Yield a family's matrices with their description, unless the parameters are outside its range."""
    try:
        matrices = define(*values.values())
    except (ArithmeticError, ValueError):
        return
    yield matrices, f"{name} with {', '.join(f'{key}={short_text(value)}' for key, value in values.items())}{caveat}"


def _families_of_shape(a: Floats) -> Iterator[tuple[str, Callable[..., Matrices], dict[str, float]]]:
    """Yield each family that the array could be, with its parameters read off."""
    if a.shape == (4, 3, 3):  # Only the ratio of the two parameters matters, and either way up may be the short one.
        mode, product = 0.5 + 2 * a[0, 1, 1], 2 * a[0, 0, 2]
        ratios = [{"alpha": 1.0, "beta": product / mode}] if mode > 0 else []
        ratios += [{"alpha": product / (1 - mode), "beta": 1.0}] if mode < 1 else []
        yield from (("tom_quantum", definitions.tom_quantum, ratio) for ratio in ratios)
    if a.shape == (2, 4, 4):
        yield "fanizza", definitions.fanizza, {"alpha": math.atan2(a[1, 3, 2], a[1, 2, 2]), "lamb": a[1, 1, 1]}
    if a.shape == (3, 3, 3) and 0 < a[2, 0, 0] < a[2, 1, 1] and 0 < a[1, 2, 1] < 20 * a[1, 1, 1]:
        parameters = {"log_alpha": a[1, 2, 1] / a[1, 1, 1], "beta": a[2, 0, 0] / a[2, 1, 1]}
        yield "post_quantum", definitions.post_quantum, parameters


def _over_one_denominator(array: Floats, tolerance: float) -> np.ndarray | None:
    """Return the entries over the least denominator that fits them all, unless that could well be chance."""
    values = np.unique(np.abs(array))
    candidates = np.array([*range(1, _SCANNED_DENOMINATORS), *(10**k for k in range(6, 13))], dtype=float)
    for value in values:
        candidates = candidates[np.abs(value * candidates - (value * candidates).round()) <= tolerance * candidates]
    if not len(candidates):
        return None
    least = int(candidates[0])
    fractions = np.frompyfunc(lambda entry: Fraction(round(entry * least), least), 1, 1)(array)
    # Each entry had as many tries as the factor by which it enlarges the denominator of the simpler ones.
    chance, known, hit = 1.0, 1, min(1, 2 * least * tolerance)
    for denominator in sorted(fraction.denominator for fraction in set(map(abs, fractions.flat))):
        tries, known = math.lcm(known, denominator) // known, math.lcm(known, denominator)
        chance = min(1, 2 * known * tolerance * tries) if tries > 1 else chance * hit
    return np.asarray(fractions) if chance < _CHANCE else None


def _rounded(array: Floats, digits: int, tolerance: float) -> np.ndarray:
    """Return each entry to so many significant digits, or 0 where it is only what a difference has left."""
    cleaned = np.where(np.abs(array) > tolerance / _ULPS, array, 0)
    return np.asarray(np.frompyfunc(lambda entry: _to_digits(entry, digits), 1, 1)(cleaned))


def _rough_normaliser(array: Floats, digits: int, tolerance: float, given: np.ndarray | None) -> np.ndarray:
    """Return the normaliser that was given if T nearly fixes it, and else the column that T moves least, rounded."""
    change = array.sum(axis=0) - np.eye(array.shape[1])
    if given is not None and np.abs(change @ given).max() <= tolerance * array[:, 0].size * np.abs(given).max():
        return given
    column = np.linalg.svd(change)[2][-1]
    return _rounded(column / max(column, key=abs), digits, _ULPS * tolerance)


def _set_sum(matrices: np.ndarray, transition: np.ndarray) -> None:
    """Move the largest of the tokens' entries in each place, so that their sum is `transition`."""
    for (source, target), miss in np.ndenumerate(transition - matrices.sum(axis=0)):
        matrices[np.abs(matrices[:, source, target]).argmax(), source, target] += miss


def _set_normaliser(matrices: np.ndarray, tau: np.ndarray) -> None:
    """Move the largest term of each row of T tau, so that T tau = tau. Entries that are 0 stay so."""
    for state, miss in enumerate(tau - matrices.sum(axis=0) @ tau):
        terms = np.abs(matrices[:, state] * tau)
        if terms.any():
            token, target = np.unravel_index(terms.argmax(), terms.shape)
            matrices[token, state, target] += miss / tau[target]


def _to_digits(value: float, digits: int) -> Fraction:
    return Fraction(f"{value:.{digits}g}")
