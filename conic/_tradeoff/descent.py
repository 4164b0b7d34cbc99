"""From one start to a local optimum of the layers' profiles, by Levenberg-Marquardt steps with bounds.

The cost depends only on the span of each layer's heads. A span has a non-negative basis, or is a limit of spans that
do, exactly if it holds one non-negative profile. So only the first head of each layer is kept non-negative here, and
`heads.py` turns the result into true attention.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from conic._tradeoff.heads import orthonormal
from conic._tradeoff.layers import Layers, orthonormalising, virtual_profiles, virtual_slopes
from conic._tradeoff.quadratic import Fit, Quadratic
from spectral._support import Floats

SOLVED = 1e-17
"""An excess, in nats, that is not worth lowering."""

_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-13, 1e-2, 1e5


class Point(NamedTuple):
    """Layers with their cost, and the matrix that makes their virtual heads orthonormal."""

    layers: Layers
    fit: Fit
    mixing: Floats


def descend(cost: Quadratic, start: Layers, steps: int, precision: float) -> Point:
    """Improve the layers for at most `steps` steps, or until one lowers the excess by less than a share `precision`."""
    point, damping = _evaluate(cost, start), _FIRST_DAMPING
    for _ in range(steps):
        if point.fit.excess < SOLVED or not len(point.mixing):
            break
        gradient, curvature = _slopes(cost, point)
        while (trial := _step(cost, point, gradient, curvature, damping)).fit.excess >= point.fit.excess:
            damping *= 8
            if damping > _MOST_DAMPING or trial.fit.excess - point.fit.excess < 1e-12 * point.fit.excess:
                return point
        converged = point.fit.excess - trial.fit.excess < precision * point.fit.excess
        point, damping = trial, max(damping / 6, _LEAST_DAMPING)
        if converged:
            break
    return point


def _evaluate(cost: Quadratic, layers: Layers) -> Point:
    layers = [orthonormal(layer) for layer in layers]
    profiles = virtual_profiles(layers, cost.lags)
    mixing = orthonormalising(profiles)
    return Point(layers, cost.fit(mixing @ profiles), mixing)


def _slopes(cost: Quadratic, point: Point) -> tuple[Floats, Floats]:
    """The gradient and the Gauss-Newton matrix in the layers' weights, by the chain rule."""
    gradient, curvature = cost.slopes(point.fit)
    chain = np.tensordot(point.mixing, virtual_slopes(point.layers, cost.lags), axes=1).reshape(len(gradient), -1)
    return gradient @ chain, chain.T @ curvature @ chain


def _step(cost: Quadratic, point: Point, gradient: Floats, curvature: Floats, damping: float) -> Point:
    """The point that minimises the damped quadratic model, or the same point if the model gives none."""
    weights = np.concatenate(point.layers)
    # Heads differ in importance by many orders of magnitude, so each is damped on its own scale.
    scales = np.abs(curvature.diagonal()).reshape(weights.shape).max(axis=1)
    scales = np.repeat(scales + 1e-14 * scales.max() + 1e-6 * point.fit.excess, cost.lags)
    first_heads = np.concatenate([np.arange(len(layer)) == 0 for layer in point.layers])
    bounded = np.repeat(first_heads, cost.lags)
    while damping <= _MOST_DAMPING:
        try:
            moved = _bounded_minimum(weights.ravel(), gradient, curvature + np.diag(damping * scales), bounded)
        except (np.linalg.LinAlgError, RuntimeError):  # Rounding left the model singular, or nnls did not finish.
            damping *= 100
        else:
            ends = np.cumsum([len(layer) for layer in point.layers])
            return _evaluate(cost, np.split(moved.reshape(weights.shape), ends[:-1]))
    return point


def _bounded_minimum(origin: Floats, gradient: Floats, curvature: Floats, bounded: np.ndarray) -> Floats:
    """The x that minimises gᵀd + ½ dᵀCd, where d = x - origin and x >= 0 at the bounded entries."""
    order, free = np.argsort(bounded, kind="stable"), int((~bounded).sum())
    root = np.linalg.cholesky(curvature[order][:, order]).T
    # The problem is now to minimise |root x - goal|. The free entries come first, so they can meet their rows exactly.
    goal = root @ origin[order] - solve_triangular(root, gradient[order], trans="T", check_finite=False)
    scale = np.abs(root[free:, free:]).max()
    goal[free:] = root[free:, free:] @ nnls(root[free:, free:] / scale, goal[free:] / scale)[0]
    moved = np.empty_like(origin)
    moved[order] = solve_triangular(root, goal, check_finite=False)
    return moved
