"""The constructions of rays that need no search. Each works in any frame."""

from collections.abc import Sequence

import sympy as sp
from flint import fmpq, fmpq_mat
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, fraction, round_up
from conic._solver.general.frames import Frame, identity, lag_points, orbit, rational, stack, to_domain
from spectral import LagCurve

Deficits = list[fmpq]
"""For a column w that is positive on a set of points p: for each coordinate j, a bound on -p_j / (p w) there."""


def one_a_lag(curve: LagCurve, lags: range) -> Heads:
    """Return a head for each lag. This serves where the points are independent: they are their own rays."""
    if not lags:
        return Heads(
            rays=DomainMatrix.zeros((0, curve.start.cols), sp.QQ),
            attention=DomainMatrix.zeros((1, 0), sp.QQ),
            transfer=DomainMatrix.zeros((0, 0), sp.QQ),
        )
    points = to_domain(lag_points(curve, lags[0], len(lags)))
    return Heads(rays=points, attention=DomainMatrix.eye(len(lags), sp.QQ), transfer=None)


def along_axes(frame: Frame) -> Heads:
    """Return a head for each axis of the frame. This serves where the start and the step have no negative entry."""
    return Heads(rays=to_domain(identity(frame.rank)), attention=to_domain(frame.start), transfer=to_domain(frame.step))


def spanning(frame: Frame) -> Heads:
    """Return a head for each axis, and one for minus their sum. Their cone is the whole space.

    A point's coordinates, with 0 for the last head, are weights of either sign. The rays sum to 0, so adding the same
    number to every weight changes nothing, and a large enough one leaves none negative.
    """
    rays = stack([identity(frame.rank), fmpq_mat([[-1] * frame.rank])])
    start_weights = [[*frame.start.entries(), 0]]
    step_weights = [[*row, 0] for row in (rays * frame.step).tolist()]
    return Heads(
        rays=to_domain(rays),
        attention=_raised_to_zero(start_weights),
        transfer=_raised_to_zero(step_weights),
        signed_transfer=to_domain(fmpq_mat(step_weights)),
    )


def point_deficits(points: Sequence[fmpq_mat], w: fmpq_mat) -> list[Deficits] | None:
    """Return -p / (p w) for each point, or None unless p w is positive at all of them."""
    deficits = []
    for point in points:
        height = (point * w)[0, 0]
        if height <= 0:
            return None
        deficits.append((-point / height).entries())
    return deficits


def attention_map(w: fmpq_mat, deficits: Sequence[Deficits]) -> fmpq_mat:
    """Return F such that the attention A = p F is non-negative wherever one of the lists of deficits holds.

    One head attends to p w. Each other head attends to one coordinate, plus enough of p w to cover its deficit.
    """
    size = w.nrows()
    first = next(j for j in range(size) if w[j, 0] != 0)
    shares = [rational(round_up(fraction(max(bounds)))) for bounds in zip(*deficits, strict=True)]
    shares[first] = fmpq(1)
    own_coordinates = identity(size)
    own_coordinates[first, first] = 0
    return own_coordinates + w * fmpq_mat([shares])


def simplicial(frame: Frame, to_attention: fmpq_mat, period: int) -> Heads:
    """Return the heads whose attention is A = p F. Their rays are the rows of the inverse of F."""
    rays = to_attention.inv()
    first_points = stack(orbit(frame.start, frame.step, period))
    return Heads(
        rays=to_domain(rays),
        attention=to_domain(first_points * to_attention),
        transfer=to_domain(rays * frame.step**period * to_attention),
    )


def _raised_to_zero(rows: list[list[fmpq]]) -> DomainMatrix:
    """Return each row less its lowest entry."""
    raised = []
    for row in rows:
        lowest = min(row)
        raised.append([weight - lowest for weight in row])
    return to_domain(fmpq_mat(raised))
