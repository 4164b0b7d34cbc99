"""How the factors are shared among the heads (Appendix C)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from empirical.measure._attention import EffectiveAttention
from spectral._support import Floats


@dataclass(frozen=True)
class Coupling:
    matrix: Floats
    """(heads, factors): C of Eq. 15, the mean square of alpha over subtokens and lags k >= 1."""
    polysemy: float
    """Eq. 21: 0 if each head serves one factor, and 1 if each serves all evenly. It is 0 for one factor."""
    collaboration: float
    """Eq. 22: 0 if each factor has one head, and 1 if all heads share each evenly. It is 0 for one head."""
    effective_heads: Floats
    """(factors,): Eq. 23."""
    mean_effective_heads: float
    """Eq. 24."""


def coupling(attention: EffectiveAttention) -> Coupling:
    """Eqs. 15 to 24. The weights w_h and w_n are shares of the sum of all of C, so a dead head counts for nothing."""
    squares = [np.ma.masked_invalid(alpha[:, 1:]) ** 2 for alpha in attention.per_token]
    matrix = np.stack([square.mean((1, 2)).filled(0) for square in squares], 1)
    joint = matrix / (matrix.sum() or 1)
    heads, factors = matrix.shape
    over_factors, over_heads = _entropies(joint), _entropies(joint.T)
    return Coupling(
        matrix=matrix,
        polysemy=float(joint.sum(1) @ over_factors / np.log(factors)) if factors > 1 else 0.0,
        collaboration=float(joint.sum(0) @ over_heads / np.log(heads)) if heads > 1 else 0.0,
        effective_heads=np.exp(over_heads) * joint.any(0),
        mean_effective_heads=float(joint.sum(0) @ np.exp(over_heads)),
    )


def _entropies(rows: Floats) -> Floats:
    totals = rows.sum(1, keepdims=True)
    return entr(rows / np.where(totals > 0, totals, 1)).sum(1)
