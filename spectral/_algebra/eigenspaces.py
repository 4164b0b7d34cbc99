"""The spectral decomposition T = sum (lambda P_lambda + N_lambda), without eigenvectors or a Jordan form."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import over_field, polynomial_times, to_sympy
from spectral._algebra.krylov import irreducible_factors
from spectral._support.errors import InputError

MAX_DEGREE = 6
MAX_STATES = 16
_X = sp.Symbol("x")


class Eigenspace(NamedTuple):
    multiplicity: int
    parts: list[sp.ImmutableMatrix]
    """P, N, N^2, ... as far as they are not 0, where N = (T - lambda) P."""


def eigenspaces(matrix: sp.MatrixBase) -> dict[sp.Expr, Eigenspace]:
    """Return each eigenvalue's generalised eigenspace, by falling modulus of its irreducible factor's roots.

    Newton's method splits T into a diagonalisable S and a nilpotent part. With g the polynomial that has each
    eigenvalue once, P_lambda is g(x) / ((x - lambda) g'(lambda)) at x = S, worked out modulo lambda's own factor.
    """
    if matrix.rows > MAX_STATES:
        raise InputError(f"projectors are limited to {MAX_STATES} states, and this process has {matrix.rows}")
    (square,) = over_field(matrix)
    factors = Counter(irreducible_factors(square))
    _check_degrees(factors)

    distinct = sp.prod(factors)
    semisimple = square
    while not (residual := _at(distinct, semisimple)).is_zero_matrix:
        semisimple -= residual * _at(distinct.diff(), semisimple).inv()
    nilpotent = square - semisimple

    spaces = {}
    for factor in sorted(factors, key=_order):
        parts = [list(_projector_terms(distinct, factor, semisimple))]
        while not all((term * nilpotent).is_zero_matrix for term in parts[-1]):
            parts.append([term * nilpotent for term in parts[-1]])
        for root in _roots(factor):
            spaces[root] = Eigenspace(factors[factor], [_in_powers_of(root, terms) for terms in parts])
    return spaces


def _check_degrees(factors: Collection[sp.Poly]) -> None:
    rational = all(factor.domain.is_QQ for factor in factors)
    limit, kind = (MAX_DEGREE, "") if rational else (2, " in symbols or roots")
    if (degree := max(factor.degree() for factor in factors)) > limit:
        raise InputError(
            f"projectors{kind} are limited to eigenvalues of degree {limit}, and T has one of degree {degree}"
        )


def symbolic_power(spaces: dict[sp.Expr, Eigenspace], lag: sp.Expr, left: sp.MatrixBase) -> sp.ImmutableMatrix:
    """left T^k = sum over lambda and j of binomial(k, j) lambda^(k - j) left N^j P. At lambda = 0 only j = k counts."""
    total = sp.ImmutableMatrix.zeros(*left.shape)
    for value, space in spaces.items():
        for j, part in enumerate(space.parts):
            weight = sp.KroneckerDelta(lag, j) if j and value == 0 else sp.binomial(lag, j) * value ** (lag - j)
            product = left * part
            if not isinstance(value, sp.CRootOf):
                product = product.applyfunc(sp.factor if product.free_symbols else sp.expand)
            total += weight * product
    return total


def _projector_terms(distinct: sp.Poly, factor: sp.Poly, semisimple: DomainMatrix) -> Iterator[DomainMatrix]:
    """E_0, E_1, ... with P_lambda = sum lambda^j E_j for every root lambda of `factor`."""
    root, scale = sp.Poly(factor.gen, domain=factor.domain), distinct.diff().invert(factor)
    quotient, partial = [], factor.zero
    for coefficient in distinct.all_coeffs()[:-1]:  # Synthetic division by x - lambda.
        partial = (partial * root).add_ground(coefficient).rem(factor)
        quotient.append((partial * scale).rem(factor))
    for j in range(factor.degree()):
        yield _at(sp.Poly.from_list([term.nth(j) for term in quotient], factor.gen, domain=factor.domain), semisimple)


def _in_powers_of(root: sp.Expr, terms: list[DomainMatrix]) -> sp.ImmutableMatrix:
    total = sum((to_sympy(term) * root**j for j, term in enumerate(terms[1:], start=1)), to_sympy(terms[0]))
    return total.expand() if len(terms) == 2 and root.is_number else total


def _at(polynomial: sp.Poly, matrix: DomainMatrix) -> DomainMatrix:
    """Return the polynomial's value at the matrix."""
    identity = DomainMatrix.eye(matrix.shape, matrix.domain).to_dense()
    return polynomial_times(polynomial.set_domain(matrix.domain).rep.to_list(), matrix, identity).to_dense()


def _roots(factor: sp.Poly) -> list[sp.Expr]:
    _, *rest = factor.all_coeffs()
    if len(rest) == 1:
        return [sp.expand(-rest[0])]
    if len(rest) == 2:
        radical = sp.sqrt(sp.factor(rest[0] ** 2 - 4 * rest[1])).replace(sp.Abs, sp.Id)  # Both signs are taken.
        return [(-rest[0] + radical) / 2, (-rest[0] - radical) / 2]
    return [sp.CRootOf(factor.replace(factor.gen, _X), index) for index in range(len(rest))]


def _order(factor: sp.Poly) -> tuple[Any, ...]:
    """1 first, then numbers by falling modulus, then symbolic values."""
    coefficients = factor.all_coeffs()
    if not all(c.is_number for c in coefficients):
        return (2,)
    roots = np.roots(np.array(coefficients, dtype=float))
    return (coefficients != [1, -1], -np.abs(roots).max().round(12), -roots.real.max())
