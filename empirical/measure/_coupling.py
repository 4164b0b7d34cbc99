"""How the factors are shared among the heads (Appendix C)."""

from dataclasses import dataclass

import numpy as np

from empirical.measure._attention import EffectiveAttention
from empirical.measure._results import Result, factor_columns, numbered_rows
from empirical.measure._shares import collaboration, effective_heads, polysemy, shares, sharing_text
from spectral._support import Block, Floats


@dataclass(frozen=True, repr=False)
class Coupling(Result):
    """Which head serves which factor, and how evenly."""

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

    def _display(self) -> list[Block]:
        title = "How much each head writes for each factor: the mean square of its effective attention from lag 1"
        table = numbered_rows(title, "head", factor_columns(self.matrix), ".2g")
        return [sharing_text(self.matrix), table] if self.matrix.size > 1 else [table]


def coupling(attention: EffectiveAttention) -> Coupling:
    """Measure how the factors are shared among the heads (Eqs. 15 to 24).

    The weights w_h and w_n are shares of the sum of all of C, so a dead head counts for nothing.

    Args:
        attention: The result of `effective_attention`.

    Returns:
        The coupling matrix and its summaries.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7, 0.7], first_lag=1))
    >>> round(coupling(empirical.measure.effective_attention(model, [0.7, 0.7])).polysemy, 2)
    1.0
    """
    squares = [np.ma.masked_invalid(alpha[:, 1:]) ** 2 for alpha in attention.per_token]
    matrix = np.stack([square.mean((1, 2)).filled(0) for square in squares], 1)
    return Coupling(
        matrix=matrix,
        polysemy=polysemy(matrix),
        collaboration=collaboration(matrix),
        effective_heads=effective_heads(matrix),
        mean_effective_heads=float(shares(matrix.sum(0)) @ effective_heads(matrix)),
    )
