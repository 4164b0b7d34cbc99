"""How tokens are correlated across lags, in a process or in data, and the linear predictor that given heads allow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from conic._tradeoff.profiles import orthonormalising
from spectral import NumericProcess
from spectral._support import Floats

MAX_INPUTS = 1200
"""The most features times lags that a linear predictor is given. Past it, the weakest features are left out."""

_ALWAYS_KEPT = 8  # So few features cost little noise, and a small vocabulary stays whole.


@dataclass(frozen=True)
class PairCounts:
    """Counts from data, or any numbers in proportion to them.

    Attributes:
        tokens: (tokens,): how often each token occurs.
        pairs: (steps, tokens, tokens): entry [k - 1, a, b] is how often a is followed by b after k steps.
    """

    tokens: ArrayLike
    pairs: ArrayLike

    def moments(self, code: Floats) -> Floats:
        """Return the mean product of two tokens' codes at each distance from 0, or 0 where no pair was seen."""
        tokens, pairs = np.asarray(self.tokens, dtype=float), np.asarray(self.pairs)
        together = (code.T * tokens) @ code / (tokens.sum() or 1)
        apart = [code.T @ counts @ code / (counts.sum() or 1) for counts in pairs]
        return np.array([together, *apart])


@dataclass(frozen=True)
class PairStatistics:
    """The correlations of one stream of tokens, in features: centred, whitened functions of a token.

    Only features that are correlated with something are kept, strongest first. A process of n states has at most
    2(n - 1), however many tokens it has.

    Attributes:
        code: (tokens, features): each token's features.
        decode: (features, tokens): from predicted features to the shift in the next token's probabilities.
        correlations: (max_lag + 2, features, features): entry k pairs a token with the one k steps after it.
        left_out: The share of the squared correlations that was lost to `MAX_INPUTS`.
        all_features: How many features there are with none left out: one fewer than the tokens that occur.
    """

    code: Floats
    decode: Floats
    correlations: Floats
    left_out: float
    all_features: int

    @classmethod
    def of_process(cls, process: NumericProcess, max_lag: int) -> Self:
        """Return the exact statistics that a predictor with lags 0 to `max_lag` needs."""
        frequencies = process.marginal
        root = np.sqrt(np.where(frequencies > 0, frequencies, 1))
        earlier = process.lag_updates(max_lag + 1) * (frequencies / root)[:, None]
        later = (process.emission - np.outer(process.normaliser, frequencies)) * (frequencies > 0) / root
        # No array of tokens by tokens is needed: every correlation lies in this span.
        span = np.linalg.qr(np.hstack([earlier[0], later.T]))[0]
        return cls._strongest(frequencies, root, span, (span.T @ earlier) @ (later @ span), noise=0)

    @classmethod
    def of_counts(cls, counts: PairCounts) -> Self:
        """Return measured statistics. Pairs up to K + 1 steps apart serve a predictor with lags 0 to K.

        Two things guard against sampling noise. Among N tokens, each is weighted as if it occurred at least √N times,
        so that one chance meeting of two rare tokens does not pass for a rule. And of a large vocabulary's features,
        only those are kept whose correlations exceed what independent tokens would show.
        """
        tokens = np.asarray(counts.tokens, dtype=float)
        total, size = max(tokens.sum(), 1), len(tokens)
        frequencies = tokens / total
        root = np.sqrt(np.maximum(frequencies, total**-0.5))
        correlations = counts.moments((np.eye(size) - frequencies) / root)[1:]

        # The upper edge of the Marchenko-Pastur law, for the matrix whose eigenvalues are the features' strengths.
        samples = np.sum(counts.pairs, axis=(1, 2))
        mean_strength = 2 * (frequencies / root**2).sum() * (1 / samples[samples > 0]).sum()
        noise = mean_strength * (1 + (2 * len(samples)) ** -0.5) ** 2
        return cls._strongest(frequencies, root, np.eye(size), correlations, noise)

    @classmethod
    def _strongest(cls, frequencies: Floats, root: Floats, span: Floats, apart: Floats, noise: float) -> Self:
        """Keep the features that matter. `apart` holds the correlations from 1 step on, in the basis `span`."""
        strengths, axes = np.linalg.eigh((apart @ apart.mT + apart.mT @ apart).sum(axis=0))
        strengths, axes = strengths[::-1], axes[:, ::-1]
        resolved = int((strengths > 1e-15 * strengths[0] + 1e-26).sum())
        wanted = min(resolved, max(_ALWAYS_KEPT, int((strengths > noise).sum())))
        kept = min(wanted, MAX_INPUTS // len(apart))
        left_out = float(strengths[kept:wanted].sum() / strengths[:wanted].sum()) if kept < wanted else 0.0

        axes = axes[:, : max(kept, 1)]
        features = span @ axes
        code = features / root[:, None]
        correlations = np.array([np.eye(axes.shape[1]), *(axes.T @ apart @ axes * bool(kept))])
        return cls(
            code=code - frequencies @ code,
            decode=features.T * root,
            correlations=correlations,
            left_out=left_out,
            all_features=int((frequencies > 0).sum()) - 1,
        )

    @property
    def max_lag(self) -> int:
        return len(self.correlations) - 2


def lag_shares(max_lag: int) -> Floats:
    """Return the share of positions that reach back to each lag from 0, over contexts of 0 to `max_lag + 1` tokens."""
    return np.arange(max_lag + 1, 0, -1) / (max_lag + 2)


def normal_equations(correlations: Floats) -> tuple[Floats, Floats]:
    """Return R and b: the covariances of the features at all lags from 0, with each other and with the next token's."""
    share = lag_shares(len(correlations) - 2)
    lags = range(len(share))

    def between(j: int, k: int) -> Floats:
        """Return the covariance of lags j and k. Only the positions that reach back to both count."""
        return share[j] * correlations[j - k] if j > k else share[k] * correlations[k - j].T

    covariance = np.block([[between(j, k) for k in lags] for j in lags])
    target = np.vstack([share[k] * correlations[k + 1] for k in lags])

    # True correlations give R no eigenvalue below this floor. Measured ones can, and a fit would exploit it.
    floor = share[-1] / 4
    try:
        np.linalg.cholesky(covariance - floor * np.eye(len(covariance)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(covariance)
        covariance = (vectors * values.clip(floor)) @ vectors.T
    return covariance, target


@dataclass(frozen=True)
class Predictor:
    """Heads with their least-squares writes, for one stream of tokens.

    Attributes:
        attention: (lags, heads), from the first lag on. A head has a peak of 1, or is all 0 if it is of no use.
        writes: (heads, features, features): what a unit of attention adds to the predicted features.
        weights: (max_lag + 1, features, features): the whole predictor from lag 0, with the skip connection.
    """

    attention: Floats
    writes: Floats
    weights: Floats

    @classmethod
    def fit(cls, statistics: PairStatistics, heads: Floats) -> Self:
        """Fit the writes of heads of shape (heads, lags). The skip connection serves lag 0 if they start at lag 1."""
        first_lag = statistics.max_lag + 1 - heads.shape[1]
        skip = np.eye(first_lag, statistics.max_lag + 1)
        from_lag_zero = np.pad(heads, ((0, 0), (first_lag, 0)))
        profiles = np.vstack([skip, from_lag_zero])
        # The fit is made on an orthonormal basis, since heads can be near copies.
        mixing = orthonormalising(profiles)
        basis = mixing @ profiles

        covariance, target = normal_equations(statistics.correlations)
        features = target.shape[1]
        spread = np.kron(basis, np.eye(features))
        basis_writes = np.linalg.solve(spread @ covariance @ spread.T, spread @ target).reshape(-1, features, features)
        writes = np.tensordot(mixing.T, basis_writes, axes=1)
        return cls(heads.T, writes[first_lag:], np.tensordot(basis.T, basis_writes, axes=1))

    def gain(self, moments: Floats) -> float:
        """Return the nats a token saved over ignoring the context, given the features' moments at each distance."""
        return float(np.vdot(self._gain_per_moment, moments))

    @cached_property
    def _gain_per_moment(self) -> Floats:
        """The gain is tr Wᵀb - ½ tr WᵀRW, which is linear in the moments. These are its coefficients."""
        weights = self.weights
        shared = lag_shares(len(weights) - 1)[:, None, None] * weights
        coefficients = np.concatenate([np.zeros_like(weights[:1]), shared])
        for distance in range(len(weights)):
            overlap = (shared[distance:] @ weights[: len(weights) - distance].mT).sum(axis=0)
            coefficients[distance] -= overlap if distance else overlap / 2
        return coefficients
