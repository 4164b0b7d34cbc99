"""The axes that a result's `plot(ax=None)` draws into."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def given_or_new_axes(ax: "Axes | None") -> "Axes":
    """Return `ax`, or else the axes of a new pyplot figure, which a notebook shows by itself."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # It picks a display backend, which the commands do not need.

    return pyplot.subplots(layout="constrained")[1]
