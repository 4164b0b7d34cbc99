"""Figures of a model's units: each layer's curve, what its units are, and the counts of all layers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from empirical._units.layers import LayerUnits
from spectral._support import counted

_SHARED, _PRUNED = "tab:blue", "tab:orange"
_MAX_TICKS = 16
_MAX_LINES = 10


def layers_figure(layers: Sequence[LayerUnits], figure: Figure | None = None) -> Figure:
    """Return a row for each layer: its curve, each unit's share of each head, and each unit's attention by lag."""
    figure = figure or Figure()
    figure.set_size_inches(12, 3.1 * len(layers))
    figure.set_layout_engine("constrained")
    grid = figure.subplots(len(layers), 3, squeeze=False)
    for layer, (curve, shares, lags) in zip(layers, grid, strict=True):
        draw_curve(curve, layer)
        if layer.basis:
            draw_shares(shares, layer)
            _draw_lags(lags, layer)
        else:
            shares.remove()
            lags.remove()
    return figure


def draw_curve(ax: Axes, layer: LayerUnits) -> None:
    """Draw the KL against the count, for sharing and for pruning. A filled point is measured."""
    floor = layer.tolerance / 30
    points = layer.curve
    for way, label, colour in (("pruned_kl", "heads kept by pruning", _PRUNED), ("kl", "shared units", _SHARED)):
        values = np.maximum([getattr(point, way) for point in points], floor)
        errors = [getattr(point, f"{way}_error") or 0 for point in points]
        ax.errorbar(range(len(points)), values, errors, color=colour, label=label)
        faces = [colour if point.measured else "white" for point in points]
        ax.scatter(range(len(points)), values, 22, faces, edgecolors=colour, zorder=3)
    ax.axhline(layer.tolerance, color="grey", linestyle="--", linewidth=1, label="tolerance")
    if not all(point.measured for point in points):
        ax.scatter([], [], 22, "white", edgecolors="grey", label="estimate")
    ax.set(yscale="log", xlabel="count", ylabel="KL (nats a token)")
    ax.set_ylim(bottom=floor * 1.3)
    ax.set_title(f"Layer {layer.layer}: {counted(layer.units, 'unit')} of {counted(layer.heads, 'head')}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(fontsize="small", framealpha=1, edgecolor="none")


def draw_shares(ax: Axes, layer: LayerUnits) -> None:
    """Draw the share of each head's pattern that each unit supplies, with the heads of one unit side by side."""
    shares = np.array([unit.shares for unit in layer.basis])
    heads = np.lexsort((-shares.max(0), shares.argmax(0)))
    image = ax.imshow(shares[:, heads], cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    size = "medium" if layer.heads <= _MAX_TICKS else "xx-small"
    ax.set_xticks(range(layer.heads), map(str, heads), fontsize=size)
    ax.set_yticks(range(len(shares)), [f"H{unit.anchor}" for unit in layer.basis], fontsize=size)
    ax.set(xlabel="head", ylabel="unit, by its closest head", title="Share of each head's pattern")
    ax.figure.colorbar(image, ax=ax, ticks=[-1, 0, 1])


def _draw_lags(ax: Axes, layer: LayerUnits) -> None:
    """Draw the units that most heads draw on."""
    units = sorted(layer.basis, key=lambda unit: -unit.shares.sum())[:_MAX_LINES]
    for unit in sorted(units, key=lambda unit: unit.anchor):
        ax.plot(unit.attention_by_lag, marker=".", label=f"H{unit.anchor}")
    shown = "" if len(units) == len(layer.basis) else f", {len(units)} most used units"
    ax.set(xlabel="lag", ylabel="mean attention", title=f"Attention by lag{shown}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(fontsize="small", frameon=False, ncols=2)


def counts_figure(layers: Sequence[LayerUnits]) -> Figure:
    """Return each layer's counts, side by side."""
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    ax, numbers = figure.subplots(), [layer.layer for layer in layers]
    ax.bar(numbers, [layer.heads for layer in layers], color="0.92", label="heads")
    ax.plot(numbers, [layer.pruned_heads for layer in layers], "s", color=_PRUNED, ms=9, label="kept by pruning")
    lines = {"units": ("units", "o-"), "units_99": ("units for 99%", "^--"), "units_90": ("units for 90%", "v:")}
    for count, (label, style) in lines.items():
        ax.plot(numbers, [getattr(layer, count) for layer in layers], style, color=_SHARED, label=label)
    ax.set(xlabel="layer", ylabel="count", title="Units by layer")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right center", frameon=False)
    return figure
