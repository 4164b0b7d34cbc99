"""The lag curve: what attention must write at each lag, in the fewest coordinates."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from spectral._algebra.exact import over_field, symbols_in, to_sympy
from spectral._algebra.powers import irreducible_factors
from spectral._figures.beliefs import draw_lag_curve
from spectral._numbers.reading import MAX_LAG, NumberLike, read_expression, read_integer
from spectral._numbers.writing import entry_texts, glance_text
from spectral._support import Displayed, Document, counted, listing
from spectral._support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_FACTORED_MODES = 16


@dataclass(frozen=True)
class LagCurve(Displayed):
    """The points p_k = p_0 C^k, for lags k >= 0 (Eq. 43 in general form).

    A factor's coordinates are those of its lag update G_k in the basis G_0, G_1, ..., as far as these are
    independent. A Mess3 factor has G_k = zeta^k G_0, so its one coordinate is zeta^k. A factor whose tokens
    say nothing about its state has none.
    """

    start: sp.ImmutableMatrix
    """p_0, of shape (1, coordinates)."""
    step: sp.ImmutableMatrix
    """C, of shape (coordinates, coordinates)."""

    def __post_init__(self) -> None:
        if self.start.rows != 1 or self.step.shape != (self.start.cols,) * 2:
            raise InputError(f"a start of shape {self.start.shape} does not fit a step of {self.step.shape}")

    @classmethod
    def from_eigenvalues(cls, eigenvalues: Iterable[NumberLike]) -> Self:
        """Return the curve p_k = (zeta_1^k, ..., zeta_N^k) of real or symbolic eigenvalues, with 0^0 = 1 (Eq. 43)."""
        values = [read_expression(value, []) for value in eigenvalues]
        return cls(sp.ImmutableMatrix.ones(1, len(values)), sp.ImmutableMatrix.diag(*values))

    @classmethod
    def direct_sum(cls, curves: Iterable["LagCurve"]) -> Self:
        """Return the curves of independent factors as one, with their coordinates side by side (Eq. 42)."""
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
        """Return the row p_k of a lag from 0 to 10,000. The lag may be a symbol where `eigenvalues` is not None."""
        lag = read_lag(lag)
        eigenvalues = self.eigenvalues
        if eigenvalues is not None:
            return sp.ImmutableMatrix(1, len(eigenvalues), [zeta**lag for zeta in eigenvalues])
        if not isinstance(lag, int):
            raise InputError("a symbolic lag needs one mode a factor; give a whole number")
        start, step = over_field(self.start, self.step)
        return to_sympy(start * step**lag)

    def plot(self, ax: "Axes | None" = None, max_lag: int = 12) -> "Axes":
        """Return the axes `ax`, or new ones, with each coordinate of p_k against the lags up to `max_lag`."""
        if symbols := symbols_in(self.start, self.step):
            names = ", ".join(sorted(map(str, symbols)))
            raise InputError(f"the lag curve is symbolic; give a value for {names}, with the process's subs")
        points, step = [np.array(self.start, dtype=float).ravel()], np.array(self.step, dtype=float)
        for _ in range(read_integer(max_lag, "max_lag", 1, MAX_LAG)):
            points.append(points[-1] @ step)
        labels = [rf"$\zeta = {float(zeta):.4g}$" for zeta in self.eigenvalues or ()]
        return draw_lag_curve(ax, np.array(points), labels or [f"coordinate {i}" for i in range(self.start.cols)])

    def to_json(self) -> dict[str, Any]:
        """Return p_0 as `start`, and the rows of C as `step`, with each entry as exact text."""
        return {"start": entry_texts(self.start)[0], "step": entry_texts(self.step)}

    def _document(self) -> Document:
        if not self.start.cols:
            return Document(["An empty lag curve: attention has nothing to add at any lag."])
        size, rates = f"A lag curve with {counted(self.start.cols, 'coordinate')}.", rate_texts(self.step)
        return Document([f"{size} Its eigenvalues are {listing(rates, 8)}." if rates else size])


def curve_of_recurrence(coefficients: list[sp.Expr]) -> LagCurve:
    """Return the curve with p_r = sum_i a_i p_i, whose first r points are the unit vectors."""
    rank = len(coefficients)
    step = sp.ImmutableMatrix(rank, rank, lambda i, j: coefficients[j] if i == rank - 1 else int(j == i + 1))
    return LagCurve(sp.ImmutableMatrix(1, rank, lambda _, j: int(j == 0)), step)


def read_lag(lag: NumberLike) -> int | sp.Expr:
    """Return a lag within the limit, or a symbolic one as it is."""
    if isinstance(lag, sp.Expr) and lag.free_symbols:
        return lag
    return read_integer(lag, "lag", 0, MAX_LAG)


def rate_texts(step: sp.ImmutableMatrix) -> list[str]:
    """Return the distinct eigenvalues of a step in a few digits each, or nothing if that would be slow."""
    if step.is_diagonal():
        return [glance_text(rate) for rate in dict.fromkeys(step[i, i] for i in range(step.rows))]
    if step.rows > _MAX_FACTORED_MODES:
        return []
    texts = []
    for factor in dict.fromkeys(irreducible_factors(*over_field(step))):
        coefficients = factor.all_coeffs()
        if factor.degree() == 1:
            texts.append(glance_text(sp.expand(-coefficients[1])))
        elif all(coefficient.is_number for coefficient in coefficients):
            texts += [_pair_text(root) for root in np.roots(np.array(coefficients, dtype=float)) if root.imag >= 0]
        else:
            texts.append(f"the {factor.degree()} roots of {glance_text(factor.as_expr(sp.Symbol('lambda')))}")
    return texts


def _pair_text(root: complex) -> str:
    """Return a number together with its conjugate."""
    if not root.imag:
        return f"{root.real:.4g}"
    return f"{root.real:.4g} ± {root.imag:.4g}i" if abs(root.real) > 1e-12 * root.imag else f"±{root.imag:.4g}i"
