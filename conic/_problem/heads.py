"""Rays with their attention, and the exact matrices that hold them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Protocol, SupportsInt

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._support import Floats

Vector = tuple[Fraction, ...]


class Rational(Protocol):
    """An exact number of any library: Python's, sympy's or python-flint's."""

    @property
    def numerator(self) -> SupportsInt: ...

    @property
    def denominator(self) -> SupportsInt: ...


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
    signed_transfer: DomainMatrix | None = None
    """Where the rays sum to 0: M with a constant taken from each row. It is as good as M there, and far sparser."""

    def attention_after(self, steps: int) -> DomainMatrix:
        """Return A_k for the lag that lies `steps` after the first."""
        periods, row = divmod(steps, self.attention.shape[0])
        weights = self.attention[row, :]
        if periods == 0 or self.transfer is None:
            return weights
        if self.signed_transfer is None:
            return weights * self.transfer**periods
        signed = (weights * self.signed_transfer**periods).to_list_flat()
        lowest = min(signed)
        return rational_matrix([[weight - lowest for weight in signed]], len(signed))


def rational_matrix(rows: Sequence[Sequence[Rational]], width: int) -> DomainMatrix:
    """Return rows of rationals as a sparse matrix for sympy's exact linear algebra."""
    entries = {
        (i, j): sp.QQ(int(x.numerator), int(x.denominator))
        for i, row in enumerate(rows)
        for j, x in enumerate(row)
        if x
    }
    return DomainMatrix.from_dok(entries, (len(rows), width), sp.QQ)


def sparse_inverse(matrix: DomainMatrix) -> DomainMatrix:
    """Return the inverse by sparse elimination. `DomainMatrix.inv` clears denominators, which swells long entries."""
    size = matrix.shape[0]
    reduced, _ = matrix.hstack(DomainMatrix.eye(size, sp.QQ)).to_sdm().rref()
    return DomainMatrix.from_rep(reduced)[:, size:]


def fraction(value: Rational) -> Fraction:
    """Return any library's rational as Python's."""
    return Fraction(int(value.numerator), int(value.denominator))


def round_up(value: Fraction) -> Fraction:
    """Return `value` rounded up to about three significant digits, and 0 if it is negative."""
    if value <= 0:
        return Fraction(0)
    unit = Fraction(10) ** (math.floor(math.log10(value.numerator) - math.log10(value.denominator)) - 2)
    return math.ceil(value / unit) * unit


def lag_pattern(weights: Floats) -> Floats:
    """Return (destination, source) attention with `weights[k - 1]` on lag k, none on lag 0, and the rest on BOS."""
    from scipy.linalg import toeplitz

    pattern = toeplitz([0, *weights, 0], np.zeros(len(weights) + 2))
    pattern[:, 0] = 1 - pattern[:, 1:].sum(1)
    return pattern
