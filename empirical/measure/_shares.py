"""How factors are shared among heads (Eqs. 16 to 24), from a coupling matrix of shape (heads, factors).

Each head and each factor is weighted by its share of the whole matrix, so a dead head counts for nothing.
"""

import numpy as np
from scipy.special import entr

from spectral._support import Floats


def polysemy(matrix: Floats) -> float:
    """Return Eq. 21: the mean entropy of a head over the factors, as a share of its largest possible value."""
    factors = matrix.shape[1]
    return float(shares(matrix.sum(1)) @ _row_entropies(matrix) / np.log(factors)) if factors > 1 else 0.0


def collaboration(matrix: Floats) -> float:
    """Return Eq. 22: the same as `polysemy`, with heads and factors changing places."""
    return polysemy(matrix.T)


def effective_heads(matrix: Floats) -> Floats:
    """Return Eq. 23 for each factor. It is 0 for a factor that no head serves."""
    return np.exp(_row_entropies(matrix.T)) * matrix.any(0)


def shares(weights: Floats) -> Floats:
    """Return weights that sum to 1 along the last axis, or stay 0."""
    totals = weights.sum(-1, keepdims=True)
    return weights / np.where(totals > 0, totals, 1)


def sharing_text(matrix: Floats) -> str:
    """Return the polysemy if there are several factors, and the collaboration if several heads, with their meanings."""
    heads, factors = matrix.shape
    sentences = []
    if factors > 1:
        scale = "from 0 if each head serves one factor to 1 if each serves all evenly"
        sentences.append(f"Polysemy is {polysemy(matrix):.2f}, {scale}.")
    if heads > 1:
        scale = "from 0 if each factor has one head to 1 if all heads share it evenly"
        sentences.append(f"Collaboration is {collaboration(matrix):.2f}, {scale}.")
    return " ".join(sentences)


def _row_entropies(matrix: Floats) -> Floats:
    return entr(shares(matrix)).sum(1)
