"""Figures: which shapes suffice, and how heads compose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from conic._depth.shapes import Shape, even_shape, used_text
from conic._depth.verdicts import Judge
from spectral._support import Floats, given_or_new_axes

_VERDICTS = {"Too few": "#f0b9ad", "Between the bounds": "#e3e3e3", "Enough": "#a9cfe8"}
_MAX_COLUMNS = 10
_MAX_LABELLED_ROWS = 16


def draw_shapes(judge: Judge, layers: int, ax: Axes | None) -> Axes:
    """Draw a cell for each number of layers and of heads in all, coloured by whether so many heads are enough.

    Columns stop at 10, since 10 layers of one head have room for all the modes that may be given.
    """
    ax = given_or_new_axes(ax)
    totals = np.arange(judge.count.h_min + 2)
    columns = []
    for count in range(1, min(layers, _MAX_COLUMNS) + 1):
        at_least, shape = judge.fewest_possible(count), judge.smallest_shape(count)
        columns.append((totals >= at_least).astype(int) + (totals >= sum(shape)))
        style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9 if layers <= 4 else 7}
        if len(totals) <= _MAX_LABELLED_ROWS:
            for total in range(1, sum(shape)):
                ax.text(count, total, _label(even_shape(total, count)), color="0.35", **style)
            ax.text(count, sum(shape), _label(shape), weight="bold", **style)
        else:  # The rows are too thin for text, so the shape stands upright above the boundary.
            upright: dict[str, Any] = style | {"va": "bottom" if count > 1 else "top", "rotation": 90}
            ax.text(count, sum(shape), f" {_label(shape)} ", weight="bold", **upright)

    colours = ListedColormap(list(_VERDICTS.values()))
    edges = np.arange(len(columns) + 1) + 0.5, np.arange(len(totals) + 1) - 0.5
    lines = 1 if len(totals) <= _MAX_LABELLED_ROWS else 0
    ax.pcolormesh(*edges, np.transpose(columns), cmap=colours, vmin=0, vmax=2, edgecolors="white", linewidth=lines)
    ax.set(xlabel="Layers", ylabel="Heads in all", title="Which shapes suffice", xticks=range(1, len(columns) + 1))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    handles = [Patch(color=colour, label=verdict) for verdict, colour in _VERDICTS.items()]
    ax.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)
    return ax


def draw_paths(paths: Sequence[tuple[int, ...]], kernels: Floats, ax: Axes | None) -> Axes:
    """Draw a row for each virtual head, with its attention by lag. The heads themselves come first."""
    ax = given_or_new_axes(ax)
    slots = sorted(range(1, len(paths)), key=lambda slot: (np.count_nonzero(paths[slot]), paths[slot][::-1]))
    rows = kernels[slots, 1:]
    ax.set(xlabel="Lag", title="How the heads compose")
    if not slots:
        ax.text(0.5, 0.5, "No head is needed", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return ax

    extent = (0.5, rows.shape[1] + 0.5, len(slots) - 0.5, -0.5)
    scaled = rows / np.maximum(rows.max(1, keepdims=True), np.finfo(float).tiny)
    image = ax.imshow(scaled, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Attention, over the largest of its row")
    labelled = range(0, len(slots), -(-len(slots) // (2 * _MAX_LABELLED_ROWS)))
    names = [[f"L{layer}H{head - 1}" for layer, head in enumerate(paths[slots[row]]) if head] for row in labelled]
    ax.set_yticks(labelled, [" → ".join(heads) for heads in names], fontsize=8)
    ax.set_ylabel("Virtual head")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _label(shape: Shape) -> str:
    return used_text(shape).replace(" ", "")
