"""The linear programs for real eigenvalues, with their proposals checked exactly."""

from fractions import Fraction

import numpy as np

from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from conic._solver.real.problem import RealProblem
from conic._solver.real.witness import Line, Pointed, Witness, separates
from spectral._support import Floats


def lp_witness(problem: RealProblem) -> Witness | None:
    """Return the LP's witness once exact arithmetic has confirmed it, or None if it has none or cvxpy is absent.

    The programs see the limit directions and the first n + 1 points, since a window of real eigenvalues
    holds a line only if those points do. The exact check of a separating w covers every lag.
    """
    if not problem.modes:
        return None
    lags = problem.lags.head(len(problem.modes) + 1 if problem.radius else 1)
    limits = problem.limit_directions()
    points, column_scales = _scaled_points(problem, lags)
    rows = np.vstack([points, *(np.array(limit, dtype=float) for limit in limits)])

    proposal = propose_separator(rows)
    if proposal is not None:
        w = tuple(x / scale for x, scale in zip(proposal, column_scales, strict=True))
        if separates(problem, w):
            return Pointed()
    if problem.independent:
        return None  # Independent points never cancel, so the margin was too small for floats.

    # Limit directions cost nothing, since floats hold them exactly.
    support = propose_support(rows, costs=[1] * len(lags) + [0] * len(limits))
    exact_rows = [problem.point(lags[i]) if i < len(lags) else limits[i - len(lags)] for i in support]
    weights = cancelling_weights(exact_rows)
    if weights is None:
        return None
    by_row = dict(zip(support, weights, strict=True))
    return Line(tuple(by_row.get(i, Fraction(0)) for i in range(len(lags))))


def _scaled_points(problem: RealProblem, lags: range) -> tuple[Floats, list[Fraction]]:
    """Return the points with entries of at most 1, and the exact number that each column was divided by.

    Positive scales change neither alternative. Lag k is divided by base^k, where the base is rho or, on a window, the
    largest positive eigenvalue: unscaled, that mode would decay below the solver's tolerance.
    """
    is_window = problem.lags.last is not None
    base = problem.radius or Fraction(1)
    if is_window and problem.anchor is not None:
        base = problem.modes[problem.anchor]
    # Over all lags the columns must stay in step with the limit directions, which are not scaled.
    first_peak = lags[0] if is_window else 0

    columns, scales = [], []
    for zeta in problem.modes:
        sign = -1 if zeta < 0 else 1
        ratio = abs(zeta) / base
        peak = lags[-1] if ratio > 1 else first_peak
        columns.append([sign**k * float(ratio) ** (k - peak) for k in lags])
        scales.append(ratio**peak)
    return np.array(columns).T, scales
