"""Belief probes: affine maps from activations to the Bayes belief, always scored beside their controls."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical.measure._regression import Affine, Regression, ValidatedRegression
from empirical.measure._results import plain
from empirical.measure._targets import Targets, states_by_factor
from spectral import FactoredProcess
from spectral._support import Floats, given_or_new_axes

_MAX_JOINED_WIDTH = 3072
_KEPT_POINTS = 4000
_NOTHING_LEFT = 1e-6  # The share of the variance below which the `tokens` control counts as exact.


@dataclass(frozen=True)
class Controls:
    """The R^2 of the same probe where it would show nothing about the model."""

    tokens: float
    """From the one-hot codes of the earlier tokens. Any model that passes tokens on linearly reaches this."""
    next_token: float
    """From the exact distribution of the next token. Any good predictor reaches this."""
    untrained: float | None
    """From an untrained model, at its best layer or with its layers joined. None if there is no such model."""
    shuffled: float
    """From the layers joined to the beliefs of other sequences."""


@dataclass(frozen=True, repr=False)
class Probes:
    """How much of the Bayes belief can be read from each layer, as R^2 on sequences that were held out of the fit."""

    belief_r2: Floats
    """(layers,): from the stream after each layer, for all factors together."""
    belief_r2_by_factor: Floats
    """(layers, factors)"""
    belief_r2_joined: float
    """From the streams of `joined_layers` side by side."""
    joined_layers: list[int]
    """All layers, or evenly spaced ones where they would be over 3,072 wide together."""
    controls: Controls
    """What the same probe reaches with no help from the model."""
    recovered: Floats
    """(layers + 1, points, states): a sample of what each layer's probe reads, and last the joined one's."""
    truth: Floats
    """(points, states): the beliefs that those points stand for."""

    @property
    def best_r2(self) -> float:
        """The R^2 of the best probe, the joined one included."""
        return float(np.max([*self.belief_r2, self.belief_r2_joined]))

    @property
    def beyond_tokens(self) -> float:
        """The share of what the `tokens` control leaves unexplained that the best probe explains, or NaN."""
        left = 1 - self.controls.tokens
        return (self.best_r2 - self.controls.tokens) / left if left > _NOTHING_LEFT else np.nan

    def __repr__(self) -> str:
        return f"<Probes: R2 {self.best_r2:.3f} at best, where the tokens alone give {self.controls.tokens:.3f}>"

    def to_json(self) -> dict[str, Any]:
        """Return the scores as lists and numbers, with None where one is undefined.

        >>> import empirical, spectral
        >>> process = spectral.rrxor()
        >>> tokens = process.sample(200, 6)
        >>> probes = empirical.probe(process.numeric().beliefs(tokens)[:, 1:], tokens, process)
        >>> list(probes.to_json()["controls"])
        ['tokens', 'next_token', 'untrained', 'shuffled']
        """
        names = ("belief_r2", "belief_r2_by_factor", "belief_r2_joined", "joined_layers", "beyond_tokens")
        return plain({name: getattr(self, name) for name in names} | {"controls": asdict(self.controls)})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the R^2 by layer against the controls.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.

        Returns:
            The axes.

        >>> import empirical, spectral
        >>> from matplotlib.figure import Figure
        >>> process = spectral.rrxor()
        >>> tokens = process.sample(200, 6)
        >>> probes = empirical.probe(process.numeric().beliefs(tokens)[:, 1:], tokens, process)
        >>> probes.plot(Figure().add_subplot()).get_xlabel()
        'layer'
        """
        axes = given_or_new_axes(ax)
        layers = np.arange(1, len(self.belief_r2) + 1)
        axes.plot(layers, self.belief_r2, "o-", color="black", label="after each layer")
        if len(layers) > 1:
            axes.axhline(self.belief_r2_joined, color="black", linestyle="--", label="layers joined")
        for colour, (name, r2) in enumerate(asdict(self.controls).items()):
            if r2 is not None:
                axes.axhline(r2, color=f"C{colour}", linestyle=":", label=f"control: {name.replace('_', ' ')}")
        # The scale is logarithmic in what is left unexplained, since good probes and controls all lie near 1.
        axes.set_yscale("function", functions=_stretched_scale())
        axes.set_yticks([0, 0.5, 0.8, 0.9, 0.95, 0.99, 1], ["0", "0.5", "0.8", "0.9", "0.95", "0.99", "1"])
        axes.set(
            xlabel="layer", ylabel="R\u00b2 of the Bayes belief", xlim=(0.5, len(layers) + 0.5), ylim=(-0.3, 1.0003)
        )
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.legend(fontsize=8)
        return axes


class ProbeTally:
    """Fits the probes on the batches given to `fit`, and then scores them on those given to `score`.

    Both take each layer's stream, the targets of its sequences, and the targets of as many unrelated ones.
    """

    def __init__(self, process: FactoredProcess, widths: Sequence[int], lags: int) -> None:
        self._process, self._lags, self._layers = process, lags, len(widths)
        self._joined = evenly_spaced(len(widths), max(1, _MAX_JOINED_WIDTH // max(widths)))
        names: list[int | str] = [*range(len(widths)), "joined", "tokens", "next_token"]
        self._regressions = {name: ValidatedRegression(same_units=name in ("tokens", "next_token")) for name in names}
        self._errors: dict[int | str, Tensor] = {}
        self._spread = Regression()  # Of the beliefs that are scored.
        self._samples = 0
        self._kept: list[Tensor] = []

    def fit(self, streams: Sequence[Tensor], targets: Targets, unrelated: Targets) -> None:
        for name, inputs in self._inputs(streams, targets).items():
            self._regressions[name].add(inputs, targets.bayes, *([unrelated.bayes] if name == "joined" else []))

    def score(self, streams: Sequence[Tensor], targets: Targets, unrelated: Targets) -> None:
        inputs = self._inputs(streams, targets)
        readings = {name: self._maps[name][0](values) for name, values in inputs.items()}
        misses = {name: reading - targets.bayes for name, reading in readings.items()}
        misses["shuffled"] = self._maps["joined"][1](inputs["joined"]) - unrelated.bayes
        for name, miss in misses.items():
            self._errors[name] = self._errors.get(name, 0) + miss.square().sum((0, 1))
        self._spread.add(torch.cat([targets.bayes, unrelated.bayes], -1))
        if self._samples < _KEPT_POINTS:
            shown = [*(readings[layer] for layer in range(self._layers)), readings["joined"], targets.bayes]
            self._kept.append(torch.stack(shown).flatten(1, 2)[:, : _KEPT_POINTS - self._samples].clone())
        self._samples += targets.bayes.shape[:2].numel()

    def result(self, untrained: float | None = None) -> Probes:
        """Return the scores, with the R^2 that an untrained model's activations gave."""
        own, unrelated = (self._samples * self._spread.covariance().diagonal()).chunk(2)
        r2 = {name: self._r2(errors, unrelated if name == "shuffled" else own) for name, errors in self._errors.items()}
        spreads = states_by_factor(self._process, own)
        by_factor = [
            list(map(self._r2, states_by_factor(self._process, self._errors[layer]), spreads))
            for layer in range(self._layers)
        ]
        kept = torch.cat(self._kept, 1).numpy()
        return Probes(
            belief_r2=np.array([r2[layer] for layer in range(self._layers)]),
            belief_r2_by_factor=np.array(by_factor),
            belief_r2_joined=r2["joined"],
            joined_layers=self._joined,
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
        return float(1 - errors.sum() / spread.sum()) if spread.sum() > 1e-12 * self._samples else np.nan


def evenly_spaced(layers: int, most: int) -> list[int]:
    """Return all layers, or `most` evenly spaced ones that end with the last."""
    count = min(layers, most)
    return [(step + 1) * layers // count - 1 for step in range(count)]


def _stretched_scale() -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
    """Return -log(1.001 - R^2) and its inverse. They are numpy's functions, so that the figure can be pickled."""
    heights = np.linspace(-5, 14, 1000)
    r2 = 1.001 - np.exp(-heights)
    return partial(np.interp, xp=r2, fp=heights), partial(np.interp, xp=heights, fp=r2)
