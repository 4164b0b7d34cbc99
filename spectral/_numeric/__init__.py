"""A process in floating point: beliefs for many words at once, and its modes."""

from spectral._numeric.arrays import bayes_update, next_token

__all__ = ["bayes_update", "next_token"]
