"""Rays and attention that reach H_min: the constructions of docs/theory.md."""

from collections.abc import Sequence
from fractions import Fraction

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from conic._problem.conditioning import condition_number
from conic._problem.heads import Heads, Vector, rational_matrix, round_up, sparse_inverse
from conic._solver.real.problem import Problem

_PERIOD = 2


def build_heads(problem: Problem, pointed: bool) -> Heads:
    """`rank` heads if the cone is pointed and one more if not, in the coordinates of `problem.modes`."""
    if not pointed:
        return _spanning(problem)
    if problem.rank == len(problem.modes) and not problem.negative_dominates:
        return _simplicial(problem, _rays_for_all_lags(problem))
    candidates = []
    if problem.rank == len(problem.modes) and problem.anchor is not None:
        candidates.append(_simplicial(problem, _rays_for_window(problem)))
    if problem.independent:
        points = rational_matrix([problem.point(lag) for lag in problem.lags.head(problem.rank)], len(problem.modes))
        candidates.append(Heads(points, DomainMatrix.eye(problem.rank, sp.QQ), None))
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda heads: condition_number(heads.rays) or sp.oo)


def _rays_for_all_lags(problem: Problem) -> list[Vector]:
    """The first mode is rho itself. Two modes get the tightest cone around all k >= 0."""
    if len(problem.modes) == 2:
        ratio = min(problem.modes[1] / problem.radius, Fraction(0))
        return [(Fraction(1), Fraction(1)), (Fraction(1), ratio)]
    return _tilted(problem, 0, _odd_lag_deficits(problem)) if problem.modes else []


def _rays_for_window(problem: Problem) -> list[Vector]:
    """A negative mode outlasts the largest positive one, a, so the cone must open wider with the last lag."""
    anchor, last = problem.anchor, problem.lags.last
    assert anchor is not None
    assert last is not None
    ratios = [zeta / problem.modes[anchor] for zeta in problem.modes]
    if len(ratios) == 2:
        return [tuple(ratio**lag for ratio in ratios) for lag in (last - 1, last)]
    last_odd = last - 1 + last % 2
    deficits = [max(-ratio, -(ratio**last_odd), Fraction(0)) for ratio in ratios]
    return _tilted(problem, anchor, [round_up(deficit) for deficit in deficits])


def _odd_lag_deficits(problem: Problem) -> list[Fraction]:
    """c_j = max(0, -zeta_j) / rho: how far below 0 mode j goes, relative to rho^k."""
    return [-zeta / problem.radius if zeta < 0 else Fraction(0) for zeta in problem.modes]


def _tilted(problem: Problem, anchor: int, deficits: Sequence[Fraction]) -> list[Vector]:
    """e_anchor - c, and the other axes. An axis is as long as a deficit above 1, which keeps M short."""
    return [
        tuple(x - c for x, c in zip(problem.unit(j), deficits, strict=True))
        if j == anchor
        else tuple(x and max(x, deficit) for x in problem.unit(j))
        for j, deficit in enumerate(deficits)
    ]


def _simplicial(problem: Problem, rays: list[Vector]) -> Heads:
    """Independent rays fix the attention: A_k = p_k B^-1 and M = B C^2 B^-1."""
    size = len(problem.modes)
    basis = rational_matrix(rays, size)
    inverse = sparse_inverse(basis)
    points = rational_matrix([problem.point(problem.lags.first + i) for i in range(_PERIOD)], size)
    step = rational_matrix(_diagonal(problem.point(_PERIOD)), size)
    return Heads(basis, points * inverse, basis * step * inverse)


def _spanning(problem: Problem) -> Heads:
    """Every axis, and the ray -c, which attends to odd lags with weight rho^k."""
    size, radius = len(problem.modes), problem.radius
    deficits = _odd_lag_deficits(problem)
    rays = [*map(problem.unit, range(size)), tuple(-c for c in deficits)]
    attention = []
    for lag in range(problem.lags.first, problem.lags.first + _PERIOD):
        odd = radius**lag * (lag % 2)
        attention.append((*(x + c * odd for x, c in zip(problem.point(lag), deficits, strict=True)), odd))
    squares = problem.point(_PERIOD)
    transfer = _diagonal((*squares, radius**2))
    transfer[-1] = (*(c * (radius**2 - x) for c, x in zip(deficits, squares, strict=True)), radius**2)
    return Heads(rational_matrix(rays, size), rational_matrix(attention, size + 1), rational_matrix(transfer, size + 1))


def _diagonal(entries: Vector) -> list[Vector]:
    zero = Fraction(0)
    return [tuple(x if i == j else zero for j in range(len(entries))) for i, x in enumerate(entries)]
