"""The sequences, targets and regressions that the measurements share."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from empirical._data.sampling import held_out
from empirical._model.transformer import Transformer
from spectral import FactoredProcess, InputError, NumericProcess
from spectral._input import read_factors
from spectral._support import Floats

_SEQUENCES = 2048
_MAX_ENTRIES = 2**25
_RIDGE = 1e-5


def process_of(model: Transformer, process: object) -> FactoredProcess:
    """The process, checked against the model's vocabulary."""
    factored, vocabulary = read_factors(process), model.architecture.vocabulary
    if vocabulary != factored.token_count + 1:
        raise InputError(
            f"the model has {vocabulary} tokens, but the process needs {factored.token_count + 1}: "
            f"{factored.token_count} joint tokens, then BOS"
        )
    if model.architecture.context < 3:
        raise InputError(f"a context of {model.architecture.context} has no lag to measure; it needs at least 3")
    return factored


def sample_size(model: Transformer) -> int:
    """2,048 sequences, or fewer where a model's activations would not fit in memory."""
    a = model.architecture
    widest = max(a.heads * a.context, a.heads * a.width, a.mlp_width, a.vocabulary)
    return max(64, min(_SEQUENCES, _MAX_ENTRIES // (a.context * widest)))


def fit_and_test(model: Transformer, process: FactoredProcess) -> tuple[Tensor, Tensor]:
    """Two separate sets of held-out tokens: one to fit a regression on, and one to score it on."""
    count, device = sample_size(model), model.weights["W_E"].device
    tokens = held_out(process, model.architecture.context, 2 * count, device=device).tokens
    return tokens[:count], tokens[count:]


def targets(process: FactoredProcess, tokens: Tensor, belief: Callable[[NumericProcess, Floats], Floats]) -> Tensor:
    """Every factor's belief side by side, of shape (sequences, positions, states of all factors)."""
    subwords = process.split(tokens[:, 1:].cpu().numpy())
    beliefs = [belief(factor.numeric(), z) for factor, z in zip(process.factors, subwords, strict=True)]
    return torch.from_numpy(np.concatenate(beliefs, -1)).to(tokens.device)


def by_factor(process: FactoredProcess, values: Tensor) -> tuple[Tensor, ...]:
    """The last axis, of all factors' states, split by factor."""
    return values.split([factor.state_count for factor in process.factors], -1)


def centred(values: Tensor) -> Tensor:
    """Less the mean over sequences, at each position."""
    return values - values.mean(0)


def readout(stream: Tensor, target: Tensor) -> Tensor:
    """The linear part of a regression with an intercept for each position, and a ridge of 1e-5 of the trace."""
    inputs = centred(stream).flatten(0, 1).double()
    gram = inputs.T @ inputs
    gram.diagonal().add_(_RIDGE * gram.trace() + 1e-30)
    return torch.linalg.solve(gram, inputs.T @ centred(target).flatten(0, 1))


def centred_values(model: Transformer, process: FactoredProcess, tokens: Tensor) -> Tensor:
    """Each value less its mean over tokens at that position, and 0 at BOS: (batch, head, source, head width)."""
    alphabet = torch.arange(process.token_count, device=tokens.device)
    marginals = [factor.numeric().marginal for factor in process.factors]
    chances = np.prod([p[z] for p, z in zip(marginals, process.split(alphabet.cpu().numpy()), strict=True)], axis=0)
    table = model.values(alphabet[:, None].expand(-1, tokens.shape[1]))
    table = table - torch.tensordot(torch.from_numpy(chances).to(table), table, 1)
    table = torch.cat([table, torch.zeros_like(table[:1])])
    return table[tokens, :, torch.arange(tokens.shape[1], device=tokens.device)].transpose(1, 2)


def head_outputs(model: Transformer, tokens: Tensor) -> Tensor:
    """r_h of Eq. 31, of shape (batch, head, destination, width)."""
    return torch.einsum("bhdk,hkw->bhdw", model.pattern(tokens) @ model.values(tokens), model.weights["W_O"])


def r_squared(estimate: Floats, truth: Floats) -> float:
    """1 - SSE/SST along the first axis, with no fitted scale. NaN if the truth does not vary."""
    spread = ((truth - truth.mean(0)) ** 2).sum()
    return float(1 - ((estimate - truth) ** 2).sum() / spread) if spread > 1e-20 else np.nan


def to_numpy(tensor: Tensor) -> Floats:
    return tensor.detach().double().cpu().numpy()
