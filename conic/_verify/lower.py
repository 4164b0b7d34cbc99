"""The lower bound: r independent points need r rays, and one more if their closed cone holds a line.

If r rays cover r independent points, the rays are independent too. The cone of independent rays is closed and holds no
line. So neither does the closed cone of the points.
"""

import math

from .claim import Claim
from .exact import Json, Matrix, Row, field, integer, is_non_negative, require, residues, row, sparse_residues, times
from .relation import check_relation
from .roots import check_radius_fails

_MAX_MODULUS = 2**64


def check_lower(claim: Claim, proof: Json) -> None:
    """Raise `CertificateError` unless the proof shows that at least `claim.h_min` rays are needed."""
    rank = integer(proof, "rank", 0, min(claim.lag_count, len(claim.start)))
    modulus = integer(proof, "modulus", 2, _MAX_MODULUS)
    _check_independent(_first_points(claim, rank, modulus), modulus)
    if rank >= claim.h_min:
        return
    require(rank + 1 == claim.h_min, f"a rank of {rank} cannot prove {claim.h_min}")
    _check_line(claim, rank, field(proof, "line"))


def _first_points(claim: Claim, count: int, modulus: int) -> Matrix:
    """Return the first `count` lag points modulo an integer."""
    step = sparse_residues(claim.step, modulus)
    point = residues(claim.start, modulus)
    points = []
    for _ in range(count):
        points.append(point)
        point = [x % modulus for x in times(point, step, len(point))]
    return points


def _check_independent(points: Matrix, modulus: int) -> None:
    """Check that elimination finds an invertible pivot for every point. Entries are from 0 to modulus - 1.

    The product of the pivots is a minor. It is not 0 modulo the integer, prime or not, so it is not 0 as a rational.

    For speed, each row is packed into one long integer, so that a row operation is one product and one sum. Entries
    only grow, by less than modulus^2 for each pivot, so none overflows into its neighbour.
    """
    bits = (len(points) * modulus**2).bit_length()
    remaining = [_packed(point, bits) for point in points]
    while remaining:
        last = remaining.pop()
        pivot_row = [_entry(last, column, bits) % modulus for column in range(len(points[0]))]
        invertible = [column for column, x in enumerate(pivot_row) if math.gcd(x, modulus) == 1]
        require(len(invertible) > 0, f"the first {len(points)} points are not shown to be independent")
        column = invertible[0]
        inverse = pow(pivot_row[column], -1, modulus)
        packed_pivot_row = _packed(pivot_row, bits)
        for index, packed in enumerate(remaining):
            factor = -_entry(packed, column, bits) * inverse % modulus
            remaining[index] = packed + factor * packed_pivot_row


def _packed(vector: Row, bits: int) -> int:
    """Return the integer whose digits in base 2^bits are the entries, which are from 0 to 2^bits - 1."""
    return sum(x << (bits * column) for column, x in enumerate(vector))


def _entry(packed: int, column: int, bits: int) -> int:
    """Return one entry of a packed row."""
    return (packed >> (bits * column)) & (2**bits - 1)


def _check_line(claim: Claim, rank: int, line: Json) -> None:
    """Check that the closed cone of the points holds a line.

    Two of the three kinds of proof rest on the Perron-Schaefer condition: if the closed cone of all lag points holds
    no line, the largest modulus is itself an eigenvalue, and no eigenvalue of that modulus has a larger Jordan block.
    """
    kind = field(line, "kind")
    if kind == "cancelling weights":
        _check_cancelling_weights(claim, line)
        return
    require(claim.lag_count == math.inf, "the eigenvalues prove nothing on a window")
    if kind == "dominant eigenvalue":
        _check_dominant_eigenvalue(claim)
    else:
        require(kind == "root outside", "the line is of an unknown kind")
        _check_root_outside(claim, rank, line)


def _check_cancelling_weights(claim: Claim, line: Json) -> None:
    """Check that y >= 0 and sum y_k p_k = 0. Then the cone holds -p_k as well as p_k, wherever y_k > 0."""
    weights = row(field(line, "weights"))
    require(len(weights) <= claim.lag_count, "the weights reach past the last lag")
    require(is_non_negative(weights), "a cancelling weight is negative")
    check_relation(claim, weights)


def _check_dominant_eigenvalue(claim: Claim) -> None:
    """Check that the largest modulus among the eigenvalues is above 0, and is not itself one of them."""
    largest = max((z.squared_modulus for z in claim.eigenvalues), default=0)
    positive = [z for z in claim.eigenvalues if z.imaginary == 0 and z.real > 0]
    largest_positive = max((z.squared_modulus for z in positive), default=0)
    require(largest > largest_positive, "no eigenvalue has a larger modulus than all those that are positive")


def _check_root_outside(claim: Claim, rank: int, line: Json) -> None:
    """Check that the points' minimal polynomial is the one stated, and that its roots break the condition."""
    polynomial = row(field(line, "polynomial"), rank + 1)
    require(polynomial[-1] == 1, "the polynomial is not monic")
    check_relation(claim, polynomial)  # The first `rank` points are independent, so no lower degree cancels them.
    check_radius_fails(polynomial, line)
