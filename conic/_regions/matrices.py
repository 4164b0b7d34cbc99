"""Small matrices of polynomials, held in numpy arrays."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from conic._regions.signs.polynomials import ONE, PARAMETERS, RING, UNKNOWN, Polynomial, coefficients, variables_of
from conic._regions.symbols import Symbols
from spectral import InputError

Matrix: TypeAlias = NDArray[np.object_]

X = RING.gen(UNKNOWN)


def read_matrices(matrices: Sequence[sp.MatrixBase], symbols: Symbols) -> tuple[Matrix, Polynomial]:
    """Return the matrices, stacked, times the common denominator of their entries, and that denominator."""
    ratios = [symbols.read(entry) for matrix in matrices for entry in matrix]
    if not all(variables_of(ratio.top).issubset(PARAMETERS) for ratio in ratios):
        raise InputError("a process has irrational entries; H_min is solved for rational ones")
    common = reduce(lambda left, right: left * right / left.gcd(right), (ratio.bottom for ratio in ratios), ONE)
    entries = np.empty(len(ratios), dtype=object)
    for index, (top, bottom) in enumerate(ratios):
        entries[index] = top * common / bottom
    return entries.reshape(len(matrices), *matrices[0].shape), common


def times(number: Polynomial, matrix: Matrix) -> Matrix:
    """Return number * matrix."""
    return np.frompyfunc(lambda entry: number * entry, 1, 1)(matrix)


def without_common_factor(matrix: Matrix) -> Matrix:
    """Return a matrix that is not 0 divided by the greatest common divisor of its entries."""
    common = reduce(Polynomial.gcd, matrix.flat)
    return np.frompyfunc(lambda entry: entry / common, 1, 1)(matrix)


def characteristic_polynomial(matrix: Matrix) -> Polynomial:
    """Return det(X - matrix), from the traces of the powers by Newton's identities."""
    traces, found, power = [], [ONE], matrix
    for degree in range(1, len(matrix) + 1):
        traces.append(power.trace())
        found.append(-sum(trace * earlier for trace, earlier in zip(traces, reversed(found), strict=True)) / degree)
        power = power @ matrix
    return sum(coefficient * X**degree for degree, coefficient in enumerate(reversed(found)))


def applied(rows: Matrix, factors: Sequence[Polynomial], matrix: Matrix) -> Matrix:
    """Return rows times f(matrix), where f is the product of these polynomials in X."""
    *lower, leading = coefficients(math.prod(factors, start=ONE), UNKNOWN)
    result = times(leading, rows)
    for coefficient in reversed(lower):
        result = result @ matrix + times(coefficient, rows)
    return result


def divided_by_root(polynomial: Polynomial, root: Polynomial) -> tuple[Polynomial, Polynomial]:
    """Return the quotient by X - root, and the remainder, which is the value at the root."""
    quotient = value = RING.constant(0)
    for coefficient in reversed(coefficients(polynomial, UNKNOWN)):
        quotient, value = quotient * X + value, value * root + coefficient
    return quotient, value
