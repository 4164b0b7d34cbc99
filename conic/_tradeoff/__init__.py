"""What a missing head costs, estimated without training. docs/tradeoff.md has the method.

In the order of reading:

    pairs            how tokens are correlated across lags, for a process or from counts
    quadratic        the cost of a set of lag profiles; `low_rank` bounds it from below
    layers           the profiles that the heads of several layers compose into
    search           the best heads for a shape; `descent` improves a start, and `heads` makes it non-negative
    predictor        the writes of given heads, and their gain on other data
    held_out         all that for counted tokens
    estimator        all that for a process
    token_attention  the estimate for heads that also read tokens, by a fit of `token_model`
    curve            `tradeoff`, which returns the `Tradeoff` of `result`; `figure` draws it
"""

from conic._tradeoff.curve import excess_by_shape

__all__ = ["excess_by_shape"]
