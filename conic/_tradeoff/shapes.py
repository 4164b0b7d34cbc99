"""The estimated loss of given shapes, for callers that choose the shapes themselves."""

from collections.abc import Iterable

from conic._tradeoff.layers import Shape
from conic._tradeoff.pairs import PairStatistics
from conic._tradeoff.quadratic import Quadratic
from spectral import FactoredProcess


def excess_by_shape(process: FactoredProcess, shapes: Iterable[Shape], max_lag: int) -> list[float]:
    """Return each shape's KL above the best linear predictor's, for heads on lags 1 to `max_lag`."""
    from conic._tradeoff.search import RESOLUTION, Search  # Loads scipy.

    statistics = [PairStatistics.of_process(factor.numeric(), max_lag) for factor in process.factors]
    search = Search(Quadratic.of(statistics, first_lag=1))
    excesses = [search.best(tuple(shape)).excess for shape in shapes]
    return [excess if excess > RESOLUTION else 0.0 for excess in excesses]
