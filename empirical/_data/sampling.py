"""Sequences as tensors, and how they are drawn from a process or from token data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from spectral import FactoredProcess

Device = torch.device | None
"""None is the CPU."""

_FACTOR_ARRAYS = ("start", "emission", "matrices", "normaliser")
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
            stacked = [np.stack([getattr(factor, name) for factor in numeric]) for name in _FACTOR_ARRAYS]
            self._factors.append([torch.from_numpy(array).to(device) for array in stacked])
        if processes[0].token_order == "paper":
            self._factors.reverse()  # So that the most significant subtoken comes first.

    def sample(self, seeds: Sequence[int], first: int, count: int) -> Sequences:
        """Return sequences `first` to `first + count - 1` of each seed's stream, with shape (models, count, ...)."""
        draws = len(self._factors) * self._context
        counters = torch.arange(first * draws, (first + count) * draws, device=self._device)
        counters = counters.view(count, draws).T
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


def _sample_factor(factor: Sequence[Tensor], noise: Tensor) -> tuple[Tensor, Tensor]:
    """Return a factor's subtokens and predictions, by the Bayes update (Eq. 1) at each position in turn.

    `noise` has the shape (models, context, sequences). The sequences run along the last axis throughout, where
    elementwise work is fastest, and that is why this update is not `spectral`'s.
    """
    start, emission, matrices, normaliser = factor  # Each has the models along its first axis.
    models, tokens, states, _ = matrices.shape
    by_target = matrices.mT.reshape(models, tokens * states, states)
    cumulative = emission.cumsum(-1).mT
    belief = start[..., None].expand(-1, -1, noise.shape[-1])  # (models, states, sequences)
    subtokens, predictions = [], []
    for number in noise.split(1, 1):
        predictions.append(emission.mT @ belief)
        drawn = (cumulative[:, :-1] @ belief <= number).sum(1)
        subtokens.append(drawn)
        after_each_token = (by_target @ belief).unflatten(1, (tokens, states))
        which = drawn[:, None, None].expand(-1, 1, states, -1)
        belief = after_each_token.gather(1, which)[:, 0]
        belief = belief / (normaliser[..., None] * belief).sum(1, keepdim=True)
    # A generalised process gives an impossible token as a sum that cancels, which may round to just below 0.
    return torch.stack(subtokens, -1), torch.stack(predictions, 1).clamp_(min=0).permute(0, 3, 1, 2)


class Windows:
    """The windows of token data. If `short`, a run that is too short for one has one, with its end masked.

    `runs` holds the ids, and for each unbroken run its length, its first token's place in its sequence, and its block.
    """

    def __init__(
        self, runs: Sequence[np.ndarray], alphabet: int, context: int, short: bool, offsets: np.ndarray | None
    ) -> None:
        self._ids, self._lengths, self._places, self._blocks = runs
        self._alphabet, self._context, self._short, self._offsets = alphabet, context, short, offsets
        self._starts = self._lengths.cumsum() - self._lengths
        self._before = np.append(0, (self._lengths // context).clip(int(short)).cumsum())
        self.count = int(self._before[-1])  # Of those that fit side by side.

    def at_random(self, seeds: Sequence[int], first: int, count: int, device: Device = None) -> Sequences:
        """Return part of each seed's endless stream. A run is drawn as often as windows fit into it."""
        counters = torch.arange(2 * first, 2 * (first + count)).view(count, 2)
        which, where = uniform(torch.tensor(seeds), counters).permute(2, 0, 1).numpy()
        indices = (which * self.count).astype(np.intp)
        run = np.searchsorted(self._before, indices, side="right") - 1
        room = (self._lengths[run] - self._context).clip(0) + 1
        return self._sequences(run, (where * room).astype(np.intp), device)

    def side_by_side(self, first: int, count: int, device: Device) -> Sequences:
        """Return some of the windows that do not overlap, in one shuffled order."""
        numbers = self._shuffled[first : first + count]
        run = np.searchsorted(self._before, numbers, side="right") - 1
        blocks = self._blocks[run].clip(0).astype(np.int64)
        return self._sequences(run, (numbers - self._before[run]) * self._context, device, blocks=blocks)

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.random.RandomState(0).permutation(self.count)

    def _sequences(self, run: np.ndarray, start: np.ndarray, device: Device, **arrays: Any) -> Sequences:
        within, lengths = start[..., None] + np.arange(self._context), self._lengths[run, None]
        if self._short:
            arrays["real"], within = within < lengths, np.minimum(within, lengths - 1)
        arrays["following"] = np.array(self._ids[self._starts[run, None] + within], np.int64)
        if self._offsets is not None:
            arrays["offsets"] = self._offsets.take(self._places[run, None] + within, axis=0, mode="clip")
        tensors: dict[str, Any] = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        return Sequences(alphabet=self._alphabet, **tensors)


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
