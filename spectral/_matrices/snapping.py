"""Finding the exact process behind an array of floats.

H_min jumps at coincidences, such as a double eigenvalue or equal moduli, and rounding destroys those. Entry by entry
they cannot be recovered, so the array is fitted as a whole: by a named family, by short fractions, or else by rounding.
An HMM's rows must come to sum to 1, and a generalised process's sum T must get the eigenvalue 1.

The names of stored runs depend on the fractions that come out, so the same floats must keep giving the same ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from spectral._algebra.exact import fixed_rows, of_fractions
from spectral._matrices import definitions
from spectral._numbers.writing import short_text
from spectral._support import Floats, Note, info, warning
from spectral._support.errors import InputError

_SINGLE = float(np.finfo(np.float32).eps)
_SIGNED_ULPS = 16  # Of the largest entry: signed entries come from differences, so small ones are no more precise.
_EQUAL_ULPS = 8
_MAX_DIGITS = 13  # Short of a double's, so that two factors with one T get the same.
_SCANNED_DENOMINATORS = 200_000
_SHORT = 1e-3  # A denominator is short if it is less than this over the precision.
_CHANCE = 0.05  # A fit counts only if random numbers would find one as short less often than this.


class _Fit(NamedTuple):
    entries: np.ndarray
    how: str
    is_rounded: bool = False

    def note(self, eps: float) -> Note:
        wording = "The floats were read as a whole, to about {digits} digits: {how}."
        digits = _digits(eps)
        return info("snapped", wording, digits=digits, how=self.how, rounded_to=digits if self.is_rounded else None)


class _Family(NamedTuple):
    name: str
    define: Callable[..., definitions.Matrices]
    estimates: dict[str, float]

    def fits(self, values: Sequence[Fraction | None], is_rounded: bool) -> Iterator[_Fit]:
        """Yield the member with these parameters, unless one is missing or outside the family's range."""
        known = [value for value in values if value is not None]
        if len(known) < len(values):
            return
        try:
            entries = np.array(self.define(*known), dtype=object)
        except (ArithmeticError, ValueError):
            return
        label = ", ".join(f"{key}={short_text(value)}" for key, value in zip(self.estimates, known, strict=True))
        yield _Fit(entries, f"{self.name} with {label}", is_rounded)


def snap_hmm(array: Floats, eps: float, notes: list[Note]) -> np.ndarray:
    """Return exact matrices whose rows sum to 1, and note how they were found. `eps` is the type's precision."""
    eps = _hmm_precision(array, eps)
    if fit := _faithful(_hmm_members(array, eps), array, eps) or _faithful(_row_fractions(array, eps), array, eps):
        notes.append(fit.note(eps))
        return fit.entries

    # T alone sets the eigenvalues, and rounding each token's matrix apart would split those that repeat. So T and the
    # tokens' shares of each move are rounded apart.
    scaled = array / array.sum((0, 2), keepdims=True)
    total = scaled.sum(0)
    fit = _faithful(_row_fractions(total[None], 2 * eps), total[None], 2 * eps)
    transition = fit.entries[0] if fit else _rounded_rows(total, eps, is_transition=True)
    by_move = (scaled / np.where(total > 0, total, 1)).reshape(len(array), -1).T
    notes.append(_rounding_note(eps, kept_exact=fit is not None and array.shape[2] > 1))
    return transition * _rounded_rows(by_move, eps).T.reshape(array.shape)


def snap_generalised(written: np.ndarray, eps: float, normaliser: np.ndarray | None, notes: list[Note]) -> np.ndarray:
    """Return exact matrices whose sum has the eigenvalue 1, and note how they were found.

    An array that is not within rounding of a process comes back as it was written, for the caller to refuse.
    """
    array = written.astype(float)
    eps = _signed_precision(array, eps)
    tolerance = _SIGNED_ULPS * eps * np.abs(array).max()
    singular_values = np.linalg.svd(array.sum(axis=0) - np.eye(array.shape[1]), compute_uv=False)
    ones = int((singular_values <= tolerance * math.sqrt(array.size)).sum())
    if not ones:
        return written
    for fit in _generalised_fits(array, eps, tolerance):
        if np.abs(fit.entries.astype(float) - array).max() <= tolerance and fixed_columns(fit.entries) == ones:
            notes.append(fit.note(eps))
            return fit.entries

    exact = _rounded(array, eps, tolerance / _SIGNED_ULPS)
    transition = _signed_fractions(array.sum(axis=0, keepdims=True), tolerance)
    if transition is not None and fixed_columns(transition) == ones:
        _set_sum(exact, transition[0])
        notes.append(_rounding_note(eps, kept_exact=True))
    else:
        _set_normaliser(exact, _rough_normaliser(array, eps, tolerance, normaliser))
        notes.append(_rounding_note(eps, kept_exact=False))
    if fixed_columns(exact) != ones:
        raise InputError(
            f"the matrices' sum has the eigenvalue 1 about {ones} times, which rounded floats cannot keep; "
            "give fractions, or the parts to mixture"
        )
    return exact


def snap_row(written: np.ndarray, eps: float) -> np.ndarray:
    """Return a start or a normaliser with each float as the short fraction that it stands for, or else as written."""
    eps = _signed_precision(written.astype(float), eps)
    short = [_short_fraction(float(entry), eps) for entry in written]
    return np.array([entry if fraction is None else fraction for entry, fraction in zip(written, short, strict=True)])


def fixed_columns(entries: np.ndarray) -> int:
    """Return how many independent columns the sum of the exact matrices fixes."""
    return int(fixed_rows(of_fractions(entries.sum(axis=0))).shape[0])


def _hmm_precision(array: Floats, eps: float) -> float:
    """Return `eps`, or a coarser precision if the values were once singles, or their rows miss 1 by more."""
    miss = float(np.abs(array.sum((0, 2)) - 1).max())
    if (array.astype(np.float32) == array).all():
        return max(eps, _SINGLE)
    if miss <= eps * array[:, 0].size:
        return eps
    if decimals := _decimals(array, 7):
        return 3 * 10.0**-decimals  # A parameter is read off a sum of rounded entries.
    return _SINGLE if miss > _SINGLE / 1000 else 4 * miss


def _signed_precision(array: Floats, eps: float) -> float:
    """Return the same for entries whose rows have no sum to go by."""
    if decimals := _decimals(array, 11):
        eps = max(eps, 10.0**-decimals / 4)
    singles = array.clip(-1e38, 1e38).astype(np.float32)
    were_singles = (singles == array).all() or (singles.astype(str).astype(float) == array).all()
    return max(eps, _SINGLE) if were_singles else eps


def _decimals(array: Floats, most: int) -> int | None:
    """Return how many decimals the values were printed to, from 5 to `most`."""
    return next((decimals for decimals in range(5, most + 1) if (array.round(decimals) == array).all()), None)


def _digits(eps: float) -> int:
    return round(-math.log10(eps) - 0.2)


def _tolerance(values: Floats, eps: float) -> Floats:
    """Return a few ulp, and a little more for small entries, which often come from a difference such as 1 - p."""
    return eps * (2 * np.abs(values) + 0.5)


def _faithful(fits: Iterator[_Fit], array: Floats, eps: float) -> _Fit | None:
    """Return the first fit that distorts no rare move. Those decide what is possible, and where the chain stays."""
    faithful = (fit for fit in fits if np.allclose(fit.entries.astype(float), array, eps ** (1 / 3), atol=0))
    return next(faithful, None)


def _hmm_members(array: Floats, eps: float) -> Iterator[_Fit]:
    """Yield the members of named families that the array is, with short parameters where there are some."""

    def is_close(matrices: definitions.Matrices | np.ndarray) -> bool:
        errors = np.abs(np.array(matrices, dtype=float) - array)
        return bool((errors <= _tolerance(array, 2 * eps)).all())

    for family in _hmm_families(array):
        estimates = family.estimates.values()
        if not is_close(family.define(*estimates)):
            continue
        short = [_short_fraction(estimate, eps) for estimate in estimates]
        values = [_to_digits(x, _digits(eps)) if s is None else s for x, s in zip(estimates, short, strict=True)]
        is_rounded = any(value is None or value.denominator * eps >= _SHORT for value in short)
        if all(0 <= value <= 1 for value in values):
            yield from (fit for fit in family.fits(values, is_rounded) if is_close(fit.entries))


def _generalised_fits(array: Floats, eps: float, tolerance: float) -> Iterator[_Fit]:
    """Yield the exact arrays that the floats may stand for, the simplest first."""
    families = list(_generalised_families(array))
    for family in families:
        yield from family.fits([_short_fraction(x, 4 * eps) for x in family.estimates.values()], is_rounded=False)
    long_fractions = []
    if (fractions := _signed_fractions(array, tolerance)) is not None:
        denominator = math.lcm(*(entry.denominator for entry in fractions.flat))
        fit = _Fit(fractions, f"fractions with the denominator {denominator:,}")
        if denominator * tolerance < _SHORT:
            yield fit
        else:  # A family's entries depend on each other, so a long denominator can fit them all by chance.
            long_fractions.append(fit._replace(is_rounded=True))
    for family in families:
        values = [_short_fraction(x, eps) or _to_digits(x, _digits(eps) + 1) for x in family.estimates.values()]
        yield from family.fits(values, is_rounded=True)
    yield from long_fractions


def _hmm_families(a: Floats) -> Iterator[_Family]:
    """Yield each family that the array could be, with its parameters read off."""
    tokens, states, targets = a.shape
    transition = a.sum(0)
    if tokens == states == targets > 1 and transition[:, 0].any():
        q = float(np.einsum("xix->", a) / a.sum())
        if states == 3:
            off_diagonal = transition[~np.eye(3, dtype=bool)]
            yield _Family("mess3", definitions.mess3, {"p": float(off_diagonal.mean()), "q": q})
        cycle = partial(definitions.noisy_cycle, states)
        yield _Family("noisy_cycle", cycle, {"noise": float(transition.trace()), "q": q})
    if a.shape == (2, 2, 2):
        yield _Family("even_ones", definitions.even_ones, {"p": a[1, 0, 1]})
        yield _Family("no_consecutive_ones", definitions.no_consecutive_ones, {"p": a[1, 0, 1]})
        yield _Family("sns", definitions.sns, {"p": a[0, 0, 1], "q": a[1, 1, 0]})
    if a.shape == (2, 3, 3):
        yield _Family("zero_one_random", definitions.zero_one_random, {"p": a[1, 2, 0]})
    if a.shape == (2, 5, 5):
        yield _Family("rrxor", definitions.rrxor, {"p1": a[0, 0, 1], "p2": a[0, 1, 4]})


def _generalised_families(a: Floats) -> Iterator[_Family]:
    if a.shape == (4, 3, 3):  # Only the ratio of the two parameters matters, and either way up may be the short one.
        mode, product = 0.5 + 2 * a[0, 1, 1], 2 * a[0, 0, 2]
        ratios = [{"alpha": 1.0, "beta": product / mode}] if mode > 0 else []
        ratios += [{"alpha": product / (1 - mode), "beta": 1.0}] if mode < 1 else []
        yield from (_Family("tom_quantum", definitions.tom_quantum, ratio) for ratio in ratios)
    if a.shape == (2, 4, 4):
        yield _Family("fanizza", definitions.fanizza, {"alpha": math.atan2(a[1, 3, 2], a[1, 2, 2]), "lamb": a[1, 1, 1]})
    if a.shape == (3, 3, 3) and 0 < a[2, 0, 0] < a[2, 1, 1] and 0 < a[1, 2, 1] < 20 * a[1, 1, 1]:
        parameters = {"log_alpha": a[1, 2, 1] / a[1, 1, 1], "beta": a[2, 0, 0] / a[2, 1, 1]}
        yield _Family("post_quantum", definitions.post_quantum, parameters)


def _short_fraction(value: float, eps: float) -> Fraction | None:
    """Return a small fraction, a short decimal or a third of one (as p = (1 - zeta)/3 is) that `value` could be."""
    tolerance = eps * (2 * abs(value) + 0.25)
    largest_denominator = max(1, int(math.sqrt(_CHANCE / tolerance)))
    round_denominators = [step * 10**k for k in range(_digits(eps)) for step in (1, 3)]
    candidates = [
        Fraction(value).limit_denominator(min(100, largest_denominator)),
        *(Fraction(round(value * d), d) for d in round_denominators if 2 * tolerance * d < _CHANCE),
        Fraction(value).limit_denominator(largest_denominator),
    ]
    return next((candidate for candidate in candidates if abs(candidate - value) <= tolerance), None)


def _denominators(values: Floats, tolerances: Floats, larger: list[int]) -> list[int]:
    """Return the first of the scanned and the `larger` denominators that fit every value."""
    candidates = np.append(np.arange(1.0, _SCANNED_DENOMINATORS), sorted(larger))
    for value, tolerance in zip(values, tolerances, strict=True):
        candidates = candidates[np.abs(value * candidates - (value * candidates).round()) <= tolerance * candidates]
    return [int(candidate) for candidate in candidates[:100]]


def _over(array: Floats, denominators: Sequence[int]) -> np.ndarray:
    """Return the entries rounded to fractions over one denominator, or over one for each state."""
    nearest = np.frompyfunc(lambda entry, denominator: Fraction(round(entry * denominator), denominator), 2, 1)
    return np.asarray(nearest(array, np.array(denominators, dtype=object)[:, None]))


def _row_fractions(array: Floats, eps: float) -> Iterator[_Fit]:
    """Yield the entries of an HMM over one denominator, and over one for each state."""
    if denominator := _row_denominator(array, eps):
        yield _Fit(_over(array, [denominator]), f"fractions with the denominator {denominator:,}")
    denominators = []
    for state in range(array.shape[1]):
        if not (denominator := _row_denominator(array[:, state : state + 1], eps)):
            return
        denominators.append(denominator)
    yield _Fit(_over(array, denominators), f"fractions with one denominator a state, up to {max(denominators):,}")


def _row_denominator(rows: Floats, eps: float) -> int | None:
    """Return the least denominator that fits every entry, and under which each state's entries sum to exactly 1."""
    values = np.unique(rows[rows > 0])[::-1]
    larger = [10**k for k in range(6, _digits(eps))]
    if eps < _SINGLE:
        nearest = (Fraction(value).limit_denominator(10**7) for value in values[:64])
        larger.append(math.lcm(*(fraction.denominator for fraction in nearest)))
    tolerances = _tolerance(values, eps)
    for denominator in _denominators(values, tolerances, [d for d in larger if d < 1 / eps]):
        # The row sum fixes one entry, so the largest is no evidence.
        chance = np.minimum(1, 2 * denominator * tolerances[1:]).prod() * denominator / len(values)
        sums_to_one = ((rows * denominator).round().sum((0, 2)) == denominator).all()
        if sums_to_one and (chance < _CHANCE or len(values) == 1):
            return denominator
    return None


def _signed_fractions(array: Floats, tolerance: float) -> np.ndarray | None:
    """Return the entries over the least denominator that fits them all, unless that could well be chance."""
    values = np.unique(np.abs(array))
    tolerances = np.full(len(values), tolerance)
    powers_of_ten = [10**k for k in range(6, 13)]
    if not (fitting := _denominators(values, tolerances, powers_of_ten)):
        return None
    fractions = _over(array, fitting[:1])
    # Each entry had as many tries as the factor by which it enlarges the denominator of the simpler ones.
    chance, known, hit = 1.0, 1, min(1, 2 * fitting[0] * tolerance)
    for denominator in sorted(fraction.denominator for fraction in set(map(abs, fractions.flat))):
        tries, known = math.lcm(known, denominator) // known, math.lcm(known, denominator)
        chance = min(1, 2 * known * tolerance * tries) if tries > 1 else chance * hit
    return fractions if chance < _CHANCE else None


def _rounding_note(eps: float, kept_exact: bool) -> Note:
    wording = "No short fractions fit the floats, so they were rounded to {rounded_to} significant digits."
    wording += " T itself was kept exact." * kept_exact
    return warning("rounded", wording, rounded_to=min(_digits(eps), _MAX_DIGITS), reason="the floats were rounded")


def _to_digits(value: float, digits: int) -> Fraction:
    return Fraction(f"{value:.{digits}g}")


def _rounded(array: Floats, eps: float, negligible: float = 0) -> np.ndarray:
    """Return the entries to significant digits, since the ratios of the rarest moves can decide pi."""
    distinct, places = np.unique(np.where(np.abs(array) > negligible, array, 0), return_inverse=True)
    exact = np.array([_to_digits(value, min(_digits(eps), _MAX_DIGITS)) for value in distinct])
    return exact[places].reshape(array.shape)


def _rounded_rows(values: Floats, eps: float, is_transition: bool = False) -> np.ndarray:
    """Return rows that sum to exactly 1, in which floats that were a few ulp apart are equal."""
    distinct, places = np.unique(values, return_inverse=True)
    opens_run = np.diff(distinct, prepend=-1) > _EQUAL_ULPS * eps * distinct
    merged = distinct[opens_run][opens_run.cumsum() - 1][places].reshape(values.shape)
    rows = _rounded(merged, eps)
    slack, each = 1 - rows.sum(1), np.arange(len(rows))
    on_diagonal = is_transition and _diagonal_should_take(slack.astype(float), merged, eps)
    rows[each, each if on_diagonal else merged.argmax(1)] += slack
    return rows


def _diagonal_should_take(slack: Floats, values: Floats, eps: float) -> bool:
    """Return whether T has equal moves to keep, as a symmetric or sticky chain has, and a diagonal large enough.

    Equal rows need no such care, and would become unequal.
    """
    if values.shape[0] != values.shape[1] or len(np.unique(values, axis=0)) < len(values):
        return False
    moves = values[(values > 0) & ~np.eye(len(values), dtype=bool)]
    room = values.diagonal() * 10 ** (-min(_digits(eps), _MAX_DIGITS) / 2)
    return len(np.unique(moves)) < len(moves) and bool((np.abs(slack) <= room).all())


def _rough_normaliser(array: Floats, eps: float, tolerance: float, given: np.ndarray | None) -> np.ndarray:
    """Return the normaliser that was given if T nearly fixes it, and else the column that T moves least, rounded."""
    change = array.sum(axis=0) - np.eye(array.shape[1])
    if given is not None and np.abs(change @ given).max() <= tolerance * array[:, 0].size * np.abs(given).max():
        return given
    column = np.linalg.svd(change)[2][-1]
    return _rounded(column / max(column, key=abs), eps, tolerance)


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
