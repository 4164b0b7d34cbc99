"""The weights by lag that a measured kernel or Eq. 6's alpha is held against."""

import numpy as np

from spectral import InputError, NumericProcess, Process, wiener_weights
from spectral._support import Floats


def along_displacement(process: NumericProcess, vectors: Floats) -> Floats:
    """Return vectors of shape (..., tokens, states) as multiples of g(x), weighting each token by its frequency.

    The result is NaN if the tokens say nothing about the state.
    """
    weighted = process.marginal[:, None] * process.displacements
    size = (weighted * process.displacements).sum()
    return (vectors * weighted).sum((-2, -1)) / (size or np.nan)


def theory_weights(process: NumericProcess, lags: int) -> Floats:
    """Return the weight that Eq. 3 gives each lag from 0. For Mess3 it is zeta^k."""
    return along_displacement(process, process.lag_updates(lags))


def relative_wiener(process: Process, lags: int) -> Floats:
    """Return the best linear weight of each lag from 0, relative to that of lag 0."""
    try:
        weights = wiener_weights(process, lags + 1)
    except InputError:  # Too many tokens and lags.
        return np.full(lags, np.nan)
    return weights / (weights[0] or np.nan)
