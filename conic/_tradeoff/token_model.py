"""A reduced model of softmax attention that also reads the tokens: its KL to Bayes, and the gradient.

Such a head weighs a source by how its token relates to the current one, a term that no linear predictor has. The
model keeps only what a transformer's weights amount to: a score for each pair of positions and of subtokens, a
row of logits as each subtoken's value, and the last LayerNorm, which divides the summed logits s by √(1 + β² |s|²).

Every array has the sequences on its last axis, and one position is done at a time, forward and back. That keeps numpy's
inner loops long and the arrays in the cache. Attention is in single precision, whose errors average out over the
sample. The loss is a small difference of large sums, so it is in double.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import entr

from spectral import NumericProcess
from spectral._shared import bayes_update, next_token
from spectral._support import Floats

_LARGEST_LOGIT = 60
_LARGEST_SCORE = 40  # The exponentials of two such scores multiply within single precision.


class Weights(NamedTuple):
    """The model's parameters. In a matrix over subtokens, only the entries within one factor count."""

    position_scores: Floats
    """(heads, destination, source)"""
    token_scores: Floats
    """(heads, the destination's subtoken, the source's subtoken)"""
    values: Floats
    """(heads, subtoken, logit)"""
    skip: Floats
    """(subtoken, logit)"""
    offsets: Floats
    """(position, logit)"""
    bias: Floats
    """(logit,)"""
    saturation: Floats
    """(1,): β"""


class Sample:
    """Stationary sequences after a BOS, and their Bayes predictions.

    Attributes:
        codes: (joint tokens, subtokens): the one-hot subtokens of all factors side by side, or 0 for BOS.
        inputs: (positions, subtokens, sequences): the code at each position.
        targets: (positions, subtokens, sequences): the probability of each next subtoken.
        pairs: For each destination, (sources, sequences): its joint token and the source's, as one index.
        entropy: That of the targets, summed.
        same_factor: (subtokens, subtokens): 1 where both belong to one factor, and else 0.
    """

    def __init__(self, factors: Sequence[NumericProcess], context: int, count: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        inputs, targets = [], []
        for factor in factors:
            words, predictions = _draw(factor, context, count, random)
            inputs.append(np.pad(np.eye(len(factor.matrices))[words], ((0, 0), (1, 0), (0, 0))))
            targets.append(predictions)
        one_hot = np.dstack(inputs)
        self.inputs = np.ascontiguousarray(one_hot.transpose(1, 2, 0), dtype=np.float32)
        self.targets = np.ascontiguousarray(np.dstack(targets).transpose(1, 2, 0))
        self.entropy = entr(self.targets.clip(0)).sum()
        self.same_factor = block_diag(*(np.ones((len(factor.matrices),) * 2) for factor in factors))

        as_number = one_hot @ 2.0 ** np.arange(one_hot.shape[2])
        _, first_seen, joint = np.unique(as_number, return_index=True, return_inverse=True)
        self.codes = one_hot.reshape(count * context, -1)[first_seen]
        joint = np.ascontiguousarray(joint.reshape(count, context).T)
        self.pairs = [joint[position] * len(self.codes) + joint[: position + 1] for position in range(context)]


def _draw(factor: NumericProcess, context: int, count: int, random: np.random.Generator) -> tuple[np.ndarray, Floats]:
    """Return words of `context - 1` tokens, and the prediction before each token and after the last."""
    beliefs = np.tile(factor.stationary, (count, 1))  # The estimate is about the long run, whatever the start.
    tokens, predictions = [], [next_token(factor, beliefs)]
    for _ in range(context - 1):
        cumulative = predictions[-1].cumsum(axis=1)
        tokens.append((cumulative[:, :-1] <= random.random((count, 1))).sum(axis=1))
        beliefs, _ = bayes_update(factor, beliefs, tokens[-1])
        predictions.append(next_token(factor, beliefs))
    return np.stack(tokens, axis=1), np.stack(predictions, axis=1)


def loss_and_gradient(weights: Weights, sample: Sample) -> tuple[float, Weights]:
    """Return the mean KL to Bayes, and its gradient in the weights."""
    inputs, codes, mask = sample.inputs, sample.codes, sample.same_factor
    context, _, count = inputs.shape
    heads = len(weights.values)
    gradient = Weights(*map(np.zeros_like, weights))

    # A score is a sum, so its exponential is a product of two small tables.
    by_position = _bounded_exp(weights.position_scores)
    by_pair = _bounded_exp(codes @ (weights.token_scores * mask) @ codes.T).reshape(heads, -1)
    values, skip = (weights.values * mask).astype(np.float32), (weights.skip * mask).astype(np.float32)
    d_by_pair = np.zeros(by_pair.shape)

    cross_entropy = 0.0
    for position, pairs in enumerate(sample.pairs):
        sources = slice(position + 1)
        attention = by_pair.take(pairs, axis=1, mode="clip")
        attention *= by_position[:, position, sources, None]
        attention *= 1 / attention.sum(axis=1, keepdims=True)
        attended = np.einsum("hsn,scn->hcn", attention, inputs[sources])  # Each subtoken's share of the attention.
        stream = (values.mT @ attended).sum(axis=0) + skip.T @ inputs[position] + weights.offsets[position, :, None]

        loss, d_stream = _read_out(stream, sample.targets[position], mask, weights, gradient)
        cross_entropy += loss

        gradient.offsets[position] = d_stream.sum(axis=1)
        gradient.skip[:] += inputs[position] @ d_stream.T * mask
        gradient.values[:] += attended @ d_stream.T * mask
        d_attended = values @ d_stream
        d_scores = np.einsum("hcn,scn->hsn", d_attended, inputs[sources])
        d_scores -= np.einsum("hcn,hcn->hn", d_attended, attended)[:, None]
        d_scores *= attention
        gradient.position_scores[:, position, sources] = d_scores.sum(axis=2)
        for head in range(heads):
            d_by_pair[head] += np.bincount(pairs.ravel(), d_scores[head].ravel(), minlength=by_pair.shape[1])

    gradient.token_scores[:] = codes.T @ d_by_pair.reshape(heads, len(codes), -1) @ codes * mask
    predictions = count * context
    return float(cross_entropy - sample.entropy) / predictions, Weights(*(part / predictions for part in gradient))


def _read_out(
    stream: Floats, targets: Floats, mask: Floats, weights: Weights, gradient: Weights
) -> tuple[float, Floats]:
    """Return the summed cross-entropy and its gradient in the stream. That in the bias and β is added to `gradient`."""
    (saturation,) = weights.saturation
    squares = (stream * stream).sum(axis=0)
    gain = 1 / np.sqrt(1 + saturation**2 * squares)
    logits = (gain * stream + weights.bias[:, None]).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
    odds = np.exp(logits)
    predicted = odds / (mask @ odds)

    d_logits = predicted - targets
    d_squares = -gain * gain * gain * (d_logits * stream).sum(axis=0) / 2
    gradient.bias[:] += d_logits.sum(axis=1)
    gradient.saturation[:] += 2 * saturation * (d_squares @ squares)
    d_stream = gain * d_logits + 2 * saturation**2 * d_squares * stream
    return -float(np.vdot(targets, np.log(predicted))), d_stream.astype(np.float32)


def _bounded_exp(scores: Floats) -> Floats:
    return np.exp(scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)).astype(np.float32)
