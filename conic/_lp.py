"""Gordan's alternative as two linear programs in cvxpy, whose proposals are checked exactly."""

import warnings
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conic._problem import Problem
from conic._witness import Line, Pointed, Witness, cancelling_weights, separates

Floats = NDArray[np.float64]

_OPTIONS = {"method": "highs-ds", "primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def lp_witness(problem: Problem) -> Witness | None:
    """The LP's witness once exact arithmetic has confirmed it, or None if it has none or cvxpy is absent.

    The programs see the limit directions and the first n + 1 points, since a window of real eigenvalues
    holds a line only if those points do. The exact check of a separating w covers every lag.
    """
    if not problem.modes:
        return None
    try:
        import cvxpy as cp
    except ImportError:
        return None
    lags = problem.lags.head(len(problem.modes) + 1 if problem.radius else 1)
    limits = problem.limit_directions()
    points, column_scale = _scaled_points(problem, lags)
    rows = np.vstack([points, *(np.array(limit, dtype=float) for limit in limits)])

    # Primal: the w with the largest margin on every row.
    w, margin = cp.Variable(rows.shape[1]), cp.Variable()
    _solve(cp.Problem(cp.Maximize(margin), [rows @ w >= margin, cp.norm1(w) <= 1]))
    if w.value is not None and np.all(rows @ w.value > 0):
        exact_w = tuple(Fraction(x) / scale for x, scale in zip(w.value, column_scale, strict=True))
        if separates(problem, exact_w):
            return Pointed()

    if problem.independent:
        return None  # Independent points never cancel, so the margin was too small for floats.

    # Dual: weights that cancel. Limit directions cost nothing, since floats hold them exactly.
    y = cp.Variable(len(rows), nonneg=True)
    _solve(cp.Problem(cp.Minimize(cp.sum(y[: len(lags)])), [rows.T @ y == 0, cp.sum(y) == 1]))
    if y.value is None or not np.any(y.value > 0):
        return None
    support = np.flatnonzero(y.value > 0).tolist()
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


def _solve(program: Any) -> None:
    """Run the simplex method, whose solutions are vertices. A failure leaves the variables without values."""
    import cvxpy as cp

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An inaccurate solution fails the exact check.
        try:
            program.solve(solver=cp.SCIPY, scipy_options=dict(_OPTIONS))
        except (cp.SolverError, ValueError):
            return
