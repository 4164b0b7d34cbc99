"""The gradients of a one-layer model's MLP and read-out on a CPU, where they are most of the work.

Autograd keeps every result for the way back. Here results are overwritten, so that they stay in the cache. With a large
batch, one model goes at a time, and leaves out the neurons that no row turns on. That is exact, as they add nothing to
the output and have no gradient. Under the preset `paper`, most neurons end up so.

Activations have the shape (models, features, rows). The gradient of `x` is named `d_x`. The products over the whole
width have the type of `Tail.reading` and `Tail.writing`. The LayerNorms and the read-out take their results to float32.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from empirical._model.transformer import EPSILON

_LARGE_BATCH = 2**18  # In activations of one model's neurons.
_NEURON_MULTIPLE = 16  # In bfloat16, torch compiles and stores each new size of a product, so the sizes must be few.
_MOST_KEPT = 0.9  # With a larger share of the neurons, picking them out costs more than it saves.


class Tail(NamedTuple):
    """What the loss depends on after attention, or its gradient. The models run along a first axis."""

    terms: Tensor
    """(basis vectors, rows): the stream before the MLP is `basis.T @ terms`."""
    basis: Tensor
    """(basis vectors, width), each of mean 0."""
    reading: Tensor
    """(inputs, neurons): each neuron's input from each normalised term, then its bias, then rows of 0s."""
    writing: Tensor
    """(neurons, width)"""
    writing_bias: Tensor
    """(1, width)"""
    unembedding: Tensor
    """(vocabulary, width), with the last LayerNorm's gain taken in. Each row has mean 0."""
    logit_bias: Tensor
    """(vocabulary, 1), or (vocabulary, rows) with offsets."""


class _Neurons(NamedTuple):
    """What the way back needs: the stream before the MLP, its LayerNorm's scale, and the neurons' input and output."""

    before: Tensor
    scale: Tensor
    inputs: Tensor
    hidden: Tensor


def norm_scale(variance: Tensor) -> Tensor:
    """Return what LayerNorm multiplies a vector of this variance by."""
    return (variance + EPSILON).rsqrt()


@torch.no_grad()
def tail_gradients(tail: Tail, targets: Tensor) -> Tail:
    """Return the gradients of the cross-entropy to `targets`."""
    rows, neurons = tail.terms.shape[-1], tail.reading.shape[-1]
    if rows * neurons < _LARGE_BATCH:  # Looking for dead neurons would cost more than it saves.
        return _gradients(tail, _neurons(tail), targets)
    each_model = [
        _without_dead_neurons(Tail(*(part[model, None] for part in tail)), targets[model, None])
        for model in range(len(targets))
    ]
    return Tail(*map(torch.cat, zip(*each_model, strict=True)))


def _without_dead_neurons(tail: Tail, targets: Tensor) -> Tail:
    """Return one model's gradients, leaving out most of the neurons that no row turns on."""
    neurons = _neurons(tail)
    peaks = _bits(neurons.hidden[0]).amax(1)
    count = _NEURON_MULTIPLE * (int(peaks.count_nonzero()) // _NEURON_MULTIPLE + 1)
    if count > _MOST_KEPT * len(peaks):
        return _gradients(tail, neurons, targets)

    kept = peaks.topk(count, sorted=False).indices
    smaller = tail._replace(reading=tail.reading.index_select(2, kept), writing=tail.writing.index_select(1, kept))
    d = _gradients(smaller, neurons._replace(hidden=neurons.hidden.index_select(1, kept)), targets)
    d_reading = torch.zeros_like(tail.reading).index_copy_(2, kept, d.reading)
    d_writing = torch.zeros_like(tail.writing).index_copy_(1, kept, d.writing)
    return d._replace(reading=d_reading, writing=d_writing)


def _neurons(tail: Tail) -> _Neurons:
    """Go through the MLP's LayerNorm to its neurons."""
    (models, size, rows), dtype = tail.terms.shape, tail.reading.dtype
    before = torch.bmm(tail.basis.mT.to(dtype), tail.terms.to(dtype)).float()
    scale = norm_scale(before.square().mean(1, keepdim=True))
    inputs = tail.reading.new_ones(models, tail.reading.shape[1], rows)  # The 1s meet the bias and the rows of 0s.
    torch.mul(tail.terms, scale, out=inputs[:, :size])
    hidden = torch.bmm(tail.reading.mT, inputs)
    _bits(hidden).relu_()
    return _Neurons(before, scale, inputs, hidden)


def _gradients(tail: Tail, neurons: _Neurons, targets: Tensor) -> Tail:
    """Go on from the neurons through the read-out, and then back to before the MLP's LayerNorm."""
    (before, scale, inputs, hidden), dtype = neurons, tail.reading.dtype
    after = torch.bmm(tail.writing.mT, hidden).float().add_(before).add_(tail.writing_bias.mT)

    d_after, d_unembedding, d_logit_bias = _read_out(after, tail, targets)

    d_writing_bias = d_after.sum(2)[:, None]
    d_output = d_after.to(dtype)
    d_writing = torch.bmm(hidden, d_output.mT)
    d_hidden = torch.bmm(tail.writing, d_output)
    torch.ops.aten.threshold_backward(_bits(d_hidden), _bits(hidden), 0, grad_input=_bits(d_hidden))  # The ReLU.
    d_reading = torch.bmm(inputs, d_hidden.mT)
    d_scaled_terms = torch.bmm(tail.reading[:, : tail.terms.shape[1]], d_hidden).float()

    # Back through the LayerNorm before the MLP: its scale changes with the stream by -scale**3 * before / width.
    d_scale = (d_scaled_terms * tail.terms).sum(1, keepdim=True)
    d_before = d_after.addcmul_(before, d_scale * scale**3, value=-1 / before.shape[1]).to(dtype)
    d_basis = torch.bmm(tail.terms.to(dtype), d_before.mT).float()
    d_terms = torch.bmm(tail.basis.to(dtype), d_before).float().addcmul_(d_scaled_terms, scale)
    return Tail(d_terms, d_basis, d_reading, d_writing, d_writing_bias, d_unembedding, d_logit_bias)


def _read_out(stream: Tensor, tail: Tail, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of the last stream, which they overwrite, of the unembedding and of the logits' bias."""
    stream.sub_(stream.mean(1, keepdim=True))
    scale = norm_scale(stream.square().mean(1, keepdim=True))
    unbiased = torch.bmm(tail.unembedding, stream).mul_(scale)
    predictions = (unbiased + tail.logit_bias).softmax(1)

    d_logits = predictions.mul_(targets.sum(1, keepdim=True)).sub_(targets)
    d_logit_bias = d_logits.sum_to_size(tail.logit_bias.shape).clone()
    along_logits = (d_logits * unbiased).sum(1, keepdim=True)
    through_scale = along_logits.mul_(scale.square()).div_(-stream.shape[1])
    d_unscaled = d_logits.mul_(scale)
    d_unembedding = torch.bmm(d_unscaled, stream.mT)
    d_stream = stream.mul_(through_scale).baddbmm_(tail.unembedding.mT, d_unscaled)
    return d_stream, d_unembedding, d_logit_bias


def _bits(floats: Tensor) -> Tensor:
    """Return the same memory as integers, which have the floats' signs and zeros and are far quicker to compare."""
    return floats.view(torch.int16 if floats.dtype == torch.bfloat16 else torch.int32)
