"""A model's KL to the exact predictor, on held-out sequences."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from empirical._model import Transformer
from empirical._sampling import HELD_OUT_SEQUENCES, Sequences, held_out
from spectral import FactoredProcess

_CHUNK_ENTRIES = 2**21


class Divergence(NamedTuple):
    """Nats a token, averaged over every position from BOS on."""

    total: float
    factors: list[float]
    """The KL of each factor's marginal."""


def held_out_chunks(model: Transformer, process: FactoredProcess, count: int) -> Iterator[Sequences]:
    """The first `count` held-out sequences, in pieces whose activations stay small."""
    a = model.architecture
    size = max(1, _CHUNK_ENTRIES // (a.context * max(a.vocabulary, a.mlp_width, a.width, a.heads * a.context)))
    for first in range(0, count, size):
        yield held_out(process, a.context, min(size, count - first), first, model.weights["W_E"].device)


@torch.no_grad()
def kl_to_bayes(
    model: Transformer,
    process: FactoredProcess,
    count: int = HELD_OUT_SEQUENCES,
    logits: Callable[[Tensor], Tensor] | None = None,
) -> Divergence:
    """KL(Bayes || model). `logits` replaces the model's own forward pass, for an intervention."""
    subtokens = torch.from_numpy(process.split(range(process.token_count))).to(model.weights["W_E"].device)
    sums = torch.zeros(1 + len(subtokens), dtype=torch.float64, device=subtokens.device)
    for sequences in held_out_chunks(model, process, count):
        bayes = sequences.predictions
        log_model = (logits or model)(sequences.tokens).double().log_softmax(-1)[..., : process.token_count]
        sums[0] += (torch.xlogy(bayes, bayes) - bayes * log_model).sum()
        without_bos = log_model.softmax(-1)
        for n, factor_tokens in enumerate(subtokens, start=1):
            marginalise = torch.nn.functional.one_hot(factor_tokens).double()
            exact, predicted = bayes @ marginalise, (without_bos @ marginalise).clamp(min=1e-300)
            sums[n] += (torch.xlogy(exact, exact) - torch.xlogy(exact, predicted)).sum()
    total, *factors = (sums / (count * model.architecture.context)).tolist()
    return Divergence(total, factors)
