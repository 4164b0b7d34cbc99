"""How close simple predictors of the next token come to Bayes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectral._errors import InputError
from spectral._factored import FactoredProcess
from spectral._numbers import read_integer
from spectral._numeric import Floats, NumericProcess
from spectral._process import Process

MAX_CONTEXT = 256
_FLOOR = 1e-6
_MAX_ENTRIES = 2**21
_MAX_FEATURES = 2304


@dataclass(frozen=True)
class PredictorLosses:
    """Nats a token, averaged over contexts of 0 to `context - 1` tokens and summed over independent factors.

    A linear prediction can leave the simplex, so it is clipped at 1e-6 and renormalised.
    """

    bayes_cross_entropy: float
    context_free_kl: float
    """KL to Bayes of the predictor that ignores the context."""
    current_token_kl: float
    """KL to Bayes of the best predictor that sees only the last token."""
    constrained_kl: float
    """KL to Bayes of the constrained belief (Eq. 3), read out linearly."""
    best_linear_kl: float
    """KL to Bayes of the least-squares (Wiener) predictor: a sum of one term a lag, each a function of its token."""
    constrained_clipped: float
    """The share of contexts in which a factor's prediction was clipped, averaged over the factors."""
    best_linear_clipped: float
    enumerated: bool
    """True if every word was counted, and False if long words were sampled."""

    @property
    def predicts_badly(self) -> bool:
        """Whether the best linear predictor removes less than half of the context-free predictor's KL."""
        return self.best_linear_kl > self.context_free_kl / 2 + 1e-12


def predictor_losses(process: Process | FactoredProcess, context: int = 10) -> PredictorLosses:
    """The losses for sequences of `context` positions, BOS included.

    >>> import spectral
    >>> losses = predictor_losses(spectral.mess3(zeta="0.7"))
    >>> f"{losses.constrained_kl:.2e} {losses.best_linear_kl:.2e}"
    '1.76e-03 3.90e-04'
    """
    factors = process.factors if isinstance(process, FactoredProcess) else (process,)
    context = _read_context(factors, context)
    by_factor = {factor: _factor_losses(factor.numeric(), context) for factor in set(factors)}
    table = np.array([by_factor[factor] for factor in factors], dtype=float)
    totals = [*table[:, :5].sum(axis=0).tolist(), *table[:, 5:7].mean(axis=0).tolist(), bool(table[:, 7].all())]
    return PredictorLosses(*totals)


def wiener_weights(process: Process, context: int = 10) -> Floats:
    """The best linear weight of each lag from 0 to `context - 2`, where Eq. 3 has zeta^k.

    For a process other than Mess3, this is the part of the best linear term that lies along g(z).

    >>> import spectral
    >>> wiener_weights(spectral.mess3(zeta="0.7"))[:3].round(3).tolist()
    [0.915, 0.548, 0.328]
    """
    numeric = process.numeric()
    return along_displacement(numeric, wiener_effects(numeric, _read_context([process], context)))


def along_displacement(process: NumericProcess, effects: Floats) -> Floats:
    """Effects of shape (..., tokens, tokens) as multiples of that of g(z), or 0 if it has none."""
    marginal, own = process.stationary @ process.emission, lag_effects(process, 1)[0]
    weighted = own * marginal[:, None] / np.where(marginal > 0, marginal, 1)
    size = (own * weighted).sum()
    return (effects * weighted).sum((-2, -1)) / (size if size > 1e-24 else np.inf)


def lag_effects(process: NumericProcess, lags: int) -> Floats:
    """G_k read out: how token x at lag k shifts the next token's distribution. Shape (lags, tokens, tokens)."""
    return process.lag_updates(lags) @ process.emission


def lag_moments(process: NumericProcess, context: int) -> tuple[Floats, Floats]:
    """The covariances of the one-hot tokens at lags 0 to `context - 2`, with each other and with the next token.

    The shapes are (lags * tokens, lags * tokens) and (lags * tokens, tokens). Each is weighted by the share of
    positions that reach that far back.
    """
    lags, marginal = context - 1, process.stationary @ process.emission
    apart = [np.diag(marginal) - np.outer(marginal, marginal), *(marginal[:, None] * lag_effects(process, lags))]
    share = (lags - np.arange(lags)) / context
    blocks = [
        [share[max(j, k)] * (apart[j - k] if j > k else apart[k - j].T) for k in range(lags)] for j in range(lags)
    ]
    return np.block(blocks), np.vstack([share[k] * apart[k + 1] for k in range(lags)])


def wiener_effects(process: NumericProcess, context: int) -> Floats:
    """The least-squares counterpart of `lag_effects`, which counts correlated tokens once."""
    covariance, target = lag_moments(process, context)
    tokens = len(process.matrices)
    effects = np.linalg.lstsq(covariance, target, rcond=1e-12)[0].reshape(-1, tokens, tokens)
    return effects - (process.stationary @ process.emission @ effects)[:, None]


def _read_context(factors: Sequence[Process], context: int) -> int:
    context = read_integer(context, "context", 2, MAX_CONTEXT)
    if (tokens := max(factor.token_count for factor in factors)) * (context - 1) > _MAX_FEATURES:
        raise InputError(
            f"{tokens} tokens at {context - 1} lags is past the limit of {_MAX_FEATURES:,} inputs of a linear predictor"
        )
    return context


def _factor_losses(process: NumericProcess, context: int) -> list[float]:
    """The fields of `PredictorLosses`, in order."""
    marginal = process.stationary @ process.emission
    constrained = lag_effects(process, context - 1)
    predictors = (constrained[:0], constrained[:1], constrained, wiener_effects(process, context))
    entropy, kl, clipped, enumerated = 0.0, np.zeros(4), np.zeros(4), True
    for words, weights, bayes, complete in _contexts(process, context):
        enumerated &= complete
        log_bayes = np.log(np.where(bayes > 0, bayes, 1))
        entropy -= weights @ (bayes * log_bayes).sum(axis=1) / context
        for i, effects in enumerate(predictors):
            prediction = np.tile(marginal, (len(words), 1))
            for effect, tokens in zip(effects, words.T[::-1], strict=False):
                prediction += effect[tokens]
            floor = np.where(marginal > 0, np.minimum(_FLOOR, marginal), 0)
            clipped[i] += weights @ (prediction < floor - 1e-12).any(axis=1) / context
            prediction = np.maximum(prediction, floor)
            prediction /= prediction.sum(axis=1, keepdims=True)
            kl[i] += weights @ (bayes * (log_bayes - np.log(np.where(bayes > 0, prediction, 1)))).sum(axis=1) / context
    return [entropy, *np.maximum(kl, 0), *clipped[2:], enumerated]


def _contexts(process: NumericProcess, context: int) -> Iterator[tuple[NDArray[np.int64], Floats, Floats, bool]]:
    """For each length: the words, their probabilities, their predictions, and whether they are all the words."""
    random = np.random.default_rng(0)
    limit = _MAX_ENTRIES // max(context, *process.matrices.shape)
    words, weights, beliefs, complete = np.zeros((1, 0), dtype=np.int64), np.ones(1), process.stationary[None], True
    for _ in range(context):
        predictions = beliefs @ process.emission
        yield words, weights, predictions, complete
        prefix, token = np.nonzero(predictions)
        weights = weights[prefix] * predictions[prefix, token]
        if len(weights) > limit:  # Stratified sampling keeps every estimate unbiased.
            strata = (np.arange(limit) + random.random(limit)) / limit * weights.sum()
            kept, counts = np.unique(np.searchsorted(weights.cumsum()[:-1], strata), return_counts=True)
            prefix, token, weights, complete = prefix[kept], token[kept], counts / limit, False
        words, beliefs = np.column_stack([words[prefix], token]), beliefs[prefix]
        for x, matrix in enumerate(process.matrices):
            beliefs[token == x] = beliefs[token == x] @ matrix
        beliefs /= beliefs.sum(axis=1, keepdims=True)
