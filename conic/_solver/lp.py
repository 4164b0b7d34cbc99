"""Gordan's alternative as two linear programs in cvxpy. They only propose: the caller checks exactly."""

import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from conic._problem.heads import Rational, Vector, fraction, rational_matrix
from spectral._shared import echelon
from spectral._support import Floats

_OPTIONS = {"method": "highs-ds", "primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def propose_separator(rows: Floats) -> Vector | None:
    """Return the w with the largest margin w . p on every row, if that is positive and cvxpy is installed."""
    cp = _cvxpy()
    if cp is None:
        return None
    w, margin = cp.Variable(rows.shape[1]), cp.Variable()
    _solve(cp.Problem(cp.Maximize(margin), [rows @ w >= margin, cp.norm1(w) <= 1]))
    if w.value is None or not np.all(rows @ w.value > 0):
        return None
    return tuple(map(Fraction, w.value))


def propose_support(rows: Floats, costs: Sequence[float]) -> list[int]:
    """Return the indices of the rows in the cheapest mixture that cancels, or none."""
    cp = _cvxpy()
    if cp is None:
        return []
    y = cp.Variable(len(rows), nonneg=True)
    objective = cp.Minimize(np.array(costs) @ y)
    constraints = [rows.T @ y == 0, cp.sum(y) == 1]
    _solve(cp.Problem(objective, constraints))
    return [] if y.value is None else np.flatnonzero(y.value > 0).tolist()


def cancelling_weights(vectors: Sequence[Sequence[Rational]]) -> Vector | None:
    """Return weights y > 0 with sum y_i v_i = 0, if the vectors have exactly one linear relation and it is such."""
    if not vectors or not all(any(vector) for vector in vectors):
        return None
    columns = rational_matrix(vectors, len(vectors[0])).transpose().to_dense()
    reduced, pivots = echelon(columns)
    relations = reduced.nullspace_from_rref(pivots).to_list()
    if len(relations) != 1 or min(relations[0]) <= 0:
        return None
    return tuple(map(fraction, relations[0]))


def _cvxpy() -> Any:
    """Return the module, which takes half a second to load, or None if it is not installed."""
    try:
        import cvxpy
    except ImportError:
        return None
    return cvxpy


def _solve(program: Any) -> None:
    """Run the simplex method, whose solutions are vertices. A failure leaves the variables without values."""
    cp = _cvxpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An inaccurate solution fails the exact check.
        try:
            program.solve(solver=cp.SCIPY, scipy_options=dict(_OPTIONS))
        except (cp.SolverError, ValueError):
            return
