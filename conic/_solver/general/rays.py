"""The constructions of rays that need no search: along axes, around points or ellipsoids, and for typed eigenvalues.

A polyhedral cone is invariant only under a power of the step that grows as the leading moduli draw together, and under
none at a tie at an irrational angle. The cone over an ellipsoid has neither trouble. conic/_verify/upper.py has the
proof.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq, fmpq_mat
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, fraction, round_up
from conic._problem.spectrum import Eigenvalue, Mode
from conic._solver.frames import Frame, identity, lag_points, orbit, rational, stack, to_domain
from spectral import LagCurve
from spectral._shared import exact_rows, exact_text

_ROOT_BITS = 10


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


def _raised_to_zero(rows: list[list[fmpq]]) -> DomainMatrix:
    raised = [[weight - lowest for weight in row] for row, lowest in zip(rows, map(min, rows), strict=True)]
    return to_domain(fmpq_mat(raised))


class Inside(NamedTuple):
    """The row t centre + z shape, of scale t and direction z. It lies in the cone if t >= sqrt(z shape z')."""

    scale: fmpq
    direction: fmpq_mat


@dataclass(frozen=True)
class Ellipsoid:
    """{centre + z shape : z shape z' <= 1}, in coordinates whose unit vectors are the rows of `basis`."""

    basis: fmpq_mat
    centre: fmpq_mat
    shape: fmpq_mat
    rate: fmpq
    """About the square of what one step multiplies the centre by. The verifier needs it to show invariance."""
    start: Inside
    """The orbit's first row."""
    image: Inside
    """The centre after one step."""
    shifts: tuple[fmpq, ...] = ()
    """The number a of each difference s_(k+1) - a s_k that was taken of the orbit beforehand."""

    def deficits(self, w: fmpq_mat) -> list[fmpq] | None:
        """Return for each coordinate j its deficit, a bound on -p_j / (p w) here. None if p w is not always positive.

        On the ellipsoid, p f lies within sqrt(f' shape f) of its value at the centre, for any column f.
        """
        centre = self.centre * self.basis
        shape = self.basis.transpose() * self.shape * self.basis
        spread_along_w = (w.transpose() * shape * w)[0, 0]
        spreads = [shape[j, j] for j in range(w.nrows())]
        if min(spread_along_w, *spreads) < 0:  # Rounding has spoilt the shape.
            return None
        lowest_height = (centre * w)[0, 0] - _root_above(spread_along_w)
        if lowest_height <= 0:
            return None
        return [(_root_above(spread) - centre[0, j]) / lowest_height for j, spread in enumerate(spreads)]

    def record(self, to_attention: fmpq_mat) -> dict[str, Any]:
        """Return the ellipsoid as a certificate holds it, in the coordinates of the heads' attention."""
        basis = self.basis * to_attention
        dual_basis = (basis * basis.transpose()).solve(basis)

        def recorded(row: Inside) -> dict[str, Any]:
            return {"scale": exact_text(row.scale), "direction": exact_rows(row.direction * dual_basis)[0]}

        return {
            "start": recorded(self.start),
            "image": recorded(self.image),
            "shifts": [exact_text(shift) for shift in self.shifts],
            "centre": exact_rows(self.centre * basis)[0],
            "shape": exact_rows(basis.transpose() * self.shape * basis),
            "rate": exact_text(self.rate),
        }


def enclosing_heads(
    frame: Frame, w: fmpq_mat, points: Sequence[fmpq_mat] = (), ellipsoids: Sequence[Ellipsoid] = ()
) -> Heads | None:
    """Return one head a dimension, whose cone holds the points and the ellipsoids. None unless w is positive on them.

    With m ellipsoids, each holds every m-th lag point. One head attends to p w. Each other head attends to one
    coordinate, plus enough of p w to cover its deficit. So the attention is p F, and the rays are the inverse of F.
    """
    heights = [(point * w)[0, 0] for point in points]
    around = [ellipsoid.deficits(w) for ellipsoid in ellipsoids]
    if any(height <= 0 for height in heights) or None in around:
        return None
    deficits = [(-point / height).entries() for point, height in zip(points, heights, strict=True)]
    shares = [rational(round_up(fraction(max(bounds)))) for bounds in zip(*deficits, *around, strict=True)]

    first = next(j for j in range(frame.rank) if w[j, 0] != 0)
    shares[first] = fmpq(1)
    own_coordinates = identity(frame.rank)
    own_coordinates[first, first] = 0
    to_attention = own_coordinates + w * fmpq_mat([shares])

    rays, period = to_attention.inv(), max(1, len(ellipsoids))
    return Heads(
        rays=to_domain(rays),
        attention=to_domain(stack(orbit(frame.start, frame.step, period)) * to_attention),
        transfer=to_domain(rays * frame.step**period * to_attention),
        ellipsoids=[ellipsoid.record(to_attention) for ellipsoid in ellipsoids],
    )


def _root_above(value: fmpq) -> fmpq:
    """Return a rational that is at least the square root, and within a thousandth of it."""
    if value == 0:
        return fmpq(0)
    top, bottom = int(value.numerator), int(value.denominator)
    scale = 2**_ROOT_BITS
    return fmpq(math.isqrt(top * bottom * scale**2) + 1, bottom * scale)


def modal_frame(zeta: Sequence[Eigenvalue], modes: Sequence[Mode], first_lag: int) -> Frame:
    """Return the frame with one coordinate for each distinct real mode, and two for each conjugate pair."""
    rank = sum(mode.size for mode in modes)
    start, step = fmpq_mat(1, rank), fmpq_mat(rank, rank)
    places: dict[Mode, int] = {}
    i = 0
    for mode in modes:
        places[mode] = i
        start[0, i] = 1
        step[i, i] = rational(mode.real)
        if mode.imaginary:
            step[i, i + 1] = rational(mode.imaginary)
            step[i + 1, i] = -rational(mode.imaginary)
            step[i + 1, i + 1] = rational(mode.real)
        i += mode.size
    return Frame(start=start * step if first_lag == 1 else start, step=step, columns=_columns(zeta, places, rank))


def modal_heads(frame: Frame, mode_count: int) -> Heads:
    """Return one head a dimension, for a modal frame whose first mode is positive and has the largest modulus.

    Divided by that mode, each of the n others has a length of at most 1. So they stay in a ball of radius sqrt(n).
    """
    axes = identity(frame.rank)
    centre = fmpq_mat(axes.tolist()[:1])
    squared_radius = mode_count - 1
    growth, first_height = frame.step[0, 0], frame.start[0, 0]
    ball = Ellipsoid(
        basis=axes,
        centre=centre,
        shape=(axes - centre.transpose() * centre) * squared_radius,
        rate=growth**2,
        start=Inside(first_height, direction=(frame.start - first_height * centre) * fmpq(1, squared_radius)),
        image=Inside(growth, direction=0 * centre),
    )
    heads = enclosing_heads(frame, w=centre.transpose(), ellipsoids=[ball])
    assert heads is not None
    return heads


def _columns(zeta: Sequence[Eigenvalue], places: dict[Mode, int], rank: int) -> fmpq_mat:
    """Return the matrix that copies each mode's coordinates to every eigenvalue that has it, in the order typed."""
    modes = [Mode.exactly(*z) for z in zeta]
    columns = fmpq_mat(rank, sum(mode.size for mode in modes))
    j = 0
    for z, mode in zip(zeta, modes, strict=True):
        i = places.get(mode)
        if i is not None:
            columns[i, j] = 1
            if z.imaginary:
                columns[i + 1, j + 1] = 1 if z.imaginary > 0 else -1
        j += mode.size
    return columns
