"""Rays with their attention, and the exact matrices that hold them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._support import Floats

Vector = tuple[Fraction, ...]


class NoProofError(Exception):
    """The count is known, but one of its bounds has no certificate. The message says why."""


@dataclass(frozen=True)
class Heads:
    """Rays B and attention A_k >= 0 with A_k B = p_k, as sparse rational matrices."""

    rays: DomainMatrix
    """B, of shape (heads, coordinates)."""
    attention: DomainMatrix
    """A_k for the first m lags, of shape (m, heads)."""
    transfer: DomainMatrix | None
    """M with B C^m = M B, so that A_(k+m) = A_k M. None where `attention` lists the whole window."""
    ellipsoids: list[dict[str, Any]] = field(default_factory=list)
    """For an M with negative entries, the proof for each row of `attention` that it stays non-negative."""
    cancelling: bool = False
    """Whether the rays sum to 0, so that the same weight can be taken from every head."""

    def attention_after(self, steps: int) -> DomainMatrix:
        """A_k for the lag that lies `steps` after the first."""
        periods, row = divmod(steps, self.attention.shape[0])
        weights = self.attention[row, :]
        if periods and self.transfer is not None:
            weights = weights * self.transfer**periods
        if self.cancelling:
            weights -= DomainMatrix.ones(weights.shape, sp.QQ).to_sparse() * min(weights.to_list_flat())
        return weights


def rational_matrix(rows: Sequence[Sequence[Any]], width: int) -> DomainMatrix:
    """Rows of any rationals as a sparse matrix for sympy's exact linear algebra."""
    entries = {
        (i, j): sp.QQ(int(x.numerator), int(x.denominator))
        for i, row in enumerate(rows)
        for j, x in enumerate(row)
        if x
    }
    return DomainMatrix.from_dok(entries, (len(rows), width), sp.QQ)


def sparse_inverse(matrix: DomainMatrix) -> DomainMatrix:
    """The inverse by sparse elimination. `DomainMatrix.inv` clears denominators, which swells long entries."""
    size = matrix.shape[0]
    reduced, _ = matrix.hstack(DomainMatrix.eye(size, sp.QQ)).to_sdm().rref()
    return DomainMatrix.from_rep(reduced)[:, size:]


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.numerator), int(value.denominator))


def round_up(value: Fraction) -> Fraction:
    """`value` rounded up to about three significant digits, and 0 if it is negative."""
    if value <= 0:
        return Fraction(0)
    unit = Fraction(10) ** (math.floor(math.log10(value.numerator) - math.log10(value.denominator)) - 2)
    return math.ceil(value / unit) * unit


def lag_pattern(weights: Floats) -> Floats:
    """(destination, source) attention with `weights[k - 1]` on lag k, none on lag 0, and the rest on BOS."""
    from scipy.linalg import toeplitz

    pattern = toeplitz([0, *weights, 0], np.zeros(len(weights) + 2))
    pattern[:, 0] = 1 - pattern[:, 1:].sum(1)
    return pattern
