"""All that `empirical` uses of this package besides its public names."""

from conic._cover.estimate import noise_level, read_sample_size
from conic._data.count import count_heads, require_enough
from conic._depth.shapes import Shape, ShapeLike, read_shape
from conic._paper import PUBLISHED
from conic._problem.lags import lag_pattern
from conic._tradeoff.estimator import excess_by_shape
from conic._tradeoff.pairs import PairCounts

__all__ = [
    "PUBLISHED",
    "PairCounts",
    "Shape",
    "ShapeLike",
    "count_heads",
    "excess_by_shape",
    "lag_pattern",
    "noise_level",
    "read_sample_size",
    "read_shape",
    "require_enough",
]
