"""The loss of a shape without training: the interface, and the estimator for attention that depends on lag alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from conic._depth.shapes import Shape, virtual_heads
from conic._tradeoff.pairs import PairCounts, PairStatistics, Predictor
from conic._tradeoff.profiles import separated
from conic._tradeoff.quadratic import RESOLUTION, Quadratic
from conic._tradeoff.search import Optimum, Search
from spectral import FactoredProcess, InputError
from spectral._shared import require_numbers
from spectral._support import Column, Floats

MAX_LAG = 32
MAX_WORK = 300_000


class Losses(NamedTuple):
    """One estimator's excess for 0, 1, 2, ... heads in one layer, and how it is shown."""

    excess_kl: list[float]
    label: str
    """What a figure calls its curve."""
    column: Column
    assumptions: str


class Estimator(ABC):
    """Estimates the excess of a shape: its KL above the best linear predictor's, in nats a token."""

    @abstractmethod
    def excess(self, shape: Shape) -> float:
        """Return the excess of the best heads that are found. It never rises as heads are added."""

    @abstractmethod
    def losses(self, budgets: int) -> Losses:
        """Return the excess of one layer with each number of heads below `budgets`."""


class LagOnly(Estimator):
    """Finds the best lag-only heads for the pair statistics of independent factors, and keeps what it has found."""

    def __init__(self, statistics: Sequence[PairStatistics], first_lag: int) -> None:
        self.statistics, self.first_lag, self.max_lag = statistics, first_lag, statistics[0].max_lag
        self._cost = Quadratic.of(statistics, first_lag)
        self._search = Search(self._cost)
        self._predictors: dict[int, Predictor] = {}

    @classmethod
    def of_process(cls, process: FactoredProcess, first_lag: int, max_lag: int) -> Self:
        return cls([PairStatistics.of_process(factor.numeric(), max_lag) for factor in process.factors], first_lag)

    @classmethod
    def of_counts(cls, counts: PairCounts) -> Self:
        """Return the estimator on lags 1 to K, for pairs that were counted up to K + 1 steps apart."""
        return cls([PairStatistics.of_counts(counts)], first_lag=1)

    def losses(self, budgets: int) -> Losses:
        lag_0 = ", lag 0 is free through the skip connection" if self.first_lag else ""
        assumptions = (
            f"This is an estimate. It assumes that attention depends on lag alone{lag_0}, the prediction is linear in "
            f"the tokens, and the KL is quadratic in the error, averaged over contexts of 0 to {self.max_lag + 1} "
            "tokens. The lower bound is proved under the same assumptions. An MLP, or attention that reads tokens, can "
            "do better."
        )
        excess = [self.excess((heads,)) for heads in range(budgets)]
        return Losses(excess, "best found", Column("excess KL", ".3e", "excess_kl"), assumptions)

    def excess(self, shape: Shape) -> float:
        return self.optimum(shape).excess

    def optimum(self, shape: Shape) -> Optimum:
        """Return the best layers that the search finds, with an excess of 0 where floats cannot tell it from that."""
        found = self._search.best(shape)
        return found._replace(excess=_resolved(found.excess))

    def lower_bound(self, shape: Shape) -> float:
        """Return an excess that no heads of this shape beat."""
        profiles = virtual_heads(shape)
        return _resolved(self._cost.low_rank.lower_bound(profiles)) if profiles else self.excess(())

    def writes(self, heads: Floats) -> list[Floats]:
        """Return for each factor the best writes of heads of shape (heads, lags), from tokens to tokens."""
        return [factor.code @ Predictor.fit(factor, heads).writes @ factor.decode for factor in self.statistics]

    def predictor(self, heads: int) -> Predictor:
        """Return the best predictor with one layer of so many heads. There must be one factor, as in data."""
        if heads not in self._predictors:
            (statistics,), (attention,) = self.statistics, self.optimum((heads,)).layers
            self._predictors[heads] = Predictor.fit(statistics, separated(attention))
        return self._predictors[heads]

    def gains(self, counts: PairCounts, most_heads: int) -> Floats:
        """Return the nats a token that 0, 1, 2, ... heads save on other counts, up to `most_heads` or one a lag.

        The result is linear in the counts' frequencies, so a small block gives an unbiased score.
        """
        moments = counts.moments(self.statistics[0].code)
        head_counts = range(min(most_heads, self.max_lag) + 1)
        return np.array([self.predictor(heads).gain(moments) for heads in head_counts])


def excess_by_shape(
    process: FactoredProcess, shapes: Iterable[Shape], max_lag: int | None, first_lag: int = 1
) -> list[float]:
    """Return the excess of each given shape, as `tradeoff` does and within its limits."""
    estimator = LagOnly.of_process(process, first_lag, require_within_reach(process, max_lag))
    return [estimator.excess(tuple(shape)) for shape in shapes]


def require_within_reach(process: FactoredProcess, max_lag: int | None) -> int:
    """Return the last lag, if the estimate can be made up to it."""
    if max_lag is None or max_lag > MAX_LAG:
        raise InputError(f"a trade-off curve is limited to lags up to {MAX_LAG}")
    for factor in process.factors:
        require_numbers(factor)
    if sum((max_lag * factor.token_count) ** 2 for factor in process.factors) > MAX_WORK:
        raise InputError(
            f"out of reach for a trade-off curve: the sum over factors of (lags x tokens)^2 is past the limit of "
            f"{MAX_WORK:,}; reduce the max lag or the factors"
        )
    return max_lag


def _resolved(nats: float) -> float:
    return float(nats) if nats > RESOLUTION else 0.0
