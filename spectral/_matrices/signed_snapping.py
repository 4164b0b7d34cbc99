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
from spectral._matrices.snapping import MAX_ROUNDED_DIGITS, SINGLE, digits_of, short_fraction
from spectral._numbers.writing import short_text
from spectral._support.errors import InputError
from spectral._support.floats import Floats
from spectral._support.notes import InexactNote

_ULPS = 16  # Of the largest entry: signed entries come from differences, so small ones are no more precise.
_SCANNED_DENOMINATORS = 200_000
_CHANCE = 0.01


def snap_signed(written: np.ndarray, eps: float, normaliser: np.ndarray | None, notes: list[str]) -> np.ndarray:
    """Return exact matrices for the floats that were `written`, and note how they were found.

    An array that is not within rounding of a process comes back as it is, for the caller to refuse.
    """
    array = written.astype(float)
    typed_digits = max(len(short_text(entry).strip("-0.")) for entry in set(written.flat))
    eps = _precision(array, eps)
    tolerance = _ULPS * eps * np.abs(array).max()
    singular_values = np.linalg.svd(array.sum(axis=0) - np.eye(array.shape[1]), compute_uv=False)
    ones = int((singular_values <= tolerance * math.sqrt(array.size)).sum())
    if not ones or (typed_digits <= digits_of(eps) - 3 and _exact_ones(written) == ones):
        return written

    for matrices, how in _fits(array, eps, tolerance):
        exact = np.array(matrices, dtype=object)
        if np.abs(exact.astype(float) - array).max() <= tolerance and _exact_ones(exact) == ones:
            notes.append(f"The floats were read as a whole, to about {digits_of(eps)} digits: {how}.")
            return exact
    if _exact_ones(written) == ones:
        return written
    exact = _rounded(array, eps, normaliser)
    if _exact_ones(exact) != ones:
        raise InputError(
            f"the matrices' sum has the eigenvalue 1 about {ones} times, which rounded floats cannot keep; "
            "give fractions, or the parts to mixture"
        )
    text = f"No short fractions fit the floats, so they were rounded to {_kept_digits(eps)} significant digits."
    notes.append(InexactNote(text, reason="the floats were rounded"))
    return exact


def snap_row(written: np.ndarray, eps: float) -> np.ndarray:
    """Return a start or a normaliser with each float as the short fraction that it stands for, or else as written."""
    eps = _precision(written.astype(float), eps)
    short = [short_fraction(float(entry), eps) for entry in written]
    return np.array([entry if fraction is None else fraction for entry, fraction in zip(written, short, strict=True)])


def _precision(array: Floats, eps: float) -> float:
    """Return the type's own precision, unless the values show that they were once singles."""
    singles = array.clip(-1e38, 1e38).astype(np.float32)
    printed_singles = np.array([float(str(single)) for single in singles.flat]).reshape(array.shape)
    were_printed = (printed_singles == array).all() and (array.round(6) != array).any()
    return max(eps, SINGLE) if (singles == array).all() or were_printed else eps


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
    if denominator := _denominator(array, tolerance):
        numerators = (array * denominator).round().astype(int).astype(object)
        yield (numerators * Fraction(1, denominator)).tolist(), f"fractions with the denominator {denominator:,}"
    for name, define, estimates in families:
        rounded = {key: short_fraction(x, eps) or _to_digits(x, digits_of(eps) + 1) for key, x in estimates.items()}
        yield from _member(name, define, rounded, ", rounded, so a tie with another factor may have been lost")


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


def _denominator(array: Floats, tolerance: float) -> int | None:
    """Return the least denominator within rounding of every entry, unless random numbers could well have found it."""
    values = np.unique(np.abs(array[np.abs(array) > tolerance]))
    candidates = np.array([*range(1, _SCANNED_DENOMINATORS), *(10**k for k in range(6, 13))], dtype=float)
    for value in values:
        candidates = candidates[np.abs(value * candidates - (value * candidates).round()) <= tolerance * candidates]
    if not len(candidates):
        return None
    least = candidates[0]
    return int(least) if least * min(1, 2 * least * tolerance) ** len(values) < _CHANCE else None


def _rounded(array: Floats, eps: float, normaliser: np.ndarray | None) -> np.ndarray:
    """Return the array rounded, with the largest term of each row of T tau moved so that T tau = tau. Zeros stay."""
    digits, tolerance = _kept_digits(eps), _ULPS * eps * np.abs(array).max()
    rounded = np.frompyfunc(lambda entry: _to_digits(entry, digits), 1, 1)
    exact = rounded(np.where(np.abs(array) > tolerance / _ULPS, array, 0))
    directions = np.linalg.svd(array.sum(axis=0) - np.eye(array.shape[1]))[2]
    column = directions[-1] / max(directions[-1], key=abs)
    tau = rounded(np.where(np.abs(column) > _ULPS * eps, column, 0))
    if normaliser is not None:
        given = normaliser.astype(float)
        if np.abs(array.sum(axis=0) @ given - given).max() <= tolerance * array[:, 0].size * np.abs(given).max():
            tau = normaliser
    for state, miss in enumerate(tau - exact.sum(axis=0) @ tau):
        terms = np.abs(array[:, state] * tau.astype(float))
        if miss and terms.any():
            token, target = np.unravel_index(terms.argmax(), terms.shape)
            exact[token, state, target] += miss / tau[target]
    return np.asarray(exact)


def _kept_digits(eps: float) -> int:
    return min(digits_of(eps), MAX_ROUNDED_DIGITS)


def _to_digits(value: float, digits: int) -> Fraction:
    return Fraction(f"{value:.{digits}g}")
