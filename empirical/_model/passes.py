"""Passes of any model over some of its rows, and what an edit of its attention patterns costs there."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.interface import Model
from empirical._model.patterns import PatternEdit
from spectral._support import progress

_BATCH_ENTRIES = 2**25  # Of the logits, or of all the patterns.
_BATCH_TOKENS = 4096
_USUAL_HEAD_WIDTH = 64
_BLOCK_ENTRIES = 2**19  # Of logits that are compared at once, so that they stay in the cache.


class Sample(NamedTuple):
    """Some of a model's rows. They are drawn a batch at a time, so that memory does not grow with their number."""

    draw: Callable[[int, int], tuple[Tensor, Tensor]]
    """From the first index and a count, to tokens and their targets. A negative target marks an unused position."""
    indices: range
    positions: int

    def part(self, first: int, count: int) -> "Sample":
        return self._replace(indices=self.indices[first : first + count])

    def batch_size(self, model: Model) -> int:
        entries = max(model.vocabulary, sum(model.heads_by_layer) * self.positions)
        return max(1, min(_BATCH_TOKENS, _BATCH_ENTRIES // entries) // self.positions)

    def batches(self, model: Model) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield tokens, and their targets on the model's device."""
        size = self.batch_size(model)
        for first in self.indices[::size]:
            tokens, targets = self.draw(first, min(size, self.indices.stop - first))
            yield tokens, targets.to(model.device)


class Estimate(NamedTuple):
    """A mean over tokens, with its standard error over the rows. One row gives an error of NaN."""

    mean: float
    error: float


class TokenMean:
    """Gathers an `Estimate`. The tokens of one row are not independent, so each row counts as one draw."""

    def __init__(self) -> None:
        self._products = np.zeros((3, 3))  # Of each row's sum, its length and 1.

    def add(self, values: Tensor, used: Tensor) -> None:
        """Take in values of shape (rows, positions), where they are `used`."""
        sums = values.where(used, 0).cpu().double().sum(1)
        lengths = used.cpu().double().sum(1)
        rows = torch.stack([sums, lengths, torch.ones_like(sums)]).numpy()
        self._products += rows @ rows.T

    def estimate(self) -> Estimate:
        total, length, rows = self._products[2].tolist()
        residual = np.array([1, -total / length, 0])
        squares = max(residual @ self._products @ residual, 0)
        return Estimate(total / length, math.sqrt(squares * rows / (rows - 1)) / length if rows > 1 else math.nan)


def rough_size(model: Model) -> int:
    """Return about how many weights a model has, and so what a token costs in a pass."""
    sizes = model.architecture
    width = sizes.width or _USUAL_HEAD_WIDTH * max(sizes.heads_by_layer)
    return width * (sizes.vocabulary + 12 * sizes.layers * width)


def edit_costs(model: Model, sample: Sample, edits: Sequence[PatternEdit], stage: str) -> list[Estimate]:
    """Return the KL from the unchanged model to the model under each edit, in nats a token, all on the same rows."""
    means = [TokenMean() for _ in edits]
    with progress(stage, len(sample.indices) * len(edits)) as advance:
        for tokens, targets in sample.batches(model):
            compared = None
            for mean, edit in zip(means, edits, strict=True):
                # An edited layer attends in float32. In half precision that alone moves the logits, so both runs do.
                layers = edit.layers if model.dtype.itemsize < 4 else frozenset()
                if layers != compared:
                    unchanged = model.logits(tokens, lambda _, pattern: pattern, layers=layers).float().log_softmax(-1)
                    chances, compared = unchanged.exp(), layers
                mean.add(_kl(chances, unchanged, model.logits(tokens, edit, layers=edit.layers)), targets >= 0)
                advance(len(tokens))
    return [mean.estimate() for mean in means]


def _kl(chances: Tensor, log_chances: Tensor, logits: Tensor) -> Tensor:
    """Return the KL at each position, as the sum of q - p - p log(q / p).

    No term is negative, and the rounding of either sum to 1 cancels, so float32 resolves a KL of 1e-8.
    """
    rows = max(1, _BLOCK_ENTRIES // logits.shape[-1])
    parts = []
    in_blocks = [whole.flatten(0, 1).split(rows) for whole in (chances, log_chances, logits)]
    for p, log_p, block in zip(*in_blocks, strict=True):
        log_q = F.log_softmax(block, -1, dtype=torch.float32)
        ratio = (log_q - log_p).nan_to_num_(0)
        parts.append(log_q.exp_().sub_(p).addcmul_(p, ratio, value=-1).sum(-1))
    return torch.cat(parts).view(logits.shape[:2]).clamp_(min=0)
