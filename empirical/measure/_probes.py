"""Belief probes: affine maps from activations to the Bayes belief, always scored beside their controls."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from empirical._data.source import Oracle
from empirical.measure._figures import alone, evenly_spaced, finish, panels
from empirical.measure._measurement import Measured, Measurement, Subject, oracle, run_tallies, stream
from empirical.measure._regression import Affine, Regression, ValidatedRegression
from empirical.measure._results import NOT_IN_JSON, Plotted, Result, by_factor, factor_columns, plain, table_of
from empirical.measure._trial import Batch, Targets, Trial, states_by_factor
from spectral._shared import draw_beliefs
from spectral._support import Block, Column, Document, Floats, Note, Picture, Section, Table, info

SHOWN_LAYERS = 8
DRAWN_LAYERS = 4
_HOLDS_BELIEF = 0.9  # The R^2 from which a layer is said to hold the belief,
_AS_GOOD = 0.01  # if it is also this near to the best layer's.
_MAX_JOINED_WIDTH = 3072
_KEPT_POINTS = 4000
_NOTHING_LEFT = 1e-6  # The share of the variance below which the `tokens` control counts as exact.


@dataclass(frozen=True, repr=False)
class Controls(Result):
    """The R^2 of the same probe where it would show nothing about the model."""

    tokens: float
    """From the one-hot codes of the earlier tokens. Any model that passes tokens on linearly reaches this."""
    next_token: float
    """From the exact distribution of the next token. Any good predictor reaches this."""
    untrained: float | None
    """From an untrained model, at its best layer or with its layers joined. None if there is no such model."""
    shuffled: float
    """From the layers joined to the beliefs of other sequences."""

    def _blocks(self) -> list[Block]:
        return [_score_table(self._named())]

    def _named(self) -> dict[str, float]:
        return {f"control: {name.replace('_', ' ')}": r2 for name, r2 in asdict(self).items() if r2 is not None}


@dataclass(frozen=True, repr=False)
class Probes(Plotted):
    """How much of the Bayes belief can be read from each layer, as R^2 on sequences that were held out of the fit."""

    belief_r2: Floats
    """(layers,): from the stream after each layer, for all factors together."""
    belief_r2_by_factor: Floats
    """(layers, factors): the same for each factor."""
    belief_r2_joined: float
    """From the streams of `joined_layers` side by side."""
    joined_layers: list[int]
    """All layers, or evenly spaced ones where they would be over 3,072 wide together."""
    belief_variance: float
    """The variance of one state's probability, as a mean over the states. R^2 is a share of it."""
    controls: Controls
    """What the same probe reaches with no help from the model: `tokens`, `next_token`, `untrained` and `shuffled`."""
    recovered: Floats = field(metadata=NOT_IN_JSON)
    """(layers + 1, points, states): a sample of what each layer's probe reads, and last the joined one's."""
    truth: Floats = field(metadata=NOT_IN_JSON)
    """(points, states): the beliefs that those points stand for."""

    _derived = ("beyond_tokens",)

    @property
    def best_r2(self) -> float:
        """The R^2 of the best probe, the joined one included."""
        return float(np.max([*self.belief_r2, self.belief_r2_joined]))

    @property
    def beyond_tokens(self) -> float:
        """The share of what the `tokens` control leaves unexplained that the best probe explains, or NaN."""
        left = 1 - self.controls.tokens
        return (self.best_r2 - self.controls.tokens) / left if left > _NOTHING_LEFT else np.nan

    def _blocks(self) -> list[Block]:
        layers = evenly_spaced(len(self.belief_r2), SHOWN_LAYERS)
        scores = {f"layer {layer}": self.belief_r2[layer] for layer in layers}
        if len(layers) > 1:
            scores["layers joined"] = self.belief_r2_joined
        return [_score_table(scores | self.controls._named())]

    def _draw(self, axes: Axes) -> None:
        layers = np.arange(len(self.belief_r2))
        axes.plot(layers, self.belief_r2, "o-", color="black", label="after each layer")
        if len(layers) > 1:
            axes.axhline(self.belief_r2_joined, color="black", linestyle="--", label="layers joined")
        for colour, (name, r2) in enumerate(self.controls._named().items()):
            axes.axhline(r2, color=f"C{colour}", linestyle=":", label=name)
        # The scale is logarithmic in what is left unexplained, since good probes and controls all lie near 1.
        stretched = (
            lambda r2: -np.log(np.maximum(1.001 - r2, 1e-6)),
            lambda height: 1.001 - np.exp(-height),
        )
        axes.set_yscale("function", functions=stretched)
        axes.set_yticks([0, 0.5, 0.8, 0.9, 0.95, 0.99, 1], ["0", "0.5", "0.8", "0.9", "0.95", "0.99", "1"])
        axes.set(xlim=(-0.5, len(layers) - 0.5), ylim=(-0.3, 1.0003))
        finish(axes, "layer", "R\u00b2 of the Bayes belief")


class ProbeTally:
    """Fits the probes on some batches, and then scores them on others.

    `fit_on` and `score_on` take each layer's stream, the targets of its sequences, and those of as many unrelated ones.
    """

    def __init__(self, known: Oracle, widths: Sequence[int], lags: int) -> None:
        self._oracle, self._lags, self._layers = known, lags, len(widths)
        self._joined = evenly_spaced(len(widths), max(1, _MAX_JOINED_WIDTH // max(widths)))
        names: list[int | str] = [*range(len(widths)), "joined", "tokens", "next_token"]
        self._regressions = {name: ValidatedRegression(same_units=name in ("tokens", "next_token")) for name in names}
        self._errors: dict[int | str, Tensor] = {}
        self._spread = Regression()  # Of the beliefs that are scored.
        self._samples = 0
        self._kept: list[Tensor] = []

    @classmethod
    def of(cls, trial: Trial) -> Self:
        sizes = trial.model.architecture
        return cls(trial.oracle, [sizes.width] * sizes.layers, trial.lags)

    def fit(self, batch: Batch) -> None:
        self.fit_on([batch.scored(layer.after_mlp) for layer in batch.run.layers], batch.targets, batch.unrelated)

    def score(self, batch: Batch) -> None:
        self.score_on([batch.scored(layer.after_mlp) for layer in batch.run.layers], batch.targets, batch.unrelated)

    def fit_on(self, streams: Sequence[Tensor], targets: Targets, unrelated: Targets) -> None:
        for name, inputs in self._inputs(streams, targets).items():
            self._regressions[name].add(inputs, targets.bayes, *([unrelated.bayes] if name == "joined" else []))

    def score_on(self, streams: Sequence[Tensor], targets: Targets, unrelated: Targets) -> None:
        inputs = self._inputs(streams, targets)
        readings = {name: self._maps[name][0](values) for name, values in inputs.items()}
        misses = {name: reading - targets.bayes for name, reading in readings.items()}
        misses["shuffled"] = self._maps["joined"][1](inputs["joined"]) - unrelated.bayes
        for name, miss in misses.items():
            self._errors[name] = self._errors.get(name, 0) + miss.square().sum((0, 1))
        self._spread.add(torch.cat([targets.bayes, unrelated.bayes], -1))
        if self._samples < _KEPT_POINTS:
            shown = [*(readings[layer] for layer in range(self._layers)), readings["joined"], targets.bayes]
            room = _KEPT_POINTS - self._samples
            points = torch.stack(shown).flatten(1, 2)
            self._kept.append(points[:, :room].clone())
        self._samples += targets.bayes.shape[:2].numel()

    def result(self, untrained: float | None = None) -> Probes:
        """Return the scores, with the R^2 that an untrained model's activations gave."""
        own, unrelated = (self._samples * self._spread.covariance().diagonal()).chunk(2)
        r2 = {name: self._r2(errors, unrelated if name == "shuffled" else own) for name, errors in self._errors.items()}
        spreads = states_by_factor(self._oracle, own)
        each_factor = [
            list(map(self._r2, states_by_factor(self._oracle, self._errors[layer]), spreads))
            for layer in range(self._layers)
        ]
        kept = torch.cat(self._kept, 1).numpy()
        return Probes(
            belief_r2=np.array([r2[layer] for layer in range(self._layers)]),
            belief_r2_by_factor=np.array(each_factor),
            belief_r2_joined=r2["joined"],
            joined_layers=self._joined,
            belief_variance=float(own.mean() / self._samples),
            controls=Controls(r2["tokens"], r2["next_token"], untrained, r2["shuffled"]),
            recovered=kept[:-1],
            truth=kept[-1],
        )

    def probe_of(self, layer: int) -> tuple[Affine, Tensor]:
        """Return a layer's probe, and the covariance of the stream that it was fitted on."""
        return self._maps[layer][0], self._regressions[layer].covariance()

    @cached_property
    def _maps(self) -> dict[int | str, list[Affine]]:
        return {name: regression.affine_maps() for name, regression in self._regressions.items()}

    def _inputs(self, streams: Sequence[Tensor], targets: Targets) -> dict[int | str, Tensor]:
        inputs: dict[int | str, Tensor] = dict(enumerate(streams))
        inputs["joined"] = torch.cat([streams[layer] for layer in self._joined], -1)
        inputs["tokens"] = targets.linear_features(self._lags)
        inputs["next_token"] = targets.next_token
        return inputs

    def _r2(self, errors: Tensor, spread: Tensor) -> float:
        """Return 1 - SSE/SST over some coordinates, or NaN for a belief that never changes."""
        if spread.sum() > 1e-12 * self._samples:
            return float(1 - errors.sum() / spread.sum())
        return np.nan


def _score_table(scores: dict[str, float]) -> Table:
    title = "How much of the Bayes belief a linear probe reads, on held-out sequences"
    note = "A probe shows something only where it is well above the control that reads the earlier tokens alone."
    columns: list[str | Column] = ["", Column("R^2", "z.3f")]
    rows = plain(list(scores.items()))
    return Table(title, columns, rows, [note], left=1, name="probes")


def untrained_r2(trial: Trial) -> float | None:
    """Return the R^2 of the best probe of an untrained model of the same kind, or None if none can be built."""
    if (model := trial.model.untrained()) is None:
        return None
    tally = ProbeTally.of(trial)
    run_tallies(replace(trial, model=model), [tally], " the probes of an untrained model")
    return tally.result().best_r2


def _take(subject: Subject) -> Probes:
    control = subject.sibling.results["probes"].controls.untrained if subject.sibling else untrained_r2(subject.trial)
    if control is None:
        subject.found.skipped["probes.controls.untrained"] = "it needs an untrained copy, which cannot be built here"
    return subject.tallies["probes"].result(control)


def finding(probes: Probes) -> Note:
    """Return where a probe finds the belief, as a note of the kind "belief-held", "belief-spread" or "belief-fixed"."""
    by_layer = probes.belief_r2
    if np.isnan(by_layer).all():
        return info("belief-fixed", "The belief never changes, so there is nothing to probe.")
    kind, layer = "belief-spread", int(by_layer.argmax())
    wording = "No single layer holds the belief: the best linear probe, after layer {layer}, has R\u00b2 {r2:.3f}."
    if by_layer[layer] >= _HOLDS_BELIEF:
        kind, layer = "belief-held", int(np.argmax(by_layer >= max(_HOLDS_BELIEF, by_layer[layer] - _AS_GOOD)))
        wording = "A linear probe reads the belief after layer {layer} with R\u00b2 {r2:.3f}."
    if len(by_layer) > 1:
        wording += " The layers joined give {joined:.3f}."
    wording += " The tokens alone give {tokens:.3f}."
    scores = {"r2": by_layer[layer], "joined": probes.belief_r2_joined, "tokens": probes.controls.tokens}
    return info(kind, wording, layer=layer, **scores)


def _describe(probes: Probes, found: Measured) -> Document:
    introduction = (
        "A probe is a linear fit from the stream after a layer to the belief. Its R\u00b2 alone flatters, so it stands "
        "beside four controls: the same fit from the earlier tokens themselves (tokens), from the exact chances of the "
        "next token (next token), which any good predictor holds, from an untrained model (untrained), and to the "
        "beliefs of other sequences (shuffled)."
    )
    if len(probes.joined_layers) < len(probes.belief_r2):
        joined = ", ".join(map(str, probes.joined_layers))
        introduction += f" All layers together are too wide, so the joined probe reads layers {joined}."
    best = by_factor(np.fmax.reduce(probes.belief_r2_by_factor)) if len(found.factors) > 1 else ""
    scores = Picture(
        "probes",
        lambda: alone(probes, height=3.5),
        caption="The probes and their controls.",
        look_for="A probe well above the controls \u201ctokens\u201d and \u201cuntrained\u201d, which shows that "
        "training built the belief.",
    )
    geometry = Picture(
        "probe-geometry",
        lambda: _geometry(probes, found),
        caption="The true beliefs, and what the probes read. Each point is one position of a sequence, and has the "
        "colour of its true belief.",
        look_for="The first layer whose picture has the shape and the colours of the true one.",
    )
    columns = {"layer": range(len(probes.belief_r2)), "R2": probes.belief_r2}
    by_layer = table_of("", columns | factor_columns(probes.belief_r2_by_factor), "probes-by-layer")
    blocks = [introduction, scores, *probes._blocks(), best and f"The best layers give {best}.", geometry, by_layer]
    return Document([], reason=[str(finding(probes))], details=[Section("Belief probes", blocks)])


def _geometry(probes: Probes, found: Measured) -> Figure:
    """Draw each factor's true beliefs, and beside them what some layers' probes read."""
    layers, factors = len(probes.belief_r2), found.factors
    columns = {"true belief": probes.truth}
    columns |= {f"layer {layer}": probes.recovered[layer] for layer in evenly_spaced(layers, DRAWN_LAYERS)}
    if layers > 1:
        columns["layers joined"] = probes.recovered[-1]
    figure, grid = panels(len(factors), len(columns), 2.1, 2.2)
    ends = np.cumsum([factor.state_count for factor in factors])
    for n, (row, factor) in enumerate(zip(grid, factors, strict=True)):
        states = slice(ends[n] - factor.state_count, ends[n])
        for axes, (title, points) in zip(row, columns.items(), strict=True):
            draw_beliefs(axes, points[:, states], probes.truth[:, states])
            axes.set_title(f"factor {n + 1}, {title}" if len(factors) > 1 else title, fontsize=9)
    return figure


PROBES = Measurement("probes", [oracle, stream], _take, {"probes": ""}, _describe, ProbeTally.of, over_training=True)
