"""The finishing touches that the figures of measurements share."""

from matplotlib.axes import Axes

MAX_NAMED_HEADS = 6  # Heads beyond this many get no entry in a legend.


def finish(axes: Axes, x: str, y: str, legend: bool = True) -> None:
    """Label axes whose x is a count. A linear y gets its line of 0."""
    if axes.get_yscale() == "linear":
        axes.axhline(0, color="0.85", linewidth=0.7, zorder=0)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if legend:
        axes.legend(fontsize=8)


def head_label(head: int) -> str | None:
    """Return a head's name in a legend."""
    return f"head {head + 1}" if head < MAX_NAMED_HEADS else None


def factor_colour(factor: int) -> str:
    """Return a colour that the first heads do not have."""
    return f"C{factor + 4}"
