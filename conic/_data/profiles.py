"""The lag profiles that are reported: the counted heads, fitted once more to all the data."""

from typing import NamedTuple

import numpy as np

from conic._tradeoff.estimator import LagOnly
from conic._tradeoff.pairs import PairCounts, Predictor
from conic._tradeoff.profiles import nearby_heads, orthonormal
from spectral._support import Floats, progress

_MOST_CONDITION = 100


class Profiles(NamedTuple):
    """Arrays of shape (lags, heads) whose columns peak at 1, and the share of the correlations left out."""

    attention: Floats
    patterns: Floats
    left_out: float


def fit_profiles(counts: PairCounts, heads: int, allowance: float) -> Profiles:
    """Fit so many heads. If they are near copies, prefer others that lose at most `allowance` nats more.

    Noise alone can ask for a slightly negative weight, which the best fit then reaches by near copies that cancel.
    """
    with progress("Fitting the lag profiles"):
        fit = LagOnly.of_counts(counts)
        (statistics,), best = fit.statistics, fit.predictor(heads)
    moments = counts.moments(statistics.code)
    if are_near_copies(best.attention):
        span = orthonormal(best.attention.T)
        nearby = (Predictor.fit(statistics, nearby_heads(span, slack)) for slack in 0.5 ** np.arange(8))
        least_gain = best.gain(moments) - allowance
        best = next((predictor for predictor in nearby if predictor.gain(moments) >= least_gain), best)
    return Profiles(best.attention, _patterns(best.weights[1:], heads), statistics.left_out)


def are_near_copies(attention: Floats) -> bool:
    """Return whether some head is almost a combination of the others."""
    return attention.shape[1] > 1 and bool(np.linalg.cond(attention) > _MOST_CONDITION)


def _patterns(weights: Floats, heads: int) -> Floats:
    """Return the leading singular vectors, over the lags, of weights of shape (lags, features, features)."""
    vectors = np.linalg.svd(weights.reshape(len(weights), -1), full_matrices=False)[0][:, :heads]
    return vectors / np.take_along_axis(vectors, np.abs(vectors).argmax(axis=0)[None], axis=0)
