"""The best few lag profiles if weights could be negative: a lower bound, and a start for the search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral._support import Floats

_LEAST_SINGULAR_VALUE = 1e-10  # Its square is in nats. The singular vector of a smaller one is mostly rounding.


class FactorCost(NamedTuple):
    """One factor's part of the cost.

    Attributes:
        covariance: R, of shape (lags * features, lags * features).
        best: W*, of shape (lags, features, features).
        idle: How many more features there are, which are correlated with nothing.
    """

    covariance: Floats
    best: Floats
    idle: int


class LowRank:
    """The Eckart-Young theorem for the Wiener weights, in a metric Q on the lags that lies below every factor's.

    docs/tradeoff.md derives it.

    Attributes:
        profiles: (lags, lags): profiles of either sign, in the order in which they explain the Wiener weights. Those
            that explain nothing are taken from the envelope and then from single lags, so that rounding picks none.
        envelope: (lags,): the rough size of those weights at each lag, from 0.001 to 1.
    """

    def __init__(self, factors: Sequence[FactorCost], lag_shares: Floats) -> None:
        lags, idle_covariance = len(lag_shares), np.diag(lag_shares)
        metric = _common_metric(factors, idle_covariance)
        columns = [np.zeros((lags, lags))]  # So that there is a profile for each lag.
        for factor in factors:
            scale = _largest_scale(factor.covariance, metric)
            if factor.idle:
                scale = min(scale, _largest_scale(idle_covariance, metric))
            columns.append(scale * factor.best.reshape(lags, -1))
        vectors, self._singular_values, _ = np.linalg.svd(metric @ np.hstack(columns), full_matrices=False)
        needed = vectors[:, self._singular_values > _LEAST_SINGULAR_VALUE]
        self.envelope = _envelope(np.linalg.solve(metric, needed).T)
        spare = metric @ np.column_stack([self.envelope, np.eye(lags)])
        self.profiles = np.linalg.solve(metric, _completed(needed, spare)).T

    def lower_bound(self, profiles: int) -> float:
        """Return an excess that no set of so many lag profiles beats."""
        return float((self._singular_values[profiles:] ** 2).sum() / 2)


def _envelope(profiles: Floats) -> Floats:
    """Return the size of the first profile at each lag, with a tenth of the second's. With no profile it is flat."""
    if not len(profiles):
        return np.ones(profiles.shape[1])
    sizes = np.abs(profiles[0]) + np.abs(profiles[min(1, len(profiles) - 1)]) / 10
    return np.maximum(sizes / sizes.max(), 1e-3)


def _completed(basis: Floats, candidates: Floats) -> Floats:
    """Return the orthonormal columns, followed by what each candidate column adds to those before it."""
    for candidate in candidates.T:
        new = candidate - basis @ (basis.T @ candidate)
        if np.linalg.norm(new) > 1e-6 * np.linalg.norm(candidate):
            new -= basis @ (basis.T @ new)  # A second pass removes the rounding of the first.
            basis = np.column_stack([basis, new / np.linalg.norm(new)])
    return basis


def _common_metric(factors: Sequence[FactorCost], idle_covariance: Floats) -> Floats:
    """Return Q, such that QᵀQ sums every feature's covariance. Each factor counts by the size of its weights."""
    total = np.zeros_like(idle_covariance)
    for covariance, best, idle in factors:
        lags, features, _ = best.shape
        over_features = np.einsum("jaka->jk", covariance.reshape(lags, features, lags, features))
        total += (best**2).sum() * (over_features + idle * idle_covariance)
    return np.linalg.cholesky(total + (1e-9 * np.trace(total) + 1e-30) * np.eye(len(total))).T


def _largest_scale(covariance: Floats, metric: Floats) -> float:
    """Return the largest s with R >= s² (QᵀQ ⊗ I)."""
    inverse = np.kron(np.linalg.inv(metric), np.eye(len(covariance) // len(metric)))
    return float(np.sqrt(np.linalg.eigvalsh(inverse.T @ covariance @ inverse)[0].clip(0)))
