"""The loss against the head count, which every run folder holds as loss.png."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._experiment.outcome import Validation
from empirical._experiment.prediction import predicted_excess
from empirical._experiment.summary import describe


def loss_against_heads(validations: Sequence[Validation]) -> Figure:
    """Figure 7a."""
    figure, grid = sweep_panels(validations)
    for axes, validation in zip(grid, validations, strict=True):
        if best := [(row.heads, row.best) for row in validation.head_counts if row.best]:
            axes.semilogy(*zip(*best, strict=True), "o-", color="C0", label="best seed")
            if validation.prediction.excess_kl:
                floor = min(kl for _, kl in best)
                predicted = [(heads, floor + predicted_excess(validation.prediction, heads)) for heads, _ in best]
                axes.plot(
                    *zip(*predicted, strict=True), "s--", color="C1", markersize=4, label="best KL + predicted excess"
                )
        for stalled, marker, colour, label in ((False, ".", "0.5", "each seed"), (True, "x", "C3", "stalled")):
            if points := [(run.heads, run.kl) for run in validation.runs if run.kl and run.stalled == stalled]:
                axes.plot(*zip(*points, strict=True), marker, color=colour, label=label, zorder=1)
        if (linear := validation.prediction.losses.best_linear_kl) > 1e-12:
            axes.axhline(linear, color="0.3", linestyle=":", label="best linear predictor")
        label_sweep(axes, validation, "KL to Bayes (nats a token)")
    return figure


def sweep_panels(validations: Sequence[Validation]) -> tuple[Figure, list[Axes]]:
    columns = min(3 if len(validations) % 2 else 2, len(validations))
    rows = math.ceil(len(validations) / columns)
    figure = Figure(figsize=(max(6.4, 4.6 * columns), 4 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(len(validations))]


def label_sweep(axes: Axes, validation: Validation, quantity: str) -> None:
    axes.axvline(validation.h_predicted, color="C2", linestyle="--", label=f"prediction: {validation.h_predicted}")
    title = f"{validation.process}\n{describe(validation.settings)}: {validation.verdict}"
    axes.set_title("\n".join(textwrap.fill(line, 58) for line in title.splitlines()), fontsize=9, parse_math=False)
    axes.set(xlabel="heads", ylabel=quantity, xticks=[row.heads for row in validation.head_counts])
    axes.legend(fontsize=8)
