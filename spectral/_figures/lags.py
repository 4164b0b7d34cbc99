"""The coordinates of a lag curve, lag by lag."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from spectral._support.axes import given_or_new_axes
from spectral._support.floats import Floats

_MAX_LABELS = 10


def draw_lag_curve(axes: Axes | None, points: Floats, labels: Sequence[str]) -> Axes:
    """Draw a line for each column of `points`, whose rows are the lags from 0."""
    axes = given_or_new_axes(axes)
    axes.axhline(0, color="0.8", linewidth=0.8)
    for weights, label in zip(points.T, labels, strict=True):
        axes.plot(weights, marker="o", markersize=4, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="lag k", ylabel="weight", title="The weight that attention must give each lag")
    if 0 < len(labels) <= _MAX_LABELS:
        axes.legend()
    return axes
