"""The loss of attention whose scores also read the tokens, by a fit of a reduced model of softmax attention.

Such a head weighs a source by how its token relates to the current one, a term that no linear predictor has. The
model keeps only what a transformer's weights amount to: a score for each pair of positions and of subtokens, a
row of logits as each subtoken's value, and the last LayerNorm, which divides the summed logits s by √(1 + β² |s|²).

Every array has the sequences on its last axis, and one position is done at a time, forward and back. That keeps numpy's
inner loops long and the arrays in the cache. Attention is in single precision, whose errors average out over the
sample. The loss is a small difference of large sums, so it is in double.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import OptimizeResult, minimize
from scipy.special import entr

from conic._depth.shapes import Shape
from conic._problem.lags import lag_pattern
from conic._tradeoff.estimator import Estimator, LagOnly, Losses
from conic._tradeoff.profiles import nearby_heads, orthonormal
from spectral import FactoredProcess, InputError, NumericProcess, predictor_losses
from spectral._shared import along_displacement, bayes_update, next_token
from spectral._support import Column, Floats, progress

_LARGEST_LOGIT = 60
_LARGEST_SCORE = 40  # The exponentials of two such scores multiply within single precision.
Start = tuple[Floats, list[Floats]]
"""The attention, as an array (lags, heads), and for each factor its writes, as an array (heads, tokens, tokens)."""

_MAX_LAG = _MAX_SUBTOKENS = 16
_UNTRAINABLE_RAY = 1000
_FITTED_SEQUENCES = 768
_SCORED_SEQUENCES = 8192
_ITERATIONS = 400
_TRIAL_ITERATIONS = 100
_SCORE_STEP = 4.0  # The loss is far flatter in the scores than in the logits, so they move in larger units.
_LOSS_SCALE = 1e3  # L-BFGS tests for convergence on a scale of 1.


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
            encoded = np.eye(len(factor.matrices))[words]
            inputs.append(np.pad(encoded, ((0, 0), (1, 0), (0, 0))))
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
    inputs, codes, mask = sample.inputs, sample.codes, sample.same_factor
    context, _, count = inputs.shape
    heads = len(weights.values)
    gradient = Weights(*map(np.zeros_like, weights))

    # A score is a sum, so its exponential is a product of two small tables.
    by_position = _bounded_exp(weights.position_scores)
    by_pair = _bounded_exp(codes @ (weights.token_scores * mask) @ codes.T).reshape(heads, -1)
    values = (weights.values * mask).astype(np.float32)
    skip = (weights.skip * mask).astype(np.float32)
    d_by_pair = np.zeros(by_pair.shape)

    cross_entropy = 0.0
    for position, pairs in enumerate(sample.pairs):
        sources = slice(position + 1)
        attention = by_pair.take(pairs, axis=1, mode="clip")
        attention *= by_position[:, position, sources, None]
        attention *= 1 / attention.sum(axis=1, keepdims=True)
        attended = np.einsum("hsn,scn->hcn", attention, inputs[sources])  # Each subtoken's share of the attention.
        written = (values.mT @ attended).sum(axis=0)
        stream = written + skip.T @ inputs[position] + weights.offsets[position, :, None]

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


class TokenAttention(Estimator):
    """Fits one layer of heads to one sample of a process's sequences, and scores them on another."""

    def __init__(self, process: FactoredProcess, lag_only: LagOnly) -> None:
        subtokens = sum(factor.token_count for factor in process.factors)
        if lag_only.first_lag != 1 or lag_only.max_lag > _MAX_LAG or subtokens > _MAX_SUBTOKENS:
            raise InputError(
                f"token attention is limited to lags from 1 up to {_MAX_LAG}, and to {_MAX_SUBTOKENS} subtokens in all"
            )
        factors = [factor.numeric() for factor in process.factors]
        self._factors, self._lag_only, self._context = factors, lag_only, lag_only.max_lag + 2
        self._fitted = Sample(factors, self._context, _FITTED_SEQUENCES, seed=0)
        self._scored = Sample(factors, self._context, _SCORED_SEQUENCES, seed=1)
        self._marginal = np.concatenate([factor.marginal for factor in factors]).clip(1e-9)
        self._own_effect = block_diag(*(factor.displacements @ factor.emission for factor in factors))
        losses = predictor_losses(process, self._context)
        self._best_linear_kl, self._kl_by_heads = losses.best_linear_kl, [losses.current_token_kl]

    def losses(self, budgets: int) -> Losses:
        assumptions = (
            "These are estimates for a model without an MLP. With tokens, the KL is that of a reduced model of "
            "softmax attention, fitted from one start on sampled sequences, so it is noisy. It can beat the best "
            "linear predictor, which makes its excess negative while further heads still help. The other "
            "figures assume attention that depends on lag alone, a linear prediction and a quadratic KL."
        )
        excess = [self.excess((heads,)) for heads in range(budgets)]
        label, column = "attention that reads tokens", Column("with tokens", ".3e", "token_excess_kl")
        return Losses(excess, label, column, assumptions)

    def excess(self, shape: Shape) -> float:
        (heads,) = shape
        for missing in range(len(self._kl_by_heads), heads + 1):
            self._kl_by_heads.append(self._kl(token_starts(self._factors, self._lag_only, missing)))
        return min(self._kl_by_heads[: heads + 1]) - self._best_linear_kl  # A larger budget can leave a head unused.

    def _kl(self, starts: Iterable[Start]) -> float:
        """Return the KL to Bayes, on fresh sequences, of the best fit from these sets of lag-only heads."""
        fits: list[tuple[float, Weights]] = []
        for attention, writes in starts:
            to_beat = min((loss for loss, _ in fits), default=np.inf)
            fits.append(self._fit(self._start(attention, writes), to_beat))
        _, best = min(fits, key=lambda fit: fit[0])
        return loss_and_gradient(best, self._scored)[0]

    def _fit(self, start: Weights, to_beat: float) -> tuple[float, Weights]:
        """The loss on the fitted sample, and the weights. The fit gives up if its first steps do not beat `to_beat`."""
        units = Weights(*map(np.ones_like, start))
        units.position_scores[:] = units.token_scores[:] = _SCORE_STEP
        steps = _flattened(units)

        def objective(point: Floats) -> tuple[float, Floats]:
            loss, gradient = loss_and_gradient(_shaped_like(start, point * steps), self._fitted)
            return _LOSS_SCALE * loss, _LOSS_SCALE * steps * _flattened(gradient)

        with progress(f"Fitting attention that reads tokens, heads: {len(start.values)}", _ITERATIONS) as advance:
            iterations = itertools.count(1)

            def after_step(intermediate_result: OptimizeResult) -> None:  # scipy goes by this argument's name.
                advance()
                if next(iterations) == _TRIAL_ITERATIONS and intermediate_result.fun > _LOSS_SCALE * to_beat:
                    raise StopIteration

            found = minimize(
                objective,
                _flattened(start) / steps,
                jac=True,
                method="L-BFGS-B",
                callback=after_step,
                options={"maxiter": _ITERATIONS, "maxcor": 40, "ftol": 1e-9},
            )
        return found.fun / _LOSS_SCALE, _shaped_like(start, found.x * steps)

    def _start(self, attention: Floats, writes: Sequence[Floats]) -> Weights:
        """The weights that mimic lag-only heads. A shift in a probability p is about p times that in its logit."""
        position_scores, values = [], []
        for head, profile in enumerate(attention.T):
            capacity = 1.1 * profile.sum() + 1e-9  # A softmax's weights sum to 1, and BOS takes what is left.
            position_scores.append(np.log(lag_pattern(profile / capacity) + 0.01))
            values.append(capacity * block_diag(*(write[head] for write in writes)) / self._marginal)
        return Weights(
            position_scores=np.array(position_scores),
            token_scores=np.zeros_like(values),
            values=np.array(values),
            skip=self._own_effect / self._marginal,
            offsets=np.zeros((self._context, len(self._marginal))),
            bias=np.log(self._marginal),
            saturation=np.array([0.3]),
        )


def token_starts(factors: Sequence[NumericProcess], lag_only: LagOnly, heads: int) -> Iterator[Start]:
    """Yield the best lag-only heads and then, if there are several heads and factors, heads that share the factors out.

    A head has one softmax, so scores that read one factor's tokens disturb what it writes to the others. Heads that
    keep to their own factors avoid that. The fit seldom finds them by itself where the factors are alike.
    """
    attention, writes = _gentle_start(factors, lag_only, heads)
    yield attention, writes

    groups = min(heads, len(factors))
    if groups == 1:
        return
    attention, writes = np.zeros_like(attention), [np.zeros_like(write) for write in writes]
    for group in range(groups):
        own = slice(group, None, groups)  # Both heads and factors are dealt to the groups in turn.
        alone = LagOnly(lag_only.statistics[own], first_lag=1)
        attention[:, own], own_writes = _gentle_start(factors[own], alone, len(range(heads)[own]))
        for write, own_write in zip(writes[own], own_writes, strict=True):
            write[own] = own_write
    yield attention, writes


def _gentle_start(factors: Sequence[NumericProcess], lag_only: LagOnly, heads: int) -> Start:
    """Return the best attention and writes, or those of nearby heads if the writes are too large to train."""
    (attention,) = lag_only.optimum((heads,)).layers
    rays = map(along_displacement, factors, lag_only.writes(attention))
    if max(np.abs(ray).max() for ray in rays) >= _UNTRAINABLE_RAY:
        attention = nearby_heads(orthonormal(attention), slack=0.1)
    return attention.T, lag_only.writes(attention)


def _flattened(weights: Weights) -> Floats:
    return np.concatenate([part.ravel() for part in weights])


def _shaped_like(model: Weights, flat: Floats) -> Weights:
    pieces = np.split(flat, np.cumsum([part.size for part in model])[:-1])
    return Weights(*(piece.reshape(part.shape) for piece, part in zip(pieces, model, strict=True)))
