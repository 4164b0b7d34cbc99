"""Checks that a weighted sum of lag points is 0, without computing the points, whose digits grow with every lag.

Horner's rule builds sum y_k p_k from the last weight down. If the whole sum is 0, then each partial sum is the
negative of what the earlier weights will add, and it stays about as short as the weights themselves. If the sum is not
0, the partial sums can grow. So the sum is first taken modulo a prime, where nothing grows. That step can only reject.
"""

import operator
import random
from fractions import Fraction

from .claim import Claim
from .exact import (
    CertificateError,
    Matrix,
    Row,
    Sparse,
    common_denominator,
    identity,
    numerators,
    require,
    residues,
    sparse,
    sparse_residues,
    times,
    transposed,
)

_FAILURE = "the weights do not cancel nonzero points"
_MAX_BLOCKS = 1000
"""The most steps that Horner's rule takes. A longer list of weights is taken several weights a step."""


def check_relation(claim: Claim, weights: Row) -> None:
    """Raise `CertificateError` unless sum y_k p_k = 0, with some weight y_k != 0 on a point p_k != 0."""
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
    scaled_coordinates = [_scaled(coordinate) for coordinate in coordinates]

    total: Row = [0] * size
    for first in reversed(range(0, len(weights), block_length)):
        block, block_denominator = _scaled(weights[first : first + block_length])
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


def _scaled(vector: Row) -> tuple[Row, int]:
    """Return the vector as integers, and the denominator that they share."""
    denominator = common_denominator(vector)
    return numerators(vector, denominator), denominator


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
