"""The figures of a trade-off: the loss against the heads, and how the heads of several layers compose."""

import itertools
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conic._depth.figure import draw_paths
from conic._tradeoff.layers import path_profiles
from conic._tradeoff.result import ShapeBudget, Tradeoff

_MARKERS = "osD^vP*X"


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
            depth = len(shape.heads_by_layer)
            style: dict[str, Any] = {
                "marker": _MARKERS[depth - 1],
                "color": f"C{depth - 1}",
                "linestyle": "",
                "clip_on": False,
            }
            if depth not in labelled:
                labelled.add(depth)
                axes.plot([], [], label="1 layer" if depth == 1 else f"{depth} layers", fillstyle="none", **style)
            place = (heads + offset, shape.excess_kl)
            axes.plot(*place, fillstyle="full" if shape.excess_kl < curve.tolerance else "none", **style)
            turn = 90 if len(curve.shapes) > 12 else 0
            name = shape.name.replace(" ", "")
            axes.annotate(name, place, (0, 6), textcoords="offset points", ha="center", size=8, rotation=turn)
    axes.axhspan(0, curve.tolerance, color="C2", alpha=0.1, linewidth=0, label="enough")
    for heads in range(len(curve.budgets) - 1):
        axes.axvline(heads + 0.5, color="0.9", linewidth=1, zorder=0)
    axes.set_xlabel("heads in all layers")


def _draw_composition(shape: ShapeBudget, axes: Axes) -> None:
    """Draw a row for each virtual head: first the heads themselves, then the paths through several."""
    paths = list(itertools.product(*(range(1 + heads) for heads in shape.heads_by_layer)))
    profiles = path_profiles([layer.T for layer in shape.attention], lags=len(shape.attention[0]))
    draw_paths(paths, profiles, axes)
    axes.set_title(f"How the heads of {shape.name} compose", fontsize=10)
