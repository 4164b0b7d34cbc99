"""The grid and the finishing touches that the report's figures share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def panels(rows: int, columns: int, width: float = 4.4, height: float = 3.3) -> tuple[Figure, Any]:
    """Return a figure and its grid of axes, each of about this size in inches."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def finish(axes: Axes, x: str, y: str, legend: bool = False) -> None:
    """Label axes whose x is a count, and draw their line of 0."""
    axes.axhline(0, color="0.85", linewidth=0.7, zorder=0)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if legend:
        axes.legend(fontsize=8)
