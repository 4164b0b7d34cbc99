"""A model's cross-entropy on any source, in all and by position."""

from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from torch.nn import functional as F

from empirical._model.passes import TokenMean
from empirical.measure._figures import alone, finish
from empirical.measure._measurement import Measured, Measurement, Subject
from empirical.measure._results import Plotted, table_of
from spectral import InputError
from spectral._support import Block, Document, Floats, Picture, Section, progress, warning

_WORSE = 0.01  # In nats, beyond three standard errors.


@dataclass(frozen=True, repr=False)
class Loss(Plotted):
    """The cross-entropy of the next token, over the model's whole vocabulary, in nats a token."""

    mean: float
    """The cross-entropy, in nats a token."""
    error: float
    """The standard error of the mean."""
    by_position: Floats
    """(positions,): the loss of the prediction that is made at each position, or NaN where none is scored."""
    tokens: int
    """How many tokens were predicted."""
    from_frequencies: float
    """The loss of predicting each of them from the frequencies of all the others."""

    def _blocks(self) -> list[Block]:
        error = f" \u00b1 {self.error:.2g}" if self.error > 0 else ""
        loss = f"Its loss is {self.mean:#.4g}{error} nats a token, on {self.tokens:,} tokens."
        return [f"{loss} Their frequencies alone give {self.from_frequencies:#.4g}."]

    def _draw(self, axes: Axes) -> None:
        axes.plot(self.by_position, ".-", color="black", ms=4, lw=0.8, label="model")
        axes.axhline(self.from_frequencies, color="C0", linestyle=":", label="frequencies alone")
        finish(axes, "position", "loss (nats)", zero=False)


def _take(subject: Subject) -> Loss:
    model, sample, mean = subject.opened.model, subject.sample, TokenMean()
    sums, counts = torch.zeros(2, sample.positions, dtype=torch.float64)
    frequencies = torch.zeros(model.vocabulary, dtype=torch.int64)
    with progress("Measuring the loss", len(sample.indices)) as advance:
        for tokens, targets in sample.batches(model):
            rows = zip(model(tokens), targets, strict=True)
            losses = torch.stack([F.cross_entropy(logits.float(), own, reduction="none") for logits, own in rows])
            if losses.isnan().any():
                raise InputError("the model gives logits that are not finite; it may have diverged")
            used = targets.cpu() >= 0
            mean.add(losses.cpu(), used)
            sums += losses.cpu().sum(0)
            counts += used.sum(0)
            frequencies += targets.cpu()[used].bincount(minlength=model.vocabulary)
            advance(len(tokens))
    estimate = mean.estimate()
    by_position = (sums / counts).numpy()
    loss = Loss(*estimate, by_position, int(counts.sum()), _frequency_loss(frequencies.numpy()))
    is_worse = loss.mean > loss.from_frequencies + 3 * np.nan_to_num(loss.error) + _WORSE
    if is_worse and not (subject.rows.oracle or subject.rows.own_samples):
        wording = (
            "The model predicts these tokens worse than their frequencies alone do, so the other measurements may mean "
            "little. It may be untrained, or number its tokens otherwise, or have another BOS (see --bos)."
        )
        subject.found.warnings.append(warning("poor-loss", wording, loss=loss.mean, baseline=loss.from_frequencies))
    return loss


def _frequency_loss(counts: Floats) -> float:
    """Leave each token out in turn. As in Witten-Bell smoothing, each id that occurs adds one count, spread evenly."""
    seen = counts[counts > 0]
    chances = (seen - 1 + len(seen) / len(counts)) / (seen.sum() - 1 + len(seen))
    return float(-np.average(np.log(chances), weights=seen))


def _describe(loss: Loss, found: Measured) -> Document:
    picture = Picture(
        "loss-by-position",
        lambda: alone(loss),
        caption="The cross-entropy of the next token at each position. On a model's own samples, that is its entropy.",
        look_for="A model that uses the context falls below the dotted line as the context grows. A jump at the end "
        "means that those positions were not trained.",
    )
    file = table_of("", {"position": range(len(loss.by_position)), "loss": loss.by_position}, "loss-by-position")
    if found.oracle:  # The KL says the same without the noise of sampling.
        return Document([], details=[Section("The loss", [*loss._blocks(), file])])
    return Document(loss._blocks(), details=[Section("The loss", [picture, file])])


_KEYS = {"loss": "mean"} | {f"loss_{key}": key for key in ("error", "by_position", "tokens", "from_frequencies")}
LOSS = Measurement("loss", [], _take, _KEYS, _describe, over_training=True)
