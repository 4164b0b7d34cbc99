"""The best non-negative lag profiles for a budget of heads. The problem is not convex, so it has several starts."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linprog, minimize

from conic._tradeoff.quadratic import Quadratic
from spectral._support import Floats

_RANDOM_STARTS = 4
_SOLVED = 1e-14  # In nats: rounding hides anything smaller.


def best_attention(cost: Quadratic, fewer: Floats) -> Floats:
    """Attention with one head more than `fewer`, and never worse than it. Each head's peak is 1."""
    envelope = np.abs(cost.profiles()[0]) + np.abs(cost.profiles()[min(1, cost.lags - 1)]) / 10
    envelope = np.maximum(envelope / envelope.max(), 1e-3)
    best = np.vstack([fewer, np.zeros(cost.lags)])
    lowest = scale = cost.excess(best)[0]

    def objective(flat: Floats) -> tuple[float, Floats]:
        value, gradient = cost.excess(flat.reshape(best.shape) * envelope)
        return value / scale, (gradient * envelope).ravel() / scale

    for start in _starts(cost, fewer, envelope):
        if lowest < _SOLVED:
            break
        flat, options = _peaked(start / envelope).ravel(), {"maxiter": 200, "ftol": 1e-13, "gtol": 1e-10}
        found = minimize(objective, flat, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(flat), options=options)
        attention = _peaked(found.x.reshape(best.shape) * envelope)
        if (value := cost.excess(attention)[0]) < lowest * (1 - 1e-9):
            best, lowest = attention, value
    return best


def _starts(cost: Quadratic, fewer: Floats, envelope: Floats) -> Iterator[Floats]:
    """A space of profiles has a non-negative basis if it holds a positive profile, so the first starts add one."""
    heads, lag = len(fewer) + 1, np.arange(cost.lags)
    leading = _peaked(cost.profiles()[:heads] / envelope)
    if (positive := _positive_mixture(leading)) is not None:
        yield envelope * _lifted(np.delete(leading, np.abs(positive).argmax(), 0), positive @ leading)
    yield envelope * _lifted(leading[:-1], np.ones(cost.lags))
    yield envelope * (lag % heads == np.arange(heads)[:, None])
    for extra in (leading[-1].clip(0), (-leading[-1]).clip(0), lag % 2, 1 - lag % 2):
        yield np.vstack([fewer, envelope * extra])
    random = np.random.default_rng(heads)
    for _ in range(_RANDOM_STARTS):
        yield envelope * random.random((heads, cost.lags)) ** 3


def _positive_mixture(profiles: Floats) -> Floats | None:
    """Weights under which the profiles add up to a positive one with the largest least entry."""
    count, lags = profiles.shape
    constraints = np.column_stack([-profiles.T, np.ones(lags)])
    found = linprog([0] * count + [-1], constraints, np.zeros(lags), bounds=[(-1, 1)] * count + [(0, None)])
    return found.x[:-1] if found.success and (found.x[:-1] @ profiles).min() > 1e-9 else None


def _lifted(profiles: Floats, positive: Floats) -> Floats:
    return np.vstack([positive, profiles - (profiles / positive).min(1, keepdims=True) * positive]).clip(0)


def _peaked(profiles: Floats) -> Floats:
    peaks = np.abs(profiles).max(1, keepdims=True)
    return profiles / np.where(peaks > 0, peaks, 1)
