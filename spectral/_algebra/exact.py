"""Exact linear algebra over the field of a matrix's entries, and what a transition matrix does in the long run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.fields import FracElement
from sympy.polys.matrices import DomainMatrix

from spectral._support import Floats


def is_rational(matrix: sp.MatrixBase) -> bool:
    """Return whether every entry is rational. Where that is so, sympy knows it without looking at them."""
    domain = matrix.to_DM().domain
    return bool(domain.is_QQ or domain.is_ZZ)


def symbols_in(*matrices: sp.MatrixBase | None) -> frozenset[sp.Symbol]:
    """Return the symbols in the matrices."""
    return frozenset().union(*(m.free_symbols for m in matrices if m is not None and not is_rational(m)))


def over_field(*matrices: sp.MatrixBase) -> tuple[DomainMatrix, ...]:
    """Return the matrices over one field, in which arithmetic cancels and a test for zero is exact."""
    if all(map(is_rational, matrices)):
        return tuple(matrix.to_DM(sp.QQ).to_dense() for matrix in matrices)
    entries = [entry for matrix in matrices for entry in matrix]
    field, elements = sp.construct_domain(entries, field=True, extension=True)
    remaining = iter(elements)
    return tuple(
        DomainMatrix.from_list_flat([next(remaining) for _ in matrix], matrix.shape, field) for matrix in matrices
    )


def to_sympy(matrix: DomainMatrix) -> sp.ImmutableMatrix:
    """Return a plain sympy matrix, with symbolic entries factored."""
    field = matrix.domain
    if field.is_FractionField and (field.domain.is_ZZ or field.domain.is_QQ):
        return sp.ImmutableMatrix(*matrix.shape, [*map(_factored, matrix.to_list_flat())])
    plain = matrix.to_Matrix()
    return sp.ImmutableMatrix(plain if field.is_Numerical else plain.applyfunc(sp.factor))


def _factored(fraction: FracElement) -> sp.Expr:
    """Return what `sympy.factor` does for a rational function. In several symbols, python-flint is far faster."""
    from flint import fmpq, fmpq_mpoly_ctx

    ring = fraction.field.ring
    context = fmpq_mpoly_ctx.get(("x", ring.ngens), "lex")
    constant, powers = sp.S.One, []
    for polynomial, sign in ((fraction.numer, 1), (fraction.denom, -1)):
        terms = {exponents: fmpq(int(x.numerator), int(x.denominator)) for exponents, x in polynomial.items()}
        content, factors = context.from_dict(terms).factor()
        constant *= sp.Rational(int(content.p), int(content.q)) ** sign
        for factor, power in factors:
            whole_terms = {tuple(map(int, exponents)): int(x) for exponents, x in factor.terms()}
            powers.append(ring.from_dict(whole_terms).as_expr() ** (sign * int(power)))
    product = sp.Mul(*powers)
    if product.is_Add and abs(constant) != 1:
        return sp.Mul(constant, product, evaluate=False)  # sympy would multiply a single bracket out.
    return constant * product


def of_fractions(entries: np.ndarray) -> DomainMatrix:
    """Return a table of Python's fractions as a matrix over the rationals. This is the fast way into sympy."""
    rationals = [sp.QQ(entry.numerator, entry.denominator) for entry in entries.flat]
    return DomainMatrix.from_list_flat(rationals, entries.shape, sp.QQ).to_dense()


def to_floats(matrix: DomainMatrix) -> Floats:
    """Return the nearest floats to a matrix of numbers."""
    if not matrix.domain.is_QQ:
        return np.array(matrix.to_Matrix(), dtype=float)
    return np.array([[int(x.numerator) / int(x.denominator) if x else 0.0 for x in row] for row in matrix.to_list()])


def tidy(matrix: sp.MatrixBase) -> sp.ImmutableMatrix:
    """Return `matrix` with every entry cancelled and factored."""
    return to_sympy(*over_field(matrix))


def total(matrix: DomainMatrix) -> Any:
    """Return the sum of the entries, as an element of their field."""
    return sum(matrix.to_list_flat(), matrix.domain.zero)


def divided(matrix: DomainMatrix, divisor: Any) -> DomainMatrix:
    """Return `matrix` divided by an element of its field."""
    return matrix.mul(matrix.domain.one / divisor)


def echelon(matrix: DomainMatrix) -> tuple[DomainMatrix, tuple[int, ...]]:
    """Return the reduced rows that are not 0, and their pivots. Over the rationals this method is python-flint's."""
    reduced, pivots = matrix.rref(method="GJ_dense" if matrix.domain.is_QQ or matrix.domain.is_FF else "auto")
    return reduced[: len(pivots), :].to_dense(), pivots


def fixed_rows(transition: DomainMatrix) -> DomainMatrix:
    """Return a basis of the rows v with v T = v. For the columns that T fixes, give its transpose."""
    identity = DomainMatrix.eye(transition.shape[0], transition.domain).to_dense()
    balance = (transition - identity).transpose()
    if balance.is_zero_matrix:
        return identity
    reduced, pivots = echelon(balance)
    return reduced.nullspace_from_rref(pivots).to_dense()


def long_run_projector(transition: DomainMatrix) -> DomainMatrix | None:
    """Return the projector onto the eigenvalue 1, or None if that is defective. It gives a start's Cesaro limit."""
    left, right = fixed_rows(transition), fixed_rows(transition.transpose()).transpose()
    overlap = left * right
    return right * overlap.inv() * left if overlap.det() else None


def closed_classes(matrices: Sequence[sp.ImmutableMatrix]) -> list[list[int]]:
    """Return the sets of states that reach each other and nothing else, by the entries of any token's matrix."""
    moves = np.zeros(matrices[0].shape, dtype=bool)
    for matrix in matrices:
        for source, successors in matrix.to_DM().to_dod().items():
            moves[source, list(successors)] = True
    if (moves | np.eye(len(moves), dtype=bool)).all():  # The usual case needs no graph, and scipy is slow to load.
        return [list(range(len(moves)))]
    from scipy.sparse.csgraph import connected_components

    count, component = connected_components(moves, connection="strong")
    sources, targets = np.nonzero(moves)
    leaking = component[sources[component[sources] != component[targets]]]
    return sorted(np.flatnonzero(component == label).tolist() for label in range(count) if label not in leaking)
