"""What the powers of a matrix do: the least recurrence that they obey, the space that they span, and their closed form.

Exact numbers grow long with many states. So recurrences and spans are first found modulo a prime, where they stay
short. What is not 0 there is not 0 at all, and every other answer is confirmed exactly.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import echelon, over_field, to_sympy
from spectral._support.errors import InputError

MAX_STATES = 16
_MAX_DEGREE = 6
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
    sequence = [rows, step] if seen is None else [rows, step, seen]
    whole = math.prod(factors, start=sp.Poly(1, _X, domain=step.domain))
    least = _without_needless(whole, factors, _residues(*sequence) or sequence)
    if least != whole and not _obeys(least, *sequence):
        least = _without_needless(whole, factors, sequence)
    return [sp.expand(-coefficient) for coefficient in least.all_coeffs()[:0:-1]]


def invariant_span(row: DomainMatrix, matrices: Sequence[DomainMatrix]) -> DomainMatrix | None:
    """Return a basis of the span of `row` times every product of the matrices, or None if that is the whole space."""
    size = row.shape[1]
    if (residues := _residues(row, *matrices)) and _span(*residues).shape[0] == size:
        return None
    basis = _span(row, *matrices)
    return None if basis.shape[0] == size else basis


def _span(row: DomainMatrix, *matrices: DomainMatrix) -> DomainMatrix:
    basis, previous_rank = row, 0
    while previous_rank < basis.shape[0] < basis.shape[1]:
        previous_rank = basis.shape[0]
        basis, _ = echelon(basis.vstack(*(basis * matrix for matrix in matrices)))
    return basis


def _obeys(polynomial: sp.Poly, rows: DomainMatrix, step: DomainMatrix, seen: DomainMatrix | None = None) -> bool:
    """Return whether sum_k c_k v_k = 0, for the coefficients c of the polynomial."""
    coefficients = polynomial.rep.to_list()
    if step.domain.is_FF:
        coefficients = [_residue(coefficient, step.domain) for coefficient in coefficients]
    columns = _polynomial_times(coefficients, step.transpose(), rows.transpose())
    return bool((columns if seen is None else seen.transpose() * columns).is_zero_matrix)


def _without_needless(polynomial: sp.Poly, factors: Sequence[sp.Poly], sequence: list[DomainMatrix]) -> sp.Poly:
    """Return `polynomial` without each of its factors that the sequence can do without."""
    for factor in factors:
        shorter = polynomial.exquo(factor)
        if _obeys(shorter, *sequence):
            polynomial = shorter
    return polynomial


def _residues(*matrices: DomainMatrix) -> list[DomainMatrix] | None:
    """Return the matrices modulo the prime, or None if an entry is not rational or the prime divides a denominator."""
    field, residues = sp.GF(_PRIME), []
    for matrix in matrices:
        entries = matrix.to_list_flat()
        if not matrix.domain.is_QQ or not all(entry.denominator % _PRIME for entry in entries):
            return None
        residues.append(DomainMatrix.from_list_flat([_residue(x, field) for x in entries], matrix.shape, field))
    return [matrix.to_dense() for matrix in residues]


def _residue(number: Any, field: sp.FiniteField) -> Any:
    top, bottom = int(number.numerator % _PRIME), int(number.denominator % _PRIME)
    return field(top * pow(bottom, -1, _PRIME)) if top else field.zero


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
    limit, kind = (_MAX_DEGREE, "") if square.domain.is_QQ else (2, " in symbols or roots")
    if (degree := max(factor.degree() for factor in factors)) > limit:
        raise InputError(f"projectors{kind} are limited to eigenvalues of degree {limit}, and T has one of {degree}")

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
    higher_terms = (to_sympy(term) * root**j for j, term in enumerate(terms[1:], start=1))
    total = sum(higher_terms, to_sympy(terms[0]))
    return total.expand() if len(terms) == 2 and root.is_number else total


def _polynomial_times(coefficients: Sequence[Any], matrix: DomainMatrix, columns: DomainMatrix) -> DomainMatrix:
    """Return p(matrix) times the columns, for the coefficients of p from its highest power down.

    sympy's `eval_poly` fails over rational functions where a coefficient is 0.
    """
    first, *rest = coefficients or [matrix.domain.zero]
    result = columns.mul(first)
    for coefficient in rest:
        result = matrix * result + columns.mul(coefficient)
    return result


def _at(polynomial: sp.Poly, matrix: DomainMatrix) -> DomainMatrix:
    """Return the polynomial's value at the matrix."""
    identity = DomainMatrix.eye(matrix.shape, matrix.domain).to_dense()
    return _polynomial_times(polynomial.set_domain(matrix.domain).rep.to_list(), matrix, identity).to_dense()


def _roots(factor: sp.Poly) -> list[sp.Expr]:
    _, *rest = factor.all_coeffs()
    if len(rest) == 1:
        return [sp.expand(-rest[0])]
    if len(rest) == 2:
        discriminant = sp.factor(rest[0] ** 2 - 4 * rest[1])
        radical = sp.sqrt(discriminant).replace(sp.Abs, sp.Id)  # Both signs are taken.
        return [(-rest[0] + radical) / 2, (-rest[0] - radical) / 2]
    return [sp.CRootOf(factor.replace(factor.gen, sp.Symbol("x")), index) for index in range(len(rest))]


def _order(factor: sp.Poly) -> tuple[Any, ...]:
    """1 first, then numbers by falling modulus, then symbolic values."""
    coefficients = factor.all_coeffs()
    if not all(c.is_number for c in coefficients):
        return (2,)
    roots = np.roots(np.array(coefficients, dtype=float))
    modulus = np.abs(roots).max().round(12)
    return (coefficients != [1, -1], -modulus, -roots.real.max())
