"""Moved to `opening`."""

from empirical._checkpoints.opening import Assumption, Opened, Overrides, PathLike

__all__ = ["Assumption", "Opened", "Overrides", "PathLike"]
