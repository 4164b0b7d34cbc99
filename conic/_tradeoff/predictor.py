"""The linear predictor that given heads allow: its writes, and its gain on data that it was not fitted to."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from conic._tradeoff.layers import orthonormalising
from conic._tradeoff.pairs import PairStatistics
from conic._tradeoff.quadratic import lag_shares, normal_equations
from spectral._support import Floats


@dataclass(frozen=True)
class Predictor:
    """Heads with their least-squares writes, for one stream of tokens.

    Attributes:
        attention: (lags, heads), from the first lag on. A head has a peak of 1, or is all 0 if it is of no use.
        writes: (heads, features, features): what a unit of attention adds to the predicted features.
        weights: (max_lag + 1, features, features): the whole predictor from lag 0, with the skip connection.
    """

    attention: Floats
    writes: Floats
    weights: Floats

    @classmethod
    def fit(cls, statistics: PairStatistics, heads: Floats) -> Self:
        """Fit the writes of heads of shape (heads, lags). The skip connection serves lag 0 if they start at lag 1."""
        first_lag = statistics.max_lag + 1 - heads.shape[1]
        profiles = np.vstack([np.eye(first_lag, statistics.max_lag + 1), np.pad(heads, ((0, 0), (first_lag, 0)))])
        # The fit is made on an orthonormal basis, since heads can be near copies.
        mixing = orthonormalising(profiles)
        basis = mixing @ profiles

        covariance, target = normal_equations(statistics.correlations)
        features = target.shape[1]
        spread = np.kron(basis, np.eye(features))
        basis_writes = np.linalg.solve(spread @ covariance @ spread.T, spread @ target).reshape(-1, features, features)
        writes = np.tensordot(mixing.T, basis_writes, axes=1)
        return cls(heads.T, writes[first_lag:], np.tensordot(basis.T, basis_writes, axes=1))

    def gain(self, moments: Floats) -> float:
        """Return the nats a token saved over ignoring the context, given the features' moments at each distance."""
        return float(np.vdot(self._gain_per_moment, moments))

    @cached_property
    def _gain_per_moment(self) -> Floats:
        """The gain is tr Wᵀb - ½ tr WᵀRW, which is linear in the moments. These are its coefficients."""
        weights = self.weights
        shared = lag_shares(len(weights) - 1)[:, None, None] * weights
        coefficients = np.concatenate([np.zeros_like(weights[:1]), shared])
        for distance in range(len(weights)):
            overlap = (shared[distance:] @ weights[: len(weights) - distance].mT).sum(axis=0)
            coefficients[distance] -= overlap if distance else overlap / 2
        return coefficients
