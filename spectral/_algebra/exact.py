"""Exact linear algebra over the field of a matrix's entries: the rationals, or rational functions."""

import math
from typing import Any

import sympy as sp
from sympy.polys.matrices import DomainMatrix


def over_field(*matrices: sp.MatrixBase) -> tuple[DomainMatrix, ...]:
    """The matrices over one field, in which arithmetic cancels and a test for zero is exact."""
    first, *rest = (DomainMatrix.from_Matrix(m, field=True, extension=True) for m in matrices)
    return first.unify(*rest, fmt="dense") if rest else (first.to_dense(),)


def to_sympy(matrix: DomainMatrix) -> sp.ImmutableMatrix:
    """A plain sympy matrix, with symbolic entries factored."""
    plain = matrix.to_Matrix()
    return sp.ImmutableMatrix(plain if matrix.domain.is_QQ else plain.applyfunc(sp.factor))


def tidy(matrix: sp.MatrixBase) -> sp.ImmutableMatrix:
    """`matrix` with every entry cancelled and factored."""
    return to_sympy(*over_field(matrix))


def recurrence(terms: list[DomainMatrix], factors: list[tuple[list[Any], int]]) -> list[sp.Expr]:
    """Coefficients a with v_r = sum_i a_i v_i, for the least r.

    `factors` are the irreducible factors, with their powers, of a polynomial that annihilates the terms. Leaving out
    those that are not needed keeps the numbers far shorter than elimination on the terms would.
    """
    field, x = terms[0].domain, sp.Dummy()
    polynomials = [sp.Poly.from_list(c, x, domain=field).monic() for c, power in factors for _ in range(power)]
    least = math.prod(polynomials, start=sp.Poly(1, x, domain=field))
    for factor in polynomials:
        shorter = least.exquo(factor)
        products = [term * c for term, c in zip(terms, reversed(shorter.rep.to_list()), strict=False)]
        if sum(products[1:], products[0]).is_zero_matrix:
            least = shorter
    return [sp.expand(-coefficient) for coefficient in least.all_coeffs()[:0:-1]]


def echelon(matrix: DomainMatrix) -> tuple[DomainMatrix, tuple[int, ...]]:
    """The reduced rows that are not 0, and their pivots. Over the rationals this method is python-flint's."""
    reduced, pivots = matrix.rref(method="GJ_dense" if matrix.domain.is_QQ else "auto")
    return reduced[: len(pivots), :].to_dense(), pivots
