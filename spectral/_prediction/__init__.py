"""How well linear predictors of the next token can do."""

from spectral._prediction.wiener import MAX_CONTEXT, along_displacement

__all__ = ["MAX_CONTEXT", "along_displacement"]
