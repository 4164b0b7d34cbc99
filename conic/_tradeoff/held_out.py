"""Heads that are fitted to counts from one part of the data, and scored on counts from another."""

import numpy as np

from conic._tradeoff.heads import separated
from conic._tradeoff.pairs import PairCounts, PairStatistics
from conic._tradeoff.predictor import Predictor
from conic._tradeoff.quadratic import Quadratic
from conic._tradeoff.search import Search
from spectral._support import Floats


class FittedHeads:
    """One layer of 0, 1, 2, ... heads on lags 1 to K, fitted to pairs up to K + 1 steps apart. Lag 0 is free.

    Attributes:
        statistics: What the heads were fitted to.
        predictors: The fit for each number of heads, from 0 to `most_heads` or K, whichever is less.
    """

    def __init__(self, counts: PairCounts, most_heads: int) -> None:
        self.statistics = PairStatistics.of_counts(counts)
        search = Search(Quadratic.of([self.statistics], first_lag=1))
        budgets = range(min(most_heads, self.statistics.max_lag) + 1)
        attention = [separated(search.best((heads,)).layers[0]) for heads in budgets]
        self.predictors = [Predictor.fit(self.statistics, heads) for heads in attention]

    def gains(self, counts: PairCounts) -> Floats:
        """Return the nats a token that each predictor saves on these counts, over ignoring the context.

        The result is linear in the counts' frequencies, so a small block gives an unbiased score.
        """
        moments = counts.moments(self.statistics.code)
        return np.array([predictor.gain(moments) for predictor in self.predictors])
