"""`solve`, and the `Cover` that it returns."""

from conic._cover.explanation import explanation

__all__ = ["explanation"]
