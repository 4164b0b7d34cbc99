"""The second-order cost of attention that depends on lag alone. docs/tradeoff.md derives it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral import NumericProcess
from spectral._prediction import lag_moments
from spectral._support import Floats


class _Factor(NamedTuple):
    root: Floats
    """(rows, lags, features): its Gram matrix is R, the covariance of the whitened tokens at the heads' lags."""
    best: Floats
    """(lags, features, features): the Wiener weights."""
    whiten: Floats
    """(tokens, features)"""
    colour: Floats
    """(features, tokens): from a whitened prediction back to probabilities."""


class Quadratic:
    """excess(A) = min over writes V of sum over factors of |root (best - sum_h A_h V_h)|^2 / 2, in nats."""

    def __init__(self, factors: Sequence[NumericProcess], first_lag: int, max_lag: int) -> None:
        self.lags = max_lag - first_lag + 1
        self._factors = [_whitened(factor, first_lag, max_lag) for factor in factors]

    def excess(self, attention: Floats) -> tuple[float, Floats]:
        """For attention of shape (heads, lags): the excess KL under the best writes, and its gradient."""
        total, gradient = 0.0, np.zeros_like(attention)
        for factor in self._factors:
            writes, residual = _fit(factor, attention)
            total += (residual**2).sum() / 2
            gradient -= np.tensordot(writes, np.tensordot(factor.root, residual, (0, 0)), ((1, 2), (1, 2)))
        return total, gradient

    def writes(self, attention: Floats) -> list[Floats]:
        """For each factor, (heads, tokens, tokens): how a unit of attention on a token shifts the prediction."""
        return [factor.whiten @ _fit(factor, attention)[0] @ factor.colour for factor in self._factors]

    def profiles(self) -> Floats:
        """(lags, lags): lag profiles in the order in which they explain the Wiener weights."""
        metric, columns = self._common_metric()
        return np.linalg.solve(metric, np.linalg.svd(metric @ columns)[0]).T

    def lower_bound(self, heads: int) -> float:
        """No attention does better, even with negative weights: Eckart-Young, in a metric below every factor's."""
        if not heads:
            return self.excess(np.zeros((0, self.lags)))[0]
        metric, columns = self._common_metric()
        return float((np.linalg.svd(metric @ columns, compute_uv=False)[heads:] ** 2).sum() / 2)

    def _common_metric(self) -> tuple[Floats, Floats]:
        """Q on the lags, and each factor's weights times the largest s with R >= s^2 (Q'Q on every feature)."""
        mean = sum(np.einsum("rja,rka->jk", f.root, f.root) * (f.best**2).sum() for f in self._factors)
        metric = np.linalg.cholesky(mean + (1e-9 * np.trace(mean) + 1e-30) * np.eye(self.lags)).T
        columns = [np.zeros((self.lags, self.lags))]
        for factor in (factor for factor in self._factors if factor.best.size):
            relative = np.einsum("rja,jk->rka", factor.root, np.linalg.inv(metric)).reshape(len(factor.root), -1)
            columns.append(np.linalg.svd(relative, compute_uv=False)[-1] * factor.best.reshape(self.lags, -1))
        return metric, np.hstack(columns)


def _whitened(process: NumericProcess, first_lag: int, max_lag: int) -> _Factor:
    marginal = process.marginal
    variances, axes = np.linalg.eigh(np.diag(marginal) - np.outer(marginal, marginal))
    whiten = axes[:, variances > 1e-13] / np.sqrt(variances[variances > 1e-13])
    whiten -= marginal @ whiten
    size, lags = whiten.shape[1], max_lag - first_lag + 1
    each_lag = np.kron(np.eye(max_lag + 1), whiten)
    covariance, target = lag_moments(process, max_lag + 2)
    covariance, target = each_lag.T @ covariance @ each_lag, each_lag.T @ target @ whiten
    best = np.linalg.lstsq(covariance, target, rcond=1e-12)[0]

    # The skip connection sets lag 0 freely, which leaves the Schur complement as the cost of the other lags.
    free = first_lag * size
    shared = covariance[free:, :free] @ np.linalg.solve(covariance[:free, :free], covariance[:free, free:])
    values, vectors = np.linalg.eigh(covariance[free:, free:] - shared)
    root = (vectors * np.sqrt(values.clip(0))).T
    shape = (lags * size, lags, size)
    return _Factor(root.reshape(shape), best[free:].reshape(lags, size, size), whiten, whiten.T * marginal)


def _fit(factor: _Factor, attention: Floats) -> tuple[Floats, Floats]:
    rows, _, size = factor.root.shape
    design = (attention @ factor.root).reshape(rows, len(attention) * size)
    target = np.tensordot(factor.root, factor.best)
    writes = np.asarray(np.linalg.lstsq(design, target, rcond=1e-11)[0], dtype=float)
    return writes.reshape(len(attention), size, size), target - design @ writes
