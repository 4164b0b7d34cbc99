"""Exact linear algebra over the field of a matrix's entries: the rationals, or rational functions."""

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._errors import InputError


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


def spectral_projectors(matrix: sp.MatrixBase) -> dict[sp.Expr, sp.ImmutableMatrix]:
    """The projector onto each eigenspace along the others: R (L R)^-1 L, from right and left eigenvectors."""
    (square,) = over_field(matrix)
    field = square.domain
    identity = DomainMatrix.eye(square.shape[0], field).to_dense()
    projectors = {}
    for coefficients, multiplicity in square.charpoly_factor_list():
        if len(coefficients) > 2:
            raise InputError("projectors need eigenvalues that are rational in the entries of T")
        eigenvalue = -coefficients[1] / coefficients[0]
        shifted = square - identity * eigenvalue
        right, left = shifted.nullspace().transpose(), shifted.transpose().nullspace()
        if left.shape[0] < multiplicity:
            raise InputError(f"projectors need a diagonalisable T; {field.to_sympy(eigenvalue)} is defective")
        projectors[sp.expand(field.to_sympy(eigenvalue))] = to_sympy(right * (left * right).inv() * left)
    return dict(sorted(projectors.items(), key=lambda item: _eigenvalue_order(item[0])))


def recurrence(vectors: list[sp.MatrixBase]) -> list[sp.Expr]:
    """Coefficients a with v_r = sum_i a_i v_i, for the first v_r that depends on those before it."""
    (columns,) = over_field(sp.Matrix.hstack(*(v.reshape(len(v), 1) for v in vectors)))
    reduced, pivots = columns.rref()
    rank = len(pivots)
    return [sp.expand(entry) for entry in reduced.to_Matrix()[:rank, rank]]


def _eigenvalue_order(eigenvalue: sp.Expr) -> tuple[int, sp.Expr, sp.Expr]:
    """Numbers by falling modulus, so that 1 leads; then symbolic values."""
    return (0, -abs(eigenvalue), -eigenvalue) if eigenvalue.is_number else (1, sp.S.Zero, sp.S.Zero)
