"""Effective subspace attention: what the heads of one layer write together, by lag (Eqs. 6, 7 and 11 to 14)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor
from torch.nn import functional as F

from empirical._checkpoints.opening import ModelLike
from empirical._model.transformer import untrained
from empirical.measure._figures import finish, head_label, panels
from empirical.measure._interventions import ABLATION, ABLATION_FLOOR
from empirical.measure._measurement import Measured, Measurement, Subject, nudge, of_one_layer
from empirical.measure._one_layer import OneLayer, centred
from empirical.measure._regression import r_squared, readout, to_numpy
from empirical.measure._results import PlottedByFactor, by_factor, head_names, plain, table_by_lag, table_of
from empirical.measure._trial import states_by_factor
from spectral import InputError, NumericProcess, Process, ProcessLike, wiener_weights
from spectral._support import Block, Document, Floats, Picture, Section, Table

SCORED_LAGS = 6
_SCORED = slice(1, SCORED_LAGS + 1)


@dataclass(frozen=True, repr=False)
class EffectiveAttention(PlottedByFactor):
    """Effective subspace attention, averaged over positions and tokens. Lags run from 0.

    A factor whose tokens say nothing about its state has NaN throughout.
    """

    per_token: list[Floats]
    """For each factor, (heads, lags, subtokens): the mean of Eq. 14 given the lag and the subtoken (Eq. 16)."""
    per_head: Floats
    """(heads, factors, lags): Eq. 14."""
    theory: Floats
    """(factors, lags): what Eq. 5 asks for, which is zeta^k for Mess3."""
    skip: Floats
    """(factors,): the skip connection's share of lag 0. Diagonal attention's is `alpha[:, 0]` (Eq. 28)."""
    readout_r2: Floats
    """(factors,): how well f_n recovers the update from the stream, on sequences that it was not fitted on."""
    update_error: Floats
    """(factors,): the squared error of the whole written vector on lags 1 to 6, relative to that of writing 0."""
    wiener: Floats
    """(factors, lags): the best linear weights, relative to that of lag 0."""

    _derived = ("alpha", "r2")

    @property
    def alpha(self) -> Floats:
        """(factors, lags): the sum over heads (Eqs. 6, 7 and 13)."""
        return self.per_head.sum(0)

    def r2(self, last_lags: list[int] | None = None) -> Floats:
        """Return each factor's 1 - SSE/SST against the theory. It has no fitted scale, and is NaN below three lags.

        It scores from lag 1 to each factor's entry of `last_lags`, or by default to lag 6.
        """
        scores = []
        for n, last in enumerate(last_lags or [SCORED_LAGS] * len(self.theory)):
            measured, wanted = self.alpha[n, 1 : last + 1], self.theory[n, 1 : last + 1]
            scores.append(r_squared(measured, wanted) if len(measured) >= 3 else np.nan)
        return np.array(scores)

    def shape_errors(self) -> Floats:
        """Return (factors, 2): the distance on lags 1 to 6 from the nearest multiple of Eq. 3's weights, and Wiener's.

        Each is relative to the length of alpha. The regression sets the scale, so only the shape tells them apart.
        """
        alpha = self.alpha[:, _SCORED]
        from_theory = _sines(alpha, self.theory[:, _SCORED])
        from_wiener = _sines(alpha, self.wiener[:, _SCORED])
        return np.stack([from_theory, from_wiener], 1)

    def largest_error(self) -> Floats:
        """Return each factor's largest distance from the theory on lags 1 to 6."""
        return np.abs(self.alpha - self.theory)[:, _SCORED].max(1)

    def _blocks(self) -> list[Block]:
        rows = {}
        for n, (alpha, theory) in enumerate(zip(self.alpha, self.theory, strict=True)):
            rows[f"factor {n + 1}: model"] = np.append(alpha[0] + self.skip[n], alpha[1:])
            rows[f"factor {n + 1}: theory"] = theory
        title = "Effective attention: the weight that the heads together give the token at each lag"
        return [table_by_lag(title, rows, ["Lag 0 is the current token, and includes the skip connection."])]

    def _draw(self, axes: Axes, factor: int) -> None:
        lags = np.arange(1, self.theory.shape[1])
        for head, alpha in enumerate(self.per_head[:, factor]):
            axes.plot(lags, alpha[1:], ".-", linewidth=0.9, alpha=0.7, label=head_label(head))
        axes.plot(lags, self.alpha[factor, 1:], "-", color="black", linewidth=2, label="sum of heads")
        axes.plot(lags, self.theory[factor, 1:], "o", color="crimson", mfc="none", ms=9, label="theory")
        axes.plot(lags, self.wiener[factor, 1:], "x", color="teal", ms=7, label="best linear (Wiener)")
        finish(axes, "lag", "effective attention \u03b1")


class _FactorWrites(NamedTuple):
    """The mean vector that reaches one factor's read-out for each of its tokens."""

    factor: NumericProcess
    heads: Floats
    """(heads, lags, tokens, states)"""
    skip: Floats
    """(tokens, states)"""


def effective_attention(model: ModelLike, process: ProcessLike) -> EffectiveAttention:
    """Return alpha_n(k) = <f_n(sum_h A v), g_n(z)> / |g_n(z)|^2 of a `model` on a `process` (Eqs. 6, 7 and 11 to 14).

    f_n is the linear part of a regression from `resid_mid` to the constrained belief, with an intercept for each
    position and a ridge of 1e-5 of the trace. Values include W_O, are centred over tokens at each position, and leave
    out BOS. Numerator and denominator are averaged apart, by the tokens' frequencies, so any process serves. Alpha
    misses what lies at right angles to g(z), as in a rotation, but `update_error` does not.
    """
    subject = OneLayer.of(model, process)
    fitting, lags = subject.fitting, subject.trial.length
    f = readout(subject.layer.resid_mid(fitting.tokens), fitting.targets.constrained)
    writes = _writes_by_factor(subject, f)
    return EffectiveAttention(
        per_token=[_alpha_by_token(w) for w in writes],
        per_head=np.stack([along_displacement(w.factor, w.heads) for w in writes], 1),
        theory=np.array([theory_weights(w.factor, lags) for w in writes]),
        skip=np.array([along_displacement(w.factor, w.skip) for w in writes]),
        readout_r2=_readout_r2(subject, f),
        update_error=np.array([_update_error(w) for w in writes]),
        wiener=np.array([relative_wiener(factor, lags) for factor in subject.oracle.factors]),
    )


def along_displacement(process: NumericProcess, vectors: Floats) -> Floats:
    """Return vectors of shape (..., tokens, states) as multiples of g(x), weighting each token by its frequency.

    The result is NaN if the tokens say nothing about the state.
    """
    weighted = process.marginal[:, None] * process.displacements
    size = (weighted * process.displacements).sum()
    return (vectors * weighted).sum((-2, -1)) / (size or np.nan)


def theory_weights(process: NumericProcess, lags: int) -> Floats:
    """Return the weight that Eq. 3 gives each lag from 0. For Mess3 it is zeta^k."""
    return along_displacement(process, process.lag_updates(lags))


def relative_wiener(process: Process, lags: int) -> Floats:
    """Return the best linear weight of each lag from 0, relative to that of lag 0."""
    try:
        weights = wiener_weights(process, lags + 1)
    except InputError:  # Too many tokens and lags.
        return np.full(lags, np.nan)
    return weights / (weights[0] or np.nan)


def _writes_by_factor(subject: OneLayer, f: Tensor) -> list[_FactorWrites]:
    """Return what each head at each lag, and the skip connection, write for each factor's tokens, as `f` reads it."""
    model, known, batch = subject.model, subject.oracle, subject.scoring
    first, length = subject.first, subject.trial.length
    pattern = subject.layer.pattern(batch.tokens)[:, :, first:, first:]
    read_values = subject.centred_values(batch.tokens, model.weights["W_O"].double() @ f)[:, :, first:]
    read_embedding = centred((model.weights["W_E"].double() @ f)[batch.tokens])[:, first:]  # Centring removes W_pos.

    writes = []
    for n, factor in enumerate(known.factors):
        one_hot = F.one_hot(torch.from_numpy(batch.targets.subwords[n]), factor.token_count).double()
        own_values = states_by_factor(known, read_values)[n]
        by_lag = []
        for lag in range(length):
            sources = length - lag  # The later tokens have no destination this far ahead.
            written = pattern.diagonal(-lag, 2, 3)[..., None] * own_values[:, :, :sources]
            by_lag.append(_mean_by_token(written, one_hot[:, :sources]))
        skip = _mean_by_token(states_by_factor(known, read_embedding)[n], one_hot)
        writes.append(_FactorWrites(factor.numeric(), np.stack(by_lag, 1), skip))
    return writes


def _mean_by_token(vectors: Tensor, one_hot: Tensor) -> Floats:
    """Average vectors (batch, ..., sources, states) over the sources that hold each token: (..., tokens, states)."""
    counts = one_hot.sum((0, 1)).clamp(min=1)
    return to_numpy(torch.einsum("bsz,b...sn->...zn", one_hot, vectors) / counts[:, None])


def _alpha_by_token(writes: _FactorWrites) -> Floats:
    displacements = writes.factor.displacements
    squared_lengths = (displacements**2).sum(-1)
    return (writes.heads * displacements).sum(-1) / np.where(squared_lengths > 0, squared_lengths, np.nan)


def _update_error(writes: _FactorWrites) -> float:
    wanted = writes.factor.lag_updates(writes.heads.shape[1])[_SCORED]
    missed = writes.heads.sum(0)[_SCORED] - wanted
    chances = writes.factor.marginal[:, None]
    size = (chances * wanted**2).sum()
    return float((chances * missed**2).sum() / size) if size > 1e-20 else np.nan


def _readout_r2(subject: OneLayer, f: Tensor) -> Floats:
    batch = subject.scoring
    recovered = states_by_factor(subject.oracle, centred(subject.layer.resid_mid(batch.tokens).double() @ f))
    truth = states_by_factor(subject.oracle, centred(batch.targets.constrained))
    pairs = zip(recovered, truth, strict=True)
    return np.array([r_squared(to_numpy(ours), to_numpy(exact)) for ours, exact in pairs])


def _sines(first: Floats, second: Floats) -> Floats:
    """Return the sine of the angle between each pair of rows, or NaN where one is 0."""
    squared_lengths = (first**2).sum(-1) * (second**2).sum(-1)
    squared_cosines = (first * second).sum(-1) ** 2 / np.where(squared_lengths > 1e-20, squared_lengths, np.nan)
    return np.sqrt((1 - squared_cosines).clip(0))


def _control(subject: Subject) -> EffectiveAttention:
    """Return the same for an untrained model. The regression's target holds zeta^k, and this shows what that yields."""
    model, process = subject.one_layer
    return effective_attention(untrained(model.architecture), process)


def _control_json(found: Measured) -> dict[str, Floats]:
    """Return `alpha` and `alpha_r2` for an untrained model."""
    return {"alpha": found[CONTROL].alpha, "alpha_r2": found[CONTROL].r2()}


def _r2_on_relevant_lags(found: Measured) -> Floats:
    """Return `alpha_r2` on the lags up to the last whose masking costs 1e-5 nats, as the paper scores its fits."""
    return found[ATTENTION].r2(found[ABLATION].last_relevant)


def _describe(attention: EffectiveAttention, found: Measured) -> Document:
    control, finding = found[CONTROL], ""
    if fits := by_factor(attention.r2()):
        finding = f"The heads together weigh the lags as the theory asks with R\u00b2 {fits}."
        finding += f" An untrained model has {by_factor(control.r2())}."
    introduction = (
        "A head's attention cannot be negative, but its values can add or subtract a token's effect on a factor's "
        "belief. The effective attention \u03b1 is the product of the two: the signed weight that a head gives the "
        "token at each lag. The theory constrains only its sum over the heads, which the paper calls the routed sum."
    )
    picture = Picture(
        "alpha",
        lambda: _figure(attention, found),
        caption="The effective attention of each head, and their sum, for each factor.",
        look_for="The black line should pass through the red circles or the crosses, even where no single head does. "
        "The dotted line shows how much the fit alone would give.",
        source="Figure 6 and Eqs. 6 and 14",
    )
    by_lag = [
        plain([n + 1, k, attention.theory[n, k], alpha, control.alpha[n, k], *attention.per_head[:, n, k]])
        for (n, k), alpha in np.ndenumerate(attention.alpha)
    ]
    header = ["factor", "lag", "theory", "alpha", "untrained", *head_names(found.architecture.heads_by_layer)]
    file = Table("", header, by_lag, name="alpha", shown=False)
    blocks = [introduction, picture, nudge(found), *attention._blocks(), *_fit_table(attention, found), file]
    return Document([], reason=[finding], details=[Section("What the heads write together", blocks)])


def _fit_table(attention: EffectiveAttention, found: Measured) -> list[Block]:
    columns: dict[str, Any] = {
        "factor": range(1, len(found.factors) + 1),
        "R2, lags 1-6": attention.r2(),
        "largest error": attention.largest_error(),
        "last relevant lag": found[ABLATION].last_relevant,
        "R2 up to it": _r2_on_relevant_lags(found),
        "shape error, Eq. 3": attention.shape_errors()[:, 0],
        "shape error, Wiener": attention.shape_errors()[:, 1],
        "untrained R2": found[CONTROL].r2(),
        "lag 0: skip": attention.skip,
        "lag 0: diagonal": attention.alpha[:, 0],
    }
    legend = (
        f"The last relevant lag is the longest whose removal costs {ABLATION_FLOOR:g} nats. A shape error is the "
        "relative distance from the best multiple of the linear update's weights (Eq. 3) or of the Wiener weights. The "
        "current token arrives by the skip connection and by attention to itself (diagonal), which should sum to 1."
    )
    return [table_of("The sum against the theory, with no fitted scale", columns, "alpha-fit", "Eqs. 3 and 28"), legend]


def _figure(attention: EffectiveAttention, found: Measured) -> Figure:
    """Draw each factor's alpha by head, against the theory and an untrained model."""
    figure, (row,) = panels(1, len(found.factors), 4.8, 3.6)
    for n, (axes, control) in enumerate(zip(row, found[CONTROL].alpha, strict=True)):
        axes.plot(range(1, len(control)), control[1:], ":", color="0.5", label="untrained model")
        attention.plot(axes, n)
        axes.get_legend().set_visible(not n)
        axes.set_title(f"factor {n + 1}", fontsize=10)
    return figure


_KEYS = {key: key for key in ("alpha", "skip", "update_error", "readout_r2")}
_KEYS |= {f"alpha_{key}": key for key in ("per_head", "theory", "wiener", "shape_errors", "r2", "largest_error")}
ATTENTION: Measurement[EffectiveAttention] = of_one_layer(
    "attention", effective_attention, {**_KEYS, "alpha_r2_relevant_lags": _r2_on_relevant_lags}, _describe
)
CONTROL: Measurement[EffectiveAttention] = Measurement("control", ATTENTION.needs, _control, {"control": _control_json})
