"""The terms of the covering problem: the question, its lags, and heads as rays with attention."""

from conic._problem.heads import lag_pattern
from conic._problem.noise import noise_level, read_sample_size

__all__ = ["lag_pattern", "noise_level", "read_sample_size"]
