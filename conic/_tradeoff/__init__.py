"""What a missing head costs, estimated without training. docs/theory.md has the method.

In the order of reading:

    pairs            how tokens are correlated across lags, for a process or from counts
    quadratic        the cost of a set of lag profiles, and its lower bound
    profiles         what the heads of several layers compose into, and non-negative heads for a span
    search           the best heads for a shape
    estimator        the `Estimator` interface, and `LagOnly`, which does all that for a process or for data
    token_attention  the estimator for heads that also read tokens
    budgets          what was found for each number of heads and each shape; `figure` draws it
    result           `tradeoff`, and the `Tradeoff` that it returns
"""
