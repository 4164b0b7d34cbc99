"""`Units`: what `find_units` found, as numbers and in words."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from empirical._checkpoints.editing import write_mixing
from empirical._model.interface import Model
from empirical._units.basis import SAME_PATTERN
from empirical._units.decays import rate_text
from empirical._units.figures import counts_figure, layers_figure
from empirical._units.layers import LayerUnits
from empirical._units.modes import ModelMode
from spectral._support import (
    Block,
    Cell,
    Column,
    Displayed,
    Document,
    Note,
    Picture,
    Section,
    Table,
    Terms,
    counted,
    listing,
)

_NAMED = 6
_COLUMNS = "Worth: the KL with no units. Pruning: the heads it keeps. 99%, 90%: units for that much worth."
_TERMS = {
    "Unit": "One of the attention patterns that a layer's heads share. Each head runs on a signed mixture of them, and "
    "keeps its own values and output, so units save patterns and no parameters.",
    "KL": "How far a cut moves the predictions from the unchanged model's, in nats a token. It is measured on held-out "
    "sequences, and ± is its standard error over them.",
    "Worth": "The KL when a layer has no units, so that its heads see only the current and the first position.",
    "Pruning": "Keeping some real heads, each rescaled. The others see only the current and the first position.",
    "99% and 90%": "The fewest units that keep that share of the worth.",
    "Basis": "Any basis of the shared patterns would do. We take the one closest to real heads: a unit is the pattern "
    f"that one head runs on after the cut. Heads act as one if one unit gives {SAME_PATTERN:.0%} of the sum of squares "
    "of each one's pattern. A head is a unit by itself if it keeps its own pattern and no other head draws on it.",
    "H_min": "The fewest heads, with attention that depends on the lag alone, in which one layer can sum these decays.",
}


@dataclass(frozen=True, eq=False)
class Units(Displayed):
    """The units of a model's layers, and the decays that it computes. Made by `find_units`."""

    layers: tuple[LayerUnits, ...]
    """The units of each layer that was asked for."""
    kl: float
    """The KL from the unchanged model with all those layers cut to their units at once, in nats a token."""
    kl_error: float
    """The standard error of `kl`."""
    pruned_kl: float
    """The KL with each of them pruned to as many heads as it has units."""
    pruned_kl_error: float
    """The standard error of `pruned_kl`."""
    modes: tuple[ModelMode, ...]
    """The decays of the model's predictions on its own samples. If there are none, a note says why."""
    h_min: int | None
    """The heads that one layer needs for those decays on the lags 1 to `max_lag`, unless their errors leave it open."""
    max_lag: int
    """The context less 2."""
    source: str
    """What the sequences are."""
    sequences: int
    """How many were used in all."""
    held_out: int
    """How many of them served only to measure."""
    context: int
    """The positions of each."""
    notes: tuple[Note, ...]
    """What was assumed, left out or is in doubt."""
    model: Model = field(repr=False)
    """The model that runs on the units alone."""

    def __str__(self) -> str:
        return self._short_text()

    def to_json(self) -> dict[str, Any]:
        """Return what `empirical-units --json` prints.

        Its keys are the attributes but for `model`. Those of `layers`, of their `curve` and `basis`, and of `modes` are
        the attributes of `LayerUnits`, `Point`, `Unit` and `ModelMode`. A `rate` is [real, imaginary].
        """
        plain = {name: value for name, value in vars(self).items() if name != "model"}
        return plain | {
            "layers": [layer.to_json() for layer in self.layers],
            "modes": [mode.to_json() for mode in self.modes],
            "notes": [str(note) for note in self.notes],
        }

    def save_mixing(self, path: str | os.PathLike[str]) -> None:
        """Write each layer's mixing matrix to a JSON file, from which `mix_heads(model, path)` makes `model` again."""
        write_mixing(path, self.model, {layer.layer: layer.matrix for layer in self.layers})

    def plot(self) -> Figure:
        """Return a pyplot figure with a row for each layer: its curve, its units' shares, and their attention."""
        from matplotlib import pyplot  # It picks a display backend, which the command does not need.

        return layers_figure(self.layers, pyplot.figure())

    def table(self) -> Table:
        """Return each layer's counts, with the KL at its units and at one fewer."""
        columns: list[Column | str] = [
            "layer",
            "heads",
            Column("worth", ".2g"),
            Column("tolerance", ".1e"),
            "units",
            Column("KL", ".1e", "kl"),
            Column("±", ".0e", "kl_error"),
            Column("one fewer", ".1e", "kl_one_fewer"),
            Column("±", ".0e", "kl_one_fewer_error"),
            Column("pruning", key="pruned_heads"),
            Column("99%", key="units_99"),
            Column("90%", key="units_90"),
        ]
        rows = []
        for layer in self.layers:
            fewer = layer.curve[layer.units - 1]
            below = (fewer.kl, fewer.kl_error) if layer.units else (None, None)
            sizes = (layer.layer, layer.heads, layer.worth, layer.tolerance)
            others = (layer.pruned_heads, layer.units_99, layer.units_90)
            rows.append([*sizes, layer.units, layer.kl, layer.kl_error, *below, *others])
        return Table("", columns, rows, [_COLUMNS], name="units")

    def _document(self) -> Document:
        method = (
            f"The units were fitted on {counted(self.sequences - self.held_out, 'sequence')} of {self.context} "
            f"positions from {self.source}, and every KL was measured on {self.held_out:,} others."
        )
        counts = Picture("counts", partial(counts_figure, self.layers), "Each layer's heads, and its units.")
        details: list[Block] = [
            method,
            *([counts] if len(self.layers) > 1 else []),
            Section("Decays", [self._modes_table()] if self.modes else []),
            *map(_layer_section, self.layers),
            Section("Terms", [Terms(_TERMS)]),
        ]
        answer: list[Block] = [f"{self._counts_sentences()} {self._modes_sentences()}".strip(), self.table()]
        return Document([*answer, _who_acts_how(self.layers)], self.notes, (), details, "Units of computation")

    def _counts_sentences(self) -> str:
        heads, units = sum(layer.heads for layer in self.layers), sum(layer.units for layer in self.layers)
        alone = len(self.model.heads_by_layer) == 1
        subject = "This layer" if alone else f"Layer {self.layers[0].layer}"
        opening = f"{subject} has" if len(self.layers) == 1 else f"These {len(self.layers)} layers have"
        fewest = all(map(_is_fewest, self.layers))
        verb = ("It acts as" if heads == 1 else "They act as") if fewest else "They were cut to"
        return (
            f"{opening} {counted(heads, 'head')}. {verb} {counted(units, 'unit')}, at a KL of {self.kl:.2g} nats a "
            f"token. Pruning to as many heads costs {self.pruned_kl:.2g}."
        )

    def _modes_sentences(self) -> str:
        if not self.modes:
            return ""
        rates, one = [rate_text(mode.rate) for mode in self.modes], len(self.modes) == 1
        computes = f"The model computes the decay{'' if one else 's'} {_joined(rates)}"
        if self.h_min is None:
            return f"{computes}."
        return (
            f"{computes}, which need{'s' if one else ''} {counted(self.h_min, 'head')} in one layer (H_min). "
            "Units are what this model uses, and H_min is what it needs."
        )

    def _modes_table(self) -> Table:
        rows = [[mode.rate.real, abs(mode.rate.imag), mode.error, mode.dimensions] for mode in self.modes]
        columns = [Column("rate", ".3f"), Column("imaginary", ".3f"), Column("±", ".3f", "error"), Column("dimensions")]
        note = f"They are read from the model's own samples. H_min is for the lags 1 to {self.max_lag}."
        return Table("", columns, rows, [note], name="modes")


def _is_fewest(layer: LayerUnits) -> bool:
    """Return whether the heads act as this many units. A count that was asked for may be too few, or too many."""
    is_enough = layer.kl <= layer.tolerance
    return is_enough and (not layer.units or layer.curve[layer.units - 1].kl > layer.tolerance)


def _who_acts_how(layers: Sequence[LayerUnits]) -> str:
    """Return which heads act as one, the largest groups first, and which are units by themselves."""
    units = [(layer.layer, unit) for layer in layers for unit in layer.basis]
    named = [[f"L{layer}H{head}" for head in unit.heads] for layer, unit in units]
    groups = ["+".join(names) for names in sorted(named, key=len, reverse=True) if len(names) > 1]
    singles = [names[0] for names, (_, unit) in zip(named, units, strict=True) if unit.is_one_head]
    lists = {"Acting as one": groups, "Units by themselves": singles}
    return " ".join(f"{label}: {listing(names, _NAMED)}." for label, names in lists.items() if names)


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _layer_section(layer: LayerUnits) -> Section:
    name = f"layer_{layer.layer}"
    picture = Picture(
        name,
        partial(layers_figure, [layer]),
        "The KL against the count, with filled points measured and the others estimated; the share of each head's "
        "pattern that each unit supplies; and each unit's mean attention by lag.",
        "Heads that are dark in one row alone act as one. A row with one dark cell is a head that is a unit by itself.",
    )
    rows: list[list[Cell]] = [
        [f"L{layer.layer}H{unit.anchor}", " ".join(map(str, unit.heads)), unit.is_one_head, *unit.shares]
        for unit in layer.basis
    ]
    shares = [Column(f"H{head}", ".2f", f"share_of_head_{head}", shown=False) for head in range(layer.heads)]
    basis = Table("", ["unit", "heads that run on it alone", "one head by itself", *shares], rows, left=2, name=name)
    points = [vars(point) for point in layer.curve]
    cells = [list(point.values()) for point in points]
    curve = Table("", points[0], cells, name=f"{name}_curve", shown=False)
    return Section(f"Layer {layer.layer}", [picture, basis if rows else "", curve])
