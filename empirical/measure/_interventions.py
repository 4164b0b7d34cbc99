"""What the loss loses when part of the attention is disturbed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from empirical._data.divergence import divergence
from empirical._data.sampling import held_out
from empirical._model.transformer import Transformer
from empirical.measure import _data
from spectral import FactoredProcess
from spectral._support import Floats

ABLATION_FLOOR = 1e-5
_MAX_ABLATED_LAG = 16


@dataclass(frozen=True)
class QKInterventions:
    """The rise in cross-entropy, in nats a token. The values and the skip connection are left as they are."""

    tokens: float
    """Queries and keys see the tokens of another sequence."""
    positions: float
    """Queries and keys see the positions after BOS in a random order."""
    within_lag: float
    """Attention weights are shuffled among the positions at one lag, and each row is renormalised."""


@dataclass(frozen=True)
class LagAblation:
    rise: Floats
    """(factors, lags from 1): the rise in each factor's loss without that lag and all longer ones."""
    last_relevant: list[int]
    """For each factor, the longest lag whose rise is at least 1e-5 nats, or 0."""


@torch.no_grad()
def qk_interventions(model: Transformer, process: object) -> QKInterventions:
    """The three shuffles of Figure 2."""
    tokens, losses = _scorer(model, _data.process_of(model, process))
    count, context = tokens.shape
    random = torch.Generator().manual_seed(0)

    def permutations(size: int) -> Tensor:
        return torch.rand(count, size, generator=random).argsort().to(tokens.device)

    pattern = model.pattern(tokens)
    shuffled = pattern.clone()
    for lag in range(context - 1):
        diagonal = shuffled[:, :, 1:, 1:].diagonal(-lag, 2, 3)
        diagonal.copy_(diagonal.gather(2, permutations(diagonal.shape[2])[:, None].expand_as(diagonal)))
    patterns = (
        pattern,
        model.pattern(tokens.roll(1, 0)),
        model.pattern(tokens, torch.nn.functional.pad(1 + permutations(context - 1), (1, 0))),
        shuffled / shuffled.sum(-1, keepdim=True).clamp(min=1e-30),
    )
    intact, *disturbed = (float(losses(model.resid_mid(tokens, pattern))[0]) for pattern in patterns)
    return QKInterventions(*(loss - intact for loss in disturbed))


@torch.no_grad()
def lag_ablation(model: Transformer, process: object) -> LagAblation:
    """Remove what attention reads at lags of tau or more, for each tau up to 16 (Appendix F).

    A removed value is replaced by its mean over tokens. Zeroing it would also shift the stream by a constant for
    each position, which costs loss though it carries no information.
    """
    factored = _data.process_of(model, process)
    tokens, losses = _scorer(model, factored)
    pattern, values = model.pattern(tokens), _data.centred_values(model, factored, tokens)
    stream = model.resid_mid(tokens, pattern)
    lags = np.arange(1, min(tokens.shape[1] - 2, _MAX_ABLATED_LAG) + 1)
    removed = (
        torch.einsum("bhdk,hkw->bdw", pattern.tril(-lag) @ values, model.weights["W_O"]) for lag in lags.tolist()
    )
    ablated = np.stack([losses(stream - part) for part in removed], 1)
    rise = (ablated - losses(stream)[:, None])[1:]
    return LagAblation(rise, [int(lags[row >= ABLATION_FLOOR].max(initial=0)) for row in rise])


def _scorer(model: Transformer, process: FactoredProcess) -> tuple[Tensor, Callable[[Tensor], Floats]]:
    """Tokens, and the KL in total and of each factor if `resid_mid` on them is a given stream."""
    device = model.weights["W_E"].device
    sequences = held_out(process, model.architecture.context, _data.sample_size(model) // 2, device=device)

    def losses(stream: Tensor) -> Floats:
        logits = torch.cat([model.unembed(model.resid_post(part)) for part in stream.split(128)])
        return _data.to_numpy(divergence(logits, sequences, process))

    return sequences.tokens, losses
