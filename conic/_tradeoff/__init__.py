"""What a missing head costs, estimated without training."""

from conic._tradeoff.shapes import excess_by_shape

__all__ = ["excess_by_shape"]
