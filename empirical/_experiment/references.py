"""The simple predictors that the trained models are set against, on held-out sequences."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.linalg import solve_triangular
from torch import Tensor

from conic._surface import PairCounts, PairStatistics, Predictor
from empirical._data.opening import read_source
from empirical._data.sampling import Sequences, held_out
from empirical._data.source import HELD_OUT_SEQUENCES, Oracle, Source
from empirical._model.transformer import Transformer
from empirical._training.scoring import BlockLoss, held_out_loss, kl_between, marginals
from spectral import Process
from spectral._support import Floats

_CHUNK_ENTRIES = 2**21
_RIDGE = 1e-9  # A token that never occurs, or that the others imply, makes the regression singular.
_FLOOR = 0.01  # A sum of effects can be negative, so each token keeps this share of its frequency.


@dataclass(frozen=True)
class HeldOutLosses:
    """The held-out cross-entropies, in nats a token, of the predictors that the count fitted to token data.

    Attributes:
        context_free_loss: Of the tokens' frequencies.
        current_token_loss: With the current token, and no heads.
        best_linear_loss: With the counted heads, beyond which no linear term pays.
        current_token_blocks: `current_token_loss` in each held-out block.
    """

    context_free_loss: float
    current_token_loss: float
    best_linear_loss: float
    current_token_blocks: list[float]

    @property
    def attention_gain(self) -> float:
        """What the earlier tokens bring the best linear predictor."""
        return max(self.current_token_loss - self.best_linear_loss, 0)


def held_out_losses(source: Source, context: int, counts: PairCounts, attention: Floats) -> HeldOutLosses:
    """Return the losses of least squares on these counts, with the heads of `attention` (lags, heads) and without."""
    statistics, frequencies = PairStatistics.of_counts(counts), np.divide(counts.tokens, np.sum(counts.tokens))
    skip = Predictor.fit(statistics, attention.T[:0]).weights
    linear = Predictor.fit(statistics, attention.T).weights
    context_free, current, best = (
        held_out_loss(partial(_linear_logits, statistics, frequencies, weights), source, context)
        for weights in (skip[:0], skip[:1], linear)
    )
    return HeldOutLosses(context_free.total, current.total, best.total, current.block_losses)


def _linear_logits(statistics: PairStatistics, frequencies: Floats, weights: Floats, data: Sequences) -> Tensor:
    """Return the logarithm of the frequencies plus one effect a lag. A token counts less what its place implied."""
    usual, code = torch.from_numpy(frequencies).clamp(min=1e-9), torch.from_numpy(statistics.code)
    features = code[data.following]
    if data.offsets is not None:
        features = features - (usual.log() + data.offsets).softmax(-1) @ code
    shift = torch.zeros_like(features)
    for distance, weight in enumerate(torch.from_numpy(weights), start=1):
        shift[:, distance:] += features[:, :-distance] @ weight
    return torch.maximum(usual + shift @ torch.from_numpy(statistics.decode), _FLOOR * usual).log()


@torch.no_grad()
def own_current_token_loss(model: Transformer, source: Source) -> BlockLoss:
    """Return a model's held-out loss if it takes every token for the first, and so has nothing to attend to."""
    ids = torch.arange(source.token_count)
    logits = model(torch.stack([torch.full_like(ids, source.token_count), ids], dim=1))
    by_token = torch.cat([logits[:, 1], logits[:1, 0]])  # The last row is for BOS.
    return held_out_loss(lambda data: by_token[data.tokens], source, model.architecture.context)


def current_token_kl_from_start(oracle: Oracle, context: int) -> float:
    """Return the KL to Bayes of the best predictor from the current token and its position, from the process's start.

    Where the start is stationary, `spectral.predictor_losses` has this for the long run.
    """
    total = 0.0
    for factor in oracle.factors:
        data = read_source(factor).held_out(context, HELD_OUT_SEQUENCES)
        numeric = factor.numeric()
        before = numeric.start  # The distribution of the state before the current token.
        for position in range(1, context):  # At BOS, this predictor is Bayes.
            pairs = (before @ numeric.matrices @ numeric.emission)[data.tokens[:, position].numpy()]
            predicted = torch.from_numpy(pairs / pairs.sum(1, keepdims=True))
            total += kl_between(data.predictions[:, position], predicted).mean().item()
            before = before @ numeric.transition
    return total / context


@torch.no_grad()
def linear_part(model: Transformer, oracle: Oracle, count: int = HELD_OUT_SEQUENCES) -> float:
    """Return how much of a model's KL, to second order, a linear predictor of each factor's own tokens would remove.

    Heads that depend on lag alone are short of exactly this part, while LayerNorm and MLPs also work on the rest.
    """
    architecture, tokens, errors = model.architecture, [], []
    size = max(1, _CHUNK_ENTRIES // (architecture.context * max(architecture.vocabulary, architecture.width)))
    for first in range(0, count, size):
        data = held_out(oracle.process, architecture.context, min(size, count - first), first)
        predicted = model(data.tokens)[..., :-1].double().softmax(-1)
        tokens.append(data.tokens[:, 1:])
        errors.append(marginals(predicted - data.predictions, oracle))

    subtokens = oracle.process.split(torch.cat(tokens).numpy())
    total = 0.0
    for index, factor in enumerate(oracle.factors):
        error = torch.cat([chunk[index] for chunk in errors]).numpy()
        total += _explained_by_tokens(error, subtokens[index], factor)
    return total


def _explained_by_tokens(error: Floats, tokens: np.ndarray, factor: Process) -> float:
    """Return the KL, a position, of the part of the error that a regression on the tokens so far explains.

    The regression is fitted on each half of the sequences. The product of the two fits has no bias.
    `error` is the model's probabilities less the exact ones, and `tokens` are the factor's own, after BOS.
    """
    count, context, alphabet = error.shape
    codes = np.eye(alphabet)[:, 1:][tokens].reshape(count, -1)
    inputs = np.column_stack([np.ones(count), codes])
    # Whitening by a triangular matrix keeps the order, so each position's inputs are the first few.
    root = np.linalg.cholesky(inputs.T @ inputs / count + _RIDGE * np.eye(inputs.shape[1]))
    white = solve_triangular(root, inputs.T, lower=True)

    marginal = factor.numeric().marginal
    scaled = error[..., marginal > 0] / np.sqrt(marginal[marginal > 0])
    halves = (slice(0, None, 2), slice(1, None, 2))
    total = 0.0
    for position in range(context):
        seen = white[: 1 + position * (alphabet - 1)]
        first, second = (seen[:, half] @ scaled[half, position] / (count / 2) for half in halves)
        total += float((first * second).sum()) / 2
    return total / context
