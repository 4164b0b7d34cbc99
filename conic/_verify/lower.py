"""The lower bound: r independent points need r rays, and one more if their closed cone holds a line.

If r rays cover r independent points, the rays are independent too. The cone of independent rays is closed and holds no
line. So neither does the closed cone of the points.
"""

import math
import operator
import random
from fractions import Fraction

from .claim import Claim
from .exact import (
    CertificateError,
    Json,
    Matrix,
    Row,
    Sparse,
    field,
    identity,
    integer,
    is_non_negative,
    numerators,
    require,
    residues,
    row,
    sparse,
    sparse_residues,
    times,
    transposed,
)
from .roots import check_radius_fails

_MAX_MODULUS = 2**64
_FAILURE = "the weights do not cancel nonzero points"
_MAX_BLOCKS = 1000
"""The most steps that Horner's rule takes. A longer list of weights is taken several weights a step."""


def check_lower(claim: Claim, proof: Json) -> None:
    """Raise `CertificateError` unless the proof shows that at least `claim.h_min` rays are needed."""
    rank = integer(proof, "rank", 0, min(claim.lag_count, len(claim.start)))
    modulus = integer(proof, "modulus", 2, _MAX_MODULUS)
    points = _orbit(residues(claim.start, modulus), sparse_residues(claim.step, modulus), rank - 1, modulus)
    _check_independent(points[:rank], modulus)
    if rank >= claim.h_min:
        return
    require(rank + 1 == claim.h_min, f"a rank of {rank} cannot prove {claim.h_min}")
    _check_line(claim, rank, field(proof, "line"))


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
        # If y >= 0 and sum y_k p_k = 0, the cone holds -p_k as well as p_k, wherever y_k > 0.
        weights = row(field(line, "weights"))
        require(len(weights) <= claim.lag_count, "the weights reach past the last lag")
        require(is_non_negative(weights), "a cancelling weight is negative")
        check_relation(claim, weights)
        return
    require(claim.lag_count == math.inf, "the eigenvalues prove nothing on a window")
    if kind == "dominant eigenvalue":
        _check_dominant_eigenvalue(claim)
    else:
        require(kind == "root outside", "the line is of an unknown kind")
        _check_root_outside(claim, rank, line)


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


def check_relation(claim: Claim, weights: Row) -> None:
    """Raise `CertificateError` unless sum y_k p_k = 0, with some weight y_k != 0 on a point p_k != 0.

    The points are not computed, since their digits grow with every lag. Horner's rule builds the sum from the last
    weight down. If the whole sum is 0, each partial sum is the negative of what the earlier weights will add, and stays
    about as short as the weights themselves. If not, the partial sums can grow. So the sum is first taken modulo a
    prime, where nothing grows. That step can only reject.
    """
    used = [lag for lag, weight in enumerate(weights) if weight]
    require(len(used) > 0, _FAILURE)
    leading_zeros = used[0]
    weights = weights[leading_zeros : used[-1] + 1]

    # In n coordinates, v C^k = 0 for some k >= n only if v C^n = 0. So n leading zeros have the effect of any more.
    point = claim.advance(claim.start, min(leading_zeros, len(claim.start)))
    require(any(point), _FAILURE)  # If the first point with a weight is 0, so are all after it.

    require(_may_cancel(weights, point, claim.step, _random_prime()), _FAILURE)
    require(not any(_weighted_sum(weights, point, claim.step)), _FAILURE)


def _weighted_sum(weights: Row, point: Row, step: Sparse, modulus: int | None = None) -> Row:
    """Return the sum of weights[k] * point C^k: exactly, or modulo an integer if one is given.

    Horner's rule takes the weights in blocks of b. Each step multiplies the total by C^b, and adds one block's sum over
    the first b points. That sum is taken in integers, which are many times faster than fractions.
    """
    size = len(point)
    block_length = len(weights) // _MAX_BLOCKS + 1
    leap = sparse([_orbit(unit, step, block_length, modulus)[-1] for unit in identity(size)])
    coordinates = transposed(_orbit(point, step, block_length - 1, modulus))
    scaled_coordinates = [numerators(coordinate) for coordinate in coordinates]

    total: Row = [0] * size
    for first in reversed(range(0, len(weights), block_length)):
        block, block_denominator = numerators(weights[first : first + block_length])
        total = times(total, leap, size)
        for index, (coordinate, denominator) in enumerate(scaled_coordinates):
            product = sum(map(operator.mul, block, coordinate))  # The last block can be shorter.
            if modulus:
                total[index] = (total[index] + product) % modulus
            else:
                total[index] += Fraction(product, block_denominator * denominator)
    return total


def _orbit(vector: Row, step: Sparse, last: int, modulus: int | None) -> Matrix:
    """Return the vector times C^k, for k from 0 to `last`."""
    orbit = [vector]
    for _ in range(last):
        vector = times(vector, step, len(vector))
        if modulus:
            vector = [x % modulus for x in vector]
        orbit.append(vector)
    return orbit


def _may_cancel(weights: Row, point: Row, step: Sparse, prime: int) -> bool:
    """Return False if the weighted sum is not 0 modulo the prime, for then it is not 0."""
    try:
        weights, point, step = residues(weights, prime), residues(point, prime), sparse_residues(step, prime)
    except CertificateError:  # The prime divides a denominator, and tells nothing.
        return True
    return not any(_weighted_sum(weights, point, step, prime))


def _random_prime() -> int:
    """Return a probable prime that no certificate can foresee. The time depends on it, but the verdict never does."""
    generator = random.SystemRandom()
    while True:
        candidate = generator.randrange(2**29, 2**30)
        if pow(2, candidate - 1, candidate) == 1:
            return candidate
