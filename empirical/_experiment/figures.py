"""The figures of a verdict: the losses, the gains, and a study's gains against the predicted ones."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from empirical._configuration.configuration import Shape, shape_text
from empirical._experiment.gains import TrainedGain
from empirical._experiment.outcome import SOLE_NAME, Outcome, by_kind_of_model, deciding_gain, describe

_MARKERS = {"confirmed": "o", "refuted": "X", "unresolved": "^"}
_COLOURS = {"pays": "C0", "idle": "0.45", "open": "C1"}
_REQUIRED = {"pays": " (must pay)", "idle": " (must be idle)", None: ""}


def loss_figure(outcomes: Sequence[Outcome]) -> Figure:
    """Return Figure 7a, with a panel for each outcome. Every run folder holds it as loss.png."""
    figure, grid = sweep_panels(outcomes)
    for axes, outcome in zip(grid, outcomes, strict=True):
        draw_losses(axes, outcome)
    return figure


def draw_losses(axes: Axes, outcome: Outcome) -> None:
    """Draw each seed's loss, each shape's best, and what the theory expects of that."""
    prediction, place = outcome.prediction, places(outcome)
    joined = prediction.per_layer  # Other shapes have no natural order, so no line joins them.

    def draw(points: list[tuple[Shape, float]], style: str, colour: str, label: str, **options: Any) -> None:
        if points:
            across = [place[shape] for shape, _ in points]
            axes.plot(across, [loss for _, loss in points], style, color=colour, label=label, **options)

    best = [(row.shape, row.best) for row in outcome.head_counts if row.best]
    floor = min((kl for _, kl in best), default=0)
    expected = [(shape, floor + excess) for shape, _ in best if (excess := prediction.excess(shape)) is not None]
    draw(best, "o-" if joined else "o", "C0", "best seed")
    draw(expected, "s--" if joined else "s", "C1", "best + predicted excess", markersize=4)
    seeds = [(run.shape, run.loss, run.stalled) for run in outcome.runs if run.loss]
    draw([(shape, loss) for shape, loss, stalled in seeds if not stalled], ".", "0.5", "each seed", zorder=1)
    draw([(shape, loss) for shape, loss, stalled in seeds if stalled], "x", "C3", "stalled", zorder=1)
    draw([(run.shape, run.loss) for run in outcome.longer_runs if run.loss], "+", "C4", "trained for longer")
    if best:
        axes.axhspan(floor, floor + outcome.tolerance, color="C0", alpha=0.2, lw=0, label="best + tolerance")
    if prediction.best_linear_loss > 1e-12:
        axes.axhline(prediction.best_linear_loss, color="0.3", linestyle=":", label="best linear predictor")
    if prediction.tokens:
        axes.ticklabel_format(axis="y", useOffset=False)
    else:
        axes.set_yscale("log")
    label_sweep(axes, outcome, f"{'held-out cross-entropy' if prediction.tokens else 'KL to Bayes'} (nats a token)")


def sweep_panels(outcomes: Sequence[Outcome]) -> tuple[Figure, list[Axes]]:
    """Return an empty figure with axes for each outcome."""
    columns = min(3 if len(outcomes) % 2 else 2, len(outcomes))
    columns = max(columns, math.isqrt(len(outcomes)))
    rows = math.ceil(len(outcomes) / columns)
    figure = Figure(figsize=(max(6.4, 4.6 * columns), 4 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(len(outcomes))]


def places(outcome: Outcome) -> dict[Shape, int]:
    """Return where each shape lies along the horizontal axis: at its heads a layer, or else one after another."""
    per_layer = outcome.prediction.per_layer
    return {row.shape: row.heads if per_layer else index for index, row in enumerate(outcome.head_counts)}


def label_sweep(axes: Axes, outcome: Outcome, quantity: str) -> None:
    """Shade the shapes that should suffice, and add the title, the labels and the legend."""
    prediction, place = outcome.prediction, places(outcome)
    enough = [place[forecast.shape] for forecast in prediction.forecasts if forecast.suffices]
    for index, at in enumerate(enough):
        axes.axvspan(at - 0.5, at + 0.5, color="C2", alpha=0.12, linewidth=0, label=None if index else "should suffice")
    if prediction.expected is not None:
        axes.axvline(prediction.expected, color="C2", linestyle="--", label=f"expected: {prediction.expected}")
    verdict = f"{outcome.verdict}, at a tolerance of {outcome.tolerance:.2g}"
    title = f"{outcome.process}\n{describe(outcome.settings)}\n{verdict}"
    if outcome.name != SOLE_NAME:
        title = f"{outcome.name}: {title}"
    wrapped = "\n".join(textwrap.fill(line, 58) for line in title.splitlines())
    axes.set_title(wrapped, fontsize=9, parse_math=False)
    axes.set(xlabel="heads" if prediction.layers == 1 else "heads, layer by layer", ylabel=quantity)
    axes.set_xticks(list(place.values()), [shape_text(shape) for shape in place])
    axes.legend(fontsize=8)


def gain_figure(outcomes: Sequence[Outcome]) -> Figure:
    """Return a row for each gain: its interval against the tolerance. A study shows only those that decide."""
    several = len(outcomes) > 1
    rows = [(o, gain) for o in outcomes for gain in (_decisive(o.gains) if several else o.gains)]
    figure = Figure(figsize=(9, 1.2 + (0.22 if several else 0.4) * len(rows)), layout="constrained")
    axes = figure.add_subplot()
    least_tolerance = min(o.tolerance for o in outcomes)
    axes.set_xscale("symlog", linthresh=10 ** math.floor(math.log10(least_tolerance)))
    for y, (outcome, gain) in enumerate(rows):
        label = f"tolerance, {outcome.tolerance:.2g}"
        axes.vlines(outcome.tolerance, y - 0.5, y + 0.5, color="0.2", linestyle="--", linewidth=1, label=label)
        if gain.predicted is not None:
            axes.plot(gain.predicted, y, "D", color="crimson", mfc="none", ms=8, label="theory's estimate")
        if gain.gain is not None:
            axes.plot(gain.gain, y, "o", color=_COLOURS[gain.status], label=gain.status)
        if gain.low is not None and gain.high is not None:
            axes.plot([gain.low, gain.high], [y, y], "|-", color=_COLOURS[gain.status])
    axes.axvline(0, color="0.85", linewidth=0.7, zorder=0)
    labels = [f"{several * f'{o.name}: '}{gain.name}{_REQUIRED[gain.claim]}" for o, gain in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8 if several else 10, parse_math=False)
    axes.set(xlabel="gain (nats a token)", ylim=(len(rows) - 0.5, -0.5))
    handles, names = axes.get_legend_handles_labels()
    once = dict(sorted(zip(names, handles, strict=True), key=lambda entry: entry[0]))
    figure.legend(once.values(), once.keys(), loc="outside upper center", ncols=len(once), fontsize=9, frameon=False)
    return figure


def _decisive(gains: Sequence[TrainedGain]) -> Sequence[TrainedGain]:
    """Return the gains that must pay, and of those that must be idle the one whose interval reaches highest."""
    idle = [gain for gain in gains if gain.claim == "idle"]
    idle.sort(key=lambda gain: gain.high or gain.gain or 0)
    paying = [gain for gain in gains if gain.claim == "pays"]
    return [*paying, *idle[-1:]] or gains[-1:]


def study_figure(outcomes: Sequence[Outcome]) -> Figure:
    """Return the figure of `Study.plot`."""
    figure = Figure(figsize=(6.4, 5.2), layout="constrained")
    draw_study(figure.add_subplot(), outcomes)
    return figure


def draw_study(axes: Axes, outcomes: Sequence[Outcome]) -> None:
    """Draw the predicted head's gain with its interval. The colour is the kind of model, and the marker the verdict."""
    tolerance = outcomes[0].tolerance
    floor, legend, prices = tolerance / 10, [], [tolerance]
    for index, (kind, group) in enumerate(by_kind_of_model(outcomes).items()):
        colour, size = f"C{index}", 5 if index else 9  # So that the first kind shows behind an equal gain.
        if kind:
            legend.append(Line2D([], [], color=colour, linewidth=4, label=kind))
        for outcome in group:
            gain = deciding_gain(outcome)
            if gain is None or gain.gain is None or gain.predicted is None:
                continue
            prices.append(price := max(gain.predicted, floor))
            axes.plot(price, max(gain.gain, floor), _MARKERS[outcome.verdict], color=colour, markersize=size)
            if gain.low is not None and gain.high is not None:
                low, high = max(gain.low, floor), max(gain.high, floor)
                axes.vlines(price, low, high, color=colour, linewidth=0.8, alpha=0.5)

    ends = [min(prices), 2 * max(prices)]
    for verdict, marker in _MARKERS.items():
        legend.append(Line2D([], [], color="0.3", linestyle="", marker=marker, label=verdict))
    legend += axes.plot(ends, ends, color="0.3", linewidth=1, zorder=0, label="trained = predicted")
    legend.append(axes.axhline(tolerance, color="0.3", linestyle=":", label=f"tolerance, {tolerance:.2g}"))
    axes.set(xscale="log", yscale="log", xlabel="predicted gain of the last head (nats a token)")
    axes.set_ylabel(f"trained gain, with its 95% interval\n(drawn at {floor:.0e} if lower)")
    axes.legend(handles=legend, fontsize=8, loc="upper left")
