"""How the heads' writes are spread over the factors (Appendix C), from a coupling matrix of shape (heads, factors).

Each head and each factor is weighted by its share of the whole matrix, so a dead head counts for nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from empirical.measure._attention import ATTENTION, EffectiveAttention
from empirical.measure._measurement import Measured, Measurement, nudge
from empirical.measure._results import Result, by_factor, factor_columns, head_names, table_of
from spectral import InputError
from spectral._support import Block, Document, Floats, Section


@dataclass(frozen=True, repr=False)
class Coupling(Result):
    """How much each head writes for each factor, and how evenly."""

    matrix: Floats
    """(heads, factors): C of Eq. 15, the mean square of alpha over subtokens and lags k >= 1."""
    polysemy: float
    """Eq. 21: 0 if each head writes for one factor, and 1 if each does for all evenly. It is 0 for one factor."""
    collaboration: float
    """Eq. 22: 0 if each factor has one head, and 1 if all heads share each evenly. It is 0 for one head."""
    effective_heads: Floats
    """(factors,): Eq. 23, the number of heads that in effect write for each."""
    mean_effective_heads: float
    """Eq. 24: its mean over the factors."""

    def _blocks(self) -> list[Block]:
        title = "How much each head writes for each factor: the mean square of its effective attention from lag 1"
        columns: dict[str, Any] = {"head": head_names([len(self.matrix)]), **factor_columns(self.matrix)}
        return [sharing_text(self.matrix), table_of(title, columns, "coupling", "Eq. 15")]


def coupling(attention: EffectiveAttention) -> Coupling:
    """Return how the writes of an `attention`, from `effective_attention`, are shared (Eqs. 15 to 24)."""
    if not isinstance(attention, EffectiveAttention):
        raise InputError(f"coupling takes the result of effective_attention, not a {type(attention).__name__}")
    squares = [np.ma.masked_invalid(alpha[:, 1:]) ** 2 for alpha in attention.per_token]
    matrix = np.stack([square.mean((1, 2)).filled(0) for square in squares], 1)
    return Coupling(
        matrix=matrix,
        polysemy=polysemy(matrix),
        collaboration=collaboration(matrix),
        effective_heads=effective_heads(matrix),
        mean_effective_heads=float(shares(matrix.sum(0)) @ effective_heads(matrix)),
    )


def polysemy(matrix: Floats) -> float:
    """Return Eq. 21: the mean entropy of a head over the factors, as a share of its largest possible value."""
    factors = matrix.shape[1]
    if factors <= 1:
        return 0.0
    mean_entropy = shares(matrix.sum(1)) @ _row_entropies(matrix)
    return float(mean_entropy / np.log(factors))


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
        scale = "from 0 if each head writes for one factor to 1 if each writes for all evenly"
        sentences.append(f"Polysemy is {polysemy(matrix):.2f}, {scale}.")
    if heads > 1:
        scale = "from 0 if each factor has one head to 1 if all heads share it evenly"
        sentences.append(f"Collaboration is {collaboration(matrix):.2f}, {scale}.")
    return " ".join(sentences)


def _row_entropies(matrix: Floats) -> Floats:
    return entr(shares(matrix)).sum(1)


def _describe(result: Coupling, found: Measured) -> Document:
    effective = f"The number of heads that in effect write for a factor is {by_factor(result.effective_heads)}."
    blocks = [*result._blocks(), effective, nudge(found)]
    return Document([], details=[Section("How the heads share the writing", blocks)])


_KEYS = ("polysemy", "collaboration", "effective_heads", "mean_effective_heads")
COUPLING = Measurement(
    "coupling",
    ATTENTION.needs,
    lambda subject: coupling(subject.found[ATTENTION]),
    {"coupling": "matrix"} | {key: key for key in _KEYS},
    _describe,
)
