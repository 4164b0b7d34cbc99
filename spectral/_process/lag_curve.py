"""The lag curve: what attention must write at each lag, in the fewest coordinates."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import sympy as sp

from spectral._algebra.exact import over_field, to_sympy
from spectral._numbers.reading import MAX_LAG, read_expression, read_integer
from spectral._support.errors import InputError


@dataclass(frozen=True)
class LagCurve:
    """The points p_k = p_0 C^k, for lags k >= 0 (Eq. 43 in general form).

    A factor's coordinates are those of its lag update G_k in the basis G_0, G_1, ..., as far as these are
    independent. A Mess3 factor has G_k = zeta^k G_0, so its one coordinate is zeta^k. A factor whose tokens
    say nothing about its state has none.

    >>> LagCurve.from_eigenvalues(["0.7", "-0.5"]).point(2)
    Matrix([[49/100, 1/4]])
    """

    start: sp.ImmutableMatrix
    """p_0, of shape (1, coordinates)."""
    step: sp.ImmutableMatrix
    """C, of shape (coordinates, coordinates)."""

    def __post_init__(self) -> None:
        if self.start.rows != 1 or self.step.shape != (self.start.cols,) * 2:
            raise InputError(f"a start of shape {self.start.shape} does not fit a step of {self.step.shape}")

    @classmethod
    def from_eigenvalues(cls, eigenvalues: Iterable[object]) -> Self:
        """p_k = (zeta_1^k, ..., zeta_N^k), with 0^0 = 1 (Eq. 43)."""
        values = [read_expression(value, []) for value in eigenvalues]
        return cls(sp.ImmutableMatrix.ones(1, len(values)), sp.ImmutableMatrix.diag(*values))

    @classmethod
    def direct_sum(cls, curves: Iterable["LagCurve"]) -> Self:
        """The curve of independent factors: their coordinates side by side (Eq. 42)."""
        parts = [curve for curve in curves if curve.start.cols]
        start = [entry for curve in parts for entry in curve.start]
        step = sp.ImmutableMatrix.diag(*(curve.step for curve in parts))
        return cls(sp.ImmutableMatrix(1, len(start), start), step)

    @property
    def eigenvalues(self) -> tuple[sp.Expr, ...] | None:
        """The zeta of each coordinate if the curve has the form of Eq. 43, else None."""
        if any(i != j for i, j in self.step.todok()) or any(entry != 1 for entry in self.start):
            return None
        return tuple(self.step[i, i] for i in range(self.step.rows))

    def point(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """p_k, of shape (1, coordinates). The lag may be a symbol where `eigenvalues` is not None."""
        lag = read_lag(lag)
        eigenvalues = self.eigenvalues
        if eigenvalues is not None:
            return sp.ImmutableMatrix(1, len(eigenvalues), [zeta**lag for zeta in eigenvalues])
        if not isinstance(lag, int):
            raise InputError("a symbolic lag needs one mode a factor; give a whole number")
        start, step = over_field(self.start, self.step)
        return to_sympy(start * step**lag)


def curve_of_recurrence(coefficients: list[sp.Expr]) -> LagCurve:
    """The curve with p_r = sum_i a_i p_i, whose first r points are the unit vectors."""
    rank = len(coefficients)
    step = sp.ImmutableMatrix(rank, rank, lambda i, j: coefficients[j] if i == rank - 1 else int(j == i + 1))
    return LagCurve(sp.ImmutableMatrix(1, rank, lambda _, j: int(j == 0)), step)


def read_lag(lag: object) -> int | sp.Expr:
    """A lag within the limit, or a symbolic one as it is."""
    if isinstance(lag, sp.Expr) and lag.free_symbols:
        return lag
    return read_integer(lag, "lag", 0, MAX_LAG)
