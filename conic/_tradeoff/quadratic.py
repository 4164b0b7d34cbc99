"""The second-order cost of a linear predictor whose weights combine a few lag profiles. docs/tradeoff.md derives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from conic._tradeoff.low_rank import FactorCost, LowRank
from conic._tradeoff.pairs import PairStatistics
from spectral._support import Floats

RESOLUTION = 1e-14
"""In nats: rounding hides any smaller excess."""


def lag_shares(max_lag: int) -> Floats:
    """Return the share of positions that reach back to each lag from 0, over contexts of 0 to `max_lag + 1` tokens."""
    return np.arange(max_lag + 1, 0, -1) / (max_lag + 2)


def normal_equations(correlations: Floats) -> tuple[Floats, Floats]:
    """Return R and b: the covariances of the features at all lags from 0, with each other and with the next token's."""
    share = lag_shares(len(correlations) - 2)
    lags = range(len(share))

    def between(j: int, k: int) -> Floats:
        """Return the covariance of lags j and k. Only the positions that reach back to both count."""
        return share[j] * correlations[j - k] if j > k else share[k] * correlations[k - j].T

    covariance = np.block([[between(j, k) for k in lags] for j in lags])
    target = np.vstack([share[k] * correlations[k + 1] for k in lags])

    # True correlations give R no eigenvalue below this floor. Measured ones can, and a fit would exploit it.
    floor = share[-1] / 4
    try:
        np.linalg.cholesky(covariance - floor * np.eye(len(covariance)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(covariance)
        covariance = (vectors * values.clip(floor)) @ vectors.T
    return covariance, target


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
        """The length of a profile."""
        return self.best.shape[1]

    @property
    def features(self) -> int:
        """The features of each factor."""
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
        gradient = (fit.writes.reshape(factors, count, -1) @ fit.pull.reshape(factors, lags, -1).mT).sum(axis=0)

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
    best = np.asarray(np.linalg.solve(covariance, target), dtype=float)[free:].reshape(-1, features, features)
    # What lag 0 can make up for is no loss, which leaves the Schur complement.
    made_up = covariance[free:, :free] @ np.linalg.solve(covariance[:free, :free], covariance[:free, free:])
    return FactorCost(covariance[free:, free:] - made_up, best, idle=max(statistics.all_features - features, 0))


def _padded(cost: FactorCost, features: int) -> tuple[Floats, Floats]:
    """Return R and W* with features added that predict nothing, so that all factors stack into one array."""
    lags, own, _ = cost.best.shape
    covariance = np.eye(lags * features).reshape(lags, features, lags, features)
    covariance[:, :own, :, :own] = cost.covariance.reshape(lags, own, lags, own)
    return covariance.reshape(lags * features, -1), np.pad(
        cost.best, ((0, 0), (0, features - own), (0, features - own))
    )
