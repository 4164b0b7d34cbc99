"""A model's loss on held-out sequences.

With an oracle that is the KL to the exact predictor. A model predicts the same wherever a prefix recurs, so each
distinct prefix is computed once. Without one it is the cross-entropy, whose own noise is far above any head's gain. So
that is kept block by block, and two models are compared on the same blocks.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._data.sampling import Device, Sequences
from empirical._data.source import HELD_OUT_SEQUENCES, Oracle, Source
from empirical._data.tokens import HELD_OUT_BLOCKS, TokenSource
from empirical._model.first_layer import FirstLayer, chunk_entries
from empirical._model.transformer import Transformer

_CURVE_SEQUENCES, _CURVE_WINDOWS = 256, 2048  # The second is for token data, whose targets are noisy.


class BlockLoss(NamedTuple):
    """A cross-entropy in nats a token: in all, and in each block that has tokens."""

    total: float
    block_losses: list[float]
    block_tokens: list[int]


def score(model: Transformer, source: Source, quick: bool = False) -> dict[str, Any]:
    """Return a model's losses as its file records them. JSON has no NaN, so a model that diverged gets None."""
    if not isinstance(source, TokenSource):
        kls = held_out_kl(model, source, _CURVE_SEQUENCES if quick else HELD_OUT_SEQUENCES)
        finite = all(map(math.isfinite, kls))
        return {"kl": kls[0], "factor_kl": kls[1:]} if finite else {"kl": None, "factor_kl": None}

    def predict(sequences: Sequences) -> Tensor:
        places = torch.arange(sequences.tokens.numel(), device=device)
        return _logits(model, sequences.tokens, places).unflatten(0, sequences.tokens.shape)

    context, device = model.architecture.context, model.weights["W_E"].device
    loss, losses, tokens = held_out_loss(predict, source, context, _CURVE_WINDOWS if quick else None, device)
    if quick or not math.isfinite(loss):
        return {"loss": loss if math.isfinite(loss) else None}
    recalled = held_out_loss(predict, source.swapped(), context, HELD_OUT_SEQUENCES, device)
    return {"loss": loss, "block_losses": losses, "block_tokens": tokens, "training_loss": recalled.total}


@torch.no_grad()
def held_out_loss(
    logits_of: Callable[..., Tensor], source: Source, context: int, count: int | None = None, device: Device = None
) -> BlockLoss:
    """Return the cross-entropy of `logits_of(sequences)` and the offsets, on all held-out ones or the first `count`."""
    available = source.held_out_count(context) or HELD_OUT_SEQUENCES
    count = min(count or available, available)
    size = max(1, chunk_entries(device or torch.device("cpu")) // (context * (source.token_count + 1)))
    sums = torch.zeros(2, HELD_OUT_BLOCKS, dtype=torch.float64)
    for first in range(0, count, size):
        data = source.held_out(context, min(size, count - first), first, device)
        logits = logits_of(data).double()  # BOS may have one or not.
        if data.offsets is not None:
            logits = logits + F.pad(data.offsets, (0, logits.shape[-1] - data.alphabet))
        losses = logits.logsumexp(-1) - logits.gather(-1, data.following[..., None])[..., 0]
        real = torch.ones_like(losses, dtype=torch.bool) if data.real is None else data.real
        blocks = torch.zeros_like(data.following[:, 0]) if data.blocks is None else data.blocks
        by_sequence = torch.stack([losses.where(real, 0), real.double()]).sum(-1)
        sums.index_add_(1, blocks.cpu(), by_sequence.cpu())
    summed, tokens = sums[:, sums[1] > 0]
    mean = float(summed.sum() / tokens.sum())
    return BlockLoss(mean, (summed / tokens).tolist(), tokens.long().tolist())


@torch.no_grad()
def held_out_kl(model: Transformer, source: Source, count: int = HELD_OUT_SEQUENCES) -> list[float]:
    """Return `kl_by_factor` in nats a token, over every position of the first `count` held-out sequences."""
    assert source.oracle
    sizes, device = model.architecture, model.weights["W_E"].device
    block, sums = max(1, chunk_entries(device) // (sizes.context * sizes.vocabulary)), []
    for first in range(0, count, block):
        size = min(block, count - first)
        tokens, places, counts, bayes = _held_out_prefixes(source, sizes.context, size, first, device)
        log_chances = _logits(model, tokens, places).T.double().contiguous().log_softmax(0)[:-1]
        sums.append(counts @ kl_by_factor(bayes.T, log_chances.T, source.oracle))
    return (torch.stack(sums).sum(0) / (count * sizes.context)).tolist()


@lru_cache(maxsize=4)  # Every model of a run asks for the same.
def _held_out_prefixes(source: Source, context: int, count: int, first: int, device: Device) -> tuple[Tensor, ...]:
    """Return held-out tokens, and for each distinct prefix where it first ends, its count and its exact prediction.

    The places rise, through the flattened tokens. The predictions have the prefixes last, where sums are far faster.
    """
    sequences = source.held_out(context, count, first, device)
    tokens = sequences.tokens
    rows = torch.arange(len(tokens), device=tokens.device)
    counts, label = torch.zeros_like(tokens), torch.zeros_like(rows)  # Equal prefixes have the same label.
    for position, column in enumerate(tokens.T):
        extended = label * (sequences.alphabet + 1) + column
        _, label, sizes = extended.unique(return_inverse=True, return_counts=True)
        first_rows = torch.full_like(sizes, len(tokens)).scatter_reduce(0, label, rows, "amin")
        counts[first_rows, position] = sizes
    (places,) = counts.flatten().nonzero(as_tuple=True)
    bayes = sequences.predictions.flatten(0, 1)[places].T.contiguous()
    return tokens, places, counts.flatten()[places].double(), bayes


def _logits(model: Transformer, tokens: Tensor, places: Tensor) -> Tensor:
    """Return the logits at rising places of the flattened tokens, in pieces whose activations stay small."""
    sizes, first_layer, last = model.architecture, FirstLayer(model), model.architecture.layers - 1
    widest = max(sizes.vocabulary, sizes.mlp_width, sizes.width, max(sizes.heads_by_layer) * sizes.context)
    size = max(1, chunk_entries(tokens.device) // (sizes.context * widest))
    starts = torch.arange(0, len(tokens), size) * sizes.context
    cuts = torch.searchsorted(places.cpu(), starts[1:])
    logits = []
    pieces = zip(tokens.split(size), places.tensor_split(cuts), starts.tolist(), strict=True)
    for piece, its_places, start in pieces:
        if last:
            stream = model.resid_mid(piece, layer=last).flatten(0, 1)[its_places - start]
        else:
            stream = first_layer.resid_mid_at(piece, its_places - start)
        logits.append(model.unembed(model.resid_post(stream, layer=last)))
    return torch.cat(logits)


def kl_between(exact: Tensor, predicted: Tensor) -> Tensor:
    """Return KL(exact || predicted) for distributions along the last axis."""
    return (exact * (_log(exact) - _log(predicted))).sum(-1)


def kl_by_factor(bayes: Tensor, log_chances: Tensor, oracle: Oracle) -> Tensor:
    """Return the KL in total and then of each factor, along the last axis.

    Both tensors have the joint tokens on their last axis. The model's chances may sum to less than 1, which counts in
    the total only.
    """
    total = (bayes * (_log(bayes) - log_chances)).sum(-1)
    by_factor = map(kl_between, marginals(bayes, oracle), marginals(log_chances.softmax(-1), oracle))
    return torch.stack([total, *by_factor], -1)


def marginals(joint: Tensor, oracle: Oracle) -> list[Tensor]:
    """Return each factor's distribution of subtokens, from distributions of joint tokens along the last axis."""
    subtokens = oracle.process.split(range(oracle.process.token_count))
    memberships = (np.eye(factor.token_count)[own] for factor, own in zip(oracle.factors, subtokens, strict=True))
    return [joint @ joint.new_tensor(membership) for membership in memberships]


def _log(chances: Tensor) -> Tensor:
    return chances.clamp(min=max(1e-300, torch.finfo(chances.dtype).tiny)).log()
