"""A cover's attention as a formula in the lag.

Every coordinate of a lag curve is a combination of a few patterns, such as 0.7^k. The weights are linear in the lag
point, apart from what one head more than the rank adds. So they are combinations of the same patterns.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, sparse_inverse
from conic._solver.count import Count
from spectral import InputError, LagCurve

_MAX_DEGREE = 4
_X = sp.Dummy("x")


class _Pattern(NamedTuple):
    """The sequence k^order times the sum of x^(k + shift) over the roots x of an irreducible polynomial.

    For the root 0 it is 1 at the lag `order`, and else 0.
    """

    polynomial: sp.Poly
    order: int = 0
    shift: int = 0

    def at(self, lag: int) -> sp.Rational:
        if self.polynomial.TC() == 0:
            return sp.Integer(lag == self.order)
        return lag**self.order * (sp.Matrix.companion(self.polynomial) ** (lag + self.shift)).trace()


_Combination = dict[_Pattern, DomainMatrix]
"""A row for each pattern. The sequence is the sum of the rows, each times its pattern."""


def attention_in_symbols(count: Count, heads: Heads, lag: sp.Expr) -> sp.Matrix:
    """Return the row A(k) for a symbolic lag. At each covered lag it is `heads.attention_after`."""
    spectrum, first_lag, rank = count.spectrum, count.lags.first, count.rank
    if heads.transfer is None or rank == 0:
        listed = heads.attention.to_Matrix()
        return sp.Matrix(1, listed.rows, lambda _, row: sp.KroneckerDelta(lag, first_lag + row)) * listed

    basis = heads.rays[:rank, :]
    _, pivots = basis.rref()
    to_weights = sparse_inverse(basis.extract(range(rank), pivots))

    def weights_of(points: _Combination) -> list[sp.Expr]:
        return _written({key: row.extract([0], pivots) * to_weights for key, row in points.items()}, rank, lag)

    points = _points(spectrum.parts)
    if count.pointed:
        return sp.Matrix([weights_of(points)])
    if heads.signed_transfer is not None:  # The rays sum to 0, and the lowest weight is raised to 0.
        signed = [*weights_of(points), sp.S.Zero]
        return sp.Matrix([[weight - sp.Min(*signed, evaluate=False) for weight in signed]])

    # Real eigenvalues: the last head has the weight rho^k at odd lags, and the others make up the rest.
    radius = max(map(abs, spectrum.curve.eigenvalues or ()))
    for sign in (1, -1):
        _add(points, _Pattern(sp.Poly(_X - sign * radius, _X, domain=sp.QQ)), heads.rays[rank, :] * sp.QQ(-sign, 2))
    return sp.Matrix([[*weights_of(points), (radius**lag - (-radius) ** lag) / 2]])


def _points(parts: Sequence[LagCurve]) -> _Combination:
    """Return the lag points of the factors, side by side."""
    width, offset = sum(part.start.cols for part in parts), 0
    points: _Combination = {}
    for part in (part for part in parts if part.start.cols):
        patterns = _patterns(part)
        lags = range(len(patterns))
        values = sp.Matrix([[pattern.at(lag) for pattern in patterns] for lag in lags]).to_DM(sp.QQ)
        rows = sparse_inverse(values) * sp.Matrix.vstack(*map(part.point, lags)).to_DM(sp.QQ)
        for pattern, row in zip(patterns, rows.to_list(), strict=True):
            placed = {(0, offset + column): entry for column, entry in enumerate(row) if entry}
            _add(points, pattern, DomainMatrix.from_dok(placed, (1, width), sp.QQ))
        offset += part.start.cols
    return points


def _patterns(curve: LagCurve) -> list[_Pattern]:
    patterns = []
    for coefficients, power in curve.step.to_DM(sp.QQ).charpoly_factor_list():
        factor = sp.Poly.from_list(coefficients, _X, domain=sp.QQ).monic()
        if factor.degree() > _MAX_DEGREE:
            raise InputError(
                f"a symbolic lag is limited to eigenvalues of degree {_MAX_DEGREE}, and these are the roots of a "
                f"polynomial of degree {factor.degree()} that does not factor; give a whole number"
            )
        patterns += [_Pattern(factor, order, shift) for order in range(power) for shift in range(factor.degree())]
    return patterns


def _add(combination: _Combination, pattern: _Pattern, row: DomainMatrix) -> None:
    combination[pattern] = combination[pattern] + row if pattern in combination else row


def _written(combination: _Combination, width: int, lag: sp.Expr) -> list[sp.Expr]:
    """Return each coordinate as an expression, with one term for each polynomial and order."""
    amplitudes: list[dict[tuple[sp.Poly, int], sp.Expr]] = [defaultdict(int) for _ in range(width)]
    for pattern, row in combination.items():
        for (_, column), entry in row.to_dok().items():
            amplitudes[column][pattern.polynomial, pattern.order] += sp.QQ.to_sympy(entry) * _X**pattern.shift

    def term(polynomial: sp.Poly, order: int, amplitude: sp.Expr) -> sp.Expr:
        if polynomial.TC() == 0:
            return amplitude * sp.KroneckerDelta(lag, order)
        return lag**order * _sum_over_roots(polynomial, amplitude, lag)

    return [sp.Add(*(term(*key, amplitude) for key, amplitude in column.items())) for column in amplitudes]


def _sum_over_roots(polynomial: sp.Poly, amplitude: sp.Expr, lag: sp.Expr) -> sp.Expr:
    """Return the sum of amplitude(x) x^k, in the plainest form that sympy evaluates to a rational at each whole k."""
    if polynomial.degree() == 1:
        return amplitude * (-polynomial.TC()) ** lag
    if polynomial.degree() == 2 and polynomial.discriminant() < 0:
        root = (sp.sqrt(polynomial.discriminant()) - polynomial.nth(1)) / 2
        real, imaginary = sp.expand(2 * amplitude.subs(_X, root)).as_real_imag()
        radius, angle = sp.sqrt(polynomial.TC()), sp.arg(root)
        if (angle / sp.pi).is_Rational:
            return real * radius**lag * sp.cos(angle * lag) - imaginary * radius**lag * sp.sin(angle * lag)
        if sp.im(root).is_Rational:
            return real * sp.re(root**lag, evaluate=False) - imaginary * sp.im(root**lag, evaluate=False)
    return sp.RootSum(polynomial, sp.Lambda(_X, amplitude * _X**lag))
