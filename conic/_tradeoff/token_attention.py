"""The loss of attention whose scores also read the tokens, from a reduced model that is fitted directly.

Such a head weighs a source by how its token relates to the current one, a term that no linear predictor has. The
model keeps only what a transformer's weights amount to: a score for each pair of positions and of subtokens, a
logit for each subtoken, and the saturation of the last LayerNorm. docs/tradeoff.md gives the formula.
"""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
from scipy.optimize import minimize

from conic._problem.heads import lag_pattern
from spectral import NumericProcess
from spectral._support import Floats

_FITTED_SEQUENCES = 768
_SCORED_SEQUENCES = 8192
_ITERATIONS = 400
_SCORE_STEP = 4.0  # The loss is far flatter in the scores than in the logits, so they move in larger units.


class _Sample:
    """Sequences as one-hot subtokens side by side, 0 at BOS, with their Bayes predictions laid out alike."""

    def __init__(self, factors: Sequence[NumericProcess], context: int, count: int, seed: int) -> None:
        random, inputs, targets = np.random.default_rng(seed), [], []
        for factor in factors:
            words = np.zeros((count, 0), dtype=np.int64)
            for _ in range(context - 1):
                cumulative = factor.predictions(words)[:, -1].cumsum(1)
                words = np.column_stack([words, (cumulative[:, :-1] <= random.random((count, 1))).sum(1)])
            inputs.append(np.pad(np.eye(len(factor.matrices))[words], ((0, 0), (1, 0), (0, 0))))
            targets.append(factor.predictions(words))
        self.inputs, self.targets = np.dstack(inputs), np.dstack(targets)
        self.entropy = -(self.targets * np.log(np.where(self.targets > 0, self.targets, 1))).sum()
        self.same_factor = scipy.linalg.block_diag(*(np.ones((len(f.matrices),) * 2) for f in factors))


class TokenAttention:
    def __init__(self, factors: Sequence[NumericProcess], context: int) -> None:
        self._context = context
        self._fitted = _Sample(factors, context, _FITTED_SEQUENCES, 0)
        self._scored = _Sample(factors, context, _SCORED_SEQUENCES, 1)
        self._marginal = np.concatenate([f.marginal for f in factors]).clip(1e-9)
        self._own_effect = scipy.linalg.block_diag(*(f.displacements @ f.emission for f in factors))

    def kl(self, attention: Floats, writes: Sequence[Floats]) -> float:
        """The KL to Bayes on fresh sequences, after a fit that starts from these lag-only heads."""
        start = self._start(attention, writes)
        shapes, ends = [part.shape for part in start], np.cumsum([part.size for part in start])[:-1]
        steps = np.concatenate([np.full(part.size, _SCORE_STEP if i < 2 else 1) for i, part in enumerate(start)])

        def unpacked(flat: Floats) -> list[Floats]:
            return [part.reshape(shape) for part, shape in zip(np.split(flat * steps, ends), shapes, strict=True)]

        def objective(flat: Floats) -> tuple[float, Floats]:
            value, gradients = _loss(unpacked(flat), self._fitted)
            return 1e3 * value, 1e3 * steps * np.concatenate([gradient.ravel() for gradient in gradients])

        flat = np.concatenate([part.ravel() for part in start]) / steps
        options = {"maxiter": _ITERATIONS, "maxcor": 40, "ftol": 1e-9}
        fitted = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options).x
        return _loss(unpacked(fitted), self._scored)[0]

    def _start(self, attention: Floats, writes: Sequence[Floats]) -> list[Floats]:
        heads, size = attention.shape[1], len(self._marginal)
        capacity = 1.1 * attention.sum(0) + 1e-9
        scores, values = np.zeros((heads, self._context, self._context)), np.zeros((heads, size, size))
        for h in range(heads):
            scores[h] = np.log(lag_pattern(attention[:, h] / capacity[h]) + 0.01)
            values[h] = capacity[h] * scipy.linalg.block_diag(*(write[h] for write in writes)) / self._marginal
        skip, offsets = self._own_effect / self._marginal, np.zeros((self._context, size))
        return [scores, np.zeros_like(values), values, skip, offsets, np.log(self._marginal), np.array([0.3])]


def _loss(parameters: Sequence[Floats], sample: _Sample) -> tuple[float, list[Floats]]:
    """The mean KL and its gradient. Axes are (head, sequence, destination, source or subtoken)."""
    by_position, by_token, values, skip, offsets, bias, (saturation,) = parameters
    x, mask = sample.inputs, sample.same_factor
    count, context, size = x.shape
    flat = x.reshape(-1, size)

    def through(matrices: Floats) -> Floats:
        return (flat @ (matrices * mask)).reshape(len(matrices), count, context, size)

    weights = np.exp((through(by_token) @ x.mT + by_position[:, None]).clip(-60, 60)) * np.tri(context)
    weights /= (weights @ np.ones(context))[..., None]
    written = through(values)
    stream = (weights @ written).sum(0) + x @ (skip * mask) + offsets
    squares = (stream**2) @ np.ones((size, 1))
    gain = (1 + saturation**2 * squares) ** -0.5
    logits = (gain * stream + bias).clip(-60, 60)
    totals = np.exp(logits) @ mask
    value = (-(sample.targets * (logits - np.log(totals))).sum() - sample.entropy) / (count * context)

    d_logits = (np.exp(logits) / totals - sample.targets) / (count * context)
    d_squares = -(gain**3) * ((d_logits * stream) @ np.ones((size, 1))) / 2
    d_stream = gain * d_logits + 2 * saturation**2 * d_squares * stream
    d_weights = weights * (d_stream @ written.mT)
    d_scores = d_weights - weights * (d_weights @ np.ones(context))[..., None]

    def onto_tokens(gradients: Floats) -> Floats:
        return flat.T @ gradients.reshape(*gradients.shape[:-3], len(flat), size) * mask

    return float(value), [
        d_scores.sum(1),
        onto_tokens(d_scores @ x),
        onto_tokens(weights.mT @ d_stream),
        onto_tokens(d_stream),
        d_stream.sum(0),
        d_logits.sum((0, 1)),
        np.array([2 * saturation * (d_squares * squares).sum()]),
    ]
