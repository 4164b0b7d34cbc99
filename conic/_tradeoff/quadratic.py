"""The second-order cost of a predictor whose weights combine a few lag profiles, and its lower bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from conic._tradeoff.pairs import PairStatistics, lag_shares, normal_equations
from spectral._support import Floats

_LEAST_SINGULAR_VALUE = 1e-10  # Its square is in nats. The singular vector of a smaller one is mostly rounding.
RESOLUTION = 1e-14
"""In nats: rounding hides any smaller excess."""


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

    docs/theory.md derives it.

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
        self.profiles: Floats = np.linalg.solve(metric, _completed(needed, spare)).T.astype(float)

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
    ridge = 1e-9 * np.trace(total) + 1e-30
    return np.linalg.cholesky(total + ridge * np.eye(len(total))).T


def _largest_scale(covariance: Floats, metric: Floats) -> float:
    """Return the largest s with R >= s² (QᵀQ ⊗ I)."""
    inverse = np.kron(np.linalg.inv(metric), np.eye(len(covariance) // len(metric)))
    return float(np.sqrt(np.linalg.eigvalsh(inverse.T @ covariance @ inverse)[0].clip(0)))


@dataclass(frozen=True)
class Fit:
    """The best use of some orthonormal lag profiles P. Every array has the factors on its first axis.

    Attributes:
        excess: The cost in nats.
        writes: V, of shape (factors, profiles, features, outputs).
        pull: R (W - W*), of shape (factors, lags, features, outputs): the gradient in the weights W = P V.
        reach: PᵀR, of shape (factors, profiles * features, lags * features).
        gram: PᵀRP.
    """

    excess: float
    writes: Floats
    pull: Floats
    reach: Floats
    gram: Floats


@dataclass(frozen=True)
class Quadratic:
    """The excess of weights W over the Wiener weights W*: ½ tr (W - W*)ᵀ R (W - W*) nats, summed over the factors.

    Attributes:
        covariance: R, of shape (factors, lags * features, lags * features).
        best: W*, of shape (factors, lags, features, outputs).
        low_rank: The best profiles of either sign, and the bound that they give.
    """

    covariance: Floats
    best: Floats
    low_rank: LowRank

    @classmethod
    def of(cls, factors: Sequence[PairStatistics], first_lag: int) -> Self:
        """Return the cost of the lags from `first_lag` on. The skip connection sets an earlier lag freely."""
        costs = [_factor_cost(factor, first_lag) for factor in factors]
        low_rank = LowRank(costs, lag_shares(factors[0].max_lag)[first_lag:])
        features = max(cost.best.shape[1] for cost in costs)
        covariances, weights = zip(*(_padded(cost, features) for cost in costs), strict=True)
        return cls(np.array(covariances), np.array(weights), low_rank)

    @property
    def lags(self) -> int:
        return self.best.shape[1]

    @property
    def features(self) -> int:
        return self.best.shape[2]

    def fit(self, profiles: Floats) -> Fit:
        """Return the least-squares writes for orthonormal profiles of shape (profiles, lags), and their cost."""
        factors, lags, features, outputs = self.best.shape
        count, inputs = len(profiles), lags * features
        reach = (profiles @ self.covariance.reshape(factors, lags, -1)).reshape(factors, count * features, inputs)
        gram = profiles @ reach.reshape(factors, count * features, lags, features)
        gram = gram.reshape(factors, count * features, count * features)
        writes = np.linalg.solve(gram, reach @ self.best.reshape(factors, inputs, outputs))

        weights = profiles.T @ writes.reshape(factors, count, features * outputs)
        error = weights.reshape(factors, inputs, outputs) - self.best.reshape(factors, inputs, outputs)
        pull = self.covariance @ error
        return Fit(
            excess=float(np.vdot(error, pull)) / 2,
            writes=np.asarray(writes, dtype=float).reshape(factors, count, features, outputs),
            pull=pull.reshape(self.best.shape),
            reach=reach,
            gram=gram,
        )

    def slopes(self, fit: Fit) -> tuple[Floats, Floats]:
        """Return the gradient and the Gauss-Newton matrix of the excess in the flattened profiles, with V refitted."""
        factors, lags, features, outputs = self.best.shape
        count = fit.writes.shape[1]
        by_factor = fit.writes.reshape(factors, count, -1) @ fit.pull.reshape(factors, lags, -1).mT
        gradient = by_factor.sum(axis=0)

        unexplained = self.covariance - fit.reach.mT @ np.linalg.solve(fit.gram, fit.reach)
        writes = fit.writes.reshape(factors, count * features, outputs)
        curvature = np.tensordot(
            (writes @ writes.mT).reshape(factors, count, features, count, features),
            unexplained.reshape(factors, lags, features, lags, features),
            axes=((0, 2, 4), (0, 2, 4)),
        )
        return gradient.ravel(), curvature.transpose(0, 2, 1, 3).reshape(count * lags, count * lags)

    def decoupled(self) -> "Quadratic":
        """Return a far cheaper cost that is close to this one: each feature becomes a factor of its own."""
        best = self.best.transpose(0, 2, 1, 3).reshape(-1, self.lags, self.best.shape[3])
        fewer_outputs = np.linalg.qr(best.mT).R.mT  # The cost does not change when the outputs are rotated.
        blocks = self.covariance.reshape(-1, self.lags, self.features, self.lags, self.features)
        by_feature = np.einsum("njaka->najk", blocks).reshape(-1, self.lags, self.lags)
        return Quadratic(by_feature, fewer_outputs[:, :, None], self.low_rank)


def _factor_cost(statistics: PairStatistics, first_lag: int) -> FactorCost:
    features = statistics.code.shape[1]
    free = first_lag * features
    covariance, target = normal_equations(statistics.correlations)
    solution = np.asarray(np.linalg.solve(covariance, target), dtype=float)
    best = solution[free:].reshape(-1, features, features)
    # What lag 0 can make up for is no loss, which leaves the Schur complement.
    made_up = covariance[free:, :free] @ np.linalg.solve(covariance[:free, :free], covariance[:free, free:])
    return FactorCost(covariance[free:, free:] - made_up, best, idle=max(statistics.all_features - features, 0))


def _padded(cost: FactorCost, features: int) -> tuple[Floats, Floats]:
    """Return R and W* with features added that predict nothing, so that all factors stack into one array."""
    lags, own, _ = cost.best.shape
    covariance = np.eye(lags * features).reshape(lags, features, lags, features)
    covariance[:, :own, :, :own] = cost.covariance.reshape(lags, own, lags, own)
    added = (0, features - own)
    return covariance.reshape(lags * features, -1), np.pad(cost.best, ((0, 0), added, added))
