"""A model's KL to the exact predictor, on held-out sequences."""

from typing import NamedTuple

import torch
from torch import Tensor

from empirical._data.prefixes import Prefixes, held_out_prefixes, memberships
from empirical._data.sampling import HELD_OUT_SEQUENCES
from empirical._model.first_layer import FirstLayer, chunk_entries
from empirical._model.frozen import Frozen
from empirical._model.transformer import Transformer
from spectral import FactoredProcess

_TINY = 1e-300


class Divergence(NamedTuple):
    """Nats a token, averaged over every position from BOS on."""

    total: float
    factors: list[float]
    """The KL of each factor's marginal."""


@torch.no_grad()
def kl_to_bayes(model: Transformer, process: FactoredProcess, count: int = HELD_OUT_SEQUENCES) -> Divergence:
    """Return KL(Bayes || model) on the first `count` held-out sequences. Mass on BOS counts in the total only."""
    sizes, device = model.architecture, model.weights["W_E"].device
    block = max(1, chunk_entries(device) // (sizes.context * sizes.vocabulary))
    frozen, sums = Frozen(sizes, dict(model.weights)), []
    for first in range(0, count, block):
        prefixes = held_out_prefixes(process, sizes.context, min(block, count - first), first, device)
        sums.append(_summed_kl(_logits(frozen, prefixes), prefixes, process))
    total, *factors = (torch.stack(sums).sum(0) / (count * sizes.context)).tolist()
    return Divergence(total, factors)


def _logits(model: Transformer, prefixes: Prefixes) -> Tensor:
    """Return the logits after each prefix, as (prefixes, vocabulary), in pieces whose activations stay small."""
    sizes, first_layer, last = model.architecture, FirstLayer(model), model.architecture.layers - 1
    widest = max(sizes.vocabulary, sizes.mlp_width, sizes.width, max(sizes.heads_by_layer) * sizes.context)
    size = max(1, chunk_entries(prefixes.tokens.device) // (sizes.context * widest))
    starts = torch.arange(0, len(prefixes.tokens), size) * sizes.context
    cuts = torch.searchsorted(prefixes.places.cpu(), starts[1:])
    logits = []
    for tokens, places, start in zip(
        prefixes.tokens.split(size), prefixes.places.tensor_split(cuts), starts.tolist(), strict=True
    ):
        if last:
            stream = model.resid_mid(tokens, layer=last).flatten(0, 1)[places - start]
        else:
            stream = first_layer.resid_mid_at(tokens, places - start)
        logits.append(model.unembed(model.resid_post(stream, layer=last)))
    return torch.cat(logits)


def _summed_kl(logits: Tensor, prefixes: Prefixes, process: FactoredProcess) -> Tensor:
    """Return the KL summed over all positions of the sequences, in total and then for each factor."""
    log_chances = logits.T.double().contiguous().log_softmax(0)[:-1]  # With the prefixes last, this is far faster.
    chances = log_chances.softmax(0)
    by_factor = [(own @ chances).clamp(min=_TINY).log() for own in memberships(process, chances)]
    by_prefix = [
        (exact * (exact.clamp(min=_TINY).log() - predicted)).sum(0)
        for exact, predicted in zip(prefixes.exact, [log_chances, *by_factor], strict=True)
    ]
    return torch.stack(by_prefix) @ prefixes.counts


def kl_by_factor(bayes: Tensor, log_chances: Tensor, process: FactoredProcess) -> Tensor:
    """Return the KL in total and then of each factor, along the last axis.

    Both tensors have the joint tokens on their last axis. The model's chances may sum to less than 1, which counts in
    the total only.
    """
    total = (torch.xlogy(bayes, bayes) - bayes * log_chances).sum(-1)
    by_factor = map(kl_between, marginals(bayes, process), marginals(log_chances.softmax(-1), process))
    return torch.stack([total, *by_factor], -1)


def kl_between(exact: Tensor, predicted: Tensor) -> Tensor:
    """Return KL(exact || predicted) for distributions along the last axis."""
    return (torch.xlogy(exact, exact) - torch.xlogy(exact, predicted.clamp(min=_TINY))).sum(-1)


def marginals(joint: Tensor, process: FactoredProcess) -> list[Tensor]:
    """Return each factor's distribution of subtokens, from distributions of joint tokens along the last axis."""
    return [joint @ own.T for own in memberships(process, joint)]
