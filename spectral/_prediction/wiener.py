"""The best linear (Wiener) predictor of the next token: one term a lag, each a function of its token."""

from collections.abc import Sequence

import numpy as np

from spectral._numbers.reading import read_integer
from spectral._numeric.arrays import NumericProcess
from spectral._process.process import Process
from spectral._support.errors import InputError
from spectral._support.floats import Floats

MAX_CONTEXT = 256
_MAX_FEATURES = 2304


def wiener_weights(process: Process, context: int = 10) -> Floats:
    """The best linear weight of each lag from 0 to `context - 2`, where Eq. 3 has zeta^k.

    For a process other than Mess3, this is the part of the best linear term that lies along g(z).

    >>> import spectral
    >>> wiener_weights(spectral.mess3(zeta="0.7"))[:3].round(3).tolist()
    [0.915, 0.548, 0.328]
    """
    numeric = process.numeric()
    return along_displacement(numeric, wiener_effects(numeric, read_context([process], context)))


def along_displacement(process: NumericProcess, effects: Floats) -> Floats:
    """Effects of shape (..., tokens, tokens) as multiples of that of g(z), or 0 if it has none."""
    marginal, own = process.marginal, lag_effects(process, 1)[0]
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
    lags, marginal = context - 1, process.marginal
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
    return effects - (process.marginal @ effects)[:, None]


def read_context(factors: Sequence[Process], context: int) -> int:
    context = read_integer(context, "context", 2, MAX_CONTEXT)
    if (tokens := max(factor.token_count for factor in factors)) * (context - 1) > _MAX_FEATURES:
        raise InputError(
            f"{tokens} tokens at {context - 1} lags is past the limit of {_MAX_FEATURES:,} inputs of a linear predictor"
        )
    return context
