"""How far back a model looks: what the loss owes to the long lags (Appendix F)."""

from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical._model.transformer import Transformer
from empirical.measure._figures import alone, factor_colour, finish
from empirical.measure._measurement import Measured, Measurement, one_layer, oracle
from empirical.measure._one_layer import OneLayer
from empirical.measure._prediction import divergences
from empirical.measure._results import Plotted, factor_columns, table_by_lag, table_of, to_numpy
from spectral import ProcessLike
from spectral._support import Block, Document, Floats, Picture, Section

ABLATION_FLOOR = 1e-5
_MAX_ABLATED_LAG = 16


@dataclass(frozen=True, repr=False)
class LagAblation(Plotted):
    """What each factor's loss owes to the long lags."""

    rise: Floats
    """(factors, lags from 1): the rise in each factor's loss without that lag and all longer ones."""
    last_relevant: list[int]
    """For each factor, the longest lag whose rise is at least 1e-5 nats, or 0."""

    def _blocks(self) -> list[Block]:
        rows = {f"factor {n}": rise for n, rise in enumerate(self.rise, start=1)}
        title = "The rise in loss, in nats a token, without a lag and all longer ones"
        note = f"The last lag worth {ABLATION_FLOOR:g} nats, by factor: {', '.join(map(str, self.last_relevant))}."
        return [table_by_lag(title, rows, [note], first_lag=1, digits=".1e")]

    def _draw(self, axes: Axes) -> None:
        axes.set_yscale("log")  # Smaller rises, and falls, leave the axes at the bottom.
        axes.set_ylim(ABLATION_FLOOR / 200, 3 * max(self.rise.max(), ABLATION_FLOOR))
        for n, rise in enumerate(self.rise):
            axes.plot(range(1, len(rise) + 1), rise, "o-", color=factor_colour(n), label=f"factor {n + 1}")
        axes.axhline(ABLATION_FLOOR, color="0.3", linestyle=":", label="too small to matter")
        finish(axes, "shortest lag removed", "rise in loss (nats)")


def lag_ablation(model: Transformer, process: ProcessLike) -> LagAblation:
    """Return what a `model` loses on a `process` without the values at lags of tau or more, for each tau up to 16.

    A removed value is replaced by its mean over tokens. Zeroing it would also shift the stream by a constant for
    each position, which costs loss though it carries no information.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.5], first_lag=1), context=4)
    >>> lag_ablation(model, [0.5]).last_relevant
    [2]
    """
    subject = OneLayer.of(model, process)
    model, batch = subject.model, subject.disturbed
    pattern, values = model.pattern(batch.tokens), subject.centred_values(batch.tokens)
    stream = model.resid_mid(batch.tokens, pattern)
    intact = losses_from(subject, stream)

    lags = np.arange(1, min(subject.trial.length - 1, _MAX_ABLATED_LAG) + 1)
    rises = []
    for lag in lags.tolist():
        from_afar = torch.einsum("bhdk,hkw->bdw", pattern.tril(-lag) @ values, model.weights["W_O"])
        rises.append(losses_from(subject, stream - from_afar) - intact)
    by_factor = np.stack(rises, 1)[1:]
    return LagAblation(by_factor, [int(lags[rise >= ABLATION_FLOOR].max(initial=0)) for rise in by_factor])


def losses_from(subject: OneLayer, resid_mid: Tensor) -> Floats:
    """Return the KL in total and then of each factor, if the stream after attention were this one."""
    logits = torch.cat([subject.model.unembed(subject.model.resid_post(part)) for part in resid_mid.split(128)])
    return to_numpy(divergences(subject.trial, subject.disturbed.targets, logits).mean((0, 1)))


def _describe(ablation: LagAblation, _: Measured) -> Document:
    picture = Picture(
        "lag-ablation",
        lambda: alone(ablation),
        caption="The rise in loss when the values at a lag and all longer ones are replaced by their mean.",
        look_for="The lags above the dotted line are those that the model uses.",
        source="Figure 10",
    )
    lags = {"shortest lag removed": range(1, ablation.rise.shape[1] + 1)}
    file = table_of("", lags | factor_columns(ablation.rise.T), "lag-ablation")
    return Document([], details=[Section("How far back the model looks", [picture, file])])


ABLATION = Measurement(
    "ablation", [oracle, one_layer], lambda subject: lag_ablation(*subject.one_layer), {"lag_ablation": ""}, _describe
)
