"""Exact evidence for whether the closed cone of the lag points is pointed (Gordan's alternative)."""

from dataclasses import dataclass
from fractions import Fraction

import sympy as sp

from conic._problem import Problem, Vector, rational_matrix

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


def separates(problem: Problem, w: Vector) -> bool:
    """Whether w . p > 0 is proved for every nonzero lag point and every limit direction."""
    if any(sum(a * b for a, b in zip(w, d, strict=True)) <= 0 for d in problem.limit_directions()):
        return False
    support = [(weight, zeta) for weight, zeta in zip(w, problem.modes, strict=True) if weight]
    if not support:
        return False
    lags = problem.lags.head(_SETTLING_LAGS)
    for lag in lags:
        terms = [weight * zeta**lag for weight, zeta in support]
        if sum(terms) <= 0:
            return lag > 0 and not problem.radius  # With 0 as the only mode, later points are all zero.
        if support[0][1] > 0 and terms[0] > sum(map(abs, terms[1:])):
            return True  # The slowest term is positive and outweighs the rest, so it does at every later lag.
    return lags.stop not in problem.lags


def cancelling_weights(vectors: list[Vector]) -> Vector | None:
    """Weights y > 0 with sum y_i v_i = 0, if the vectors have exactly one linear relation and it is such."""
    columns = rational_matrix(vectors, len(vectors[0])).transpose()
    reduced, pivots = columns.to_dense().rref(method="GJ_dense")
    relations = reduced.nullspace_from_rref(pivots).to_list()
    if len(relations) != 1 or any(y <= 0 for y in relations[0]) or not all(map(any, vectors)):
        return None
    return tuple(Fraction(int(y.numerator), int(y.denominator)) for y in relations[0])


def is_pointed(problem: Problem) -> bool:
    """The exact criterion for real eigenvalues, proved in docs/theory.md."""
    if not problem.negative_dominates or problem.independent:
        return True
    return problem.lags.last is not None and problem.anchor is not None


def exact_witness(problem: Problem) -> Witness:
    """The witness from signs alone, for where the linear program cannot find one."""
    if is_pointed(problem):
        return Pointed()
    if problem.lags.last is None:
        return Line(())
    # No mode is positive, so prod (x - zeta) has no negative coefficient, and it vanishes on every mode.
    x = sp.Dummy()
    product = sp.prod(sp.Poly([zeta.denominator, -zeta.numerator], x) for zeta in problem.modes)
    return Line(tuple(Fraction(int(y)) for y in reversed(product.all_coeffs())))


def exact_count(problem: Problem) -> int:
    """H_min by the exact criterion, without rays: for the comparisons that the notes make."""
    return problem.rank + (not is_pointed(problem))
