"""`solve`, and the `Cover` that it returns."""

from conic._cover.explanation import explanation as why_this_count

__all__ = ["why_this_count"]
