"""r independent points need r rays. Exactly r rays are then independent, so their closed cone holds no line."""

import math
from typing import Any

from .claim import Claim
from .exact import Row, field, integer, require, row, times
from .roots import check_radius_fails


def check_lower(claim: Claim, proof: Any) -> None:
    rank = integer(proof, "rank", 0, min(claim.lags, len(claim.start)))
    _check_independent(claim, rank, integer(proof, "modulus", 2, 2**64))
    if rank >= claim.h_min:
        return
    require(rank + 1 == claim.h_min, f"a rank of {rank} cannot prove {claim.h_min}")
    line = field(proof, "line")
    if field(line, "kind") == "cancelling weights":
        # If y >= 0 and sum y_k p_k = 0, the cone holds -p_k as well as p_k, for any k with y_k > 0.
        weights = row(field(line, "weights"))
        require(len(weights) <= claim.lags, "the weights reach past the last lag")
        require(min(weights, default=0) >= 0, "a cancelling weight is negative")
        _check_relation(claim, weights)
        return

    # If the closed cone of all points is pointed, the largest modulus is itself an eigenvalue, and no eigenvalue
    # of that modulus has a larger Jordan block (Perron-Schaefer).
    require(claim.lags == math.inf, "the eigenvalues prove nothing on a window")
    if line["kind"] == "dominant eigenvalue":
        squares = [(a * a + b * b, a >= 0 and b == 0) for a, b in claim.zeta or []]
        require(squares and not max(squares)[1], "no eigenvalue has a larger modulus than all those that are positive")
    else:
        require(line["kind"] == "root outside", "the line is of an unknown kind")
        polynomial = row(field(line, "polynomial"), rank + 1)
        require(polynomial[-1] == 1, "the polynomial is not monic")
        _check_relation(claim, polynomial)  # The first `rank` points are independent, so it is the minimal one.
        check_radius_fails(polynomial, line)


def _check_relation(claim: Claim, weights: Row) -> None:
    point, total, nontrivial = claim.start, [0] * len(claim.start), False
    for weight in weights:
        total = [t + weight * x for t, x in zip(total, point, strict=True)]
        nontrivial = nontrivial or (weight != 0 and any(point))
        point = claim.next(point)
    require(nontrivial and not any(total), "the weights do not cancel nonzero points")


def _check_independent(claim: Claim, rank: int, modulus: int) -> None:
    """Eliminate on the first `rank` points modulo an integer. Invertible pivots give a minor that is not 0."""

    def residue(x: Any) -> int:
        require(math.gcd(x.denominator, modulus) == 1, "the modulus shares a factor with a denominator")
        return int(x.numerator * pow(x.denominator, -1, modulus) % modulus)

    step = [[(j, residue(x)) for j, x in entries] for entries in claim.step]
    points = [[residue(x) for x in claim.start]]
    while len(points) < rank:
        points.append([x % modulus for x in times(points[-1], step, len(step))])
    for _ in range(rank):
        pivot_row = points.pop()
        column = next((j for j, x in enumerate(pivot_row) if math.gcd(x, modulus) == 1), -1)
        require(column >= 0, f"the first {rank} points are not shown to be independent")
        inverse = pow(pivot_row[column], -1, modulus)
        for point in points:
            if factor := point[column] * inverse % modulus:
                point[:] = [(x - factor * y) % modulus for x, y in zip(point, pivot_row, strict=True)]
