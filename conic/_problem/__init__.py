"""The terms of the covering problem: the question, its lags, and heads as rays with attention."""

from conic._problem.heads import lag_pattern

__all__ = ["lag_pattern"]
