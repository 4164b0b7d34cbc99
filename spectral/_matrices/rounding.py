"""Rounding an array that no short fractions fit, so that as little of its structure as possible is lost.

T alone sets the eigenvalues, and rounding each token's matrix apart would split those that repeat. So T and the tokens'
shares of each move are rounded apart, and floats that are equal stay equal.
"""

from fractions import Fraction

import numpy as np

from spectral._matrices.definitions import Matrices
from spectral._numeric.arrays import NumericProcess
from spectral._numeric.modes import float_modes
from spectral._support.floats import Floats

Rows = list[list[Fraction]]

_ULPS = 8


def round_transition(transition: Floats, eps: float, digits: int) -> Rows:
    """The diagonal takes up each row's error where it can. That keeps T symmetric, or of the form z I + 1 w."""
    units = _units(transition, eps, digits)
    on_diagonal = units.diagonal().min() > 100 * len(units) and len(np.unique(units, axis=0)) == len(units)
    return _summing_to_one(units, np.arange(len(units)) if on_diagonal else units.argmax(1), digits)


def share_among_tokens(transition: Rows, array: Floats, eps: float, digits: int) -> Matrices:
    """Matrices close to `array` whose sum is exactly `transition`."""
    tokens, states, _ = array.shape
    totals = array.sum(0)
    units = _units((array / np.where(totals > 0, totals, 1)).reshape(tokens, -1).T, eps, digits)
    shares = _summing_to_one(units, units.argmax(1), digits)
    return [
        [[move * shares[i * states + j][x] for j, move in enumerate(row)] for i, row in enumerate(transition)]
        for x in range(tokens)
    ]


def sensitivity(array: Floats, eps: float) -> tuple[int, float]:
    """The numerical rank of the lag updates, and the gap between their two leading moduli."""
    values, vectors = np.linalg.eig(array.sum(0).T)
    leading = vectors[:, np.abs(values - 1).argmin()]
    stationary = (leading / (leading.sum() or 1)).real
    joint = stationary @ array
    chances = joint.sum(1, keepdims=True)
    displacements = (joint - chances * stationary) / np.where(chances > eps, chances, np.inf)
    modes = float_modes([NumericProcess(array, stationary, displacements)], eps**0.75)
    moduli = [*sorted(np.abs(modes[modes.imag >= 0]), reverse=True), 0, 0]
    return len(modes), float(moduli[0] - moduli[1])


def _units(values: Floats, eps: float, digits: int) -> np.ndarray:
    """In units of the last decimal. Values within a few ulp get one result, and none that is positive gets 0."""
    distinct, places = np.unique(values, return_inverse=True)
    opens_run = np.diff(distinct, prepend=-1) > _ULPS * eps * distinct
    merged = distinct[opens_run][opens_run.cumsum() - 1][places].reshape(values.shape)
    return np.maximum((merged * 10**digits).round(), values > 0).astype(np.int64)


def _summing_to_one(units: np.ndarray, slack: np.ndarray, digits: int) -> Rows:
    units[np.arange(len(units)), slack] += 10**digits - units.sum(1)
    return [[Fraction(n, 10**digits) for n in row] for row in units.tolist()]
