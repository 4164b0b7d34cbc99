"""All that `empirical` uses of this package besides its public names."""

from conic._cover.estimate import noise_level, read_sample_size
from conic._depth.shapes import Shape, ShapeLike, read_shape
from conic._paper import PUBLISHED
from conic._problem.lags import lag_pattern
from conic._tradeoff.estimator import excess_by_shape

__all__ = [
    "PUBLISHED",
    "Shape",
    "ShapeLike",
    "excess_by_shape",
    "lag_pattern",
    "noise_level",
    "read_sample_size",
    "read_shape",
]
