"""The gains and the lag profiles of a count from data, drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from conic._data.result import DataCount


def data_figure(count: DataCount) -> Figure:
    """Return the gains beside the lag profiles, if any head pays."""
    panels = 2 if count.h_data else 1
    figure = Figure(figsize=(5 * panels, 4), layout="constrained")
    draw_gains(count, figure.add_subplot(1, panels, 1))
    if count.h_data:
        _draw_profiles(count, figure.add_subplot(1, panels, 2))
    return figure


def draw_gains(count: DataCount, axes: Axes) -> Axes:
    """Draw the gains with two standard errors, on a scale that is logarithmic beyond the tolerance."""
    for gains, colour, label in (
        (count.gains[: count.h_data], "C0", "counted"),
        (count.gains[count.h_data :], "0.55", "not counted"),
    ):
        if gains:
            heads, values, errors = np.array([(gain.heads, gain.gain, gain.error) for gain in gains]).T
            axes.errorbar(heads, values, 2 * errors, fmt="o", color=colour, capsize=3, label=label)
    axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    axes.axhline(count.tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
    axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(max(count.tolerance, 1e-7))))
    axes.autoscale_view()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="head", ylabel="held-out gain ± 2 errors (nats a token)")
    axes.set_title(f"{count.tokens:,} tokens: count {count.h_data}" + ", too few to tell" * count.too_few, fontsize=10)
    axes.legend(fontsize=8)
    return axes


def _draw_profiles(count: DataCount, axes: Axes) -> None:
    """Draw a row for each head. Lines would tangle when the heads are many."""
    extent = (0.5, count.max_lag + 0.5, count.h_data + 0.5, 0.5)
    image = axes.imshow(count.attention.T, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="lag", ylabel="head")
    axes.set_title("Lag profiles of the counted heads", fontsize=10)
    axes.figure.colorbar(image, label="attention, as a share of the head's peak")
