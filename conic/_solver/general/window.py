"""A window of more lags than the minimal polynomial's degree. Its points are taken in the companion frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flint import fmpq, fmpq_mat, fmpq_poly

from conic._problem.heads import Heads, Rational, Vector, fraction, scaled_rows
from conic._solver.frames import ONE, Frame, column, companion, coordinates, orbit, rational, stack, to_domain
from conic._solver.general.rays import enclosing_heads
from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from conic._solver.radius import Root
from spectral import InputError

_MAX_WORK = 2e11
_FIRST_BITS = 8
Mixture = dict[int, fmpq]
"""Weights that sum to 1, by the index of their point."""


@dataclass(frozen=True)
class Decision:
    """One side of Gordan's alternative for a window."""

    by_lp: bool
    """Whether the linear program found it."""
    separator: fmpq_mat | None = None
    """A column w with p w > 0 at every lag of the window."""
    weights: Vector = ()
    """Or else y >= 0 with sum y_k p_k = 0."""

    @property
    def pointed(self) -> bool:
        return self.separator is not None


def decide_window(polynomial: fmpq_poly, lag_count: int, modulus: float) -> Decision:
    """Decide a window for a polynomial with no positive root, whose largest modulus is given roughly.

    Every long enough window then holds a line. Short ones are far cheaper, so ever longer starts of this one are tried.
    """
    length = polynomial.degree()
    while True:
        length = min(2 * length, lag_count)
        points = _points(polynomial, length)
        decision = _decide_by_lp(points, modulus) or _decide_exactly(points)
        if length == lag_count or not decision.pointed:
            return decision


def heads_from_separator(frame: Frame, polynomial: fmpq_poly, lag_count: int, separator: fmpq_mat) -> Heads:
    heads = enclosing_heads(frame, separator, _points(polynomial, lag_count))
    assert heads is not None
    return heads


def heads_from_anchor(frame: Frame, polynomial: fmpq_poly, lag_count: int, anchor: Root) -> Heads:
    """Return the same with the mode of a positive root as the separator, rounded as short as still serves."""
    points = _points(polynomial, lag_count)
    bits = _FIRST_BITS
    while True:
        root = anchor.approximation(bits)
        heads = enclosing_heads(frame, column(root**k for k in range(frame.rank)), points)
        if heads is not None:
            return heads
        bits *= 2


def require_within_reach(polynomial: fmpq_poly, lag_count: int) -> None:
    degree = polynomial.degree()
    # The coefficient i places below the leading one is a sum of products of i roots.
    denominators = {i: int(polynomial[degree - i].denominator) for i in range(1, degree + 1)}
    digits_per_lag = 1 + max(math.log10(denominator) / i for i, denominator in denominators.items())
    digits = lag_count * digits_per_lag
    if degree * lag_count * digits**2 > _MAX_WORK:
        raise InputError(
            f"out of reach: {degree} modes on {lag_count:,} lags need exact numbers of about {digits:,.0f} digits; "
            "reduce the max lag, or ask for all lags"
        )


def _points(polynomial: fmpq_poly, lag_count: int) -> list[fmpq_mat]:
    require_within_reach(polynomial, lag_count)
    return orbit(coordinates(ONE, polynomial.degree()), companion(polynomial), lag_count)


def _decide_by_lp(points: list[fmpq_mat], modulus: float) -> Decision | None:
    """Return what the linear programs propose if exact arithmetic confirms it, and else None."""
    # Coordinate j is the weight of point j, whose size is about modulus^j. So these scales even the coordinates out.
    base = fmpq(2) ** round(math.log2(modulus))
    scales = [base**j for j in range(points[0].ncols())]
    scaled = fmpq_mat([[x * scale for x, scale in zip(point.entries(), scales, strict=True)] for point in points])
    rows, _ = scaled_rows(to_domain(scaled))

    proposal = propose_separator(rows)
    if proposal is not None:
        w = column(rational(x) * scale for x, scale in zip(proposal, scales, strict=True))
        if min((stack(points) * w).entries()) > 0:
            return Decision(by_lp=True, separator=w)

    support = propose_support(rows, costs=range(len(rows)))  # Early lags have the shortest numbers.
    weights = cancelling_weights([points[k].entries() for k in support])
    if weights is None:
        return None
    return Decision(by_lp=True, weights=_by_lag(dict(zip(support, weights, strict=True))))


def _decide_exactly(points: list[fmpq_mat]) -> Decision:
    """Decide by the point of the convex hull nearest 0. Scaling each point to a size near 1 saves many steps."""
    scales = [fmpq(2) ** -_binary_exponent(point) for point in points]
    found = separator_or_mixture([point * scale for point, scale in zip(points, scales, strict=True)])
    if isinstance(found, fmpq_mat):
        return Decision(by_lp=False, separator=found)
    return Decision(by_lp=False, weights=_by_lag({k: weight * scales[k] for k, weight in found.items()}))


def _binary_exponent(point: fmpq_mat) -> int:
    """Return log2 of the largest entry's size, to within 1."""
    return max(int(x.numerator).bit_length() - int(x.denominator).bit_length() for x in point.entries() if x != 0)


def _by_lag(weights: Mapping[int, Rational]) -> Vector:
    return tuple(fraction(weights.get(k, 0)) for k in range(max(weights) + 1))


def separator_or_mixture(points: Sequence[fmpq_mat]) -> fmpq_mat | Mixture:
    """Return a column w with p w > 0 at every point, or else a mixture of the points that is 0.

    It walks towards the hull's point nearest 0, and stops as soon as it has found one or the other.
    """
    all_points = stack(points)
    mixture = {0: fmpq(1)}
    while True:
        mixed = fmpq_mat([list(mixture.values())]) * stack([points[k] for k in mixture])
        if not any(mixed.entries()):
            return mixture
        margins = (all_points * mixed.transpose()).entries()
        if min(margins) > 0:
            return mixed.transpose()
        worst = margins.index(min(margins))
        mixture = _nearest_in_face(points, mixture | {worst: fmpq(0)})


def _nearest_in_face(points: Sequence[fmpq_mat], mixture: Mixture) -> Mixture:
    """Move towards the affine hull's point nearest 0. Where a weight reaches 0 on the way, drop its point and go on."""
    while True:
        target = _nearest_in_affine_hull(points, list(mixture))
        stops = [weight / (weight - target[k]) for k, weight in mixture.items() if target[k] < 0]
        share = min(stops, default=1)
        moved = {k: weight + share * (target[k] - weight) for k, weight in mixture.items()}
        mixture = {k: weight for k, weight in moved.items() if weight != 0}
        if not stops:
            return mixture


def _nearest_in_affine_hull(points: Sequence[fmpq_mat], indices: list[int]) -> Mixture:
    """Return the weights, of either sign, of the point nearest 0 among the affine combinations of these points."""
    lifted = fmpq_mat([[*points[k].entries(), 1] for k in indices])
    weights = (lifted * lifted.transpose()).solve(column([1] * len(indices))).entries()
    total = sum(weights)
    return {k: weight / total for k, weight in zip(indices, weights, strict=True)}
