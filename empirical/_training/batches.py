"""Training batches in which a short prefix that many sequences share is computed once.

Attention is causal, so in every layer the stream at a position depends only on the prefix that ends there. A batch
therefore has one *row* for each possible short prefix, and one for each later position of each sequence.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from empirical._data.sampling import Sequences


class Batch(NamedTuple):
    """One step's data for each model. Every step has the same shapes, as a CUDA graph needs."""

    inputs: Tensor
    """(models, sequences * context, vocabulary + context): 1 at the token and at the position."""
    position_of_row: Tensor
    """(models * rows,): a position that each row stands for, as an index into the first two axes of `inputs`."""
    row_of_position: Tensor
    """(models * sequences * context,): each position's row, as an index into the first two axes of `targets`."""
    targets: Tensor
    """(models, rows, vocabulary): the target mass of all positions that a row stands for. It sums to 1."""


def make_batches(sequences: Sequences, size: int, exact_targets: bool) -> list[Batch]:
    """Cut sequences of shape (models, steps * size, ...) into batches whose loss is the mean cross-entropy."""

    def by_step(tensor: Tensor) -> Tensor:
        """From (models, steps * size, context, ...) to (steps, models, size, context, ...)."""
        return tensor.unflatten(1, (-1, size)).transpose(0, 1)

    tokens, vocabulary = by_step(sequences.tokens), sequences.alphabet + 1
    steps, models, _, context = tokens.shape
    positions, device = size * context, tokens.device

    inputs = torch.zeros(steps, models, size, context, vocabulary + context, device=device)
    inputs.scatter_(-1, tokens[..., None], 1)
    inputs[..., vocabulary:] = torch.eye(context, device=device)

    row_of_position, rows = _assign_rows(tokens, sequences.alphabet)
    # A row whose prefix was not drawn gets position 0. It has no target, and nothing attends to it.
    position_of_row = row_of_position.new_zeros(steps, models, rows)
    every_position = torch.arange(positions, device=device).expand_as(row_of_position)
    position_of_row.scatter_reduce_(-1, row_of_position, every_position, "amax")

    targets = inputs.new_zeros(steps, models, rows, vocabulary)
    if exact_targets:
        mass = by_step(sequences.predictions.float()).flatten(2, 3)
        targets[..., :-1].scatter_add_(2, row_of_position[..., None].expand_as(mass), mass)
    else:
        cells = row_of_position * vocabulary + by_step(sequences.following).flatten(2)
        targets.flatten(2).scatter_add_(2, cells, inputs.new_ones(()).expand_as(cells))

    model = torch.arange(models, device=device)[:, None]
    position_of_row = (position_of_row + model * positions).flatten(1)
    row_of_position = (row_of_position + model * rows).flatten(1)
    return list(map(Batch, inputs.flatten(2, 3), position_of_row, row_of_position, targets / positions))


def _assign_rows(tokens: Tensor, alphabet: int) -> tuple[Tensor, int]:
    """Return each position's row, of shape (steps, models, sequences * context), and the number of rows.

    While there are no more possible prefixes than sequences, each prefix has a row. From then on, each sequence has.
    """
    *_, sequences, context = tokens.shape
    assigned, rows = torch.empty_like(tokens), 0
    prefix = torch.zeros_like(tokens[..., 0])
    for position in range(context):
        if alphabet**position <= sequences:
            if position:  # The first token is always BOS.
                prefix = prefix * alphabet + tokens[..., position]
            assigned[..., position] = rows + prefix
            rows += alphabet**position
        else:
            assigned[..., position] = rows + torch.arange(sequences, device=tokens.device)
            rows += sequences
    return assigned.flatten(2), rows
