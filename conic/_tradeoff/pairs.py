"""How tokens are correlated across lags, which is all that the estimate needs from a process or from data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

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
        """The last lag of the predictor that these statistics serve."""
        return len(self.correlations) - 2
