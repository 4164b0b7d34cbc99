"""The upper bound: rays B, and attention A_k >= 0 with A_k B = p_k at every lag, show that h_min rays are enough.

The certificate lists A_k for the first m lags. If B C^m = M B for a transfer matrix M, then A_(k+m) = A_k M rebuilds
every later point, and it remains to show that this attention is never negative.

Where M has negative entries, ellipsoids show it. For a centre c and a positive semidefinite shape P, call a column f
good if c f >= sqrt(f' P f). Call a row inside if it is t c + z P with t >= sqrt(z P z'). By Cauchy-Schwarz, an inside
row times a good column is at least 0. So it is enough that every unit vector is good, that A is inside, and that M f is
good whenever f is.

For the last, let R = c'c - P, so that f is good exactly if c f >= 0 and f' R f >= 0. Then c M f >= 0 if c M is inside,
and (M f)' R (M f) >= 0 if M' R M - rate * R is positive semidefinite for some rate >= 0.
"""

import math
from fractions import Fraction

from .claim import Claim
from .exact import (
    Json,
    Matrix,
    Row,
    Sparse,
    field,
    is_non_negative,
    items,
    number,
    numerators,
    plus_multiple,
    require,
    row,
    rows,
    sparse,
    times,
    transposed,
)


def check_upper(claim: Claim, proof: Json) -> None:
    """Raise `CertificateError` unless the proof shows that `claim.h_min` rays are enough."""
    rays = rows(field(proof, "rays"), len(claim.start))
    heads = len(rays)
    require(heads <= claim.h_min, f"it uses {heads} rays")

    attention = rows(field(proof, "attention"), heads)
    sparse_rays = sparse(rays)
    _check_listed_lags(claim, sparse_rays, attention)
    period = len(attention)
    if period >= claim.lag_count:
        return

    transfer = rows(field(proof, "transfer"), heads, heads)
    for ray, weights in zip(rays, transfer, strict=True):
        require(claim.advance(ray, period) == times(weights, sparse_rays, len(ray)), "B C^m is not M B")
    _check_later_attention(claim, attention, transfer, proof)


def _check_listed_lags(claim: Claim, rays: Sparse, attention: Matrix) -> None:
    """Check that A_k >= 0 and A_k B = p_k for each listed A_k."""
    require(len(attention) > 0, "it lists no attention")
    point = claim.start
    for weights in attention:
        require(is_non_negative(weights), "an attention weight is negative")
        require(times(weights, rays, len(point)) == point, "the attention does not rebuild a lag point")
        point = claim.advance(point)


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
    period, heads = len(attention), len(transfer)
    entries, _ = numerators([x for vector in transfer for x in vector])
    step = sparse([entries[head * heads : (head + 1) * heads] for head in range(heads)])
    for first, (weights, _) in enumerate(map(numerators, attention)):
        for _ in range(first + period, lag_count, period):
            weights = times(weights, step, len(weights))
            require(is_non_negative(weights), "the attention turns negative inside the window")


def check_never_negative(weights: Row, transfer: Matrix, proof: Json) -> None:
    """Raise `CertificateError` unless the proof shows that `weights` times any power of `transfer` is at least 0."""
    size = len(weights)
    step = sparse(transfer)
    weights = _shifted(weights, step, row(field(proof, "shifts")))

    centre = row(field(proof, "centre"), size)
    shape = rows(field(proof, "shape"), size, size)
    require(_is_semidefinite(shape), "the shape is not positive semidefinite")
    units_are_good = all(c >= 0 and c * c >= shape[i][i] for i, c in enumerate(centre))
    require(units_are_good, "the ellipsoid has a negative point")

    _check_inside(weights, centre, shape, field(proof, "start"))
    _check_inside(times(centre, step, size), centre, shape, field(proof, "image"))
    _check_invariant(step, centre, shape, number(field(proof, "rate")))


def _shifted(weights: Row, step: Sparse, shifts: Row) -> Row:
    """Return A after replacing it by A M - a A for each shift a.

    It is enough to prove the result for the new A: if s_0 >= 0, a >= 0 and every s_(k+1) - a s_k >= 0, every s_k >= 0.
    """
    for shift in shifts:
        require(shift >= 0 and is_non_negative(weights), "a shift or its attention is negative")
        weights = plus_multiple(times(weights, step, len(weights)), -shift, weights)
    return weights


def _check_inside(vector: Row, centre: Row, shape: Matrix, proof: Json) -> None:
    """Check that the vector is t c + z P with t >= sqrt(z P z'), for the stated scale t and direction z."""
    scale = number(field(proof, "scale"))
    direction = row(field(proof, "direction"), len(centre))
    offset = times(direction, sparse(shape), len(centre))
    require(vector == plus_multiple(offset, scale, centre), "a row is not t c + z P")
    squared_length = sum(x * z for x, z in zip(offset, direction, strict=True))
    require(scale >= 0 and scale * scale >= squared_length, "a row is outside the ellipsoid")


def _check_invariant(step: Sparse, centre: Row, shape: Matrix, rate: Fraction) -> None:
    """Check that rate >= 0, and that M' R M - rate * R is positive semidefinite, for R = c'c - P.

    That matrix is (rate * P - M' P M) + (c M)'(c M) - rate * c'c. R itself is not formed, since it is never sparse.
    """
    size = len(centre)
    half_moved = [times(vector, step, size) for vector in shape]  # P M, whose transpose is M' P.
    moved = [times(vector, step, size) for vector in transposed(half_moved)]
    image = times(centre, step, size)
    difference = []
    for i in range(size):
        vector = plus_multiple([-x for x in moved[i]], rate, shape[i])
        vector = plus_multiple(vector, image[i], image)
        difference.append(plus_multiple(vector, -rate * centre[i], centre))
    require(rate >= 0 and _is_semidefinite(difference), "the cone over the ellipsoid is not invariant")


def _is_semidefinite(matrix: Matrix) -> bool:
    """Return whether the matrix is symmetric and positive semidefinite.

    It is, exactly if symmetric elimination meets no negative pivot, and each pivot of 0 has a row of zeros.
    """
    if matrix != transposed(matrix):
        return False
    remaining = [list(vector) for vector in matrix]
    while remaining:
        *others, pivot = remaining.pop()
        if pivot < 0 or (pivot == 0 and any(others)):
            return False
        for vector in remaining:
            entry = vector.pop()
            if entry:
                vector[:] = plus_multiple(vector, -Fraction(entry) / pivot, others)
    return True
