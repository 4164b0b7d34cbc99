"""Drawing beliefs. Importing this folder loads matplotlib."""

from spectral._figures.beliefs import draw_beliefs

__all__ = ["draw_beliefs"]
