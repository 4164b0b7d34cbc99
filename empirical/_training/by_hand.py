"""The gradients of a one-layer model's MLP and read-out on a CPU, where they are most of the work.

Autograd keeps every result for the way back. Here results are overwritten, so that they stay in the cache. With a large
batch, one model goes at a time, and leaves out the neurons that no row turns on. That is exact, as they add nothing to
the output and have no gradient. Under the preset `paper`, most neurons end up so.

Activations have the shape (models, features, rows). The gradient of `x` is named `d_x`.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from empirical._model.transformer import EPSILON

_LARGE_BATCH = 2**18  # In activations of one model's neurons.
_NEURONS_AT_ONCE = 120  # So many neurons' inputs fit in the cache.
_NEURON_STEP = 8  # Live neurons are rounded up to this, as a bfloat16 product compiles a kernel for each new shape.


class Tail(NamedTuple):
    """What the loss depends on after attention, or its gradient. The models run along a first axis."""

    terms: Tensor
    """(basis vectors, rows): the stream before the MLP is `basis.T @ terms`."""
    basis: Tensor
    """(basis vectors, width), each of mean 0."""
    reading: Tensor
    """(basis vectors + 1, neurons): each neuron's input from each normalised term, and last its bias."""
    writing: Tensor
    """(neurons, width)"""
    writing_bias: Tensor
    """(1, width)"""
    unembedding: Tensor
    """(vocabulary, width), with the last LayerNorm's gain taken in. Each row has mean 0."""
    logit_bias: Tensor
    """(vocabulary, 1)"""


@torch.no_grad()
def tail_gradients(tail: Tail, targets: Tensor, dtype: torch.dtype) -> Tail:
    """Return the gradients of the cross-entropy to `targets`, with the MLP's products in `dtype`."""
    rows, neurons = tail.terms.shape[-1], tail.reading.shape[-1]
    if rows * neurons < _LARGE_BATCH:  # Looking for dead neurons would cost more than it saves.
        return _gradients(tail, targets, dtype, *_normalised(tail, dtype))

    each_model = []
    for model in range(len(targets)):
        own = Tail(*(part[model, None] for part in tail))
        before, scale, inputs = _normalised(own, dtype)
        live = _live_neurons(own.reading[0].T.to(dtype), inputs[0])
        pruned = own._replace(reading=own.reading.index_select(2, live), writing=own.writing.index_select(1, live))
        d = _gradients(pruned, targets[model, None], dtype, before, scale, inputs)
        d_reading = torch.zeros_like(own.reading).index_copy_(2, live, d.reading)
        d_writing = torch.zeros_like(own.writing).index_copy_(1, live, d.writing)
        each_model.append(d._replace(reading=d_reading, writing=d_writing))
    return Tail(*map(torch.cat, zip(*each_model, strict=True)))


def _normalised(tail: Tail, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """Return the stream before the MLP, what LayerNorm multiplies it by, and the terms so scaled, above a row of 1s."""
    models, size, rows = tail.terms.shape
    before = torch.bmm(tail.basis.mT, tail.terms)
    scale = _norm_scale(before)
    inputs = tail.terms.new_ones(models, size + 1, rows)
    torch.mul(tail.terms, scale, out=inputs[:, :size])
    return before, scale, inputs.to(dtype)


def _live_neurons(reading: Tensor, inputs: Tensor) -> Tensor:
    """Return the neurons of one model that some row turns on, and a few more."""
    highest = torch.cat([(some @ inputs).amax(1) for some in reading.split(_NEURONS_AT_ONCE)])
    count = _NEURON_STEP * math.ceil(int(highest.relu().count_nonzero()) / _NEURON_STEP)
    return highest.topk(min(count, len(highest)), sorted=False).indices


def _gradients(tail: Tail, targets: Tensor, dtype: torch.dtype, before: Tensor, scale: Tensor, inputs: Tensor) -> Tail:
    """Go forward through the MLP and the read-out, and then back through those and the LayerNorm before them."""
    reading, writing = tail.reading.to(dtype), tail.writing.to(dtype)
    hidden = torch.bmm(reading.mT, inputs).relu_()
    after = torch.bmm(writing.mT, hidden).float().add_(before).add_(tail.writing_bias.mT)

    d_after, d_unembedding, d_logit_bias = _read_out(after, tail, targets)

    d_writing_bias = d_after.sum(2)[:, None]
    d_output = d_after.to(dtype)
    d_writing = torch.bmm(hidden, d_output.mT).float()
    d_hidden = torch.bmm(writing, d_output)
    torch.ops.aten.threshold_backward(d_hidden, hidden, 0, grad_input=d_hidden)  # Back through the ReLU.
    d_reading = torch.bmm(inputs, d_hidden.mT).float()
    d_scaled_terms = torch.bmm(reading[:, :-1], d_hidden).float()

    # Back through the LayerNorm before the MLP: its scale changes with the stream by -scale**3 * before / width.
    d_scale = (d_scaled_terms * tail.terms).sum(1, keepdim=True)
    d_before = d_after.addcmul_(before, d_scale * scale**3, value=-1 / before.shape[1])
    d_basis = torch.bmm(tail.terms, d_before.mT)
    d_terms = d_scaled_terms.mul_(scale).baddbmm_(tail.basis, d_before)
    return Tail(d_terms, d_basis, d_reading, d_writing, d_writing_bias, d_unembedding, d_logit_bias)


def _read_out(stream: Tensor, tail: Tail, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the last stream, which they overwrite, of the unembedding and of the logits' bias."""
    stream.sub_(stream.mean(1, keepdim=True))
    scale = _norm_scale(stream)
    unbiased = torch.bmm(tail.unembedding, stream).mul_(scale)
    predictions = (unbiased + tail.logit_bias).softmax(1)

    d_logits = predictions.mul_(targets.sum(1, keepdim=True)).sub_(targets)
    d_logit_bias = d_logits.sum(2, keepdim=True)
    through_scale = (d_logits * unbiased).sum(1, keepdim=True).mul_(scale.square()).div_(-stream.shape[1])
    d_unscaled = d_logits.mul_(scale)
    d_unembedding = torch.bmm(d_unscaled, stream.mT)
    d_stream = stream.mul_(through_scale).baddbmm_(tail.unembedding.mT, d_unscaled)
    return d_stream, d_unembedding, d_logit_bias


def _norm_scale(centred: Tensor) -> Tensor:
    """Return what LayerNorm multiplies each row's vector by, as (models, 1, rows)."""
    return centred.square().mean(1, keepdim=True).add_(EPSILON).rsqrt_()
