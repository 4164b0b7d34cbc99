"""Exact evidence for whether the closed cone of the lag points is pointed (Gordan's alternative)."""

from dataclasses import dataclass
from fractions import Fraction

import sympy as sp

from conic._problem.heads import Vector
from conic._solver.real.problem import RealProblem

_SETTLING_LAGS = 512


@dataclass(frozen=True)
class Pointed:
    """The closed cone holds no line, so H_min is the rank."""


@dataclass(frozen=True)
class Line:
    """The closed cone holds a line, so H_min is the rank plus one."""

    weights: Vector
    """On a window, y >= 0 with sum y_k p_k = 0, from the first lag on. Over all lags it is not used."""


Witness = Pointed | Line


def separates(problem: RealProblem, w: Vector) -> bool:
    """Return whether w . p > 0 is proved for every nonzero lag point and every limit direction."""
    for direction in problem.limit_directions():
        if sum(weight * x for weight, x in zip(w, direction, strict=True)) <= 0:
            return False
    weighted_modes = [(weight, zeta) for weight, zeta in zip(w, problem.modes, strict=True) if weight != 0]
    if not weighted_modes:
        return False
    _, slowest_mode = weighted_modes[0]
    for lag in problem.lags.head(_SETTLING_LAGS):
        slowest, *others = [weight * zeta**lag for weight, zeta in weighted_modes]
        if slowest + sum(others) <= 0:
            return lag > 0 and problem.radius == 0  # With 0 as the only mode, later points are all zero.
        if slowest_mode > 0 and slowest > sum(map(abs, others)):
            return True  # The slowest term is positive and outweighs the rest, so it does at every later lag.
    return problem.lags.count <= _SETTLING_LAGS


def is_pointed(problem: RealProblem) -> bool:
    """Apply the exact criterion for real eigenvalues, proved in docs/theory.md."""
    if not problem.negative_dominates or problem.independent:
        return True
    return problem.lags.last is not None and problem.anchor is not None


def exact_witness(problem: RealProblem) -> Witness:
    """Return the witness from signs alone, for where the linear program cannot find one."""
    if is_pointed(problem):
        return Pointed()
    if problem.lags.last is None:
        return Line(())
    # No mode is positive, so prod (x - zeta) has no negative coefficient, and it vanishes on every mode.
    x = sp.Dummy()
    product = sp.prod(sp.Poly([zeta.denominator, -zeta.numerator], x) for zeta in problem.modes)
    return Line(tuple(Fraction(int(y)) for y in reversed(product.all_coeffs())))


def exact_count(problem: RealProblem) -> int:
    """Return H_min by the exact criterion, without rays: for the comparisons that the notes make."""
    return problem.rank if is_pointed(problem) else problem.rank + 1
