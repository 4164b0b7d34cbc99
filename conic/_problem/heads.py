"""Heads as rays with their attention: the exact matrices that hold them, their condition number and their LaTeX."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._support import Floats

Vector = tuple[Fraction, ...]
Rational: TypeAlias = int | Fraction | sp.Rational
"""An exact number of any library. python-flint's serve too."""
FLOAT_RESOLUTION = 1e12
_MAX_EXACT_WORK = 5 * 10**6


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


def condition_number(rays: DomainMatrix) -> sp.Float | None:
    """Return the ratio of the extreme singular values, with each ray scaled to length 1 and no column repeated.

    None means above `FLOAT_RESOLUTION`, for rays too many and too long to invert exactly in a few seconds.
    """
    if rays.shape[0] == 0:
        return sp.Float(1)
    distinct = {frozenset(nonzero.items()): column for column, nonzero in rays.transpose().to_dod().items()}
    rays = rays.extract(range(rays.shape[0]), sorted(distinct.values()))
    scaled, log_scales = scaled_rows(rays)
    lengths = np.linalg.norm(scaled, axis=1)
    singular = np.linalg.svd(scaled / lengths[:, None], compute_uv=False)
    if singular[-1] * FLOAT_RESOLUTION > singular[0]:
        return sp.Float(singular[0] / singular[-1])

    # The smallest singular value is 1 over the largest of the pseudo-inverse, which floats do resolve.
    dual = _dual_rays(rays)
    if dual is None:
        return None
    dual_scaled, log_dual_scales = scaled_rows(dual)
    logs = log_dual_scales + log_scales + np.log10(lengths)  # A ray that is shortened has its dual lengthened.
    largest = np.linalg.norm(dual_scaled * 10 ** (logs - logs.max())[:, None], ord=2)
    return sp.Float(singular[0] * largest) * sp.Float(10) ** sp.Float(logs.max())


def scaled_rows(matrix: DomainMatrix) -> tuple[Floats, Floats]:
    """Return each nonzero row in floats with largest modulus 1, and the log10 of what it was divided by."""
    logs, signs = np.full(matrix.shape, -np.inf), np.zeros(matrix.shape)
    for index, x in matrix.to_dok().items():
        logs[index] = math.log10(abs(int(x.numerator))) - math.log10(int(x.denominator))
        signs[index] = 1 if x > 0 else -1
    scales = logs.max(axis=1)
    return signs * 10 ** (logs - scales[:, None]), scales


def _dual_rays(rays: DomainMatrix) -> DomainMatrix | None:
    """Return the transposed pseudo-inverse exactly, or None if the rays are dependent or that would be slow."""
    heads, width = rays.shape
    entries = rays.to_dok().values()
    bits = max(int(x.numerator).bit_length() + int(x.denominator).bit_length() for x in entries)
    is_sparse = len(entries) <= 2 * heads
    if heads > width or (not is_sparse and heads**3 * bits > _MAX_EXACT_WORK):
        return None
    if heads == width:
        return sparse_inverse(rays).transpose()
    return sparse_inverse(rays * rays.transpose()) * rays


def heads_latex(rays: sp.MatrixBase, attention: Sequence[str], where: str, write: Callable[[sp.Expr], str]) -> str:
    """Return an array with each head's ray b_h and its attention A_h, above a line that says where they hold."""
    rows = []
    for head, weights in enumerate(attention, start=1):
        ray = r",\; ".join(map(write, rays[head - 1, :]))
        rows.append(rf"b_{{{head}}} = \left({ray}\right) & A_{{{head}}}{weights}")
    table = r" \\[4pt] ".join(rows)
    heads = rf"\begin{{array}}{{ll}} {table} \end{{array}}" if rows else r"\text{no head}"
    return with_scope(heads, where)


def with_scope(formula: str, where: str) -> str:
    return rf"\begin{{array}}{{l}} {formula} \\[4pt] \text{{for }} {where} \end{{array}}"
