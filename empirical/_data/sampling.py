"""Sequences as tensors, and how those of a process are sampled on the training device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from spectral import FactoredProcess

Device = torch.device | None
"""None is the CPU."""

_HELD_OUT_SEED = -1  # Training seeds are never negative.
_STEP, _FIRST, _SECOND = (bits - 2**64 for bits in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
"""The constants of SplitMix64, as signed integers."""


@dataclass(frozen=True)
class Sequences:
    """Sequences from a source, with the exact prediction at each position if it has an oracle."""

    following: Tensor
    """(..., context): the source's own tokens, each of which is the target of a position."""
    alphabet: int
    """The number of tokens, which is also the id of BOS."""
    marginals: Sequence[Tensor] = ()
    """Each factor's exact prediction, of shape (..., context, subtokens), from the most significant subtoken down."""
    offsets: Tensor | None = None
    """(..., context, alphabet): what each token's place in its sequence says of it, to be added to a model's logits."""
    real: Tensor | None = None
    """(..., context): False where a sequence has ended, so that there is nothing to predict."""
    blocks: Tensor | None = None
    """(...): the block of each held-out sequence. Those of different blocks are independent."""

    @cached_property
    def tokens(self) -> Tensor:
        """(..., context): the input of our models, which is BOS and then all but the last of `following`."""
        return F.pad(self.following[..., :-1], (1, 0), value=self.alphabet)

    @cached_property
    def predictions(self) -> Tensor:
        """(..., context, joint tokens): the exact distribution of the following token."""
        return reduce(lambda high, low: (high[..., None] * low[..., None, :]).flatten(-2), self.marginals)


class _Factor(NamedTuple):
    """One factor of each model's process, with the models along the first axis."""

    start: Tensor
    emission: Tensor
    matrices: Tensor
    normaliser: Tensor


class Sampler:
    """Draws for several models at once, each from its own process. The processes must have one shape.

    Each token is drawn from the Bayes prediction, which is right for any HMM, unifilar, generalised or not. The
    random numbers are a hash of the seed and the sequence's index, so there is no generator state to save or share.
    """

    def __init__(self, processes: Sequence[FactoredProcess], context: int, device: Device) -> None:
        self._context, self._device, self._bos = context, device, processes[0].token_count
        self._factors = []
        for same_place in zip(*(process.factors for process in processes), strict=True):
            numeric = [factor.numeric() for factor in same_place]
            stacked = [np.stack([getattr(factor, name) for factor in numeric]) for name in _Factor._fields]
            self._factors.append(_Factor(*(torch.from_numpy(array).to(device) for array in stacked)))
        if processes[0].token_order == "paper":
            self._factors.reverse()  # So that the most significant subtoken comes first.

    def sample(self, seeds: Sequence[int], first: int, count: int) -> Sequences:
        """Return sequences `first` to `first + count - 1` of each seed's stream, with shape (models, count, ...)."""
        draws = len(self._factors) * self._context
        counters = torch.arange(first * draws, (first + count) * draws, device=self._device).view(count, draws).T
        noise = uniform(torch.tensor(seeds, device=self._device), counters.contiguous())
        following, marginals = noise.new_zeros((), dtype=torch.int64), []
        for factor, factor_noise in zip(self._factors, noise.split(self._context, 1), strict=True):
            subtokens, marginal = _sample_factor(factor, factor_noise)
            following = following * marginal.shape[-1] + subtokens
            marginals.append(marginal)
        return Sequences(following, self._bos, marginals)


def held_out(process: FactoredProcess, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
    """Return sequences of shape (count, ...) from a stream that no model trains on."""
    sequences = Sampler([process], context, device).sample([_HELD_OUT_SEED], first, count)
    return Sequences(sequences.following[0], sequences.alphabet, [marginal[0] for marginal in sequences.marginals])


def _sample_factor(factor: _Factor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Return a factor's subtokens and predictions, by the Bayes update (Eq. 1) at each position in turn.

    `noise` has the shape (models, context, sequences). The sequences run along the last axis throughout, where
    elementwise work is fastest, and that is why this update is not `spectral`'s.
    """
    models, tokens, states, _ = factor.matrices.shape
    by_target = factor.matrices.mT.reshape(models, tokens * states, states)
    cumulative = factor.emission.cumsum(-1).mT
    belief = factor.start[..., None].expand(-1, -1, noise.shape[-1])  # (models, states, sequences)
    subtokens, predictions = [], []
    for number in noise.split(1, 1):
        predictions.append(factor.emission.mT @ belief)
        drawn = (cumulative[:, :-1] @ belief <= number).sum(1)
        subtokens.append(drawn)
        after_each_token = (by_target @ belief).unflatten(1, (tokens, states))
        belief = after_each_token.gather(1, drawn[:, None, None].expand(-1, 1, states, -1))[:, 0]
        belief = belief / (factor.normaliser[..., None] * belief).sum(1, keepdim=True)
    # A generalised process gives an impossible token as a sum that cancels, which may round to just below 0.
    return torch.stack(subtokens, -1), torch.stack(predictions, 1).clamp_(min=0).permute(0, 3, 1, 2)


def uniform(seeds: Tensor, counters: Tensor) -> Tensor:
    """Return a matrix of outputs of a SplitMix64 stream for each seed, as float64 in [0, 1 - 2^-40].

    The gap below 1 is wider than the rounding of a sum of probabilities, so no impossible token is drawn.
    """
    bits = _mix(_mix(seeds + 1)[:, None, None] + counters * _STEP)
    return _shift(bits, 24).double() / 2**40


def _mix(bits: Tensor) -> Tensor:
    bits = (bits ^ _shift(bits, 30)) * _FIRST
    bits = (bits ^ _shift(bits, 27)) * _SECOND
    return bits ^ _shift(bits, 31)


def _shift(bits: Tensor, places: int) -> Tensor:
    """Shift right and fill with zeros. The shift of torch fills with the sign."""
    return (bits >> places) & (2 ** (64 - places) - 1)
