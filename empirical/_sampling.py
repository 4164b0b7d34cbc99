"""Sequences and their exact Bayes predictions, sampled on the training device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from spectral import FactoredProcess

HELD_OUT_SEQUENCES = 10_240
_HELD_OUT_SEED = -1  # Training seeds are never negative.


@dataclass(frozen=True)
class Sequences:
    tokens: Tensor
    """(..., context): BOS, then the joint tokens."""
    following: Tensor
    """(..., context): the token that was sampled after each position."""
    predictions: Tensor
    """(..., context, joint tokens): the exact distribution of that token."""


class Sampler:
    """Draws for several models at once, each from its own process. The processes must have one shape.

    Each token is drawn from the Bayes prediction, which is right for any HMM, unifilar or not. The random
    numbers are a hash of the seed and the sequence's index, so there is no generator state to save or share.
    """

    def __init__(self, processes: Sequence[FactoredProcess], context: int, device: torch.device) -> None:
        self._context, self._device = context, device
        numeric = {factor: factor.numeric() for factor in {f for process in processes for f in process.factors}}
        self._factors = []
        for column in zip(*(process.factors for process in processes), strict=True):
            arrays = [[getattr(numeric[f], name) for f in column] for name in ("stationary", "emission", "matrices")]
            self._factors.append([torch.from_numpy(np.stack(array)).to(device) for array in arrays])
        # The joint token of each combination of subtokens, and its inverse, in the process's token order.
        sizes = [factor.token_count for factor in processes[0].factors]
        self._joint = torch.from_numpy(processes[0].join(np.indices(sizes)).ravel()).to(device)
        self._combination = self._joint.argsort()

    def sample(self, seeds: Sequence[int], first: int, count: int) -> Sequences:
        """Sequences `first` to `first + count - 1` of each seed's stream, with shape (models, count, ...)."""
        shape = (count, len(self._factors), self._context)
        noise = _uniform(torch.tensor(seeds, device=self._device), first * math.prod(shape[1:]), math.prod(shape))
        noise = noise.view(len(seeds), *shape)
        combination, predictions = self._sample_factor(0, noise[:, :, 0])
        for n in range(1, len(self._factors)):
            subtokens, marginals = self._sample_factor(n, noise[:, :, n])
            combination = combination * marginals.shape[-1] + subtokens
            predictions = (predictions[..., None] * marginals[..., None, :]).flatten(-2)
        following = self._joint[combination]
        bos = torch.full_like(following[..., :1], len(self._joint))
        return Sequences(torch.cat([bos, following[..., :-1]], -1), following, predictions[..., self._combination])

    def _sample_factor(self, n: int, noise: Tensor) -> tuple[Tensor, Tensor]:
        stationary, emission, matrices = self._factors[n]
        models, tokens, states, _ = matrices.shape
        by_source = matrices.transpose(1, 2).reshape(models, states, tokens * states)
        belief = stationary[:, None].expand(-1, noise.shape[1], -1)
        subtokens, predictions = [], []
        for position in range(self._context):
            predictions.append(belief @ emission)
            cumulative = predictions[-1].cumsum(-1)
            subtokens.append((cumulative <= noise[:, :, position, None] * cumulative[..., -1:]).sum(-1))
            chosen = subtokens[-1][..., None, None].expand(-1, -1, 1, states)
            belief = (belief @ by_source).unflatten(-1, (tokens, states)).gather(2, chosen)[:, :, 0]
            belief = belief / belief.sum(-1, keepdim=True)
        return torch.stack(subtokens, -1), torch.stack(predictions, -2)


def held_out(
    process: FactoredProcess, context: int, count: int, first: int = 0, device: torch.device | None = None
) -> Sequences:
    """Sequences from a stream that no model trains on, of shape (count, ...). Every model gets the same."""
    sequences = Sampler([process], context, device or torch.device("cpu")).sample([_HELD_OUT_SEED], first, count)
    return Sequences(sequences.tokens[0], sequences.following[0], sequences.predictions[0])


def _uniform(seeds: Tensor, first: int, count: int) -> Tensor:
    """Outputs `first` onwards of a SplitMix64 stream for each seed, as float64 in [0, 1)."""
    counters = torch.arange(first, first + count, device=seeds.device)
    bits = _mix(_mix(seeds + 1)[:, None] + counters * _signed(0x9E3779B97F4A7C15))
    return _shift(bits, 24).double() / 2**40


def _mix(bits: Tensor) -> Tensor:
    bits = (bits ^ _shift(bits, 30)) * _signed(0xBF58476D1CE4E5B9)
    bits = (bits ^ _shift(bits, 27)) * _signed(0x94D049BB133111EB)
    return bits ^ _shift(bits, 31)


def _shift(bits: Tensor, places: int) -> Tensor:
    """A logical shift: torch has only the arithmetic one."""
    return (bits >> places) & (2 ** (64 - places) - 1)


def _signed(constant: int) -> int:
    return constant - 2**64
