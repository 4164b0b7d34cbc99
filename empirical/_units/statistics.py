"""What each layer's patterns are like, and how much they matter: one pass of the model, forward and backward."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from empirical._model.interface import Model
from empirical._model.passes import Sample
from spectral import InputError
from spectral._support import Floats, progress

MAX_LAG = 32
_PLENTY = 50  # Tokens for each entry of the mixing matrix, with which its Fisher information needs no help.


class Statistics(NamedTuple):
    """What one layer's patterns are like. The current position counts as one more pattern, the last."""

    fisher: Floats
    """(head, pattern, head, pattern): the Fisher information of the mixing matrix, for one token."""
    overlaps: Floats
    """(pattern, pattern): the mean inner products of the patterns' rows, without source 0."""
    by_lag: Floats
    """(pattern, lag): the mean attention at lags from 0, without source 0."""


def gather_statistics(model: Model, sample: Sample, layers: Sequence[int]) -> dict[int, Statistics]:
    """Return each layer's statistics, from one forward and one backward pass."""
    sums: dict[int, list[Tensor]] = {}
    lags = range(min(MAX_LAG, sample.positions - 2) + 1)
    reaching = torch.zeros(len(lags), dtype=torch.float64)  # How many destinations have a source at each lag.
    used_count, random = 0, torch.Generator().manual_seed(0)
    with progress("Weighing the heads' patterns", len(sample.indices)) as advance:
        for tokens, targets in sample.batches(model):
            used = targets >= 0
            for layer, (pattern, gradient) in _gradients(model, tokens, used, layers, random).items():
                parts = _sums(pattern, gradient, used, lags)
                totals = sums.setdefault(layer, [torch.zeros_like(part) for part in parts])
                for total, part in zip(totals, parts, strict=True):
                    total += part
            used_count += int(used.sum())
            reaching += torch.tensor([int(used[:, lag + 1 :].sum()) for lag in lags])
            advance(len(tokens))
    statistics = {}
    for layer, (fisher, overlaps, by_lag) in sums.items():
        _shrink(fisher, overlaps, used_count)
        means = fisher.div_(used_count), overlaps / used_count, by_lag / reaching.clamp(min=1)
        statistics[layer] = Statistics(*(mean.numpy() for mean in means))
    return statistics


def _shrink(fisher: Tensor, overlaps: Tensor, tokens: int) -> None:
    """Move a Fisher information from few tokens towards one in which each head minds any change of its pattern.

    With fewer tokens than the mixing matrix has entries, most changes would otherwise seem to cost nothing.
    """
    entries = len(fisher) * len(overlaps)
    share = min(max(entries / tokens - 1 / _PLENTY, 0), 0.5)
    sensitivities = torch.einsum("hjhj->h", fisher) / overlaps.trace()
    fisher *= 1 - share
    for head, sensitivity in enumerate(sensitivities):
        fisher[head, :, head] += share * sensitivity * overlaps


def _gradients(
    model: Model, tokens: Tensor, used: Tensor, layers: Sequence[int], random: torch.Generator
) -> dict[int, tuple[Tensor, Tensor]]:
    """Return each layer's pattern, and its gradient for the log chance of tokens drawn from the model's predictions."""
    patterns: dict[int, Tensor] = {}
    logits = model.logits(tokens, patterns.setdefault, layers=layers, gradients=True)
    chances = logits.detach().float().softmax(-1)
    if not chances.sum().isfinite():
        raise InputError("the model's predictions are not finite, so its units cannot be measured")
    cumulative = chances.cumsum(-1)
    uniform = torch.rand(*tokens.shape, 1, generator=random).to(logits.device) * cumulative[..., -1:]
    drawn = torch.searchsorted(cumulative, uniform).clamp(max=chances.shape[-1] - 1)
    slope = chances.neg_().scatter_add_(-1, drawn, torch.ones_like(uniform)).mul_(used[..., None])
    gradients = torch.autograd.grad(logits, list(patterns.values()), slope.to(logits.dtype), materialize_grads=True)
    by_layer = zip(patterns, gradients, strict=True)
    return {layer: (patterns[layer].detach(), gradient) for layer, gradient in by_layer}


def _sums(pattern: Tensor, gradient: Tensor, used: Tensor, lags: range) -> list[Tensor]:
    """Return one batch's part of each of the `Statistics`, in float64 on the CPU."""
    batch, heads, positions, _ = pattern.shape
    current = torch.eye(positions, device=pattern.device).expand(batch, 1, -1, -1)
    patterns = torch.cat([pattern, current], 1) * used[:, None, :, None]
    patterns[..., 0] = 0
    # Source 0 takes what is left of each row, so it loses what another source gains.
    scores = torch.einsum("bhds,bjds->bdhj", gradient - gradient[..., :1], patterns)
    scores = scores.flatten(0, 1).flatten(1).double()
    fisher = (scores.T @ scores).view(heads, heads + 1, heads, heads + 1)
    overlaps = torch.einsum("bhds,bjds->bhj", patterns, patterns).double().sum(0)
    at_each_lag = [patterns.diagonal(-lag, -2, -1).sum((0, 2)) for lag in lags]
    by_lag = torch.stack(at_each_lag, 1)
    return [part.double().cpu() for part in (fisher, overlaps, by_lag)]
