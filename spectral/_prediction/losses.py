"""How close simple predictors of the next token come to Bayes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from spectral._numeric.arrays import NumericProcess
from spectral._prediction.wiener import lag_effects, read_context, wiener_effects
from spectral._process.factored import FactoredProcess, factors_of
from spectral._process.process import Process
from spectral._support.floats import Floats

_FLOOR = 1e-6
_MAX_ENTRIES = 2**21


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
    factors = factors_of(process)
    context = read_context(factors, context)
    table = np.array([_factor_losses(factor, context) for factor in factors], dtype=float)
    totals = [*table[:, :5].sum(axis=0).tolist(), *table[:, 5:7].mean(axis=0).tolist(), bool(table[:, 7].all())]
    return PredictorLosses(*totals)


@lru_cache(maxsize=256)
def _factor_losses(factor: Process, context: int) -> list[float]:
    """The fields of `PredictorLosses`, in order."""
    process = factor.numeric()
    marginal = process.marginal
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
