"""What the results of the measurements share: their way into JSON, a notebook and a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from spectral._support import Column, Displayed, Floats, Table, blocks_text, given_or_new_axes

_TABLE_LAGS = 9


class Result(Displayed):
    """A measurement. It is a dataclass, which prints as a sentence or two and a short table."""

    def to_json(self) -> dict[str, Any]:
        """Return the numbers as lists under the names of the attributes, with None where one is undefined.

        >>> import conic, empirical
        >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=4)
        >>> list(empirical.measure.qk_interventions(model, [0.7]).to_json())
        ['tokens', 'positions', 'within_lag']
        """
        return plain(self._numbers())

    def __repr__(self) -> str:
        return blocks_text(self._display())

    def _numbers(self) -> dict[str, Any]:
        return asdict(self)  # type: ignore[call-overload]


class Plotted(Result):
    """A measurement with a figure."""

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw this result, as the report does.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.

        Returns:
            The axes.

        >>> from matplotlib.figure import Figure
        >>> import conic, empirical
        >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=4)
        >>> empirical.measure.raw_attention(model, [0.7]).plot(Figure().add_subplot()).get_xlabel()
        'lag'
        """
        axes = given_or_new_axes(ax)
        self._draw(axes)
        return axes

    def _draw(self, axes: Axes) -> None:
        raise NotImplementedError


class PlottedByFactor(Result):
    """A measurement with a figure for each factor."""

    def plot(self, ax: Axes | None = None, factor: int = 0) -> Axes:
        """Draw this result for one factor, as the report does.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.
            factor: Which factor, counted from 0.

        Returns:
            The axes.

        Raises:
            IndexError: If there is no such factor.

        >>> from matplotlib.figure import Figure
        >>> import conic, empirical
        >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=4)
        >>> empirical.measure.effective_attention(model, [0.7]).plot(Figure().add_subplot()).get_xlabel()
        'lag'
        """
        axes = given_or_new_axes(ax)
        self._draw(axes, factor)
        return axes

    def _draw(self, axes: Axes, factor: int) -> None:
        raise NotImplementedError


def table_by_lag(
    title: str, rows: Mapping[str, Floats], notes: Sequence[str] = (), first_lag: int = 0, digits: str = "z.3f"
) -> Table:
    """Return the first lags of some named curves. One that is undefined throughout is left out."""
    shown = {name: values[:_TABLE_LAGS] for name, values in rows.items()}
    lags = range(first_lag, first_lag + max(map(len, shown.values())))
    cells = [[name, *plain(values)] for name, values in shown.items() if not np.isnan(values).all()]
    return Table(title, ["", *(Column(f"lag {lag}", digits) for lag in lags)], cells, notes, left=1)


def numbered_rows(title: str, index: str, columns: Mapping[str, Floats], digits: str = "z.3f") -> Table:
    """Return a table of named columns, after one called `index` that counts the rows from 1."""
    rows = [[number, *plain(row)] for number, row in enumerate(zip(*columns.values(), strict=True), start=1)]
    return Table(title, [index, *(Column(name, digits) for name in columns)], rows)


def factor_columns(matrix: Floats) -> dict[str, Floats]:
    """Name the columns of a matrix that has one for each factor."""
    return {f"factor {n}": column for n, column in enumerate(matrix.T, start=1)}


def by_factor(values: Floats) -> str:
    """Return a number for each factor that has one, as in "0.990 for factor 1 and 0.950 for factor 2"."""
    named = len(values) > 1
    parts = [f"{value:z.3f}" + named * f" for factor {n}" for n, value in enumerate(values, 1) if np.isfinite(value)]
    return " and ".join(parts) if len(parts) <= 2 else ", ".join(parts)


def to_numpy(tensor: Tensor) -> Floats:
    """Return a tensor as a float64 array."""
    return tensor.detach().double().cpu().numpy()


def r_squared(estimate: Floats, truth: Floats) -> float:
    """Return 1 - SSE/SST along the first axis, with no fitted scale. It is NaN if the truth does not vary."""
    spread = ((truth - truth.mean(0)) ** 2).sum()
    return float(1 - ((estimate - truth) ** 2).sum() / spread) if spread > 1e-20 else np.nan


def plain(value: Any) -> Any:
    """Return a value with arrays as lists and NaN as None, for JSON."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else None
    return value
