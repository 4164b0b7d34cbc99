"""All that `empirical` uses of this package besides its public names."""

from conic._cover.estimate import noise_level, read_sample_size
from conic._data.count import count_heads, require_enough
from conic._depth.shapes import Shape, ShapeLike, read_shape
from conic._paper import PUBLISHED
from conic._problem.lags import lag_pattern
from conic._tradeoff.estimator import MAX_LAG, excess_by_shape
from conic._tradeoff.pairs import PairCounts, PairStatistics, Predictor
