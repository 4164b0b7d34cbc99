"""A model's KL to the exact predictor, on held-out sequences."""

from typing import NamedTuple

import torch
from torch import Tensor

from empirical._data.sampling import HELD_OUT_SEQUENCES, Sequences, held_out
from empirical._model.transformer import Transformer
from spectral import FactoredProcess

_CHUNK_ENTRIES = 2**21


class Divergence(NamedTuple):
    """Nats a token, averaged over every position from BOS on."""

    total: float
    factors: list[float]
    """The KL of each factor's marginal."""


@torch.no_grad()
def kl_to_bayes(model: Transformer, process: FactoredProcess, count: int = HELD_OUT_SEQUENCES) -> Divergence:
    """Return KL(Bayes || model) on the first `count` held-out sequences, in pieces whose activations stay small."""
    a, sums = model.architecture, []
    widest = max(a.vocabulary, a.mlp_width, a.width, max(a.heads_by_layer) * a.context)
    size = max(1, _CHUNK_ENTRIES // (a.context * widest))
    for first in range(0, count, size):
        sequences = held_out(process, a.context, min(size, count - first), first, model.weights["W_E"].device)
        sums.append(divergence(model(sequences.tokens), sequences, process) * len(sequences.tokens))
    total, *factors = (torch.stack(sums).sum(0) / count).tolist()
    return Divergence(total, factors)


def divergence(logits: Tensor, sequences: Sequences, process: FactoredProcess) -> Tensor:
    """Return the mean KL in total, then of each factor. Mass on BOS counts in the total only."""
    log_chances = logits.double().log_softmax(-1)[..., :-1]
    return kl_by_factor(sequences.predictions, log_chances, process).flatten(0, -2).mean(0)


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
    return (torch.xlogy(exact, exact) - torch.xlogy(exact, predicted.clamp(min=1e-300))).sum(-1)


def marginals(joint: Tensor, process: FactoredProcess) -> list[Tensor]:
    """Return each factor's distribution of subtokens, from distributions of joint tokens along the last axis."""
    subtokens = torch.from_numpy(process.split(range(process.token_count))).to(joint.device)
    return [joint @ torch.nn.functional.one_hot(tokens).to(joint) for tokens in subtokens]
