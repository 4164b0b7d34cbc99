"""What the loss loses when part of the attention is disturbed."""

from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical._model.transformer import Transformer
from empirical.measure._axes import factor_colour, finish
from empirical.measure._data import OneLayer
from empirical.measure._prediction import divergences
from empirical.measure._results import Plotted, table_by_lag, to_numpy
from empirical.measure._trial import Batch
from spectral._input import ProcessLike
from spectral._support import Block, Floats

ABLATION_FLOOR = 1e-5
_MAX_ABLATED_LAG = 16


@dataclass(frozen=True, repr=False)
class QKInterventions(Plotted):
    """The rise in cross-entropy, in nats a token. The values and the skip connection are left as they are."""

    tokens: float
    """Queries and keys see the tokens of another sequence."""
    positions: float
    """Queries and keys see the positions after BOS in a random order."""
    within_lag: float
    """Attention weights are shuffled among the positions at one lag, and each row is renormalised."""

    def _display(self) -> list[Block]:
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


@dataclass(frozen=True, repr=False)
class LagAblation(Plotted):
    """What each factor's loss owes to the long lags."""

    rise: Floats
    """(factors, lags from 1): the rise in each factor's loss without that lag and all longer ones."""
    last_relevant: list[int]
    """For each factor, the longest lag whose rise is at least 1e-5 nats, or 0."""

    def _display(self) -> list[Block]:
        rows = {f"factor {n}": rise for n, rise in enumerate(self.rise, start=1)}
        title = "The rise in loss, in nats a token, without a lag and all longer ones"
        note = f"The last lag worth {ABLATION_FLOOR:g} nats, by factor: {', '.join(map(str, self.last_relevant))}."
        return [table_by_lag(title, rows, [note], first_lag=1, digits=".1e")]

    def _draw(self, axes: Axes) -> None:
        axes.set_yscale("log")  # Smaller rises, and falls, leave the axes at the bottom.
        axes.set_ylim(ABLATION_FLOOR / 200, 3 * max(self.rise.max(), ABLATION_FLOOR))
        for n, rise in enumerate(self.rise):
            axes.plot(range(1, len(rise) + 1), rise, "o-", color=factor_colour(n), label=f"factor {n + 1}")
        axes.axhline(ABLATION_FLOOR, color="0.3", linestyle=":", label="too small to matter")
        finish(axes, "shortest lag removed", "rise in loss (nats)")


def qk_interventions(model: Transformer, process: ProcessLike) -> QKInterventions:
    """Measure the rise in loss under the three shuffles of Figure 2.

    Args:
        model: A transformer of one layer.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.

    Returns:
        The three rises. If attention depends on lag alone, only that of the positions is above 0.

    Raises:
        InputError: If the model has several layers, or its vocabulary does not fit the process.

    >>> import conic, empirical
    >>> result = qk_interventions(empirical.compile_cover(conic.solve([0.7], first_lag=1)), [0.7])
    >>> abs(result.tokens) < 1e-6 < result.positions
    True
    """
    subject = OneLayer.of(model, process)
    model, batch = subject.model, _sample(subject)
    tokens, first = batch.tokens, subject.first
    generator = torch.Generator().manual_seed(0)

    def loss(pattern: Tensor) -> float:
        return float(_losses(subject, batch, model.resid_mid(tokens, pattern))[0])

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


def lag_ablation(model: Transformer, process: ProcessLike) -> LagAblation:
    """Remove what attention reads at lags of tau or more, for each tau up to 16 (Appendix F).

    A removed value is replaced by its mean over tokens. Zeroing it would also shift the stream by a constant for
    each position, which costs loss though it carries no information.

    Args:
        model: A transformer of one layer.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.

    Returns:
        The rise in each factor's loss for each tau, and the last lag that matters.

    Raises:
        InputError: If the model has several layers, or its vocabulary does not fit the process.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.5], first_lag=1), context=4)
    >>> lag_ablation(model, [0.5]).last_relevant
    [2]
    """
    subject = OneLayer.of(model, process)
    model, batch = subject.model, _sample(subject)
    pattern, values = model.pattern(batch.tokens), subject.centred_values(batch.tokens)
    stream = model.resid_mid(batch.tokens, pattern)
    intact = _losses(subject, batch, stream)

    lags = np.arange(1, min(subject.trial.length - 1, _MAX_ABLATED_LAG) + 1)
    rises = []
    for lag in lags.tolist():
        from_afar = torch.einsum("bhdk,hkw->bdw", pattern.tril(-lag) @ values, model.weights["W_O"])
        rises.append(_losses(subject, batch, stream - from_afar) - intact)
    by_factor = np.stack(rises, 1)[1:]
    return LagAblation(by_factor, [int(lags[rise >= ABLATION_FLOOR].max(initial=0)) for rise in by_factor])


def _sample(subject: OneLayer) -> Batch:
    """Return half the usual sequences, since each is run many times."""
    return Batch(subject.trial, range(len(subject.trial.fitting) // 2))


def _losses(subject: OneLayer, batch: Batch, resid_mid: Tensor) -> Floats:
    """Return the KL in total and then of each factor, if the stream after attention were this one."""
    logits = torch.cat([subject.model.unembed(subject.model.resid_post(part)) for part in resid_mid.split(128)])
    return to_numpy(divergences(subject.trial, batch.targets, logits).mean((0, 1)))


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
