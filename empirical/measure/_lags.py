"""Where each head of any model attends, by lag."""

from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from torch import Tensor

from empirical.measure._figures import alone
from empirical.measure._measurement import Measured, Measurement, Subject, nudge
from empirical.measure._results import Plotted, head_names, table_by_lag, table_of
from spectral._support import Block, Document, Floats, Picture, Section, progress

_DRAWN_LAGS, _SHOWN_HEADS = 24, 16


@dataclass(frozen=True, repr=False)
class AttentionByLag(Plotted):
    """Mean attention weights. The first position stands apart, since heads park there the weight they do not need."""

    by_lag: list[Floats]
    """[layer][head][lag]: the mean weight on the token that many steps back, without the first position."""
    on_first: list[Floats]
    """[layer][head]: the mean weight on the first position, from the later ones."""

    def _blocks(self) -> list[Block]:
        rows = list(zip(head_names(map(len, self.by_lag)), np.concatenate(self.by_lag), strict=True))
        rest = [f"These are the first {_SHOWN_HEADS} of {len(rows)} heads."] * (len(rows) > _SHOWN_HEADS)
        return [table_by_lag("Each head's mean attention on the token at each lag", dict(rows[:_SHOWN_HEADS]), rest)]

    def _draw(self, axes: Axes) -> None:
        by_lag, heads = np.concatenate(self.by_lag)[:, :_DRAWN_LAGS], list(map(len, self.by_lag))
        weights = np.column_stack([by_lag, np.full(len(by_lag), np.nan), np.concatenate(self.on_first)])
        image = axes.imshow(weights, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto", interpolation="nearest")
        starts, names = np.cumsum([0, *heads[:-1]]), head_names(heads)
        labelled = range(len(names)) if len(names) <= _SHOWN_HEADS else starts
        lags = range(0, by_lag.shape[1], 1 + by_lag.shape[1] // 13)
        axes.hlines(starts[1:] - 0.5, -0.5, weights.shape[1] - 0.5, color="0.3", linewidth=0.5)
        axes.set_yticks(labelled, [names[head] for head in labelled], fontsize=8)
        axes.set_xticks([*lags, weights.shape[1] - 1], [*map(str, lags), "first"])
        axes.set_xlabel("lag")
        axes.figure.colorbar(image, ax=axes, pad=0.02, label="mean attention")


def _take(subject: Subject) -> AttentionByLag:
    model, positions = subject.opened.model, subject.sample.positions
    sample = subject.sample.part(0, 4 * len(subject.edited.indices))
    sums = [torch.zeros(heads, positions, dtype=torch.float64) for heads in model.heads_by_layer]
    used_by_position = torch.zeros(positions)

    def add(layer: int, pattern: Tensor) -> Tensor:
        """Add up the weight at each lag, and last that on the first position."""
        later = torch.einsum("bhds,bd->hds", pattern, used.to(pattern))[:, 1:].cpu()
        by_lag = [later[..., 1:].diagonal(-lag, 1, 2).sum(1) for lag in range(positions - 1)]
        sums[layer] += torch.stack([*by_lag, later[..., 0].sum(1)], 1)
        return pattern

    with progress("Reading the attention patterns", len(sample.indices)) as advance:
        for tokens, targets in sample.batches(model):
            used = targets >= 0
            model.logits(tokens, add)
            used_by_position += used.sum(0).cpu()
            advance(len(tokens))
    reaching = used_by_position[1:].flip(0).cumsum(0).flip(0)  # How many destinations have a source at each lag.
    by_lag = [(total[:, :-1] / reaching).numpy() for total in sums]
    return AttentionByLag(by_lag, [(total[:, -1] / reaching[0]).numpy() for total in sums])


def _describe(attention: AttentionByLag, found: Measured) -> Document:
    by_lag = np.concatenate(attention.by_lag)
    picture = Picture(
        "attention-by-lag",
        lambda: alone(attention, 7, float(np.clip(1.5 + 0.06 * len(by_lag), 2.4, 12))),
        caption="Each head's mean attention on the token that many steps back, and on the first position. There is a "
        "row for each head, and a line between layers.",
        look_for="A dark cell at lag 1 is a head that attends to the token before, and one under \u201cfirst\u201d a "
        "head that is idle at most positions. This shows where a head looks, and not whether the model needs it.",
    )
    columns = {"head": head_names(map(len, attention.by_lag)), "first position": np.concatenate(attention.on_first)}
    file = table_of("", columns | {f"lag {lag}": weights for lag, weights in enumerate(by_lag.T)}, "attention-by-lag")
    return Document([], details=[Section("Where each head attends", [picture, nudge(found), file])])


_KEYS = {"attention_by_lag": "by_lag", "attention_on_first": "on_first"}
LAGS = Measurement("attention_by_lag", [], _take, _KEYS, _describe)
