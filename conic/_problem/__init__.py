"""The terms of the covering problem: the spectrum, its lags, and heads as rays with attention."""
