"""The figure of `conic-hmin --layers L --plot`."""

from matplotlib.figure import Figure

from conic._depth import Depth
from spectral import InputError

_SHOWN_LAGS = 16


def depth_figure(bounds: Depth) -> Figure:
    """Return which shapes suffice, beside how the heads of the smallest compose."""
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    shapes, paths = figure.subplots(1, 2)
    bounds.plot(shapes)
    lags = max(_SHOWN_LAGS, 2 * bounds.h_min)
    try:
        bounds.construction(max_lag=min(lags, bounds.max_lag or lags, 1024)).plot(paths)
    except InputError as error:  # The heads of one layer have limits of their own.
        paths.set_axis_off()
        paths.text(0.5, 0.5, f"The heads are not drawn: {error}.", ha="center", wrap=True)
    return figure
