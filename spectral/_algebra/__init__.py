"""Exact linear algebra, over the rationals or over rational functions."""

from spectral._algebra.exact import echelon, is_rational

__all__ = ["echelon", "is_rational"]
