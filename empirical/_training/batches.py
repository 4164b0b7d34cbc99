"""Training batches in which a short prefix that many sequences share is computed once.

Attention is causal, so in every layer the stream at a position depends only on the prefix that ends there. A batch
therefore has one *row* for each possible short prefix, and one for each later position of each sequence.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._data.sampling import Sequences

_ROW_MULTIPLE = 16  # A processor's matrix units are slower on rows that do not fill their tiles.


class Batch(NamedTuple):
    """One step's data for each model. Every step has the same shapes, as a CUDA graph needs."""

    inputs: Tensor
    """(models, vocabulary + context, rows): 1 at each row's token and at its position."""
    prefixes: Tensor
    """(models, context, rows): the tokens of a sequence that starts with the row's prefix."""
    position_of_row: Tensor
    """(models * rows,): a position that each row stands for, counted through all models and sequences."""
    row_of_position: Tensor
    """(models * sequences * context,): each position's row, counted through all models."""
    targets: Tensor
    """(models, vocabulary, rows): the target mass of all positions that a row stands for. It sums to 1, less
    the share of positions that lie after a sequence's end."""
    offsets: Tensor
    """(models, vocabulary, rows): what is added to the logits. It is empty unless the sequences have offsets."""


def make_batches(sequences: Sequences, size: int, exact_targets: bool) -> list[Batch]:
    """Cut sequences of shape (models, steps * size, ...) into batches whose loss is the mean cross-entropy."""

    def by_step(tensor: Tensor) -> Tensor:
        """From (models, steps * size, context, ...) to (steps, models, size, context, ...)."""
        return tensor.unflatten(1, (-1, size)).transpose(0, 1)

    tokens, vocabulary = by_step(sequences.tokens), sequences.alphabet + 1
    steps, models, _, context = tokens.shape
    positions, device = size * context, tokens.device

    row_of_position, depths = _assign_rows(tokens, sequences.alphabet, shared=sequences.offsets is None)
    rows = len(depths)
    # A row whose prefix was not drawn repeats the first sequence. It has no target, and nothing attends to it.
    position_of_row = depths.repeat(steps, models, 1)
    every_position = torch.arange(positions, device=device).expand_as(row_of_position)
    position_of_row.scatter_reduce_(-1, row_of_position, every_position, "amax")

    sequence_of_row = position_of_row // context
    sequence_of_source = sequence_of_row[:, :, None].expand(-1, -1, context, -1)
    prefixes = tokens.mT.gather(-1, sequence_of_source)
    inputs = torch.zeros(steps, models, vocabulary + context, rows, device=device)
    inputs.scatter_(2, tokens.flatten(2).gather(-1, position_of_row)[:, :, None], 1)
    inputs[:, :, vocabulary:] = (depths == torch.arange(context, device=device)[:, None]).float()

    targets = inputs.new_zeros(steps, models, vocabulary, rows)
    if exact_targets:
        mass = by_step(sequences.predictions.float()).flatten(2, 3).mT
        targets[:, :, :-1].scatter_add_(3, row_of_position[:, :, None].expand_as(mass), mass)
    else:
        cells = by_step(sequences.following).flatten(2) * rows + row_of_position
        mass = inputs.new_ones(()) if sequences.real is None else by_step(sequences.real).flatten(2).float()
        targets.flatten(2).scatter_add_(2, cells, mass.expand_as(cells))

    offsets = inputs.new_zeros(steps, 0)
    if sequences.offsets is not None:
        by_position = F.pad(by_step(sequences.offsets).flatten(2, 3).mT, (0, 0, 0, 1))  # BOS has none.
        offsets = by_position.gather(3, position_of_row[:, :, None].expand_as(targets))

    model = torch.arange(models, device=device)[:, None]
    position_of_row = (position_of_row + model * positions).flatten(1)
    row_of_position = (row_of_position + model * rows).flatten(1)
    return list(map(Batch, inputs, prefixes, position_of_row, row_of_position, targets / positions, offsets))


def _assign_rows(tokens: Tensor, alphabet: int, shared: bool) -> tuple[Tensor, Tensor]:
    """Return each position's row, of shape (steps, models, sequences * context), and each row's place in its sequence.

    If rows are `shared`, each prefix has one while there are no more of them than sequences. Else each sequence has.
    Spare rows bring their number to a multiple of 16. They hold BOS alone, and stand for no position.
    """
    *_, sequences, context = tokens.shape
    assigned, rows = torch.empty_like(tokens), 0
    prefix = torch.zeros_like(tokens[..., 0])
    depths = []
    for position in range(context):
        count = alphabet**position
        if shared and count <= sequences:
            if position:  # The first token is always BOS.
                prefix = prefix * alphabet + tokens[..., position]
            assigned[..., position] = rows + prefix
        else:
            count = sequences
            assigned[..., position] = rows + torch.arange(sequences, device=tokens.device)
        depths.append(torch.full((count,), position, device=tokens.device))
        rows += count
    spare = depths[0].new_zeros(-rows % _ROW_MULTIPLE)
    return assigned.flatten(2), torch.cat([*depths, spare])
