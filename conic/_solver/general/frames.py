"""A lag curve in as few coordinates as its rank."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from flint import fmpq, fmpq_mat, fmpq_poly
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, rational_matrix
from spectral import LagCurve

X = fmpq_poly([0, 1])


@dataclass(frozen=True)
class Frame:
    """The points `start * step^i` from the first lag on. Times `columns`, they are those of the curve."""

    start: fmpq_mat
    step: fmpq_mat
    columns: fmpq_mat

    @property
    def rank(self) -> int:
        return self.step.nrows()

    def placed(self, heads: Heads) -> Heads:
        """Heads that were built in this frame, with their rays in the curve's coordinates."""
        return replace(heads, rays=to_domain(to_flint(heads.rays.to_list(), self.rank) * self.columns))


def companion_frame(polynomial: fmpq_poly, curve: LagCurve, first_lag: int) -> Frame:
    """The frame in which the first points are the unit vectors."""
    rank = polynomial.degree()
    return Frame(coordinates(X**0, rank), companion(polynomial), lag_points(curve, first_lag, rank))


def lag_points(curve: LagCurve, first_lag: int, count: int) -> fmpq_mat:
    width = curve.start.cols
    return stack(orbit(to_flint(curve.point(first_lag).tolist(), width), to_flint(curve.step.tolist(), width), count))


def minimal_polynomial(parts: Iterable[LagCurve], first_lag: int) -> fmpq_poly:
    """The least monic polynomial that annihilates the points from `first_lag` on: the lcm over the factors."""
    polynomial = X**0
    for own in map(factor_polynomial, dict.fromkeys(parts)):
        polynomial *= own // polynomial.gcd(own)
    return polynomial // X if first_lag and not polynomial[0] else polynomial


@lru_cache(maxsize=512)
def factor_polynomial(curve: LagCurve) -> fmpq_poly:
    width = curve.start.cols
    return krylov(to_flint(curve.start.tolist(), width), to_flint(curve.step.tolist(), width))[0] if width else X**0


def krylov(start: fmpq_mat, step: fmpq_mat) -> tuple[fmpq_poly, fmpq_mat]:
    """The minimal polynomial of a row under `step`, and its first images as far as they are independent."""
    points = orbit(start, step, step.nrows() + 1)
    reduced, rank = stack(points).transpose().rref()
    return fmpq_poly([*(-reduced[i, rank] for i in range(rank)), 1]), stack(points[: max(1, rank)])


def orbit(start: fmpq_mat, step: fmpq_mat, count: int) -> list[fmpq_mat]:
    points = [start]
    while len(points) < count:
        points.append(points[-1] * step)
    return points


def companion(polynomial: fmpq_poly) -> fmpq_mat:
    """Multiplication by x, modulo a polynomial."""
    degree = polynomial.degree()
    return stack([coordinates(X ** (i + 1) % polynomial, degree) for i in range(degree)])


def coordinates(polynomial: fmpq_poly, size: int) -> fmpq_mat:
    return fmpq_mat([[polynomial[i] for i in range(size)]])


def identity(size: int) -> fmpq_mat:
    return fmpq_mat([[int(i == j) for j in range(size)] for i in range(size)])


def stack(matrices: Sequence[fmpq_mat]) -> fmpq_mat:
    return fmpq_mat([row for matrix in matrices for row in matrix.tolist()])


def rational(value: Any) -> fmpq:
    return fmpq(int(value.numerator), int(value.denominator))


def to_flint(rows: Sequence[Sequence[Any]], width: int) -> fmpq_mat:
    return fmpq_mat(len(rows), width, [rational(x) if x else 0 for row in rows for x in row])


def to_domain(matrix: fmpq_mat) -> DomainMatrix:
    return rational_matrix(matrix.tolist(), matrix.ncols())
