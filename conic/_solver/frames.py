"""A lag curve in as few coordinates as its rank, and the exact linear algebra that takes it there.

Let the minimal polynomial of the lag points have degree r. In the basis of the first r points, the point k lags on has
the coefficients of x^k modulo that polynomial. A change of basis keeps cones as they are, so it keeps the count.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from flint import fmpq, fmpq_mat, fmpq_poly
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, Rational, rational_matrix
from spectral import LagCurve

X = fmpq_poly([0, 1])
ONE = fmpq_poly([1])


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
        """Return heads that were built in this frame, with their rays in the curve's coordinates."""
        rays = to_flint(heads.rays.to_list(), self.rank)
        return replace(heads, rays=to_domain(rays * self.columns))


def companion_frame(polynomial: fmpq_poly, curve: LagCurve, first_lag: int) -> Frame:
    """Return the frame in which the first points are the unit vectors."""
    rank = polynomial.degree()
    return Frame(start=coordinates(ONE, rank), step=companion(polynomial), columns=lag_points(curve, first_lag, rank))


def lag_points(curve: LagCurve, first_lag: int, count: int) -> fmpq_mat:
    """Return the points at `count` consecutive lags, one a row."""
    width = curve.start.cols
    first_point = to_flint(curve.point(first_lag).tolist(), width)
    step = to_flint(curve.step.tolist(), width)
    return stack(orbit(first_point, step, count))


def minimal_polynomial(parts: Iterable[LagCurve], first_lag: int) -> fmpq_poly:
    """Return the least monic polynomial that annihilates the points from `first_lag` on: the lcm over the factors."""
    polynomial = ONE
    for part in dict.fromkeys(parts):
        own = factor_polynomial(part)
        polynomial *= own // polynomial.gcd(own)
    if first_lag == 1 and polynomial[0] == 0:
        return polynomial // X  # One root at 0 acts on lag 0 alone.
    return polynomial


@lru_cache(maxsize=512)
def factor_polynomial(curve: LagCurve) -> fmpq_poly:
    """Return the minimal polynomial of one factor's points from lag 0 on."""
    width = curve.start.cols
    if width == 0:
        return ONE
    polynomial, _ = krylov(to_flint(curve.start.tolist(), width), to_flint(curve.step.tolist(), width))
    return polynomial


def krylov(start: fmpq_mat, step: fmpq_mat) -> tuple[fmpq_poly, fmpq_mat]:
    """Return the minimal polynomial of a row under `step`, and its first images as far as they are independent."""
    points = orbit(start, step, step.nrows() + 1)
    reduced, rank = stack(points).transpose().rref()
    # The column after the pivots gives the first dependent point in terms of those before it.
    lower_terms = [-reduced[i, rank] for i in range(rank)]
    return fmpq_poly([*lower_terms, 1]), stack(points[: max(1, rank)])


def orbit(start: fmpq_mat, step: fmpq_mat, count: int) -> list[fmpq_mat]:
    """Return start, start * step, start * step^2 and so on: `count` of them, and at least the first."""
    points = [start]
    while len(points) < count:
        points.append(points[-1] * step)
    return points


def companion(polynomial: fmpq_poly) -> fmpq_mat:
    """Return the matrix of multiplication by x, modulo a polynomial."""
    degree = polynomial.degree()
    return stack([coordinates(X ** (i + 1) % polynomial, degree) for i in range(degree)])


def coordinates(polynomial: fmpq_poly, size: int) -> fmpq_mat:
    """Return the first `size` coefficients as a row, the constant first."""
    return fmpq_mat([[polynomial[i] for i in range(size)]])


def column(entries: Iterable[fmpq | int]) -> fmpq_mat:
    return fmpq_mat([[entry] for entry in entries])


def identity(size: int) -> fmpq_mat:
    return fmpq_mat([[int(i == j) for j in range(size)] for i in range(size)])


def stack(matrices: Sequence[fmpq_mat]) -> fmpq_mat:
    return fmpq_mat([row for matrix in matrices for row in matrix.tolist()])


def rational(value: Rational) -> fmpq:
    return fmpq(int(value.numerator), int(value.denominator))


def to_flint(rows: Sequence[Sequence[Rational]], width: int) -> fmpq_mat:
    """Return rows of rationals as python-flint's matrix, in which dense arithmetic is fast."""
    return fmpq_mat(len(rows), width, [rational(x) if x else 0 for row in rows for x in row])


def to_domain(matrix: fmpq_mat) -> DomainMatrix:
    """Return the matrix as sympy's sparse one, which `Heads` holds."""
    return rational_matrix(matrix.tolist(), matrix.ncols())
