"""Training batches in which a short prefix that many sequences share is computed once."""

from typing import NamedTuple

import torch
from torch import Tensor

from empirical._data.sampling import Sequences


class Batch(NamedTuple):
    """One step's data for each model. Every step has the same shapes, as a CUDA graph needs."""

    inputs: Tensor
    """(models, sequences * context, vocabulary + context): 1 at the token and at the position."""
    rows: Tensor
    """(models * rows,): the positions at which the loss is taken, as indices into the first two axes of `inputs`."""
    targets: Tensor
    """(models, rows, vocabulary): the target mass of all positions that a row stands for. It sums to 1."""


def make_batches(sequences: Sequences, size: int, exact_targets: bool) -> list[Batch]:
    """Cut sequences of shape (models, steps * size, ...) into batches whose loss is the mean cross-entropy."""
    (models, _, context), alphabet = sequences.tokens.shape, sequences.alphabet
    device = sequences.tokens.device

    def by_step(tensor: Tensor) -> Tensor:
        return tensor.unflatten(1, (-1, size)).transpose(0, 1)

    tokens = by_step(sequences.tokens)
    steps = len(tokens)
    inputs = torch.zeros(steps, models, size, context, alphabet + 1 + context, device=device)
    inputs.scatter_(-1, tokens[..., None], 1)
    inputs[..., alphabet + 1 :] = torch.eye(context, device=device)

    # Where there are no more possible prefixes than sequences, each prefix has a row. Later, each sequence has.
    slots, count = torch.empty_like(tokens), 0
    prefix = torch.zeros_like(tokens[..., 0])
    for position in range(context):
        shared = alphabet**position <= size
        if shared and position:
            prefix = prefix * alphabet + tokens[..., position]
        slots[..., position] = count + (prefix if shared else torch.arange(size, device=device))
        count += alphabet**position if shared else size
    slots = slots.flatten(2)
    index = torch.arange(size * context, device=device).expand_as(slots)
    rows = slots.new_zeros(steps, models, count).scatter_reduce_(-1, slots, index, "amax")
    rows = (rows + size * context * torch.arange(models, device=device)[:, None]).flatten(1)

    targets = inputs.new_zeros(steps, models, count, alphabet + 1)
    if exact_targets:
        mass = by_step(sequences.predictions.float()).flatten(2, 3)
        targets[..., :-1].scatter_add_(2, slots[..., None].expand_as(mass), mass)
    else:
        cells = slots * (alphabet + 1) + by_step(sequences.following).flatten(2)
        targets.flatten(2).scatter_add_(2, cells, inputs.new_ones(()).expand_as(cells))
    return list(map(Batch, inputs.flatten(2, 3), rows, targets / (size * context)))
