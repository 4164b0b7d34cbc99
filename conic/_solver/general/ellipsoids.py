"""The cone over an ellipsoid that holds a whole orbit, and the heads around such cones.

A polyhedral cone is invariant only under a power of the step that grows as the leading moduli draw together, and under
none at a tie at an irrational angle. A round cone has neither trouble. conic/_verify/ellipsoid.py has the proof.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mat

from conic._problem.heads import Heads
from conic._solver.general.frames import Frame
from conic._solver.general.rays import Deficits, attention_map, point_deficits, simplicial
from spectral._numbers import exact_rows, exact_text

_ROOT_BITS = 10


class Inside(NamedTuple):
    """The row t centre + z shape. It lies in the cone if t^2 >= z shape z' and t >= 0."""

    scale: fmpq
    """t."""
    direction: fmpq_mat
    """z."""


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

    def deficits(self, w: fmpq_mat) -> Deficits | None:
        """Return the deficits of the whole ellipsoid, or None if p w is not positive throughout it.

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

    With m ellipsoids, each holds every m-th lag point.
    """
    deficits = point_deficits(points, w)
    if deficits is None:
        return None
    for ellipsoid in ellipsoids:
        bounds = ellipsoid.deficits(w)
        if bounds is None:
            return None
        deficits.append(bounds)
    to_attention = attention_map(w, deficits)
    heads = simplicial(frame, to_attention, period=max(1, len(ellipsoids)))
    return replace(heads, ellipsoids=[ellipsoid.record(to_attention) for ellipsoid in ellipsoids])


def _root_above(value: fmpq) -> fmpq:
    """Return a rational that is at least the square root, and within a thousandth of it."""
    if value == 0:
        return fmpq(0)
    top, bottom = int(value.numerator), int(value.denominator)
    scale = 2**_ROOT_BITS
    return fmpq(math.isqrt(top * bottom * scale**2) + 1, bottom * scale)
