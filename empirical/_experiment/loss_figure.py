"""The loss of each head count or shape, which every run folder holds as loss.png."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._configuration.shapes import Shape, shape_text
from empirical._experiment.outcome import SOLE_NAME, Validation
from empirical._experiment.prediction import predicted_excess
from empirical._experiment.summary import describe


def loss_against_heads(validations: Sequence[Validation]) -> Figure:
    """Return Figure 7a, with a panel for each validation."""
    figure, grid = sweep_panels(validations)
    for axes, validation in zip(grid, validations, strict=True):
        draw_losses(axes, validation)
    return figure


def draw_losses(axes: Axes, validation: Validation) -> None:
    """Draw each seed's loss, each shape's best, and what the theory expects of that."""
    place = places(validation)
    joined = not validation.prediction.forecasts  # Shapes have no natural order, so no line joins them.

    def draw(points: list[tuple[Shape, float]], style: str, colour: str, label: str, **options: float) -> None:
        if points:
            across = [place[shape] for shape, _ in points]
            axes.semilogy(across, [kl for _, kl in points], style, color=colour, label=label, **options)

    best = [(row.shape, row.best) for row in validation.head_counts if row.best]
    floor = min((kl for _, kl in best), default=0)
    excess = _excesses(validation)
    expected = [(shape, floor + excess[shape]) for shape, _ in best if shape in excess]
    draw(best, "o-" if joined else "o", "C0", "best seed")
    draw(expected, "s--" if joined else "s", "C1", "best KL + predicted excess", markersize=4)
    draw(
        [(run.shape, run.kl) for run in validation.runs if run.kl and not run.stalled],
        ".",
        "0.5",
        "each seed",
        zorder=1,
    )
    draw([(run.shape, run.kl) for run in validation.runs if run.kl and run.stalled], "x", "C3", "stalled", zorder=1)
    if (linear := validation.prediction.losses.best_linear_kl) > 1e-12:
        axes.axhline(linear, color="0.3", linestyle=":", label="best linear predictor")
    label_sweep(axes, validation, "KL to Bayes (nats a token)")


def sweep_panels(validations: Sequence[Validation]) -> tuple[Figure, list[Axes]]:
    """Return an empty figure with axes for each validation."""
    columns = min(3 if len(validations) % 2 else 2, len(validations))
    columns = max(columns, math.isqrt(len(validations)))
    rows = math.ceil(len(validations) / columns)
    figure = Figure(figsize=(max(6.4, 4.6 * columns), 4 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(len(validations))]


def places(validation: Validation) -> dict[Shape, int]:
    """Return where each shape lies along the horizontal axis: at its head count, or in a sweep over shapes in turn."""
    if validation.prediction.forecasts:
        return {row.shape: index for index, row in enumerate(validation.head_counts)}
    return {row.shape: row.heads for row in validation.head_counts}


def label_sweep(axes: Axes, validation: Validation, quantity: str) -> None:
    """Mark the prediction, and add the title, the labels and the legend."""
    prediction, place = validation.prediction, places(validation)
    if prediction.forecasts:
        enough = [place[forecast.shape] for forecast in prediction.forecasts if forecast.suffices]
        for index, at in enumerate(enough):
            axes.axvspan(at - 0.5, at + 0.5, color="C2", alpha=0.12, linewidth=0, label=None if index else "suffices")
        axes.set_xlim(-0.5, len(place) - 0.5)
    else:
        axes.axvline(prediction.heads, color="C2", linestyle="--", label=f"prediction: {prediction.heads}")
    title = f"{validation.process}\n{describe(validation.settings)}: {validation.verdict}"
    if validation.name != SOLE_NAME:
        title = f"{validation.name}: {title}"
    axes.set_title("\n".join(textwrap.fill(line, 58) for line in title.splitlines()), fontsize=9, parse_math=False)
    axes.set(xlabel="heads" if prediction.layers == 1 else "heads, layer by layer", ylabel=quantity)
    axes.set_xticks(list(place.values()), [shape_text(shape) for shape in place])
    axes.legend(fontsize=8)


def _excesses(validation: Validation) -> dict[Shape, float]:
    """Return the estimated excess KL of each shape for which there is one."""
    prediction = validation.prediction
    if prediction.excess_kl:
        return {row.shape: predicted_excess(prediction, row.heads) for row in validation.head_counts}
    return {forecast.shape: forecast.excess_kl for forecast in prediction.forecasts if forecast.excess_kl is not None}
