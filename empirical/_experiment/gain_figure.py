"""A study's trained gains against the predicted ones."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from empirical._experiment.outcome import Validation
from empirical._experiment.study import by_kind_of_model, deciding_gain

_MARKERS = {"confirmed": "o", "refuted": "X", "unresolved": "^"}


def trained_against_predicted(validations: Sequence[Validation]) -> Figure:
    """Return the figure of `Study.plot`."""
    figure = Figure(figsize=(6.4, 5.2), layout="constrained")
    draw_gains(figure.add_subplot(), validations)
    return figure


def draw_gains(axes: Axes, validations: Sequence[Validation]) -> None:
    """Draw the predicted head's gain with its interval. The colour is the kind of model, and the marker the verdict."""
    tolerance = validations[0].tolerance
    floor, legend, prices = tolerance / 10, [], [tolerance]
    for index, (kind, group) in enumerate(by_kind_of_model(validations).items()):
        colour, size = f"C{index}", 5 if index else 9  # So that the first kind shows behind an equal gain.
        if kind:
            legend.append(Line2D([], [], color=colour, linewidth=4, label=kind))
        for validation in group:
            gain = deciding_gain(validation)
            if gain is None or gain.gain is None or gain.predicted is None:
                continue
            prices.append(price := max(gain.predicted, floor))
            axes.plot(price, max(gain.gain, floor), _MARKERS[validation.verdict], color=colour, markersize=size)
            if gain.low is not None and gain.high is not None:
                axes.vlines(price, max(gain.low, floor), max(gain.high, floor), color=colour, linewidth=0.8, alpha=0.5)

    ends = [min(prices), 2 * max(prices)]
    legend += [Line2D([], [], color="0.3", linestyle="", marker=m, label=verdict) for verdict, m in _MARKERS.items()]
    legend += axes.plot(ends, ends, color="0.3", linewidth=1, zorder=0, label="trained = predicted")
    legend.append(axes.axhline(tolerance, color="0.3", linestyle=":", label="tolerance"))
    axes.set(xscale="log", yscale="log", xlabel="predicted gain of the last head (nats a token)")
    axes.set_ylabel(f"trained gain, with its 95% interval\n(drawn at {floor:.0e} if lower)")
    axes.legend(handles=legend, fontsize=8, loc="upper left")
