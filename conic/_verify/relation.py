"""Checks that a weighted sum of lag points is 0, without computing the points, whose digits grow with every lag.

Horner's rule builds sum y_k p_k from the last weight down. If the whole sum is 0, then each partial sum is the
negative of what the earlier weights will add, and it stays about as short as the weights themselves. If the sum is not
0, the partial sums can grow. So the sum is first taken modulo a prime, where nothing grows. That step can only reject.
"""

import random

from .claim import Claim
from .exact import CertificateError, Row, Sparse, plus_multiple, require, residues, sparse_residues, times

_FAILURE = "the weights do not cancel nonzero points"


def check_relation(claim: Claim, weights: Row) -> None:
    """Raise `CertificateError` unless sum y_k p_k = 0, with some weight y_k != 0 on a point p_k != 0."""
    require(any(weights), _FAILURE)
    leading_zeros = next(lag for lag, weight in enumerate(weights) if weight)
    weights = weights[leading_zeros:]

    # In n coordinates, v C^k = 0 for some k >= n only if v C^n = 0. So n leading zeros have the effect of any more.
    point = claim.advance(claim.start, min(leading_zeros, len(claim.start)))
    require(any(point), _FAILURE)  # If the first point with a weight is 0, so are all after it.

    require(_may_cancel(weights, point, claim.step, _random_prime()), _FAILURE)
    require(not any(_weighted_sum(weights, point, claim.step)), _FAILURE)


def _weighted_sum(weights: Row, point: Row, step: Sparse, modulus: int | None = None) -> Row:
    """Return the sum of weights[k] * point C^k by Horner's rule: exactly, or modulo an integer if one is given."""
    total = [0] * len(point)
    for weight in reversed(weights):
        if not weight and not any(total):
            continue
        total = times(total, step, len(point))
        if weight:
            total = plus_multiple(total, weight, point)
        if modulus:
            total = [x % modulus for x in total]
    return total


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
        candidate = generator.randrange(2**59, 2**60)
        if pow(2, candidate - 1, candidate) == 1:
            return candidate
