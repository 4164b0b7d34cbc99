"""Rays B and attention A_k >= 0 with A_k B = p_k at every lag show that h_min rays are enough."""

import math
from typing import Any

from .claim import Claim
from .ellipsoid import check_never_negative
from .exact import Row, field, items, require, rows, sparse, times


def check_upper(claim: Claim, proof: Any) -> None:
    width = len(claim.start)
    rays = rows(field(proof, "rays"), width)
    heads, sparse_rays = len(rays), sparse(rays)
    require(heads <= claim.h_min, f"it uses {heads} rays")

    # The first m lags are listed.
    attention = rows(field(proof, "attention"), heads)
    require(len(attention) > 0, "it lists no attention")
    point = claim.start
    for weights in attention:
        require(min(weights, default=0) >= 0, "an attention weight is negative")
        require(times(weights, sparse_rays, width) == point, "the attention does not rebuild a lag point")
        point = claim.next(point)
    period = len(attention)
    if period >= claim.lags:
        return

    # If B C^m = M B, then A_(k+m) = A_k M rebuilds every later point.
    transfer = rows(field(proof, "transfer"), heads, heads)
    for ray, weights in zip(rays, transfer, strict=True):
        for _ in range(period):
            ray = claim.next(ray)
        require(times(weights, sparse_rays, width) == ray, "B C^m is not M B")

    # That attention is never negative if M >= 0, or if it stays inside a round cone, or by trying every lag.
    if all(x >= 0 for weights in transfer for x in weights):
        return
    if "ellipsoids" in proof:
        for weights, ellipsoid in zip(attention, items(proof["ellipsoids"], period), strict=True):
            check_never_negative(weights, transfer, ellipsoid)
        return
    require(claim.lags < math.inf, "the transfer matrix has a negative entry")
    scaled_transfer, recent = sparse(_integers(transfer)), _integers(attention)
    for index in range(period, int(claim.lags)):
        recent[index % period] = times(recent[index % period], scaled_transfer, heads)
        require(min(recent[index % period]) >= 0, "the attention turns negative inside the window")


def _integers(matrix: list[Row]) -> list[Row]:
    """The matrix times one positive number that clears its denominators. No sign changes."""
    common = math.lcm(*{x.denominator for vector in matrix for x in vector})
    return [[x and x.numerator * (common // x.denominator) for x in vector] for vector in matrix]
