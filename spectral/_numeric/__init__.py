"""A process in floating point: beliefs for many words at once, and its modes."""

from spectral._numeric.arrays import bayes_update, next_token
from spectral._numeric.modes import float_modes

__all__ = ["bayes_update", "float_modes", "next_token"]
