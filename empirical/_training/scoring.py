"""A model's loss on held-out sequences.

With an oracle that is the KL to the exact predictor. A model predicts the same wherever a prefix recurs, so each
distinct prefix is computed once.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from empirical._data.divergence import TINY
from empirical._data.sampling import Sequences
from empirical._data.source import HELD_OUT_SEQUENCES, Source
from empirical._model.first_layer import FirstLayer, chunk_entries
from empirical._model.transformer import Transformer


class Divergence(NamedTuple):
    """Nats a token, averaged over every position from BOS on."""

    total: float
    factors: list[float]
    """The KL of each factor's marginal."""


class _Prefixes(NamedTuple):
    """The distinct prefixes of some sequences, in the order of the places where they first end."""

    tokens: Tensor
    """(sequences, context)"""
    places: Tensor
    """(prefixes,): where in the flattened tokens each one first ends."""
    counts: Tensor
    """(prefixes,): how many sequences begin with it."""
    bayes: Tensor
    """(joint tokens, prefixes): the exact prediction after it. With the prefixes last, the sums are far faster."""


@torch.no_grad()
def held_out_kl(model: Transformer, source: Source, count: int = HELD_OUT_SEQUENCES) -> Divergence:
    """Return KL(Bayes || model) on the first `count` held-out sequences. Mass on BOS counts in the total only."""
    assert source.oracle
    sizes, device = model.architecture, model.weights["W_E"].device
    block, sums = max(1, chunk_entries(device) // (sizes.context * sizes.vocabulary)), []
    for first in range(0, count, block):
        prefixes = _held_out_prefixes(source, sizes.context, min(block, count - first), first, device)
        logits = _logits(model, prefixes.tokens, prefixes.places)
        sums.append(_summed_kl(logits, prefixes, source.oracle.memberships(prefixes.bayes)))
    total, *factors = (torch.stack(sums).sum(0) / (count * sizes.context)).tolist()
    return Divergence(total, factors)


@lru_cache(maxsize=4)  # Every model of a run asks for the same.
def _held_out_prefixes(source: Source, context: int, count: int, first: int, device: torch.device) -> _Prefixes:
    sequences = source.held_out(context, count, first, device)
    places, counts = _distinct(sequences)
    bayes = sequences.predictions.flatten(0, 1)[places].T.contiguous()
    return _Prefixes(sequences.tokens, places, counts.double(), bayes)


def _distinct(sequences: Sequences) -> tuple[Tensor, Tensor]:
    """Return the place where each distinct prefix first ends, in rising order, and how often it occurs."""
    tokens = sequences.tokens
    rows = torch.arange(len(tokens), device=tokens.device)
    counts, label = torch.zeros_like(tokens), torch.zeros_like(rows)  # Equal prefixes have the same label.
    for position, column in enumerate(tokens.T):
        extended = label * (sequences.alphabet + 1) + column
        _, label, sizes = extended.unique(return_inverse=True, return_counts=True)
        first_rows = torch.full_like(sizes, len(tokens)).scatter_reduce(0, label, rows, "amin")
        counts[first_rows, position] = sizes
    (places,) = counts.flatten().nonzero(as_tuple=True)
    return places, counts.flatten()[places]


def _logits(model: Transformer, tokens: Tensor, places: Tensor) -> Tensor:
    """Return the logits at rising places of the flattened tokens, in pieces whose activations stay small."""
    sizes, first_layer, last = model.architecture, FirstLayer(model), model.architecture.layers - 1
    widest = max(sizes.vocabulary, sizes.mlp_width, sizes.width, max(sizes.heads_by_layer) * sizes.context)
    size = max(1, chunk_entries(tokens.device) // (sizes.context * widest))
    starts = torch.arange(0, len(tokens), size) * sizes.context
    cuts = torch.searchsorted(places.cpu(), starts[1:])
    logits = []
    for piece, its_places, start in zip(tokens.split(size), places.tensor_split(cuts), starts.tolist(), strict=True):
        if last:
            stream = model.resid_mid(piece, layer=last).flatten(0, 1)[its_places - start]
        else:
            stream = first_layer.resid_mid_at(piece, its_places - start)
        logits.append(model.unembed(model.resid_post(stream, layer=last)))
    return torch.cat(logits)


def _summed_kl(logits: Tensor, prefixes: _Prefixes, memberships: list[Tensor]) -> Tensor:
    """Return the KL summed over all positions of the sequences, in total and then for each factor."""
    log_chances = logits.T.double().contiguous().log_softmax(0)[:-1]
    chances = log_chances.softmax(0)
    by_factor = [(own @ prefixes.bayes, (own @ chances).clamp(min=TINY).log()) for own in memberships]
    by_prefix = [
        (exact * (exact.clamp(min=TINY).log() - predicted)).sum(0)
        for exact, predicted in [(prefixes.bayes, log_chances), *by_factor]
    ]
    return torch.stack(by_prefix) @ prefixes.counts
