"""What the figures of measurements share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical.measure._results import head_name

MAX_NAMED_HEADS = 6  # Heads beyond this many get no entry in a legend.


def panels(rows: int, columns: int, width: float = 4.4, height: float = 3.3) -> tuple[Figure, Any]:
    """Return a figure and its grid of axes, each of about this size in inches."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def alone(result: Any, width: float = 6.5, height: float = 3.2) -> Figure:
    """Return a figure with nothing but a result's own plot, and any legend beside that."""
    figure, ((axes,),) = panels(1, 1, width, height)
    if result.plot(axes).get_legend():
        axes.legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def finish(axes: Axes, x: str, y: str, legend: bool = True, zero: bool = True) -> None:
    """Label axes whose x is a count. A linear y gets its line of 0, if `zero`."""
    if zero and axes.get_yscale() == "linear":
        axes.axhline(0, color="0.85", linewidth=0.7, zorder=0)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if legend:
        axes.legend(fontsize=8)


def evenly_spaced(layers: int, most: int) -> list[int]:
    """Return all layers, or `most` evenly spaced ones that end with the last."""
    count = min(layers, most)
    return [(step + 1) * layers // count - 1 for step in range(count)]


def head_label(head: int) -> str | None:
    """Return the name in a legend of a head of layer 0."""
    return head_name(0, head) if head < MAX_NAMED_HEADS else None


def factor_colour(factor: int) -> str:
    """Return a colour that the first heads do not have."""
    return f"C{factor + 4}"
