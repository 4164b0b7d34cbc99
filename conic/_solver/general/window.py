"""A window of more lags than the minimal polynomial's degree."""

import math
from dataclasses import dataclass

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_poly

from conic._problem.conditioning import scaled_rows
from conic._problem.heads import Heads, Vector, fraction
from conic._solver.general.ellipsoids import enclosing
from conic._solver.general.frames import Frame, X, companion, coordinates, orbit, rational, stack, to_domain
from conic._solver.general.radius import Radius
from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from spectral import InputError

_MAX_WORK = 2e11


@dataclass(frozen=True)
class Decision:
    by_lp: bool
    separator: fmpq_mat | None = None
    """A column w with p w > 0 at every lag of the window."""
    weights: Vector = ()
    """Or else y >= 0 with sum y_k p_k = 0."""

    @property
    def pointed(self) -> bool:
        return self.separator is not None


def decide(polynomial: fmpq_poly, count: int, modulus: float) -> Decision:
    """With no positive root, every long enough window holds a line. So try ever longer starts of this one."""
    degree = length = polynomial.degree()
    while True:
        length = min(2 * length, count)
        points = _points(polynomial, length)
        decision = _by_lp(points, fmpq(2) ** round(math.log2(modulus))) or _by_nearest_point(points, degree)
        if length == count or not decision.pointed:
            return decision


def heads(frame: Frame, polynomial: fmpq_poly, count: int, separator: fmpq_mat | None, radius: Radius) -> Heads:
    """Rays around every point. Without a separator, w reads the mode of the positive root, ever more precisely."""
    points, bits = _points(polynomial, count), 8
    while True:
        w = separator
        if w is None:
            assert radius.anchor is not None
            root, bits = radius.anchor.approximation(bits), 2 * bits
            w = fmpq_mat([[root**k] for k in range(frame.rank)])
        if found := enclosing(frame, w, points, []):
            return found


def _points(polynomial: fmpq_poly, count: int) -> list[fmpq_mat]:
    degree = polynomial.degree()
    digits = 1 + max(math.log10(int(polynomial[degree - i].denominator)) / i for i in range(1, degree + 1))
    if degree * count * (count * digits) ** 2 > _MAX_WORK:
        raise InputError(
            f"out of reach: {degree} modes on {count:,} lags need exact numbers of about {count * digits:,.0f} digits; "
            "reduce the max lag, or ask for all lags"
        )
    return orbit(coordinates(X**0, degree), companion(polynomial), count)


def _by_lp(points: list[fmpq_mat], base: fmpq) -> Decision | None:
    scales = [base**j for j in range(points[0].ncols())]
    scaled = fmpq_mat([[x * scale for x, scale in zip(point.entries(), scales, strict=True)] for point in points])
    rows, _ = scaled_rows(to_domain(scaled))
    if proposal := propose_separator(rows):
        w = fmpq_mat([[rational(x) * scale] for x, scale in zip(proposal, scales, strict=True)])
        if min((stack(points) * w).entries()) > 0:
            return Decision(True, w)
    support = propose_support(rows, np.arange(len(rows)).tolist())
    weights = cancelling_weights([points[k].entries() for k in support])
    return None if weights is None else Decision(True, weights=_spread(dict(zip(support, weights, strict=True))))


def _by_nearest_point(points: list[fmpq_mat], degree: int) -> Decision:
    """Wolfe's algorithm for the point of the convex hull nearest 0, exactly. It is 0, or else it separates."""
    scales = [fmpq(2) ** -max(int(x.p).bit_length() - int(x.q).bit_length() for x in p.entries() if x) for p in points]
    scaled = [point * scale for point, scale in zip(points, scales, strict=True)]
    everything, mixture = stack(scaled), {0: fmpq(1)}
    while True:
        nearest = (fmpq_mat([list(mixture.values())]) * stack([scaled[k] for k in mixture])).transpose()
        if nearest == fmpq_mat(degree, 1):
            return Decision(False, weights=_spread({k: fraction(y * scales[k]) for k, y in mixture.items()}))
        margins = (everything * nearest).entries()
        if min(margins) > 0:
            return Decision(False, nearest)
        mixture[margins.index(min(margins))] = fmpq(0)
        while True:  # Move towards the nearest point of the affine hull, and drop each point whose weight reaches 0.
            lifted = fmpq_mat([[*scaled[k].entries(), 1] for k in mixture])
            solution = (lifted * lifted.transpose()).solve(fmpq_mat([[1]] * len(mixture))).entries()
            target = {k: y / sum(solution) for k, y in zip(mixture, solution, strict=True)}
            share = min([y / (y - target[k]) for k, y in mixture.items() if target[k] < 0], default=1)
            mixture = {k: moved for k, y in mixture.items() if (moved := y + share * (target[k] - y))}
            if share == 1:
                break


def _spread(weights: dict) -> Vector:
    return tuple(fraction(weights.get(k, 0)) for k in range(max(weights) + 1))
