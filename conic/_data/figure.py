"""The gains and the lag profiles of a count from data, drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from conic._data.result import DataCount
from spectral._support import Floats


def data_figure(count: DataCount) -> Figure:
    """Return the gains beside the lag profiles, if any head pays."""
    figure = Figure(figsize=(10 if count.h_data else 5, 4.6), layout="constrained")
    if not count.h_data:
        draw_gains(count, figure.add_subplot())
        return figure
    axes = figure.subplot_mosaic([["gains", "heads"], ["gains", "patterns"]])
    draw_gains(count, axes["gains"])
    _draw_profiles(count.attention, "head", "Lag profiles of the counted heads", axes["heads"])
    image = _draw_profiles(count.patterns, "pattern", "The signed patterns that they supply", axes["patterns"])
    figure.colorbar(image, ax=[axes["heads"], axes["patterns"]], label="weight, as a share of the row's peak")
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


def _draw_profiles(profiles: Floats, row: str, title: str, axes: Axes) -> AxesImage:
    """Draw a row for each profile. Lines would tangle when they are many."""
    lags, rows = profiles.shape
    extent = (0.5, lags + 0.5, rows + 0.5, 0.5)
    image = axes.imshow(profiles.T, cmap="RdBu", vmin=-1, vmax=1, aspect="auto", extent=extent, interpolation="none")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="lag", ylabel=row)
    axes.set_title(title, fontsize=10)
    return image
