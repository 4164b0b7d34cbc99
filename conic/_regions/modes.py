"""The modes of one factor in one case: the roots of the minimal polynomial of its lag points.

Small matrices of polynomials are held in numpy arrays.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from conic._regions.signs.cases import Case
from conic._regions.signs.polynomials import (
    NEGATIVE,
    NON_NEGATIVE,
    NON_ZERO,
    ONE,
    RING,
    UNKNOWN,
    Polynomial,
    Term,
    coefficients,
)
from conic._regions.symbols import Ratio, Symbols, is_plain
from conic._regions.writing import all_of
from spectral import InputError, LagCurve, Process
from spectral._shared import has_own_start

MAX_COORDINATES = 6
_INSTEAD = "conic.solve, or conic-hmin without --regions, counts the heads at any one value of the symbols"
Matrix: TypeAlias = NDArray[np.object_]
Factor: TypeAlias = Callable[[Case], list[Ratio] | None]
"""Gives the modes in one case, each as often as it is a root, or None if there is no count in that case."""
X = RING.gen(UNKNOWN)


def eigenvalue_factor(eigenvalue: sp.Expr, symbols: Symbols) -> Factor:
    """Return the factor of one real eigenvalue, whose modulus must be at most 1."""
    known_roots = len(symbols.radicands)
    mode = symbols.read(eigenvalue)
    radicands = symbols.radicands[known_roots:]
    margins = [Ratio(ONE).plus(mode, sign).signed for sign in (1, -1)]
    for margin in filter(is_plain, margins):
        symbols.require(margin, NON_NEGATIVE)

    def modes(case: Case) -> list[Ratio] | None:
        if any(case.has_sign(radicand, NEGATIVE) for radicand in radicands):
            raise InputError(
                f"the eigenvalue {eigenvalue} is complex for some values of its symbols, and regions need real "
                "eigenvalues; declare the symbols' signs, or give the square root a symbol of its own"
            )
        return [mode] if all(case.has_sign(margin, NON_NEGATIVE) for margin in margins) else None

    return modes


def curve_factor(curve: LagCurve, name: str, symbols: Symbols) -> Factor:
    if (size := curve.start.cols) > MAX_COORDINATES:
        raise InputError(f"{name} has {size} modes, and regions are limited to {MAX_COORDINATES} a factor")
    (start,), _ = read_matrices([curve.start], symbols)
    (step,), scale = read_matrices([curve.step], symbols)
    return _Sequence(start, step, scale, characteristic_polynomial(step), name, symbols).modes


class ProcessFactor:
    """A process with symbols. Its matrices are held times `_scale`, which clears their fractions."""

    def __init__(self, process: Process, symbols: Symbols) -> None:
        self._process, self._symbols = process, symbols
        self._matrices, self._scale = read_matrices(process.matrices, symbols)
        self._transition = self._matrices.sum(axis=0)
        (self._normaliser,), _ = read_matrices([process.normaliser], symbols)
        # An update has mass 0, so one eigenvalue 1 is never among its modes.
        self._polynomial, _ = divided_by_root(characteristic_polynomial(self._transition), self._scale)
        start = process.start if has_own_start(process) else process.normaliser.T
        (self._start,), start_scale = read_matrices([start], symbols)
        self._sequence, self._long_run = cache(self._updates), cache(self._find_long_run)

        if not process.generalised:
            for entry in [*times(self._scale, self._matrices).flat, *times(start_scale, self._start).flat]:
                symbols.require(entry, NON_NEGATIVE)
        if not has_own_start(process):  # Then the stationary distribution must be unique.
            symbols.require(divided_by_root(self._polynomial, self._scale)[1], NON_ZERO)

    def modes(self, case: Case) -> list[Ratio] | None:
        repeats = 0
        while case.is_zero(divided_by_root(self._without_ones(repeats), self._scale)[1]):
            repeats += 1
        tokens = range(len(self._matrices))
        if not self._process.generalised:
            return self._sequence(repeats, tuple(tokens)).modes(case)
        # Only here can 1 be defective, a probability be negative, or a token of probability 0 have weight on a state.
        identity = times(ONE, np.eye(len(self._transition), dtype=int))
        if not case.are_zero(applied(identity, [self._without_ones(repeats), X - self._scale], self._transition).flat):
            return None
        row = self._long_run(repeats)
        total = case.sign(self._mass(row) * self._scale)
        signs = [total * case.sign(self._mass(row @ matrix)) for matrix in self._matrices]
        if total == 0 or -1 in signs:
            return None
        return self._sequence(repeats, tuple(token for token in tokens if signs[token])).modes(case)

    def _without_ones(self, repeats: int) -> Polynomial:
        """Return the characteristic polynomial without its roots 1, in a case with so many besides the first."""
        polynomial = self._polynomial
        for _ in range(repeats):
            polynomial, _ = divided_by_root(polynomial, self._scale)
        return polynomial

    def _find_long_run(self, repeats: int) -> Matrix:
        """Return a multiple of pi: the start with every other mode removed. It is 0 nowhere in such a case."""
        row = applied(self._start, [self._without_ones(repeats)], self._transition)
        common = reduce(Polynomial.gcd, row.flat)
        return np.frompyfunc(lambda entry: entry / common, 1, 1)(row)

    def _mass(self, row: Matrix) -> Polynomial:
        return (row @ self._normaliser)[0, 0]

    def _updates(self, repeats: int, tokens: tuple[int, ...]) -> "_Sequence":
        """Return the sequence of the g(x) T^k, with each g(x) multiplied by whatever clears its fractions."""
        before = self._long_run(repeats)
        afters = [before @ self._matrices[token] for token in tokens]
        rows = np.vstack([times(self._mass(before), after) - times(self._mass(after), before) for after in afters])
        return _Sequence(rows, self._transition, self._scale, self._polynomial, self._process.name, self._symbols)


class _Sequence:
    """The matrices rows (step / scale)^k. Put in for X, `step` makes rows times `polynomial` 0."""

    def __init__(
        self, rows: Matrix, step: Matrix, scale: Polynomial, polynomial: Polynomial, name: str, symbols: Symbols
    ) -> None:
        self._scale, self._name, self._symbols = scale, name, symbols
        self._factors = [factor for factor, power in Term.of(polynomial).factored[1] for _ in range(power)]
        self._entries = cache(lambda factors: list(applied(rows, [each.polynomial for each in factors], step).flat))

    def modes(self, case: Case) -> list[Ratio]:
        """Return the roots that the sequence cannot do without. Two that meet both stay only in a Jordan block."""
        factors = self._needed(self._factors, case)
        if any(_degree(factor) > 1 for factor in factors):
            factors = self._needed([part for factor in factors for part in self._split(factor, case)], case)
        roots = [coefficients(factor.polynomial, UNKNOWN) for factor in factors]
        return [Ratio(-constant / slope, self._scale) for constant, slope in roots]

    def _needed(self, factors: list[Term], case: Case) -> list[Term]:
        """Return the factors left after dropping, from the highest degree down, each that the others make needless."""
        needed = list(factors)
        for factor in sorted(factors, key=_degree, reverse=True):
            others = list(needed)
            others.remove(factor)
            if case.are_zero(self._entries(tuple(others))):
                needed = others
            elif _degree(factor) > 2:
                raise InputError(
                    f"{_degree(factor)} eigenvalues of {self._name} have no real closed form, which regions need: they "
                    f"are the roots of a polynomial that does not factor. Instead, {_INSTEAD}"
                )
        return needed

    def _split(self, factor: Term, case: Case) -> list[Term]:
        """Return the linear factors of one of degree 1 or 2."""
        if _degree(factor) == 1:
            return [factor]
        constant, middle, leading = coefficients(factor.polynomial, UNKNOWN)
        discriminant = middle**2 - 4 * leading * constant
        if case.has_sign(discriminant, NEGATIVE):
            sides = {term: signs for term, signs in case.conditions.items() if signs != NON_ZERO}
            where = f", for example where {all_of(self._symbols.relations(sides))}" if sides else ""
            raise InputError(
                f"two eigenvalues of {self._name} have no real closed form, which regions need: they are complex"
                f"{where}. Instead, {_INSTEAD}"
            )
        root = self._symbols.square_root(discriminant)
        return [Term.of(2 * leading * X + middle + sign * root) for sign in (1, -1)]


def _degree(factor: Term) -> int:
    return int(factor.polynomial.degrees()[UNKNOWN])


def read_matrices(matrices: Sequence[sp.MatrixBase], symbols: Symbols) -> tuple[Matrix, Polynomial]:
    """Return the matrices, stacked, times the common denominator of their entries, and that denominator."""
    ratios = [symbols.read(entry) for matrix in matrices for entry in matrix]
    if not all(is_plain(ratio.top) for ratio in ratios):
        raise InputError("a process has irrational entries; H_min is solved for rational ones")
    common = reduce(lambda left, right: left * right / left.gcd(right), (ratio.bottom for ratio in ratios), ONE)
    entries = np.empty(len(ratios), dtype=object)
    for index, (top, bottom) in enumerate(ratios):
        entries[index] = top * common / bottom
    return entries.reshape(len(matrices), *matrices[0].shape), common


def times(number: Polynomial, matrix: Matrix) -> Matrix:
    return np.frompyfunc(lambda entry: number * entry, 1, 1)(matrix)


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
