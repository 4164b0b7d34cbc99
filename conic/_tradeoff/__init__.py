"""What a missing head costs, estimated without training.

`pairs` takes the tokens' correlations from a process or from counts, and `quadratic` turns them into the cost of a set
of lag profiles. `search` finds the best profiles for a shape, with `layers`, `descent` and `heads`. `curve` runs it for
every budget of a process, and `held_out` for data.
"""

from conic._tradeoff.curve import excess_by_shape

__all__ = ["excess_by_shape"]
