"""The point of a convex hull that is nearest 0, in exact arithmetic: Wolfe's algorithm."""

from collections.abc import Sequence

from flint import fmpq, fmpq_mat

from conic._solver.general.frames import column, stack

Mixture = dict[int, fmpq]
"""Weights that sum to 1, by the index of their point."""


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
