"""The loss against the head count (Figure 7a)."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._verdict import Validation


def loss_against_heads(validations: Sequence[Validation]) -> Figure:
    columns = min(3, len(validations))
    rows = math.ceil(len(validations) / columns)
    figure = Figure(figsize=(max(6.4, 4.8 * columns), 4.4 * rows), layout="constrained")
    for index, validation in enumerate(validations, start=1):
        _draw(figure.add_subplot(rows, columns, index), validation)
    return figure


def _draw(axes: Axes, validation: Validation) -> None:
    rows = [row for row in validation.head_counts if row.best is not None]
    axes.plot([row.heads for row in rows], [row.best or 0 for row in rows], "o-", color="C0", label="best seed")
    for stalled, marker, colour, label in ((False, ".", "0.5", "each seed"), (True, "x", "C3", "stalled")):
        if points := [(run.heads, run.kl) for run in validation.runs if run.kl and run.stalled == stalled]:
            axes.plot(*zip(*points, strict=True), marker, color=colour, label=label, zorder=1)
    axes.axvline(validation.h_predicted, color="C2", linestyle="--", label=f"prediction: {validation.h_predicted}")
    if (linear := validation.prediction.losses.best_linear_kl) > 1e-12:
        axes.axhline(linear, color="0.3", linestyle=":", label="best linear predictor")
    title = f"{textwrap.fill(validation.process, 52)}\npreset {validation.settings.preset}: {validation.verdict}"
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set(xlabel="heads", ylabel="KL to Bayes (nats a token)", xticks=[row.heads for row in validation.head_counts])
    if rows:
        axes.set_yscale("log")
    axes.legend(fontsize=8)
