"""Lag kernels: how much of the token at each lag a head, a layer or the output carries, at any depth.

Eq. 6 reads this off the attention pattern, which needs values that depend on one token. A kernel is a regression on
the earlier tokens instead, and so needs nothing of the kind.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical._model.activations import Activations
from empirical.measure._axes import finish
from empirical.measure._prediction import predicted_by_factor
from empirical.measure._probes import SHOWN_LAYERS, evenly_spaced
from empirical.measure._regression import Regression
from empirical.measure._results import PlottedByFactor, table_by_lag
from empirical.measure._shares import collaboration, polysemy
from empirical.measure._targets import states_by_factor, tokens_by_factor
from empirical.measure._theory import along_displacement, relative_wiener, theory_weights
from empirical.measure._trial import Batch, Trial
from spectral._support import Block, Floats

SHOWN_LAGS = 12
_CODE_RIDGE = 1e-9  # A token's codes sum to 0, so the regression needs some ridge. This biases nothing.


@dataclass(frozen=True, repr=False)
class LagKernels(PlottedByFactor):
    """How strongly each earlier token acts on the heads, the stream and the output, by lag. Made by `lag_kernels`.

    Lags run from 0. A factor whose tokens say nothing about its state has NaN in the kernels of beliefs.
    """

    head: list[Floats]
    """For each layer, (heads, factors, lags): what a head writes, as a multiple of the token's displacement."""
    stream: Floats
    """(layers, factors, lags): the same for the whole stream after a layer's attention."""
    theory: Floats
    """(factors, lags): the same for Eq. 3, which is zeta^k for Mess3."""
    wiener: Floats
    """(factors, lags): the best linear weights, relative to that of lag 0."""
    belief: Floats
    """(factors, lags): the same as `stream`, for the Bayes belief."""
    output: Floats
    """(factors, lags): how much a token raises the predicted probability that it comes next."""
    bayes: Floats
    """(factors, lags): the same for the Bayes predictor."""

    @property
    def coupling(self) -> Floats:
        """(heads of all layers, factors): the mean square of each head's kernel over lags from 1, as in Eq. 15."""
        later = np.nan_to_num(np.concatenate(self.head))[..., 1:]
        return (later**2).sum(-1) / max(1, later.shape[-1])

    @property
    def polysemy(self) -> float:
        """Eq. 21 for `coupling`: 0 if each head serves one factor, and 1 if each serves all evenly."""
        return polysemy(self.coupling)

    @property
    def collaboration(self) -> float:
        """Eq. 22 for `coupling`: 0 if each factor has one head, and 1 if all heads share each evenly."""
        return collaboration(self.coupling)

    def __repr__(self) -> str:
        layers, factors, lags = self.stream.shape
        return f"<LagKernels: layers {layers}, heads {len(self.coupling)}, factors {factors}, lags 0 to {lags - 1}>"

    def _numbers(self) -> dict[str, Any]:
        kernels = ("head", "stream", "output", "bayes", "theory", "wiener", "belief")
        numbers = {f"{name}_kernel": getattr(self, name) for name in kernels}
        return numbers | {"kernel_polysemy": self.polysemy, "kernel_collaboration": self.collaboration}

    def _display(self) -> list[Block]:
        sources = {f"stream, layer {n + 1}": self.stream[n] for n in evenly_spaced(len(self.stream), SHOWN_LAYERS)}
        sources |= {"stream, theory": self.theory, "output": self.output, "output, Bayes": self.bayes}
        prefixes = [f"factor {n + 1}: " for n in range(len(self.theory))] if len(self.theory) > 1 else [""]
        rows = {prefix + name: kernel[n] for n, prefix in enumerate(prefixes) for name, kernel in sources.items()}
        note = (
            "In the residual stream, 1 is the whole effect of one token on the belief. In the output, it is the rise "
            "in the chance that the same token comes next. Lag 0 is the current token. The stream is read through a "
            "fit to the theory, which flatters it, so judge the model by its output beside Bayes."
        )
        return [table_by_lag("Lag kernels: how strongly the token at each lag acts", rows, [note])]

    def _draw(self, axes: Axes, factor: int) -> None:
        layers, shown = len(self.stream), slice(SHOWN_LAGS)
        for layer, kernel in enumerate(self.stream[:, factor]):
            labelled = layers <= 6 or layer in (0, layers // 2, layers - 1)
            grey = str(0.8 * (1 - (layer + 1) / layers))
            axes.plot(kernel[shown], ".-", color=grey, label=f"layer {layer + 1}" if labelled else None)
        axes.plot(self.theory[factor, shown], "o", color="crimson", markerfacecolor="none", ms=9, label="theory")
        axes.plot(self.wiener[factor, shown], "x", color="teal", ms=7, label="best linear (Wiener)")
        axes.plot(self.belief[factor, shown], "+", color="darkorange", ms=9, label="Bayes belief")
        finish(axes, "lag", "kernel of the stream")


class KernelTally:
    """Fits each layer's read-out on the batches given to `fit`, and the kernels on those given to `score`."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._readout_sums = [Regression() for _ in range(trial.model.architecture.layers)]
        self._on_codes = Regression()

    def fit(self, batch: Batch, run: Activations) -> None:
        for regression, layer in zip(self._readout_sums, run.layers, strict=True):
            regression.add(batch.scored(layer.before_mlp), batch.targets.constrained)

    def score(self, batch: Batch, run: Activations) -> None:
        heads, streams = [], []
        for readout, layer in zip(self._readouts, run.layers, strict=True):
            heads.append(batch.scored(layer.head_outputs(readout)).flatten(2))
            streams.append(batch.scored(layer.before_mlp).double() @ readout)
        predicted = torch.cat(predicted_by_factor(self._trial, batch.scored(run.logits)), -1)
        targets = batch.targets
        codes = targets.lagged_codes(self._trial.lags)
        self._on_codes.add(
            codes, torch.cat(heads, -1), torch.cat(streams, -1), targets.bayes, predicted, targets.next_token
        )

    def result(self) -> LagKernels:
        """Return the kernels."""
        factors, lags = self._trial.process.factors, self._trial.lags
        heads, streams, belief, output, bayes = (
            slopes.unflatten(0, (lags, -1)) for slopes in self._on_codes.slopes(_CODE_RIDGE)
        )
        layer_starts = np.cumsum(self._trial.model.architecture.heads_by_layer)[:-1]
        return LagKernels(
            head=np.split(self._belief_kernels(heads), layer_starts),
            stream=self._belief_kernels(streams),
            theory=np.array([theory_weights(factor.numeric(), lags) for factor in factors]),
            wiener=np.array([relative_wiener(factor, lags) for factor in factors]),
            belief=self._belief_kernels(belief)[0],
            output=self._prediction_kernel(output),
            bayes=self._prediction_kernel(bayes),
        )

    @cached_property
    def _readouts(self) -> list[Tensor]:
        return [regression.slopes()[0] for regression in self._readout_sums]

    def _belief_kernels(self, slopes: Tensor) -> Floats:
        """Turn slopes of shape (lags, codes, writers * states) into kernels of shape (writers, factors, lags)."""
        process = self._trial.process
        states = sum(factor.state_count for factor in process.factors)
        by_writer = slopes.unflatten(-1, (-1, states)).movedim(2, 0)
        kernels = []
        for n, factor in enumerate(process.factors):
            own_states = states_by_factor(process, by_writer)[n]
            own_tokens = tokens_by_factor(process, own_states.mT)[n].mT
            kernels.append(along_displacement(factor.numeric(), own_tokens.numpy()))
        return np.stack(kernels, 1)

    def _prediction_kernel(self, slopes: Tensor) -> Floats:
        """Turn slopes of shape (lags, codes, next tokens) into each factor's trace over V - 1."""
        process, kernels = self._trial.process, []
        for n, own_predictions in enumerate(tokens_by_factor(process, slopes)):
            own = tokens_by_factor(process, own_predictions.mT)[n]
            centred = own - own.mean(-1, keepdim=True)  # What all codes share is rounding, magnified by 1 / ridge.
            kernels.append(centred.diagonal(0, 1, 2).sum(1).numpy() / max(1, own.shape[-1] - 1))
        return np.array(kernels)
