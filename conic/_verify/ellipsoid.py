"""Shows that A M^k >= 0 for every k, where M has negative entries.

For a centre c and a shape P >= 0, call a column f good if c f >= sqrt(f' P f), and a row inside if it is t c + z P with
t >= sqrt(z P z'). By Cauchy-Schwarz, an inside row times a good column is at least 0. So it is enough that A is
inside, that every unit vector is good, and that M f is good whenever f is.
"""

from fractions import Fraction
from typing import Any

from .exact import Row, field, number, require, row, rows, sparse, times, transposed


def check_never_negative(weights: Row, transfer: list[Row], proof: Any) -> None:
    size, step = len(weights), sparse(transfer)
    # A sequence that starts at 0 or more stays there if s_(k+1) - a s_k >= 0 for all k, with a >= 0.
    for shift in row(field(proof, "shifts")):
        require(shift >= 0 and min(weights) >= 0, "a shift or its attention is negative")
        weights = [y - shift * x for x, y in zip(weights, times(weights, step, size), strict=True)]

    centre, shape = row(field(proof, "centre"), size), rows(field(proof, "shape"), size, size)
    require(_semidefinite(shape), "the shape is not positive semidefinite")
    require(all(c >= 0 and c * c >= shape[i][i] for i, c in enumerate(centre)), "the ellipsoid has a negative point")
    _require_inside(weights, centre, shape, field(proof, "start"))

    # For a good f, c M f >= 0 since c M is inside. With R = c'c - P, (M f)' R (M f) >= rate * f' R f >= 0.
    _require_inside(times(centre, step, size), centre, shape, field(proof, "image"))
    rate = number(field(proof, "rate"))
    form = [[c * d - p for d, p in zip(centre, vector, strict=True)] for c, vector in zip(centre, shape, strict=True)]
    moved = [times(vector, step, size) for vector in transposed([times(vector, step, size) for vector in form])]
    difference = [[x - rate * y for x, y in zip(a, b, strict=True)] for a, b in zip(moved, form, strict=True)]
    require(rate >= 0 and _semidefinite(difference), "the cone over the ellipsoid is not invariant")


def _require_inside(vector: Row, centre: Row, shape: list[Row], proof: Any) -> None:
    t, z = number(field(proof, "scale")), row(field(proof, "direction"), len(centre))
    offset = times(z, sparse(shape), len(centre))
    require(vector == [t * c + x for c, x in zip(centre, offset, strict=True)], "a row is not t c + z P")
    require(t >= 0 and t * t >= sum(x * y for x, y in zip(offset, z, strict=True)), "a row is outside the ellipsoid")


def _semidefinite(matrix: list[Row]) -> bool:
    """Symmetric elimination: no pivot is negative, and a pivot of 0 has a row of 0."""
    if matrix != transposed(matrix):
        return False
    remaining = [list(vector) for vector in matrix]
    while remaining:
        *others, pivot = remaining.pop()
        if pivot < 0 or (pivot == 0 and any(others)):
            return False
        for vector in remaining:
            if entry := vector.pop():
                factor = Fraction(entry) / pivot
                vector[:] = [x - factor * y for x, y in zip(vector, others, strict=True)]
    return True
