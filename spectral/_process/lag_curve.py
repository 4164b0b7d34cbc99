"""The lag curve: what attention must write at each lag, in the fewest coordinates."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from spectral._algebra.exact import over_field, symbols_in, to_sympy
from spectral._numbers.reading import MAX_LAG, NumberLike, read_expression, read_integer
from spectral._numbers.writing import entry_texts, glance_text
from spectral._process.displays import rate_texts
from spectral._support.display import Block, Displayed
from spectral._support.errors import InputError
from spectral._support.wording import counted, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class LagCurve(Displayed):
    """The points p_k = p_0 C^k, for lags k >= 0 (Eq. 43 in general form).

    A factor's coordinates are those of its lag update G_k in the basis G_0, G_1, ..., as far as these are
    independent. A Mess3 factor has G_k = zeta^k G_0, so its one coordinate is zeta^k. A factor whose tokens
    say nothing about its state has none.

    Args:
        start: p_0, a sympy matrix of shape (1, coordinates).
        step: C, a sympy matrix of shape (coordinates, coordinates).

    Raises:
        InputError: If the shapes do not fit.

    Example:
        >>> quarter_turn = LagCurve(sp.ImmutableMatrix([[1, 0]]), sp.ImmutableMatrix([[0, 1], [-1, 0]]))
        >>> quarter_turn.point(2)
        Matrix([[-1, 0]])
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
        """Return the curve p_k = (zeta_1^k, ..., zeta_N^k), with 0^0 = 1 (Eq. 43).

        Args:
            eigenvalues: Real numbers or sympy symbols.

        Returns:
            The curve, with a coordinate for each.

        Raises:
            InputError: If one of them is not a real number.

        Example:
            >>> LagCurve.from_eigenvalues(["0.7", "-0.5"]).point(2)
            Matrix([[49/100, 1/4]])
        """
        values = [read_expression(value, []) for value in eigenvalues]
        return cls(sp.ImmutableMatrix.ones(1, len(values)), sp.ImmutableMatrix.diag(*values))

    @classmethod
    def direct_sum(cls, curves: Iterable["LagCurve"]) -> Self:
        """Return the curve of independent factors (Eq. 42).

        Args:
            curves: The curve of each factor.

        Returns:
            One curve with their coordinates side by side.

        Example:
            >>> LagCurve.direct_sum([LagCurve.from_eigenvalues([z]) for z in ("1/2", "1/3")]).eigenvalues
            (1/2, 1/3)
        """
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
        """Return the point p_k of one lag.

        Args:
            lag: A whole number k from 0 to 10,000. It may be a symbol where `eigenvalues` is not None.

        Returns:
            A row of shape (1, coordinates).

        Raises:
            InputError: If the lag is out of range, or is a symbol and the curve has no `eigenvalues`.

        Example:
            >>> LagCurve.from_eigenvalues([sp.Symbol("z")]).point(sp.Symbol("k"))
            Matrix([[z**k]])
        """
        lag = read_lag(lag)
        eigenvalues = self.eigenvalues
        if eigenvalues is not None:
            return sp.ImmutableMatrix(1, len(eigenvalues), [zeta**lag for zeta in eigenvalues])
        if not isinstance(lag, int):
            raise InputError("a symbolic lag needs one mode a factor; give a whole number")
        start, step = over_field(self.start, self.step)
        return to_sympy(start * step**lag)

    def plot(self, ax: "Axes | None" = None, max_lag: int = 12) -> "Axes":
        """Draw each coordinate of p_k against the lag k.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.
            max_lag: The last lag, from 1 to 10,000.

        Returns:
            The axes.

        Raises:
            InputError: If the curve has symbols, or the last lag is out of range.

        Example:
            >>> from matplotlib.figure import Figure
            >>> axes = LagCurve.from_eigenvalues([-0.5]).plot(Figure().add_subplot(), max_lag=2)
            >>> axes.lines[-1].get_ydata().tolist()
            [1.0, -0.5, 0.25]
        """
        from spectral._figures.lags import draw_lag_curve

        if symbols := symbols_in(self.start, self.step):
            names = ", ".join(sorted(map(str, symbols)))
            raise InputError(f"the lag curve is symbolic; give a value for {names}, with the process's subs")
        points, step = [np.array(self.start, dtype=float).ravel()], np.array(self.step, dtype=float)
        for _ in range(read_integer(max_lag, "max_lag", 1, MAX_LAG)):
            points.append(points[-1] @ step)
        labels = [f"eigenvalue {glance_text(zeta)}" for zeta in self.eigenvalues or ()]
        return draw_lag_curve(ax, np.array(points), labels or [f"coordinate {i}" for i in range(self.start.cols)])

    def to_json(self) -> dict[str, Any]:
        """Return `start` and `step`, with each entry as exact text.

        Example:
            >>> LagCurve.from_eigenvalues(["0.7"]).to_json()
            {'start': ['1'], 'step': [['7/10']]}
        """
        return {"start": entry_texts(self.start)[0], "step": entry_texts(self.step)}

    def _display(self) -> list[Block]:
        if not self.start.cols:
            return ["An empty lag curve: attention has nothing to add at any lag."]
        size = f"A lag curve with {counted(self.start.cols, 'coordinate')}"
        if self.eigenvalues is not None:
            return [f"{size}, each zeta^k at lag k, for zeta = {listing([*map(glance_text, self.eigenvalues)], 8)}."]
        rates = rate_texts(self.step)
        return [f"{size}. Its eigenvalues are {listing(rates, 8)}." if rates else f"{size}."]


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
