"""Finding the exact process behind an array of floats.

H_min jumps at coincidences, such as a double eigenvalue or equal moduli, and rounding destroys those. Entry by
entry they cannot be recovered, so the array is fitted as a whole.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial

import numpy as np

from spectral._matrices import definitions
from spectral._matrices.definitions import Matrices
from spectral._matrices.rounding import round_transition, share_among_tokens
from spectral._numbers.writing import short_text
from spectral._support.floats import Floats
from spectral._support.notes import InexactNote

Fit = tuple[Matrices, str]

_ULPS = 4
MAX_ROUNDED_DIGITS = 13  # Short of a double's, so that two factors with one T get the same.
_SCANNED_DENOMINATORS = 200_000
_CHANCE = 0.05  # A fit counts only if random numbers would find one as short less often than this.
SINGLE = float(np.finfo(np.float32).eps)


def snap(array: Floats, eps: float) -> Fit:
    """Return exact matrices whose rows sum to 1, and a note on how they were found. `eps` is the type's precision."""
    eps = _precision(array, eps)
    if found := _first_fit((_named_family, _one_denominator, _denominator_a_state), array, eps):
        return found[0], f"The floats were read as a whole, to about {digits_of(eps)} digits: {found[1]}."
    return _rounded(array, eps)


def _first_fit(fits: Iterable[Callable[[Floats, float], Fit | None]], array: Floats, eps: float) -> Fit | None:
    for fit in fits:
        # Rare moves decide what is possible and where the chain stays, so a fit that distorts one is no fit.
        if (found := fit(array, eps)) and np.allclose(np.array(found[0], dtype=float), array, eps ** (1 / 3), atol=0):
            return found
    return None


def _precision(array: Floats, eps: float) -> float:
    """Return `eps`, or a coarser precision if the values were once singles or were printed to fewer digits."""
    singles, miss = array.astype(np.float32), float(np.abs(array.sum((0, 2)) - 1).max())
    if (singles == array).all():
        return max(eps, SINGLE)
    if miss <= eps * array[:, 0].size:
        return eps
    for decimals in range(5, 8):
        if (array.round(decimals) == array).all():
            return 3 * 10.0**-decimals  # A parameter is read off a sum of rounded entries.
    return SINGLE if miss > SINGLE / 1000 else 4 * miss


def _named_family(array: Floats, eps: float) -> Fit | None:
    """Return the member of a named family that the array is, with short parameters where there are some."""
    for name, define, estimates in _families_of_shape(array):
        if not _close(define(*estimates.values()), array, 2 * eps):
            continue
        parameters, all_short = {}, True
        for key, estimate in estimates.items():
            short = short_fraction(estimate, eps)
            parameters[key] = Fraction(f"{estimate:.{digits_of(eps)}g}") if short is None else short
            all_short &= short is not None and short.denominator * eps < 1e-3
        matrices = define(*parameters.values())
        if all(0 <= value <= 1 for value in parameters.values()) and _close(matrices, array, 2 * eps):
            label = ", ".join(f"{key}={short_text(value)}" for key, value in parameters.items())
            caveat = "" if all_short else ", rounded, so a tie with another factor may have been lost"
            return matrices, f"{name} with {label}{caveat}"
    return None


def _families_of_shape(a: Floats) -> Iterator[tuple[str, Callable[..., Matrices], dict[str, float]]]:
    """Yield each family that the array could be, with its parameters read off."""
    tokens, states, targets = a.shape
    if states != targets:
        return
    transition = a.sum(0)
    if tokens == states > 1 and transition[:, 0].any():
        q = float(np.einsum("xix->", a) / a.sum())
        if states == 3:
            yield "mess3", definitions.mess3, {"p": float(transition[~np.eye(3, dtype=bool)].mean()), "q": q}
        yield "noisy_cycle", partial(definitions.noisy_cycle, states), {"noise": float(transition.trace()), "q": q}
    if (tokens, states) == (2, 2):
        yield "even_ones", definitions.even_ones, {"p": a[1, 0, 1]}
        yield "no_consecutive_ones", definitions.no_consecutive_ones, {"p": a[1, 0, 1]}
        yield "sns", definitions.sns, {"p": a[0, 0, 1], "q": a[1, 1, 0]}
    if (tokens, states) == (2, 3):
        yield "zero_one_random", definitions.zero_one_random, {"p": a[1, 2, 0]}
    if (tokens, states) == (2, 5):
        yield "rrxor", definitions.rrxor, {"p1": a[0, 0, 1], "p2": a[0, 1, 4]}


def short_fraction(value: float, eps: float) -> Fraction | None:
    """Return a small fraction, a short decimal or a third of one (as p = (1 - zeta)/3 is) that `value` could be."""
    tolerance = eps * (2 * abs(value) + 0.25)
    largest_denominator = max(1, int(math.sqrt(_CHANCE / tolerance)))
    round_denominators = [step * 10**k for k in range(digits_of(eps)) for step in (1, 3)]
    candidates = [
        Fraction(value).limit_denominator(min(100, largest_denominator)),
        *(Fraction(round(value * d), d) for d in round_denominators if 2 * tolerance * d < _CHANCE),
        Fraction(value).limit_denominator(largest_denominator),
    ]
    return next((candidate for candidate in candidates if abs(candidate - value) <= tolerance), None)


def _one_denominator(array: Floats, eps: float) -> Fit | None:
    denominator = _denominator(array, eps)
    if denominator is None:
        return None
    return _over(array, [denominator] * array.shape[1]), f"fractions with the denominator {denominator:,}"


def _denominator_a_state(array: Floats, eps: float) -> Fit | None:
    denominators = []
    for state in range(array.shape[1]):
        denominator = _denominator(array[:, state : state + 1], eps)
        if denominator is None:
            return None
        denominators.append(denominator)
    return _over(array, denominators), f"fractions with one denominator a state, up to {max(denominators):,}"


def _denominator(rows: Floats, eps: float) -> int | None:
    """Return the least denominator that fits every entry, and under which each state's entries sum to exactly 1."""
    values = np.unique(rows[rows > 0])[::-1]
    larger = [10**k for k in range(6, digits_of(eps))]
    if eps < SINGLE:
        nearest_fractions = [Fraction(value).limit_denominator(10**7) for value in values[:64]]
        larger.append(math.lcm(*(fraction.denominator for fraction in nearest_fractions)))
    candidates = np.append(np.arange(1.0, _SCANNED_DENOMINATORS), sorted(d for d in larger if d < 1 / eps))
    tolerances = _tolerance(values, eps)
    for value, tolerance in zip(values, tolerances, strict=True):
        numerators = (value * candidates).round()
        candidates = candidates[np.abs(value * candidates - numerators) <= tolerance * candidates]
    for denominator in candidates[:100]:
        # The row sum fixes one entry, so the largest is no evidence.
        chance = np.minimum(1, 2 * denominator * tolerances[1:]).prod() * denominator / len(values)
        sums_to_one = ((rows * denominator).round().sum((0, 2)) == denominator).all()
        if sums_to_one and (chance < _CHANCE or len(values) == 1):
            return int(denominator)
    return None


def _rounded(array: Floats, eps: float) -> Fit:
    """Return the last resort: the floats rounded to significant digits, with a warning."""
    digits = min(digits_of(eps), MAX_ROUNDED_DIGITS)
    scaled = array / array.sum((0, 2), keepdims=True)
    if found := _first_fit((_one_denominator, _denominator_a_state), scaled.sum(0, keepdims=True), 2 * eps):
        transition = found[0][0]
        kept = f" T itself was kept exact, as {found[1]}." if array.shape[2] > 1 else ""
    else:
        transition, kept = round_transition(scaled.sum(0), eps, digits), ""
    note = InexactNote(
        f"No short fractions fit the floats, so they were rounded to {digits} significant digits.{kept}",
        reason="the floats were rounded",
    )
    return share_among_tokens(transition, scaled, eps, digits), note


def _over(array: Floats, denominators: list[int]) -> Matrices:
    """Return the array with each state's entries rounded to fractions over that state's denominator."""

    def rounded(row: list[float], denominator: int) -> list[Fraction]:
        return [Fraction(round(entry * denominator), denominator) for entry in row]

    return [list(map(rounded, matrix, denominators)) for matrix in array.tolist()]


def _close(matrices: Matrices, array: Floats, eps: float) -> bool:
    return bool((np.abs(np.array(matrices, dtype=float) - array) <= _tolerance(array, eps)).all())


def _tolerance(values: Floats, eps: float) -> Floats:
    """Return a few ulp, and a little more for small entries, which often come from a difference such as 1 - p."""
    return eps * (_ULPS / 2 * np.abs(values) + 0.5)


def digits_of(eps: float) -> int:
    """Return how many significant digits this precision gives."""
    return round(-math.log10(eps) - 0.2)
