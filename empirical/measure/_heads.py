"""Where each head of any model attends, and what removing it costs. Only the removal shows that a head matters."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, PowerNorm
from torch import Tensor

from empirical._model.passes import edit_costs
from empirical._model.patterns import PatternEdit
from empirical.measure._figures import alone
from empirical.measure._measurement import Measured, Measurement, Subject, nudge
from empirical.measure._results import Plotted, head_names, plain, table_by_lag, table_of
from spectral._support import Block, Column, Document, Floats, Picture, Section, Table, counted, progress

_DRAWN_LAGS, _SHOWN_HEADS = 24, 16
_LISTED_HEADS = 6
_DRAWN_RANGE = 1e4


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
        gap = np.full(len(by_lag), np.nan)
        weights = np.column_stack([by_lag, gap, np.concatenate(self.on_first)])
        image = axes.imshow(weights, cmap="Blues", norm=PowerNorm(0.5, 0, 1), aspect="auto", interpolation="nearest")
        starts, names = np.cumsum([0, *heads[:-1]]), head_names(heads)
        labelled = range(len(names)) if len(names) <= _SHOWN_HEADS else starts
        lags = range(0, by_lag.shape[1], 1 + by_lag.shape[1] // 13)
        axes.hlines(starts[1:] - 0.5, -0.5, weights.shape[1] - 0.5, color="0.3", linewidth=0.5)
        axes.set_yticks(labelled, [names[head] for head in labelled], fontsize=8)
        axes.set_xticks([*lags, weights.shape[1] - 1], [*map(str, lags), "first"])
        axes.set_xlabel("lag")
        axes.figure.colorbar(image, ax=axes, pad=0.02, label="mean attention")


def _take_lags(subject: Subject) -> AttentionByLag:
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


def _describe_lags(attention: AttentionByLag, found: Measured) -> Document:
    by_lag = np.concatenate(attention.by_lag)
    picture = Picture(
        "attention-by-lag",
        lambda: alone(attention, 7, float(np.clip(1.5 + 0.06 * len(by_lag), 2.4, 12))),
        caption="Each head's mean attention on the token that many steps back, and on the first position. There is a "
        "row for each head, and a line between layers.",
        look_for="A dark cell at lag 1 is a head that attends to the token before, and one under \u201cfirst\u201d a "
        "head that parks its weight there. This shows where a head looks, and not whether the model needs it.",
    )
    names = np.array(head_names(map(len, attention.by_lag)))
    columns = {"head": names, "first position": np.concatenate(attention.on_first)}
    file = table_of("", columns | {f"lag {lag}": weights for lag, weights in enumerate(by_lag.T)}, "attention-by-lag")
    return Document([], details=[Section("Where each head attends", [picture, nudge(found), file])])


_LAG_KEYS = {"attention_by_lag": "by_lag", "attention_on_first": "on_first"}
LAGS = Measurement("attention_by_lag", [], _take_lags, _LAG_KEYS, _describe_lags)


@dataclass(frozen=True, repr=False)
class HeadRemoval(Plotted):
    """What it costs to make one head at a time write nothing."""

    kl: list[Floats]
    """[layer][head]: the KL from the model to the same model without that head, in nats a token."""
    error: list[Floats]
    """The standard error of each, over the sequences."""
    sequences: int
    """How many sequences it was measured on."""

    def _grid(self) -> Floats:
        """Return (layers, most heads), with NaN where a layer has fewer."""
        return np.array(list(zip_longest(*self.kl, fillvalue=np.nan))).T

    def _blocks(self) -> list[Block]:
        rows = [[layer, *plain(by_head)] for layer, by_head in enumerate(self._grid())]
        columns = [Column("layer"), *(Column(f"H{head}", ".2g") for head in range(len(rows[0]) - 1))]
        return [Table("The KL that removing each head causes, in nats a token", columns, rows, name="head-removal")]

    def _draw(self, axes: Axes) -> None:
        grid = self._grid()
        most = max(np.nanmax(grid), 1e-9)
        least = np.clip(np.nanmin(grid), most / _DRAWN_RANGE, most / 10)
        image = axes.imshow(grid.clip(least), cmap="viridis", norm=LogNorm(least, most), aspect="auto")
        axes.set(xlabel="head", ylabel="layer")
        axes.locator_params(integer=True, min_n_ticks=1, nbins=16)
        axes.figure.colorbar(image, ax=axes, pad=0.02, label="KL (nats)")


def _without(layer: int, head: int) -> PatternEdit:
    chosen = torch.tensor([head])
    return PatternEdit(lambda _, pattern: pattern.index_fill(1, chosen.to(pattern.device), 0), frozenset([layer]))


def _take_removal(subject: Subject) -> HeadRemoval:
    model = subject.opened.model
    edits = [_without(layer, head) for layer, heads in enumerate(model.heads_by_layer) for head in range(heads)]
    kl, error = np.array(edit_costs(model, subject.edited, edits, "Removing each head")).T
    starts = np.cumsum(model.heads_by_layer)[:-1]
    return HeadRemoval(np.split(kl, starts), np.split(error, starts), len(subject.edited.indices))


def _describe_removal(removal: HeadRemoval, found: Measured) -> Document:
    kl, by_lag = np.concatenate(removal.kl), np.nan_to_num(np.concatenate(found[LAGS].by_lag))
    in_all = by_lag * np.arange(by_lag.shape[1], 0, -1)  # Few positions have a long lag, so its mean says little.
    strongest = (by_lag * (2 * in_all >= in_all.max(1, keepdims=True))).argmax(1)
    columns = {
        "head": np.array(head_names(map(len, removal.kl))),
        "KL if removed": kl,
        "error": np.concatenate(removal.error),
        "strongest lag": strongest,
        "attention there": by_lag[range(len(kl)), strongest],
        "on the first position": np.concatenate(found[LAGS].on_first),
    }
    costliest = np.argsort(-kl, kind="stable")[:_LISTED_HEADS]
    which = f": the {_LISTED_HEADS} costliest of {len(kl)}" if len(kl) > _LISTED_HEADS else ""
    title = f"Each head removed in turn, on {counted(removal.sequences, 'sequence')}{which}"
    method = (
        "Each head in turn is made to write nothing, and the predictions are compared with the whole model's. That "
        "takes away what the head adds on average too. Heads can stand in for each other, so one that is cheap to "
        "remove alone need not be idle, and the costs of several do not add up."
    )
    picture = Picture(
        "head-removal",
        lambda: alone(removal, height=float(np.clip(1.6 + 0.3 * len(removal.kl), 2.2, 8))),
        caption="The KL from the whole model to the model without one head, on a logarithmic scale.",
        look_for="The bright cells, which are the heads that the predictions depend on most.",
    )
    blocks = [method, picture, *removal._blocks(), nudge(found), table_of("", columns, "heads")]
    summary = table_of(title, {name: values[costliest] for name, values in columns.items()})
    return Document([summary], details=[Section("What each head is worth", blocks)])


_REMOVAL_KEYS = {f"head_removal_{key}": key for key in ("kl", "error", "sequences")}
REMOVAL = Measurement("head_removal", [], _take_removal, _REMOVAL_KEYS, _describe_removal)
