"""The gradients of a one-layer model's MLP and read-out on a CPU, where they are most of the work.

Autograd keeps every result for the way back. Here results are overwritten, so that they stay in the cache. With a large
batch, one model goes at a time, and leaves out the neurons that no row turns on. That is exact, as they add nothing to
the output and have no gradient. Under the preset `paper`, most neurons end up so.

Activations have the shape (models, features, rows). The gradient of `x` is named `d_x`.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from empirical._model.transformer import EPSILON

_LARGE_BATCH = 2**18  # In activations of one model's neurons.
_NEURONS_AT_ONCE = 120  # So many neurons' inputs fit in the cache.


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


class _Normalised(NamedTuple):
    """The stream before the MLP, what LayerNorm multiplies it by, and the terms so scaled, above a row of 1s."""

    before: Tensor
    scale: Tensor
    inputs: Tensor


@torch.no_grad()
def tail_gradients(tail: Tail, targets: Tensor, dtype: torch.dtype) -> Tail:
    """Return the gradients of the cross-entropy to `targets`, with the MLP's products in `dtype`."""
    rows, neurons = tail.terms.shape[-1], tail.reading.shape[-1]
    if rows * neurons < _LARGE_BATCH:  # Looking for dead neurons would cost more than it saves.
        normalised = _normalise(tail, dtype)
        hidden = torch.bmm(tail.reading.to(dtype).mT, normalised.inputs).relu_()
        return _gradients(tail, normalised, hidden, targets)

    d_reading, d_writing = torch.zeros_like(tail.reading), torch.zeros_like(tail.writing)
    each_model = []
    for model in range(len(targets)):
        own = Tail(*(part[model, None] for part in tail))
        normalised = _normalise(own, dtype)
        live, hidden = _live_neurons(own.reading[0].T.to(dtype), normalised.inputs[0])
        pruned = own._replace(reading=own.reading.index_select(2, live), writing=own.writing.index_select(1, live))
        d = _gradients(pruned, normalised, hidden[None], targets[model, None])
        d_reading[model].index_copy_(1, live, d.reading[0])
        d_writing[model].index_copy_(0, live, d.writing[0])
        each_model.append((d.terms, d.basis, d.writing_bias, d.unembedding, d.logit_bias))
    d_terms, d_basis, *d_rest = map(torch.cat, zip(*each_model, strict=True))
    return Tail(d_terms, d_basis, d_reading, d_writing, *d_rest)


def _normalise(tail: Tail, dtype: torch.dtype) -> _Normalised:
    models, size, rows = tail.terms.shape
    before = torch.bmm(tail.basis.mT, tail.terms)
    scale = _norm_scale(before)
    inputs = tail.terms.new_ones(models, size + 1, rows)
    torch.mul(tail.terms, scale, out=inputs[:, :size])
    return _Normalised(before, scale, inputs.to(dtype))


def _live_neurons(reading: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the neurons of one model that some row turns on, and their activations."""
    hidden = inputs.new_empty(len(reading), inputs.shape[1])
    live, count = [], 0
    for first in range(0, len(reading), _NEURONS_AT_ONCE):
        before_relu = reading[first : first + _NEURONS_AT_ONCE] @ inputs
        on = before_relu.amax(1).relu_().nonzero()[:, 0]
        torch.index_select(before_relu, 0, on, out=hidden[count : count + len(on)]).relu_()
        live.append(first + on)
        count += len(on)
    return torch.cat(live), hidden[:count]


def _gradients(tail: Tail, normalised: _Normalised, hidden: Tensor, targets: Tensor) -> Tail:
    """Go on from the neurons through the read-out, and then back to before the MLP's LayerNorm."""
    (before, scale, inputs), dtype = normalised, hidden.dtype
    reading, writing = tail.reading.to(dtype), tail.writing.to(dtype)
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
