"""The paper's edits of attention: masking the long lags (Figure 10), and shuffling what it sees (Figure 2)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical._checkpoints.opening import ModelLike
from empirical._model.interface import on_cpu
from empirical.measure._figures import alone, factor_colour, finish
from empirical.measure._measurement import Measured, Measurement, Subject, of_one_layer, oracle
from empirical.measure._one_layer import OneLayer
from empirical.measure._prediction import divergences, measure_prediction
from empirical.measure._results import Plotted, factor_columns, table_by_lag, table_of
from empirical.measure._trial import Batch, Trial
from spectral import ProcessLike
from spectral._support import Block, Document, Floats, Picture, Section

ABLATION_FLOOR = 1e-5
_MAX_ABLATED_LAG = 16


@dataclass(frozen=True, repr=False)
class LagAblation(Plotted):
    """What each factor's loss owes to the long lags."""

    rise: Floats
    """(factors, lags from 1): the rise in each factor's loss with that lag and all longer ones masked."""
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


def lag_ablation(
    model: ModelLike, process: ProcessLike, *, renormalise: bool = False, mask_bos: bool = False
) -> LagAblation:
    """Return what a `model` loses on a `process` with all attention at lags of tau or more masked, for tau up to 16.

    The masked weights are set to 0 in every head. The paper leaves two things open, so they are options: whether to
    `renormalise` the rest to a sum of 1, and to `mask_bos` like a token. Positions that look untrained are left out.
    """
    return _ablation(Trial.given(model, process), renormalise, mask_bos)


def _ablation(trial: Trial, renormalise: bool = False, mask_bos: bool = False) -> LagAblation:
    def masked(lag: int, _: int, pattern: Tensor) -> Tensor:
        kept = pattern.triu(1 - lag)
        if trial.has_bos and not mask_bos:
            kept[..., 0] = pattern[..., 0]
        return kept / kept.sum(-1, keepdim=True).clamp(min=1e-30) if renormalise else kept

    sequences = range(trial.sequences // 4)
    untrained = measure_prediction(trial, len(sequences)).untrained_positions  # Masking may well help there.
    trial = replace(trial, positions=min(untrained, default=trial.positions))
    lags = np.arange(1, min(trial.length - 1, _MAX_ABLATED_LAG) + 1)
    sums = np.zeros((1 + len(lags), len(trial.oracle.factors)))
    for batch in trial.batches(sequences, "Masking the long lags"):
        for row, lag in enumerate([trial.positions, *lags.tolist()]):  # The first masks nothing.
            logits = batch.scored(on_cpu(trial.model.logits(batch.tokens, partial(masked, lag))))
            kl = divergences(trial, batch.targets, logits)
            sums[row] += kl[..., 1:].mean(1).sum(0).numpy()
    rises = (sums[1:] - sums[0]).T / len(sequences)
    return LagAblation(rises, [int(lags[rise >= ABLATION_FLOOR].max(initial=0)) for rise in rises])


def _trained_on_it(subject: Subject) -> str:
    """The need of a model that was trained on the process."""
    return "it needs a model that was trained on the process" if subject.found.in_context else ""


def _describe_ablation(ablation: LagAblation, _: Measured) -> Document:
    picture = Picture(
        "lag-ablation",
        lambda: alone(ablation),
        caption="The rise in loss when all attention on the tokens at a lag and further back is masked.",
        look_for="The lags above the dotted line are those that the model uses.",
        source="Figure 10",
    )
    lags = {"shortest lag removed": range(1, ablation.rise.shape[1] + 1)}
    file = table_of("", lags | factor_columns(ablation.rise.T), "lag-ablation")
    return Document([], details=[Section("How far back the model looks", [picture, file])])


def _take(subject: Subject) -> LagAblation:
    return _ablation(subject.trial)


ABLATION = Measurement("ablation", [oracle, _trained_on_it], _take, {"lag_ablation": ""}, _describe_ablation)


@dataclass(frozen=True, repr=False)
class QKInterventions(Plotted):
    """The rise in cross-entropy, in nats a token. The values and the skip connection are left as they are."""

    tokens: float
    """Queries and keys see the tokens of another sequence."""
    positions: float
    """Queries and keys see the positions after BOS in a random order."""
    within_lag: float
    """Attention weights are shuffled among the positions at one lag, and each row is renormalised."""

    def _blocks(self) -> list[Block]:
        return [
            f"The loss rises by {self.tokens:.1e} nats a token if queries and keys see other tokens, by "
            f"{self.positions:.1e} if they see shuffled positions, and by {self.within_lag:.1e} if the attention "
            "weights are shuffled within each lag. Where attention depends on lag alone, only the second is large."
        ]

    def _draw(self, axes: Axes) -> None:
        rises = [self.tokens, self.positions, self.within_lag]
        bars = axes.bar(["tokens", "positions", "within lag"], rises, color="0.45")
        axes.bar_label(bars, fmt="%.1e")
        axes.set(xlabel="what is shuffled", ylabel="rise in loss (nats)", ymargin=0.12)


def qk_interventions(model: ModelLike, process: ProcessLike) -> QKInterventions:
    """Return the rise in the loss of a `model` on a `process` under the three shuffles of Figure 2."""
    subject = OneLayer.of(model, process)
    batch = Batch(subject.trial, range(len(subject.trial.fitting) // 2))
    model, tokens, first = subject.model, batch.tokens, subject.first
    generator = torch.Generator().manual_seed(0)

    def loss(pattern: Tensor) -> float:
        parts = model.resid_mid(tokens, pattern).split(128)
        logits = [model.unembed(model.resid_post(part)) for part in parts]
        return float(divergences(subject.trial, batch.targets, torch.cat(logits))[..., 0].mean())

    pattern = model.pattern(tokens)
    within_lag = _shuffled_within_lag(pattern, first, generator)
    after_bos = first + _permutations(len(tokens), subject.trial.length, generator)
    positions = torch.nn.functional.pad(after_bos, (first, 0))
    intact = loss(pattern)
    return QKInterventions(
        tokens=loss(model.pattern(tokens.roll(1, 0))) - intact,
        positions=loss(model.pattern(tokens, positions)) - intact,
        within_lag=loss(within_lag) - intact,
    )


def _shuffled_within_lag(pattern: Tensor, first: int, generator: torch.Generator) -> Tensor:
    """Return the pattern with the weights at each lag dealt out anew among the positions, and rows that sum to 1."""
    shuffled = pattern.clone()
    among_tokens = shuffled[:, :, first:, first:]
    for lag in range(among_tokens.shape[-1]):
        diagonal = among_tokens.diagonal(-lag, 2, 3)
        order = _permutations(len(pattern), diagonal.shape[2], generator)
        diagonal.copy_(diagonal.gather(2, order[:, None].expand_as(diagonal)))
    return shuffled / shuffled.sum(-1, keepdim=True).clamp(min=1e-30)


def _permutations(count: int, size: int, generator: torch.Generator) -> Tensor:
    return torch.rand(count, size, generator=generator).argsort()


def _describe_shuffles(rises: QKInterventions, _: Measured) -> Document:
    picture = Picture(
        "qk-interventions",
        lambda: alone(rises, 4.4),
        caption="The rise in loss when queries and keys see another sequence's tokens, when they see shuffled "
        "positions, and when attention weights are shuffled among the positions at one lag.",
        look_for="The theory assumes that attention depends on lag alone. Then only the bar for positions is tall.",
        source="Figure 2",
    )
    file = table_of("", {"shuffled": vars(rises), "rise": vars(rises).values()}, "qk-interventions")
    return Document([], details=[Section("What attention depends on", [*rises._blocks(), picture, file])])


QK = of_one_layer("qk", qk_interventions, {"qk_interventions": ""}, _describe_shuffles)
