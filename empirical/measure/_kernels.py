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
from matplotlib.figure import Figure
from torch import Tensor

from empirical._checkpoints.opening import ModelLike
from empirical.measure._attention import along_displacement, relative_wiener, theory_weights
from empirical.measure._coupling import collaboration, polysemy, sharing_text
from empirical.measure._figures import evenly_spaced, finish, panels
from empirical.measure._measurement import Measured, Measurement, Subject, head_outputs, nudge, oracle, run_tallies
from empirical.measure._prediction import predicted_by_factor
from empirical.measure._probes import SHOWN_LAYERS
from empirical.measure._regression import Regression
from empirical.measure._results import PlottedByFactor, head_names, plain, table_by_lag
from empirical.measure._trial import Batch, Trial, states_by_factor, tokens_by_factor
from spectral import InputError, ProcessLike
from spectral._support import Block, Document, Floats, Note, Picture, Section, Table, info

_SHOWN_LAGS, _SHOWN_HEADS, _COMPARED_LAGS = 12, 12, 3
_FAINT = 0.02  # A kernel below this is taken for noise.
_KERNELS = ("head", "stream", "output", "bayes", "theory", "wiener", "belief")
_KEYS = {f"{name}_kernel": name for name in _KERNELS}
_KEYS |= {"kernel_polysemy": "polysemy", "kernel_collaboration": "collaboration"}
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
        """Eq. 21 for `coupling`: 0 if each head writes for one factor, and 1 if each does for all evenly."""
        return polysemy(self.coupling)

    @property
    def collaboration(self) -> float:
        """Eq. 22 for `coupling`: 0 if each factor has one head, and 1 if all heads share each evenly."""
        return collaboration(self.coupling)

    def to_json(self) -> dict[str, Any]:
        """Return the numbers as lists, under the keys that an analysis has for them."""
        return {key: plain(getattr(self, name)) for key, name in _KEYS.items()}

    def _blocks(self) -> list[Block]:
        sources = {f"stream, layer {n}": self.stream[n] for n in evenly_spaced(len(self.stream), SHOWN_LAYERS)}
        sources |= {"stream, theory": self.theory, "output": self.output, "output, Bayes": self.bayes}
        prefixes = [f"factor {n + 1}: " for n in range(len(self.theory))] if len(self.theory) > 1 else [""]
        rows = {prefix + name: kernel[n] for n, prefix in enumerate(prefixes) for name, kernel in sources.items()}
        note = "The stream is read through a fit to the theory, which flatters it, so judge by the output beside Bayes."
        return [table_by_lag("Lag kernels: how strongly the token at each lag acts", rows, [note])]

    def _draw(self, axes: Axes, factor: int) -> None:
        layers, shown = len(self.stream), slice(_SHOWN_LAGS)
        for layer, kernel in enumerate(self.stream[:, factor]):
            labelled = layers <= 6 or layer in (0, layers // 2, layers - 1)
            grey = str(0.8 * (1 - (layer + 1) / layers))
            axes.plot(kernel[shown], ".-", color=grey, label=f"layer {layer}" if labelled else None)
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

    def fit(self, batch: Batch) -> None:
        for regression, layer in zip(self._readout_sums, batch.run.layers, strict=True):
            assert layer.before_mlp is not None
            regression.add(batch.scored(layer.before_mlp), batch.targets.constrained)

    def score(self, batch: Batch) -> None:
        heads, streams = [], []
        for readout, layer in zip(self._readouts, batch.run.layers, strict=True):
            assert layer.before_mlp is not None
            heads.append(batch.scored(layer.head_outputs(readout)).flatten(2))
            streams.append(batch.scored(layer.before_mlp).double() @ readout)
        predicted = torch.cat(predicted_by_factor(self._trial, batch.scored(batch.logits)), -1)
        targets = batch.targets
        codes = targets.lagged_codes(self._trial.lags)
        inside = torch.cat(heads, -1), torch.cat(streams, -1)
        self._on_codes.add(codes, *inside, targets.bayes, predicted, targets.next_token)

    def result(self) -> LagKernels:
        """Return the kernels."""
        factors, lags = self._trial.oracle.factors, self._trial.lags
        slopes = self._on_codes.slopes(_CODE_RIDGE)
        heads, streams, belief, output, bayes = (part.unflatten(0, (lags, -1)) for part in slopes)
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
        known = self._trial.oracle
        states = sum(factor.state_count for factor in known.factors)
        by_writer = slopes.unflatten(-1, (-1, states)).movedim(2, 0)
        kernels = []
        for n, factor in enumerate(known.factors):
            own_states = states_by_factor(known, by_writer)[n]
            own_tokens = tokens_by_factor(known, own_states.mT)[n].mT
            kernels.append(along_displacement(factor.numeric(), own_tokens.numpy()))
        return np.stack(kernels, 1)

    def _prediction_kernel(self, slopes: Tensor) -> Floats:
        """Turn slopes of shape (lags, codes, next tokens) into each factor's trace over V - 1."""
        known, kernels = self._trial.oracle, []
        for n, own_predictions in enumerate(tokens_by_factor(known, slopes)):
            own = tokens_by_factor(known, own_predictions.mT)[n]
            centred = own - own.mean(-1, keepdim=True)  # What all codes share is rounding, magnified by 1 / ridge.
            traces = centred.diagonal(0, 1, 2).sum(1).numpy()
            kernels.append(traces / max(1, own.shape[-1] - 1))
        return np.array(kernels)


def lag_kernels(model: ModelLike, process: ProcessLike) -> LagKernels:
    """Return the kernels of a `model` of any depth on a `process`. BOS is inferred."""
    trial = Trial.given(model, process)
    if not trial.model.has_head_outputs:
        raise InputError("lag kernels need what each head adds to the stream, which this model does not show")
    tally = KernelTally(trial)
    run_tallies(trial, [tally])
    return tally.result()


def missed_lag(output: Floats, bayes: Floats) -> Note | None:
    """Return a note on the first of the last few tokens that the output weighs far less than Bayes does."""
    clear = np.abs(bayes) >= _FAINT
    too_weak = output * np.sign(bayes) < np.abs(bayes) / 4
    for lag in np.flatnonzero(clear & too_weak)[:1]:
        wrong_sign = output[lag] * np.sign(bayes[lag]) <= -_FAINT
        alternates = bool(lag == 1 and clear[0] and bayes[0] * bayes[1] < 0)
        wording = "Lag {lag} has the wrong sign" if wrong_sign else "Lag {lag} has almost no weight"
        wording += ": the model misses the alternation." if alternates else "."
        return info("wrong-sign" if wrong_sign else "no-weight", wording, lag=int(lag), alternates=alternates)
    return None


def _describe(kernels: LagKernels, found: Measured) -> Document:
    comparisons, faults = [], []
    compared = np.stack([kernels.output, kernels.bayes], 1)[..., :_COMPARED_LAGS]
    for n, (output, bayes) in enumerate(compared):
        if np.abs(bayes).max() >= _FAINT:
            ours, exact = (", ".join(f"{weight:z.2f}" for weight in kernel) for kernel in (output, bayes))
            subject = f"For factor {n + 1} the" if len(found.factors) > 1 else "The"
            text = f"{subject} output weighs the tokens at lags 0 to {len(bayes) - 1} by {ours}, and Bayes by {exact}."
            comparisons.append(text)
            if fault := missed_lag(output, bayes):
                faults.append(f"{text} {fault}")
    introduction = (
        "A lag kernel says how strongly the token k steps back acts on a part of the model. For a head or the stream, "
        "it is a multiple of the effect that this token alone has on the belief. For the output, it is the rise in the "
        "probability that the same token comes next. A head's kernel is what can be read from its output, and does not "
        "show that the model uses it."
    )
    picture = Picture(
        "kernels",
        lambda: _figure(kernels),
        caption="A row for each factor. Left: each head, blue where it adds the token's effect and red where it "
        "subtracts it. Middle: the stream after each layer's attention. Right: the output.",
        look_for="Whether the black lines follow the markers. Trust the right most, since it needs no fitted read-out.",
    )
    is_noise = not (np.abs(np.concatenate(kernels.head)[..., 1:]) >= _FAINT).any()
    sharing = "" if is_noise else sharing_text(kernels.coupling)
    blocks = [introduction, " ".join(comparisons), picture, *kernels._blocks(), sharing, nudge(found), _file(kernels)]
    return Document([], reason=[" ".join(faults)], details=[Section("Lag kernels", blocks)])


def _file(kernels: LagKernels) -> Table:
    sources = dict(zip(head_names(map(len, kernels.head)), np.concatenate(kernels.head), strict=True))
    sources |= {f"stream, layer {layer}": kernel for layer, kernel in enumerate(kernels.stream)}
    sources |= {"Eq. 3": kernels.theory, "Wiener": kernels.wiener, "Bayes belief": kernels.belief}
    sources |= {"output": kernels.output, "Bayes output": kernels.bayes}
    rows = []
    for name, kernel in sources.items():
        rows += [plain([name, n, *by_lag]) for n, by_lag in enumerate(kernel, start=1)]
    header = ["source", "factor", *(f"lag {lag}" for lag in range(kernels.theory.shape[1]))]
    return Table("", header, rows, name="kernels", shown=False)


def _figure(kernels: LagKernels) -> Figure:
    """Draw a row for each factor: the heads' kernels, the streams', and the output's."""
    figure, grid = panels(len(kernels.theory), 3, 4.1, 3.4)
    for n, (heads, streams, output) in enumerate(grid):
        _draw_heads(heads, kernels, n)
        kernels.plot(streams, factor=n)
        streams.set_title(f"factor {n + 1}", fontsize=10)
        output.plot(kernels.output[n, :_SHOWN_LAGS], ".-", color="black", label="model")
        output.plot(kernels.bayes[n, :_SHOWN_LAGS], "+", color="darkorange", ms=9, label="Bayes")
        finish(output, "lag", "kernel of the output")
    return figure


def _draw_heads(axes: Axes, kernels: LagKernels, factor: int) -> None:
    """Draw the largest kernels of heads, as a map of head against lag."""
    largest = np.sort(np.argsort(-kernels.coupling[:, factor])[:_SHOWN_HEADS])
    names = head_names(map(len, kernels.head))
    values = np.concatenate(kernels.head)[largest, factor, :_SHOWN_LAGS]
    limit = max(np.abs(np.nan_to_num(values)).max(), 0.05)
    image = axes.imshow(values, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    axes.set_yticks(range(len(largest)), [names[head] for head in largest], fontsize=8)
    axes.set_title("heads" if len(largest) == len(names) else f"the {len(largest)} largest kernels", fontsize=10)
    axes.set_xlabel("lag")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.figure.colorbar(image, ax=axes, pad=0.02)


def _take(subject: Subject) -> LagKernels:
    return subject.tallies["kernels"].result()


KERNELS = Measurement("kernels", [oracle, head_outputs], _take, _KEYS, _describe, KernelTally, over_training=True)
