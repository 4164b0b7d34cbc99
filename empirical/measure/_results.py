"""What the results of the measurements share: their way into JSON, a table, a notebook and a figure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar

import numpy as np
from matplotlib.axes import Axes

from spectral._support import Block, Column, Displayed, Document, Floats, Table, blocks_text, given_or_new_axes

NOT_IN_JSON = {"json": False}
"""The metadata of a field that is too large for it."""
_TABLE_LAGS = 9


class Result(Displayed):
    """A measurement's result. It is a dataclass, which prints as a sentence or two and a short table."""

    _derived: ClassVar[Sequence[str]] = ()
    """The properties and methods whose values are in its JSON too."""

    def to_json(self) -> dict[str, Any]:
        """Return the numbers as lists under the names of the attributes, with None where one is undefined."""
        return {name: plain(value_of(self, name)) for name in self._json_names()}

    def __repr__(self) -> str:
        return blocks_text(self._blocks())

    @classmethod
    def _json_names(cls) -> list[str]:
        stored = [field.name for field in fields(cls) if field.metadata.get("json", True)]  # type: ignore[arg-type]
        return [*stored, *cls._derived]

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def _document(self) -> Document:
        return Document(self._blocks())


class Plotted(Result):
    """A result with a figure."""

    def plot(self, ax: Axes | None = None) -> Axes:
        """Return `ax`, or the axes of a new pyplot figure, with this result drawn as in the report."""
        axes = given_or_new_axes(ax)
        self._draw(axes)
        return axes

    def _draw(self, axes: Axes) -> None:
        raise NotImplementedError


class PlottedByFactor(Result):
    """A result with a figure for each factor."""

    def plot(self, ax: Axes | None = None, factor: int = 0) -> Axes:
        """Return `ax`, or the axes of a new pyplot figure, with this result drawn for one `factor`, counted from 0."""
        axes = given_or_new_axes(ax)
        self._draw(axes, factor)
        return axes

    def _draw(self, axes: Axes, factor: int) -> None:
        raise NotImplementedError


def value_of(result: Any, name: str) -> Any:
    """Return a result's attribute, or what its method of that name returns. The name "" is the whole result."""
    value = getattr(result, name) if name else result
    return value() if callable(value) else value


def head_name(layer: int, head: int) -> str:
    """Return a head's name, with both counted from 0: L1H5 is head 5 of layer 1."""
    return f"L{layer}H{head}"


def head_names(heads_by_layer: Iterable[int]) -> list[str]:
    """Return the name of each head of each layer."""
    return [head_name(layer, head) for layer, heads in enumerate(heads_by_layer) for head in range(heads)]


def table_of(title: str, columns: Mapping[str, Iterable[Any]], name: str = "", source: str = "") -> Table:
    """Return a table of named columns. Without a title it is only a file of the report, and is not shown."""
    rows = map(plain, zip(*columns.values(), strict=True))
    return Table(title, columns, rows, left=1, name=name, source=source, shown=bool(title))


def table_by_lag(
    title: str, rows: Mapping[str, Floats], notes: Sequence[str] = (), first_lag: int = 0, digits: str = "z.3f"
) -> Table:
    """Return the first lags of some named curves. One that is undefined throughout is left out."""
    shown = {name: values[:_TABLE_LAGS] for name, values in rows.items()}
    lags = range(first_lag, first_lag + max(map(len, shown.values())))
    cells = [[name, *plain(values)] for name, values in shown.items() if not np.isnan(values).all()]
    columns = [Column(f"lag {lag}", digits) for lag in lags]
    return Table(title, ["", *columns], cells, notes, left=1)


def factor_columns(matrix: Floats, prefix: str = "") -> dict[str, Floats]:
    """Name the columns of a matrix that has one for each factor."""
    return {f"{prefix}factor {n}": column for n, column in enumerate(matrix.T, start=1)}


def by_factor(values: Floats) -> str:
    """Return a number for each factor that has one, as in "0.990 for factor 1 and 0.950 for factor 2"."""
    named = len(values) > 1
    parts = [f"{value:z.3f}" + named * f" for factor {n}" for n, value in enumerate(values, 1) if np.isfinite(value)]
    return " and ".join(parts) if len(parts) <= 2 else ", ".join(parts)


def plain(value: Any) -> Any:
    """Return a value with arrays as lists, results as their JSON and NaN as None."""
    if isinstance(value, Result):
        return value.to_json()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
