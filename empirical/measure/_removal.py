"""What it costs to remove each head of any model. Whatever an analysis says of which heads matter rests on this."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from empirical._model.passes import edit_costs
from empirical._model.patterns import PatternEdit
from empirical.measure._figures import alone
from empirical.measure._lags import LAGS
from empirical.measure._measurement import Measured, Measurement, Subject, nudge
from empirical.measure._results import Plotted, head_names, plain, table_of
from spectral._support import Block, Column, Document, Floats, Picture, Section, Table, counted

_LISTED_HEADS = 6
_DRAWN_RANGE = 1e4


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
        columns = ["layer", *(Column(f"H{head}", ".2g") for head in range(len(rows[0]) - 1))]
        return [Table("The KL that removing each head causes, in nats a token", columns, rows, name="head-removal")]

    def _draw(self, axes: Axes) -> None:
        grid = self._grid()
        most = max(np.nanmax(grid), 1e-9)
        least = np.clip(np.nanmin(grid), most / _DRAWN_RANGE, most / 10)
        image = axes.imshow(grid.clip(least), cmap="viridis", norm=LogNorm(least, most), aspect="auto")
        axes.set(xlabel="head", ylabel="layer")
        axes.locator_params(integer=True, min_n_ticks=1, nbins=16)
        axes.figure.colorbar(image, ax=axes, pad=0.02, label="KL without the head (nats)")


def _without(layer: int, head: int) -> PatternEdit:
    chosen = torch.tensor([head])
    return PatternEdit(lambda _, pattern: pattern.index_fill(1, chosen.to(pattern.device), 0), frozenset([layer]))


def _take(subject: Subject) -> HeadRemoval:
    model = subject.opened.model
    edits = [_without(layer, head) for layer, heads in enumerate(model.heads_by_layer) for head in range(heads)]
    kl, error = np.array(edit_costs(model, subject.edited, edits, "Removing each head")).T
    starts = np.cumsum(model.heads_by_layer)[:-1]
    return HeadRemoval(np.split(kl, starts), np.split(error, starts), len(subject.edited.indices))


def _describe(removal: HeadRemoval, found: Measured) -> Document:
    kl, by_lag = np.concatenate(removal.kl), np.nan_to_num(np.concatenate(found[LAGS].by_lag))
    strongest = (by_lag * np.arange(by_lag.shape[1], 0, -1)).argmax(1)  # In all, as few positions have a long lag.
    columns = {
        "head": np.array(head_names(map(len, removal.kl))),
        "KL if removed": kl,
        "error": np.concatenate(removal.error),
        "strongest lag": strongest,
        "attention there": by_lag[range(len(kl)), strongest],
        "on the first position": np.concatenate(found[LAGS].on_first),
    }
    costliest = np.argsort(-kl, kind="stable")[:_LISTED_HEADS]
    which = "each head" if len(kl) <= _LISTED_HEADS else f"the {_LISTED_HEADS} costliest of {len(kl)} heads"
    title = f"Removing {which}, one at a time, on {counted(removal.sequences, 'sequence')}"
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


_KEYS = {f"head_removal_{key}": key for key in ("kl", "error", "sequences")}
REMOVAL = Measurement("head_removal", LAGS.needs, _take, _KEYS, _describe)
