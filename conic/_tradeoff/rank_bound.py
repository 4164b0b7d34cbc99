"""An excess that no heads beat, even with negative weights. docs/tradeoff.md derives it."""

from collections.abc import Sequence

import numpy as np

from conic._tradeoff.pairs import PairStatistics
from conic._tradeoff.quadratic import Quadratic, common_metric, lag_shares
from spectral._support import Floats


class RankBound:
    """The Eckart-Young theorem for the Wiener weights, in a metric Q on the lags that lies below every factor's."""

    def __init__(self, factors: Sequence[PairStatistics], first_lag: int) -> None:
        costs = [Quadratic.of([factor], first_lag) for factor in factors]
        # `PairStatistics` leaves out the features that are correlated with nothing. Each has this covariance.
        idle_covariance = np.diag(lag_shares(factors[0].max_lag)[first_lag:])
        idle_counts = [max(factor.all_features - cost.features, 0) for factor, cost in zip(factors, costs, strict=True)]

        covariances = [
            cost.lag_covariances[0] + idle * idle_covariance for cost, idle in zip(costs, idle_counts, strict=True)
        ]
        metric = common_metric(covariances, [cost.best for cost in costs])

        columns = []
        for cost, idle in zip(costs, idle_counts, strict=True):
            scale = _largest_scale(cost.covariance[0], metric)
            if idle:
                scale = min(scale, _largest_scale(idle_covariance, metric))
            columns.append(scale * cost.best.reshape(cost.lags, -1))
        self._singular_values = np.linalg.svd(metric @ np.hstack(columns), compute_uv=False)

    def below(self, profiles: int) -> float:
        """Return an excess that no set of so many lag profiles beats."""
        return float((self._singular_values[profiles:] ** 2).sum() / 2)


def _largest_scale(covariance: Floats, metric: Floats) -> float:
    """Return the largest s with R >= s² (QᵀQ ⊗ I)."""
    inverse = np.kron(np.linalg.inv(metric), np.eye(len(covariance) // len(metric)))
    return float(np.sqrt(np.linalg.eigvalsh(inverse.T @ covariance @ inverse)[0].clip(0)))
