"""The linear programs for real eigenvalues, with their proposals checked exactly."""

from fractions import Fraction

import numpy as np

from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from conic._solver.real.problem import Problem
from conic._solver.real.witness import Line, Pointed, Witness, separates
from spectral._support import Floats


def lp_witness(problem: Problem) -> Witness | None:
    """The LP's witness once exact arithmetic has confirmed it, or None if it has none or cvxpy is absent.

    The programs see the limit directions and the first n + 1 points, since a window of real eigenvalues
    holds a line only if those points do. The exact check of a separating w covers every lag.
    """
    if not problem.modes:
        return None
    lags = problem.lags.head(len(problem.modes) + 1 if problem.radius else 1)
    limits = problem.limit_directions()
    points, column_scale = _scaled_points(problem, lags)
    rows = np.vstack([points, *(np.array(limit, dtype=float) for limit in limits)])

    w = propose_separator(rows)
    if w and separates(problem, tuple(x / scale for x, scale in zip(w, column_scale, strict=True))):
        return Pointed()
    if problem.independent:
        return None  # Independent points never cancel, so the margin was too small for floats.

    # Limit directions cost nothing, since floats hold them exactly.
    support = propose_support(rows, [1] * len(lags) + [0] * len(limits))
    weights = cancelling_weights([problem.point(lags[i]) if i < len(lags) else limits[i - len(lags)] for i in support])
    if weights is None:
        return None
    by_row = dict(zip(support, weights, strict=True))
    return Line(tuple(by_row.get(i, Fraction(0)) for i in range(len(lags))))


def _scaled_points(problem: Problem, lags: range) -> tuple[Floats, list[Fraction]]:
    """The points with entries of at most 1, and the exact number that each column was divided by.

    Positive scales change neither alternative. Lag k is divided by s^k, where s is rho or, on a window, the
    largest positive eigenvalue: unscaled, that mode would decay below the solver's tolerance.
    """
    anchor = problem.anchor if problem.lags.last is not None else None
    base = (problem.radius or Fraction(1)) if anchor is None else problem.modes[anchor]
    columns, scales = [], []
    for zeta in problem.modes:
        ratio = abs(zeta) / base
        peak = lags[-1] if ratio > 1 else lags[0] * (problem.lags.last is not None)
        columns.append([(-1 if zeta < 0 else 1) ** k * float(ratio) ** (k - peak) for k in lags])
        scales.append(ratio**peak)
    return np.array(columns).T, scales
