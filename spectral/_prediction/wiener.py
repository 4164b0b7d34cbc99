"""The best linear (Wiener) predictor of the next token: one term a lag, each a function of its token."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from spectral._matrices.reading import FittedModel
from spectral._numbers.reading import read_integer
from spectral._numeric.arrays import NumericProcess
from spectral._prediction.symbolic_wiener import symbolic_wiener_weights
from spectral._process.process import Process, one_process
from spectral._support.errors import InputError
from spectral._support.floats import Floats

MAX_CONTEXT = 256
_MAX_FEATURES = 2304


def wiener_weights(process: Process | FittedModel, context: int = 10) -> Floats | sp.ImmutableMatrix:
    """Return the best linear weight of each lag, where Eq. 3 has zeta^k.

    For a process other than Mess3, this is the part of the best linear term that lies along g(z).

    Args:
        process: One factor. With symbols the context must be short, and a refusal says how short.
        context: The number of positions in a sequence, BOS included, from 2 to 256. Tokens times lags may be at most
            2,304.

    Returns:
        The weights of lags 0 to `context - 2`: an array of floats, or with symbols an exact sympy row.

    Example:
        >>> import spectral
        >>> wiener_weights(spectral.mess3(zeta="0.7"))[:3].round(3).tolist()
        [0.915, 0.548, 0.328]
        >>> wiener_weights(spectral.mess3(zeta="z", q=1), context=3)
        Matrix([[1, 0]])
    """
    factor = one_process(process)
    context = read_context([factor], context)
    if factor.free_symbols:
        return symbolic_wiener_weights(factor, context)
    numeric = factor.numeric()
    return along_displacement(numeric, wiener_effects(numeric, context))


def along_displacement(process: NumericProcess, effects: Floats) -> Floats:
    """Return effects of shape (..., tokens, tokens) as multiples of that of g(z), or 0 if it has none.

    The projection is in the metric of the KL: a token counts by its frequency, and an outcome by the inverse of its.
    """
    marginal, own_effect = process.marginal, lag_effects(process, 1)[0]
    weighted = own_effect * marginal[:, None] / np.where(marginal > 0, marginal, 1)
    squared_length = (own_effect * weighted).sum()
    return (effects * weighted).sum((-2, -1)) / (squared_length if squared_length > 1e-24 else np.inf)


def lag_effects(process: NumericProcess, lags: int) -> Floats:
    """Return how token x at lag k shifts the next token's distribution. Shape (lags, tokens, tokens)."""
    return process.lag_updates(lags) @ process.emission


def lag_moments(process: NumericProcess, context: int) -> tuple[Floats, Floats]:
    """Return the covariances of the one-hot tokens at lags 0 to `context - 2`, with each other and the next token.

    The shapes are (lags * tokens, lags * tokens) and (lags * tokens, tokens). Each is weighted by the share of
    positions that reach that far back.
    """
    lags, marginal = context - 1, process.marginal
    # Entry d is the covariance of a token with the one d steps after it.
    by_distance = [np.diag(marginal) - np.outer(marginal, marginal), *(marginal[:, None] * lag_effects(process, lags))]
    share = (lags - np.arange(lags)) / context

    def between(j: int, k: int) -> Floats:
        return share[j] * by_distance[j - k] if j > k else share[k] * by_distance[k - j].T

    with_each_other = np.block([[between(j, k) for k in range(lags)] for j in range(lags)])
    with_next_token = np.vstack([share[k] * by_distance[k + 1] for k in range(lags)])
    return with_each_other, with_next_token


def wiener_effects(process: NumericProcess, context: int) -> Floats:
    """Return the least-squares counterpart of `lag_effects`, which counts correlated tokens once."""
    covariance, target = lag_moments(process, context)
    tokens = len(process.matrices)
    effects = np.linalg.lstsq(covariance, target, rcond=1e-12)[0].reshape(-1, tokens, tokens)
    return effects - (process.marginal @ effects)[:, None]


def read_context(factors: Sequence[Process], context: int) -> int:
    """Return the context length, if a linear predictor of each factor is within the limits."""
    context = read_integer(context, "context", 2, MAX_CONTEXT)
    tokens = max(factor.token_count for factor in factors)
    if tokens * (context - 1) > _MAX_FEATURES:
        raise InputError(
            f"{tokens} tokens at {context - 1} lags is past the limit of {_MAX_FEATURES:,} inputs of a linear predictor"
        )
    return context
