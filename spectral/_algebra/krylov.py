"""What the powers of matrices do to a few rows: the least recurrence that they obey, and the space that they span.

Exact numbers grow long with many states. So each question is first put modulo a prime, where they stay short. What is
not 0 there is not 0 at all, and every other answer is confirmed exactly.
"""

import math
from collections.abc import Sequence

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import echelon, polynomial_times
from spectral._support.errors import InputError

_PRIME = 2**61 - 1
_X = sp.Dummy("x")


def irreducible_factors(matrix: DomainMatrix) -> list[sp.Poly]:
    """Return the monic irreducible factors of the characteristic polynomial, each as often as it divides it."""
    if matrix.domain.is_EX:
        raise InputError(
            "eigenvalues cannot be found for entries that mix symbols or pi with roots, or two functions of one "
            "symbol, as in sqrt(2)*a or sin(t)*cos(t); write a symbol of its own for each such part"
        )
    return [
        sp.Poly.from_list(coefficients, _X, domain=matrix.domain).monic()
        for coefficients, power in matrix.charpoly_factor_list()
        for _ in range(power)
    ]


def least_recurrence(
    rows: DomainMatrix, step: DomainMatrix, factors: Sequence[sp.Poly], seen: DomainMatrix | None = None
) -> list[sp.Expr]:
    """Return the coefficients a of v_r = sum_i a_i v_i for the least r, where v_k = rows step^k seen.

    `factors` are the irreducible factors of some recurrence that holds. Leaving out those that are not needed keeps the
    numbers far shorter than elimination on the v_k would.
    """
    exact = _Sequence(rows, step, seen)
    whole = math.prod(factors, start=sp.Poly(1, _X, domain=step.domain))
    try:
        least = exact.modulo_prime().without_needless(whole, factors)
    except _NoResidueError:
        least = None
    if least is None or (least != whole and not exact.obeys(least)):
        least = exact.without_needless(whole, factors)
    return [sp.expand(-coefficient) for coefficient in least.all_coeffs()[:0:-1]]


def invariant_span(row: DomainMatrix, matrices: Sequence[DomainMatrix]) -> DomainMatrix | None:
    """Return a basis of the span of `row` times every product of the matrices, or None if that is the whole space."""
    size = row.shape[1]
    try:
        if _span(_residues(row), [_residues(matrix) for matrix in matrices]).shape[0] == size:
            return None
    except _NoResidueError:
        pass
    basis = _span(row, matrices)
    return None if basis.shape[0] == size else basis


def _span(row: DomainMatrix, matrices: Sequence[DomainMatrix]) -> DomainMatrix:
    basis, previous_rank = row, 0
    while previous_rank < basis.shape[0] < basis.shape[1]:
        previous_rank = basis.shape[0]
        basis, _ = echelon(basis.vstack(*(basis * matrix for matrix in matrices)))
    return basis


class _Sequence:
    """The matrices v_k = rows step^k seen."""

    def __init__(self, rows: DomainMatrix, step: DomainMatrix, seen: DomainMatrix | None) -> None:
        self._rows, self._step, self._seen = rows, step, seen

    def modulo_prime(self) -> "_Sequence":
        seen = None if self._seen is None else _residues(self._seen)
        return _Sequence(_residues(self._rows), _residues(self._step), seen)

    def obeys(self, polynomial: sp.Poly) -> bool:
        """Return whether sum_k c_k v_k = 0, for the coefficients c of the polynomial."""
        coefficients = DomainMatrix([polynomial.rep.to_list()], (1, polynomial.degree() + 1), polynomial.domain)
        if self._step.domain.is_FF:
            coefficients = _residues(coefficients)
        columns = polynomial_times(coefficients.to_list_flat(), self._step.transpose(), self._rows.transpose())
        return bool((columns if self._seen is None else self._seen.transpose() * columns).is_zero_matrix)

    def without_needless(self, polynomial: sp.Poly, factors: Sequence[sp.Poly]) -> sp.Poly:
        """Return `polynomial` without each of its factors that the sequence can do without."""
        for factor in factors:
            shorter = polynomial.exquo(factor)
            if self.obeys(shorter):
                polynomial = shorter
        return polynomial


class _NoResidueError(Exception):
    """An entry is not rational, or the prime divides its denominator."""


def _residues(matrix: DomainMatrix) -> DomainMatrix:
    if not matrix.domain.is_QQ:
        raise _NoResidueError
    field, residues = sp.GF(_PRIME), []
    for entry in matrix.to_list_flat():
        if not (denominator := int(entry.denominator % _PRIME)):
            raise _NoResidueError
        residues.append(field(int(entry.numerator % _PRIME) * pow(denominator, -1, _PRIME)) if entry else field.zero)
    return DomainMatrix.from_list_flat(residues, matrix.shape, field).to_dense()
