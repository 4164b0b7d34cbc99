"""The figures of a trade-off: the loss against the heads, and how the heads of several layers compose."""

import itertools
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from conic._tradeoff.layers import virtual_heads
from conic._tradeoff.result import ShapeBudget, Tradeoff

_MARKERS = "osD^vP*X"
_MOST_LABELLED_PATHS = 15


def tradeoff_figure(curve: Tradeoff) -> Figure:
    """Return the loss against the heads. If a shape is enough, the virtual heads of the smallest stand beside it."""
    smallest = curve.shape_tolerance
    if smallest is None or not smallest.heads:
        figure = Figure(figsize=(6.4, 4.6), layout="constrained")
        draw_tradeoff(curve, figure.add_subplot())
        return figure
    figure = Figure(figsize=(11.5, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    draw_tradeoff(curve, left)
    _draw_composition(smallest, right)
    return figure


def draw_tradeoff(curve: Tradeoff, axes: Axes) -> None:
    """Draw the excess against the heads, on a scale that is logarithmic but still holds 0."""
    if curve.shapes:
        _draw_shapes(curve, axes)
    else:
        _draw_budgets(curve, axes)
    heads = [budget.heads for budget in curve.budgets]
    if curve.token_excess_kl:
        axes.plot(heads, curve.token_excess_kl, "s-", color="C4", label="attention that reads tokens", clip_on=False)
    axes.axhline(curve.tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
    axes.set_yscale("symlog", linthresh=min(curve.tolerance, 1e-7))
    axes.set_ylim(3 * min([0, *(curve.token_excess_kl or [])]), 3 * max(curve.budgets[0].excess_kl, curve.tolerance))
    axes.set(ylabel="KL above the best linear predictor (nats)", xticks=heads)
    axes.set_title(textwrap.fill(curve.process, 64, max_lines=3), fontsize=10, parse_math=False)
    axes.legend(fontsize=8)


def _draw_budgets(curve: Tradeoff, axes: Axes) -> None:
    heads = [budget.heads for budget in curve.budgets]
    axes.plot(heads, [budget.excess_kl for budget in curve.budgets], "o-", label="best found", clip_on=False)
    bounds = [budget.lower_bound for budget in curve.budgets]
    axes.plot(heads, bounds, "v:", color="0.4", label="lower bound", clip_on=False)
    axes.axvline(curve.h_min, color="C2", linestyle="--", linewidth=1, label=r"$H_{\min}$")
    axes.set_xlabel("heads")


def _draw_shapes(curve: Tradeoff, axes: Axes) -> None:
    """Draw a named point for each shape. Those with as many heads stand side by side, and are filled if enough."""
    labelled = set()
    for heads, group in itertools.groupby(curve.shapes, key=lambda shape: shape.heads):
        shapes = list(group)
        offsets = (np.arange(len(shapes)) - (len(shapes) - 1) / 2) * min(0.25, 0.85 / len(shapes))
        for shape, offset in zip(shapes, offsets, strict=True):
            depth = max(len(shape.heads_by_layer), 1)
            style = {"marker": _MARKERS[depth - 1], "color": f"C{depth - 1}", "linestyle": "", "clip_on": False}
            if depth not in labelled:
                labelled.add(depth)
                axes.plot([], [], label="1 layer" if depth == 1 else f"{depth} layers", fillstyle="none", **style)
            place = (heads + offset, shape.excess_kl)
            axes.plot(*place, fillstyle="full" if shape.excess_kl < curve.tolerance else "none", **style)
            turn = 90 if len(curve.shapes) > 12 else 0
            axes.annotate(shape.name, place, (0, 6), textcoords="offset points", ha="center", size=8, rotation=turn)
    axes.axhspan(0, curve.tolerance, color="C2", alpha=0.1, linewidth=0, label="enough")
    axes.set_xlabel("heads in all layers")


def _draw_composition(shape: ShapeBudget, axes: Axes) -> None:
    """Draw a row for each virtual head: first the heads themselves, then the paths through several."""
    lags = len(shape.attention[0])
    profiles = virtual_heads([layer.T for layer in shape.attention], lags)
    choices = [
        ["", *(f"L{layer}H{head}" for head in range(1, heads + 1))]
        for layer, heads in enumerate(shape.heads_by_layer, 1)
    ]
    paths = [[head for head in path if head] for path in itertools.product(*choices)][1:]
    order = sorted(range(len(paths)), key=lambda index: (len(paths[index]), paths[index]))

    peaks = profiles.max(axis=1, keepdims=True)
    scaled = profiles / np.where(peaks > 0, peaks, 1)
    extent = (0.5, lags + 0.5, len(paths) - 0.5, -0.5)
    image = axes.imshow(scaled[order], cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent)
    names = [" → ".join(paths[index]) for index in order]
    axes.set_yticks(range(len(paths)), names, size=8 if len(paths) <= _MOST_LABELLED_PATHS else 5)
    axes.axhline(shape.heads - 0.5, color="black", linewidth=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("lag")
    axes.set_title(f"Shape {shape.name}: each head (layer L, head H),\nand each path through several", fontsize=10)
    axes.figure.colorbar(image, ax=axes, label="attention, as a share of the row's peak")
