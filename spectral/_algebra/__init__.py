"""Exact linear algebra, over the rationals or over rational functions."""

from spectral._algebra.exact import echelon

__all__ = ["echelon"]
