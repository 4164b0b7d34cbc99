"""Rounding an array that no short fractions fit, so that as little of its structure as possible is lost.

T alone sets the eigenvalues, and rounding each token's matrix apart would split those that repeat. So T and the tokens'
shares of each move are rounded apart, and floats that are equal stay equal. Rounding is to significant digits, because
the ratios of the rarest moves can decide the stationary distribution.
"""

from decimal import Decimal
from fractions import Fraction

import numpy as np

from spectral._matrices.definitions import Matrices
from spectral._support.floats import Floats

Rows = list[list[Fraction]]

_ULPS = 8


def round_transition(transition: Floats, eps: float, digits: int) -> Rows:
    """Return rows close to those of `transition` that sum to exactly 1."""
    merged = _merge_near_equal(transition, eps)
    rows = _rounded(merged, digits)
    takers = range(len(rows)) if _diagonal_should_take_slack(merged, rows, digits) else merged.argmax(1)
    for row, taker in zip(rows, takers, strict=True):
        row[taker] += 1 - sum(row)
    return rows


def share_among_tokens(transition: Rows, array: Floats, eps: float, digits: int) -> Matrices:
    """Return matrices close to `array` whose sum is exactly `transition`."""
    totals = array.sum(0)
    by_move = (array / np.where(totals > 0, totals, 1)).reshape(len(array), -1).T
    merged = _merge_near_equal(by_move, eps)
    shares = _rounded(merged, digits)
    for row, largest in zip(shares, merged.argmax(1), strict=True):
        row[largest] += 1 - sum(row)
    by_token = np.array(shares, dtype=object).T.reshape(array.shape)
    matrices: Matrices = (np.array(transition, dtype=object) * by_token).tolist()
    return matrices


def _diagonal_should_take_slack(values: Floats, rows: Rows, digits: int) -> bool:
    """Return whether T has equal moves to keep, as a symmetric or sticky chain has, and a diagonal large enough.

    Equal rows need no such care, and would become unequal.
    """
    if values.shape[0] != values.shape[1] or len(np.unique(values, axis=0)) < len(values):
        return False
    moves = values[(values > 0) & ~np.eye(len(values), dtype=bool)]
    has_equal_moves = len(np.unique(moves)) < len(moves)
    slack = np.array([float(1 - sum(row)) for row in rows])
    return has_equal_moves and bool((np.abs(slack) <= values.diagonal() * 10 ** (-digits / 2)).all())


def _merge_near_equal(values: Floats, eps: float) -> Floats:
    """Return `values` with each run of numbers that are a few ulp apart replaced by its smallest."""
    distinct, places = np.unique(values, return_inverse=True)
    opens_run = np.diff(distinct, prepend=-1) > _ULPS * eps * distinct
    run_of_each = opens_run.cumsum() - 1
    return distinct[opens_run][run_of_each][places].reshape(values.shape)


def _rounded(values: Floats, digits: int) -> Rows:
    exact = {value: Fraction(Decimal(f"{value:.{digits}g}")) for value in np.unique(values).tolist()}
    return [[exact[value] for value in row] for row in values.tolist()]
