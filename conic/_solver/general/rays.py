"""Rays for a curve in any frame."""

import math
from collections.abc import Sequence

import sympy as sp
from flint import fmpq, fmpq_mat
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, fraction, round_up
from conic._solver.general.frames import Frame, identity, lag_points, orbit, rational, stack, to_domain
from spectral import LagCurve


def one_a_lag(curve: LagCurve, lags: range) -> Heads:
    """Independent points are their own rays."""
    if not lags:
        return Heads(DomainMatrix.zeros((0, curve.start.cols), sp.QQ), DomainMatrix.zeros((1, 0), sp.QQ), None)
    return Heads(to_domain(lag_points(curve, lags[0], len(lags))), DomainMatrix.eye(len(lags), sp.QQ), None)


def axes(frame: Frame) -> Heads:
    """If the start and the step have no negative entry, the frame's own axes serve."""
    return Heads(to_domain(identity(frame.rank)), to_domain(frame.start), to_domain(frame.step))


def spanning(frame: Frame) -> Heads:
    """Every axis and minus their sum. These cover any row: add a constant until no entry is negative."""
    rays = stack([identity(frame.rank), fmpq_mat([[-1] * frame.rank])])

    def weights(rows: fmpq_mat) -> DomainMatrix:
        return to_domain(fmpq_mat([[x - min([*row, 0]) for x in [*row, 0]] for row in rows.tolist()]))

    return Heads(to_domain(rays), weights(frame.start), weights(rays * frame.step), cancelling=True)


def readout(w: fmpq_mat, deficits: Sequence[fmpq]) -> fmpq_mat:
    """F with A = p F: one head attends to p w, and each other one to a coordinate plus enough of p w.

    `deficits` bounds -p_j / (p w) for each coordinate j. The rays are the rows of the inverse.
    """
    size = w.nrows()
    pivot = next(j for j in range(size) if w[j, 0])
    tilts = [rational(round_up(fraction(deficit))) for deficit in deficits]
    return fmpq_mat(
        [[w[i, 0] if j == pivot else int(i == j) + tilts[j] * w[i, 0] for j in range(size)] for i in range(size)]
    )


def simplicial(frame: Frame, reading: fmpq_mat, period: int) -> Heads:
    rays, attention = reading.inv(), stack(orbit(frame.start, frame.step, period)) * reading
    return Heads(to_domain(rays), to_domain(attention), to_domain(rays * frame.step**period * reading))


def root_above(value: fmpq) -> fmpq:
    """A rational that is at least the square root, and close to it."""
    top, bottom = int(value.numerator), int(value.denominator)
    return fmpq(math.isqrt(top * bottom << 20) + (top > 0), bottom << 10)
