"""The figures of a trade-off: the loss against the heads, and how the heads of several layers compose."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from conic._depth.figure import draw_paths
from conic._problem.lags import Lags
from conic._tradeoff.budgets import Budget, ShapeBudget
from conic._tradeoff.estimator import Losses
from conic._tradeoff.profiles import path_profiles

_MARKERS = "osD^vP*X"


def draw_losses(axes: Axes, losses: list[Losses], tolerance: float) -> None:
    """Add the other estimators' curves and the tolerance, on a scale that is logarithmic but still holds 0."""
    own, *others = losses
    for other in others:
        axes.plot(other.excess_kl, "s-", color="C4", label=other.label, clip_on=False)
    axes.axhline(tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
    axes.set_yscale("symlog", linthresh=min(tolerance, 1e-7))
    lowest = min(excess for each in losses for excess in each.excess_kl)
    axes.set_ylim(3 * min(0, lowest), 3 * max(own.excess_kl[0], tolerance))
    axes.set(ylabel="KL above the best linear predictor (nats)", xticks=range(len(own.excess_kl)))
    axes.set_title("The cost of a missing head")
    axes.legend(fontsize=8)


def draw_budgets(axes: Axes, budgets: list[Budget], h_window: int, lags: Lags) -> None:
    axes.plot([budget.excess_kl for budget in budgets], "o-", label="best found", clip_on=False)
    axes.plot([budget.lower_bound for budget in budgets], "v:", color="0.4", label="lower bound", clip_on=False)
    axes.axvline(h_window, color="C2", linestyle="--", linewidth=1, label=rf"$H_{{\min}}$ on {lags}")
    axes.set_xlabel("heads")


def draw_shapes(axes: Axes, all_shapes: list[ShapeBudget], tolerance: float) -> None:
    """Draw a named point for each shape. Those with as many heads stand side by side, and are filled if enough."""
    labelled = set()
    for heads, group in itertools.groupby(all_shapes, key=lambda shape: shape.heads):
        shapes = list(group)
        offsets = (np.arange(len(shapes)) - (len(shapes) - 1) / 2) * min(0.25, 0.85 / len(shapes))
        for shape, offset in zip(shapes, offsets, strict=True):
            depth = len(shape.heads_by_layer)
            style: dict[str, Any] = {"marker": _MARKERS[depth - 1], "color": f"C{depth - 1}", "linestyle": ""}
            if depth not in labelled:
                labelled.add(depth)
                axes.plot([], [], label="1 layer" if depth == 1 else f"{depth} layers", fillstyle="none", **style)
            place = (heads + offset, shape.excess_kl)
            axes.plot(*place, fillstyle="full" if shape.excess_kl < tolerance else "none", clip_on=False, **style)
            turn = 90 if len(all_shapes) > 12 else 0
            name = shape.name.replace(" ", "")
            axes.annotate(name, place, (0, 6), textcoords="offset points", ha="center", size=8, rotation=turn)
    axes.axhspan(0, tolerance, color="C2", alpha=0.1, linewidth=0, label="enough")
    for heads in range(all_shapes[-1].heads):
        axes.axvline(heads + 0.5, color="0.9", linewidth=1, zorder=0)
    axes.set_xlabel("heads in all layers")


def draw_composition(shape: ShapeBudget, axes: Axes) -> None:
    """Draw a row for each virtual head: first the heads themselves, then the paths through several."""
    paths = list(itertools.product(*(range(1 + heads) for heads in shape.heads_by_layer)))
    profiles = path_profiles([layer.T for layer in shape.attention], lags=len(shape.attention[0]))
    draw_paths(paths, profiles, axes)
    axes.set_title(f"How the heads of {shape.name} compose")
