"""Whether attention depends on lag alone: the cost of shuffling what queries and keys see (Figure 2)."""

from dataclasses import dataclass

import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical._checkpoints.opening import ModelLike
from empirical.measure._figures import alone
from empirical.measure._measurement import Measured, Measurement, one_layer, oracle
from empirical.measure._one_layer import OneLayer
from empirical.measure._prediction import divergences
from empirical.measure._results import Plotted, table_of
from empirical.measure._trial import Batch
from spectral import ProcessLike
from spectral._support import Block, Document, Picture, Section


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
        bars = axes.bar(
            ["tokens", "positions", "within lag"], [self.tokens, self.positions, self.within_lag], color="0.45"
        )
        axes.bar_label(bars, fmt="%.1e")
        axes.set(xlabel="what is shuffled", ylabel="rise in loss (nats)", ymargin=0.12)


def qk_interventions(model: ModelLike, process: ProcessLike) -> QKInterventions:
    """Return the rise in the loss of a `model` on a `process` under the three shuffles of Figure 2."""
    subject = OneLayer.of(model, process)
    batch = Batch(subject.trial, range(len(subject.trial.fitting) // 2))
    model, tokens, first = subject.model, batch.tokens, subject.first
    generator = torch.Generator().manual_seed(0)

    def loss(pattern: Tensor) -> float:
        logits = [model.unembed(model.resid_post(part)) for part in model.resid_mid(tokens, pattern).split(128)]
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


def _describe(rises: QKInterventions, _: Measured) -> Document:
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


QK = Measurement(
    "qk", [oracle, one_layer], lambda subject: qk_interventions(*subject.one_layer), {"qk_interventions": ""}, _describe
)
