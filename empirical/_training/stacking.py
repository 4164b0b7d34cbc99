"""The layout in which models with different head counts have weights of one shape, and so can be stacked.

A layer's heads lie side by side in `columns` columns, padded with zeros. Its queries, keys and values are one matrix
`W_QKV` and one bias `b_QKV`. Every weight is a matrix. Checkpoints store this layout.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import Architecture, Transformer, weight_name, weight_shapes

_NEVER = -1e30  # A score that gets no attention. Unlike minus infinity, it can be multiplied by 0.


class HeadLayout(NamedTuple):
    """Where one layer's heads lie in each model. `heads` is the most that any of the models has there."""

    value_mask: Tensor
    """(models, heads, 1, columns): 1 on a head's own columns. It is all 0 for a head that a model lacks."""
    key_mask: Tensor
    """The same, over the square root of the head width."""
    causal: Tensor
    """(source, destination * heads), like the scores: far below any score where the source is in the future."""
    own_lag: Tensor
    """(models, source, destination * heads): 1 at the lag that each head is nudged towards."""


def column_count(architectures: Sequence[Architecture]) -> int:
    """Return the columns that hold a layer's heads: the stream's width if they share that, or else all they need."""
    if all(a.head_width == a.width // max(a.heads_by_layer) for a in architectures):
        return architectures[0].width
    return max(max(a.heads_by_layer) * a.head_width for a in architectures)


def head_layout(architectures: Sequence[Architecture], layer: int, device: torch.device) -> HeadLayout:
    """Return the layout of one layer. A model's heads are nudged to lags 1, 2, ..., counting on from layer to layer."""
    context, columns = architectures[0].context, column_count(architectures)
    heads = torch.arange(max(1, *(a.heads_by_layer[layer] for a in architectures)))
    lag = (torch.arange(context) - torch.arange(context)[:, None])[..., None]  # (source, destination, 1)

    masks, own_lags = [], []
    for a in architectures:
        owner = torch.arange(columns) // a.head_width
        masks.append((owner == heads[:, None]) & (owner < a.heads_by_layer[layer]))
        earlier_heads = sum(a.heads_by_layer[:layer])
        own_lags.append(lag == 1 + (earlier_heads + heads) % (context - 2))
    value_mask = torch.stack(masks)[:, :, None].float()
    root = torch.tensor([math.sqrt(a.head_width) for a in architectures])
    return HeadLayout(
        value_mask=value_mask.to(device),
        key_mask=(value_mask / root[:, None, None, None]).to(device),
        causal=torch.where(lag < 0, _NEVER, 0).repeat_interleave(len(heads), -1).flatten(1).to(device),
        own_lag=torch.stack(own_lags).float().flatten(2).to(device),
    )


def merge_heads(model: Transformer, columns: int) -> dict[str, Tensor]:
    """Return a model's weights in this layout."""
    merged = {name: weight.detach() for name, weight in model.weights.items()}
    for layer, heads in enumerate(model.architecture.heads_by_layer):
        spare = columns - heads * model.architecture.head_width
        matrices = [merged.pop(weight_name(f"W_{kind}", layer)).transpose(0, 1).flatten(1) for kind in "QKV"]
        biases = [merged.pop(weight_name(f"b_{kind}", layer)).flatten() for kind in "QKV"]
        output = merged.pop(weight_name("W_O", layer)).flatten(0, 1)
        merged[weight_name("W_QKV", layer)] = torch.cat([F.pad(matrix, (0, spare)) for matrix in matrices], 1)
        merged[weight_name("b_QKV", layer)] = torch.cat([F.pad(bias, (0, spare)) for bias in biases])
        merged[weight_name("W_O", layer)] = F.pad(output, (0, 0, 0, spare))
    return {name: torch.atleast_2d(weight) for name, weight in merged.items()}


def split_heads(merged: dict[str, Tensor], architecture: Architecture) -> dict[str, Tensor]:
    """Return copies of one model's weights as `Transformer` takes them. This undoes `merge_heads`."""
    weights, head_width = dict(merged), architecture.head_width
    for layer, heads in enumerate(architecture.heads_by_layer):
        used = heads * head_width
        matrices = merged[weight_name("W_QKV", layer)].chunk(3, 1)
        biases = merged[weight_name("b_QKV", layer)].chunk(3, 1)
        for kind, matrix, bias in zip("QKV", matrices, biases, strict=True):
            by_head = matrix[:, :used].unflatten(1, (heads, head_width))
            weights[weight_name(f"W_{kind}", layer)] = by_head.transpose(0, 1)
            weights[weight_name(f"b_{kind}", layer)] = bias[:, :used]
        weights[weight_name("W_O", layer)] = merged[weight_name("W_O", layer)][:used]
    return {
        name: weights[name].reshape(shape).clone(memory_format=torch.contiguous_format)
        for name, shape in weight_shapes(architecture).items()
    }
