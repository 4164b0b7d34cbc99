"""The gains and the lag profiles of a count from data, drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from spectral._support import Floats


def add_profiles(figure: Figure, attention: Floats, patterns: Floats) -> Axes:
    """Draw the lag profiles on the right of a figure, and return the axes on its left."""
    axes = figure.subplot_mosaic([["gains", "heads"], ["gains", "patterns"]])
    _draw_profiles(attention, "head", "Lag profiles", axes["heads"])
    image = _draw_profiles(patterns, "pattern", "Signed patterns", axes["patterns"])
    figure.colorbar(image, ax=[axes["heads"], axes["patterns"]], label="weight, as a share of the row's peak")
    return axes["gains"]


def draw_gains(gains: Floats, h_data: int, tolerance: float, axes: Axes) -> None:
    """Draw rows of (head, gain, error) with two errors, on a scale that is logarithmic beyond the tolerance."""
    for rows, colour, label in ((gains[:h_data], "C0", "counted"), (gains[h_data:], "0.55", "not counted")):
        if len(rows):
            axes.errorbar(rows[:, 0], rows[:, 1], 2 * rows[:, 2], fmt="o", color=colour, capsize=3, label=label)
    axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
    axes.axhline(tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
    axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(max(tolerance, 1e-7))))
    axes.autoscale_view()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="head", ylabel="held-out gain ± 2 errors (nats a token)")
    axes.legend(fontsize=8)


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
