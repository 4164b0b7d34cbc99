"""The upper bound: rays B, and attention A_k >= 0 with A_k B = p_k at every lag, show that h_min rays are enough.

The certificate lists A_k for the first m lags. If B C^m = M B for a transfer matrix M, then A_(k+m) = A_k M rebuilds
every later point, and it remains to show that this attention is never negative.
"""

import math

from .claim import Claim
from .ellipsoid import check_never_negative
from .exact import (
    Json,
    Matrix,
    common_denominator,
    field,
    is_non_negative,
    items,
    numerators,
    require,
    rows,
    sparse,
    times,
)


def check_upper(claim: Claim, proof: Json) -> None:
    """Raise `CertificateError` unless the proof shows that `claim.h_min` rays are enough."""
    rays = rows(field(proof, "rays"), len(claim.start))
    heads = len(rays)
    require(heads <= claim.h_min, f"it uses {heads} rays")

    attention = rows(field(proof, "attention"), heads)
    _check_listed_lags(claim, rays, attention)
    period = len(attention)
    if period >= claim.lag_count:
        return

    transfer = rows(field(proof, "transfer"), heads, heads)
    _check_transfer(claim, rays, transfer, period)
    _check_later_attention(claim, attention, transfer, proof)


def _check_listed_lags(claim: Claim, rays: Matrix, attention: Matrix) -> None:
    """Check that A_k >= 0 and A_k B = p_k for each listed A_k."""
    require(len(attention) > 0, "it lists no attention")
    sparse_rays = sparse(rays)
    point = claim.start
    for weights in attention:
        require(is_non_negative(weights), "an attention weight is negative")
        require(times(weights, sparse_rays, len(point)) == point, "the attention does not rebuild a lag point")
        point = claim.advance(point)


def _check_transfer(claim: Claim, rays: Matrix, transfer: Matrix, period: int) -> None:
    """Check that B C^m = M B, one row at a time."""
    sparse_rays = sparse(rays)
    for ray, weights in zip(rays, transfer, strict=True):
        require(claim.advance(ray, period) == times(weights, sparse_rays, len(ray)), "B C^m is not M B")


def _check_later_attention(claim: Claim, attention: Matrix, transfer: Matrix, proof: Json) -> None:
    """Check that A_(k+m) = A_k M is never negative: since M >= 0, or by ellipsoids, or by trying every lag."""
    if all(is_non_negative(weights) for weights in transfer):
        return
    if "ellipsoids" in proof:
        ellipsoids = items(proof["ellipsoids"], len(attention))
        for weights, ellipsoid in zip(attention, ellipsoids, strict=True):
            check_never_negative(weights, transfer, ellipsoid)
    else:
        require(claim.lag_count < math.inf, "the transfer matrix has a negative entry")
        _check_every_lag(attention, transfer, int(claim.lag_count))


def _check_every_lag(attention: Matrix, transfer: Matrix, lag_count: int) -> None:
    """Check the sign of the attention at each later lag of a window. Only signs matter, so it works in integers."""
    period = len(attention)
    step = sparse(_without_denominators(transfer))
    for first, weights in enumerate(_without_denominators(attention)):
        for _ in range(first + period, lag_count, period):
            weights = times(weights, step, len(weights))
            require(is_non_negative(weights), "the attention turns negative inside the window")


def _without_denominators(matrix: Matrix) -> Matrix:
    """Return the matrix times the least positive number that makes every entry an integer."""
    common = common_denominator([x for vector in matrix for x in vector])
    return [numerators(vector, common) for vector in matrix]
