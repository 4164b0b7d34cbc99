"""Rays and attention that reach H_min: the constructions of docs/theory.md."""

from collections.abc import Sequence
from fractions import Fraction

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, Vector, condition_number, rational_matrix, round_up, sparse_inverse
from conic._solver.real.modes import RealModes

_PERIOD = 2  # After two lags, every mode has its sign again.
_ZERO, _ONE = Fraction(0), Fraction(1)


def build_heads(modes: RealModes, pointed: bool) -> Heads:
    """Return `rank` heads if the cone is pointed and one more if not, in the coordinates of `modes.values`."""
    if not pointed:
        return _spanning(modes)
    spans_every_mode = modes.rank == len(modes.values)
    if spans_every_mode and not modes.negative_dominates:
        return _simplicial(modes, _rays_for_all_lags(modes))

    # This is a window, and one or both of two constructions apply. The better conditioned is taken.
    candidates = []
    if spans_every_mode and modes.anchor is not None:
        candidates.append(_simplicial(modes, _rays_for_window(modes)))
    if modes.independent:
        candidates.append(_one_a_lag(modes))
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda heads: condition_number(heads.rays) or sp.oo)


def _one_a_lag(modes: RealModes) -> Heads:
    """Return a head for each lag, whose ray is that lag's point."""
    points = [modes.point(lag) for lag in modes.lags.head(modes.rank)]
    rays = rational_matrix(points, len(modes.values))
    return Heads(rays=rays, attention=DomainMatrix.eye(modes.rank, sp.QQ), transfer=None)


def _rays_for_all_lags(modes: RealModes) -> list[Vector]:
    """Return rays for a first mode that is rho itself. Two modes get the tightest cone around all k >= 0."""
    if not modes.values:
        return []
    if len(modes.values) == 2:
        lowest_ratio = min(modes.values[1] / modes.radius, _ZERO)
        return [(_ONE, _ONE), (_ONE, lowest_ratio)]
    return _tilted_axes(modes, 0, _odd_lag_deficits(modes))


def _rays_for_window(modes: RealModes) -> list[Vector]:
    """Return rays for a negative mode that outlasts the largest positive one. The cone widens with the last lag."""
    anchor, last = modes.anchor, modes.lags.last
    assert anchor is not None
    assert last is not None
    ratios = [zeta / modes.values[anchor] for zeta in modes.values]
    if len(ratios) == 2:  # The last two points lie furthest apart.
        return [tuple(ratio**lag for ratio in ratios) for lag in (last - 1, last)]
    # A negative mode is lowest, relative to the anchor, at the first odd lag or at the last.
    last_odd = last if last % 2 == 1 else last - 1
    deficits = [round_up(max(-ratio, -(ratio**last_odd), _ZERO)) for ratio in ratios]
    return _tilted_axes(modes, anchor, deficits)


def _odd_lag_deficits(modes: RealModes) -> list[Fraction]:
    """Return c_j = max(0, -zeta_j) / rho: how far below 0 mode j goes, relative to rho^k."""
    return [-zeta / modes.radius if zeta < 0 else _ZERO for zeta in modes.values]


def _tilted_axes(modes: RealModes, anchor: int, deficits: Sequence[Fraction]) -> list[Vector]:
    """Return the axes, with the anchor's tilted to e - c. Any other is as long as its deficit, if that is above 1.

    Those lengths keep the numbers of the transfer matrix short.
    """
    rays = _diagonal([max(_ONE, deficit) for deficit in deficits])
    rays[anchor] = tuple(x - deficit for x, deficit in zip(modes.unit(anchor), deficits, strict=True))
    return rays


def _simplicial(modes: RealModes, rays: list[Vector]) -> Heads:
    """Return the heads with these independent rays, which fix the attention: A_k = p_k B^-1 and M = B C^2 B^-1."""
    size = len(modes.values)
    basis = rational_matrix(rays, size)
    inverse = sparse_inverse(basis)
    points = rational_matrix([modes.point(modes.lags.first + i) for i in range(_PERIOD)], size)
    step = rational_matrix(_diagonal(modes.point(_PERIOD)), size)
    return Heads(rays=basis, attention=points * inverse, transfer=basis * step * inverse)


def _spanning(modes: RealModes) -> Heads:
    """Return a head for every axis, and one with the ray -c, which attends to the odd lags with weight rho^k."""
    size, radius = len(modes.values), modes.radius
    deficits = _odd_lag_deficits(modes)
    rays = [modes.unit(j) for j in range(size)]
    rays.append(tuple(-deficit for deficit in deficits))

    attention = []
    for lag in range(modes.lags.first, modes.lags.first + _PERIOD):
        extra = radius**lag if lag % 2 == 1 else _ZERO
        on_axes = [x + deficit * extra for x, deficit in zip(modes.point(lag), deficits, strict=True)]
        attention.append((*on_axes, extra))

    # Two lags on, the extra head has shrunk by rho^2 and mode j by zeta_j^2. Head j makes up the difference.
    squares = modes.point(_PERIOD)
    transfer = _diagonal([*squares, radius**2])
    differences = [deficit * (radius**2 - square) for deficit, square in zip(deficits, squares, strict=True)]
    transfer[-1] = (*differences, radius**2)
    return Heads(
        rays=rational_matrix(rays, size),
        attention=rational_matrix(attention, size + 1),
        transfer=rational_matrix(transfer, size + 1),
    )


def _diagonal(entries: Sequence[Fraction]) -> list[Vector]:
    """Return the rows of the diagonal matrix with these entries."""
    return [tuple(x if i == j else _ZERO for j in range(len(entries))) for i, x in enumerate(entries)]
