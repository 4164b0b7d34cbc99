"""Each head's held-out gain and its standard error. docs/data.md derives the error.

The data are cut into blocks. Heads are fitted to the even blocks and scored on the odd ones, and the other way round.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from conic._tradeoff.held_out import FittedHeads
from conic._tradeoff.pairs import PairCounts
from spectral._support import Floats, progress
from spectral._tokens import TokenData, count_pairs

_FEWEST_BLOCKS, _MOST_BLOCKS, _SHORTEST_BLOCK = 8, 64, 100


@dataclass(frozen=True)
class Halves:
    """The counts of the even blocks and of the odd ones.

    Attributes:
        tokens: (2, tokens)
        pairs: (2, max_lag + 1, tokens, tokens)
        blocks: How many blocks there are in both together.
    """

    tokens: Floats
    pairs: Floats
    blocks: int

    @classmethod
    def count(cls, data: TokenData, max_lag: int) -> Self:
        """Count the pairs that a predictor with lags 0 to `max_lag` needs."""
        blocks = 2 * (min(max(data.tokens // _SHORTEST_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS) // 2)
        size = len(data.names)
        tokens, pairs = np.zeros((2, size)), np.zeros((2, max_lag + 1, size, size))
        with progress("Counting pairs", total=blocks) as advance:
            for block, (block_tokens, block_pairs) in enumerate(count_pairs(data, max_lag + 1, blocks)):
                tokens[block % 2] += block_tokens
                pairs[block % 2] += block_pairs
                advance()
        return cls(tokens, pairs, blocks)

    @property
    def max_lag(self) -> int:
        """The last lag that these counts serve."""
        return self.pairs.shape[1] - 1

    def within_reach(self) -> "Halves":
        """Return the counts without the distances at which a half has under one pair for 100 tokens."""
        enough = self.pairs.sum(axis=(2, 3)) >= self.tokens.sum(axis=1, keepdims=True) / 100
        return Halves(self.tokens, self.pairs[:, : enough.all(axis=0).sum()], self.blocks)

    def half(self, index: int) -> PairCounts:
        """Return the counts of the even blocks (0) or the odd ones (1)."""
        return PairCounts(self.tokens[index], self.pairs[index])

    def whole(self) -> PairCounts:
        """Return the counts of all blocks."""
        return PairCounts(self.tokens.sum(axis=0), self.pairs.sum(axis=0))


@dataclass(frozen=True)
class Scores:
    """What the current token (entry 0) and then each head (entries 1, 2, ...) add, in nats a token.

    Attributes:
        gain: On the blocks that the fit did not see.
        error: The standard error of that gain.
        overfit: How far the gain falls short of the true one, because the fit follows its own half's noise.
        drifts: Whether neighbouring blocks score alike, so that the error had to be widened.
    """

    gain: Floats
    error: Floats
    overfit: Floats
    drifts: bool

    def resolution(self, head: int, tokens: int) -> float:
        """Return the true gain g at which this head, or else the last, would just exceed twice its standard error.

        It would score g - overfit, with a variance of error² + 2g / tokens.
        """
        head = min(head, len(self.gain) - 1)
        signal = 2 * max(self.gain[head], 0) / tokens  # The part of the variance that the present gain explains.
        overfit, variance, step = self.overfit[head], max(self.error[head] ** 2 - signal, 0), 4 / tokens
        return float(overfit + step + np.sqrt(step**2 + 2 * step * overfit + 4 * variance))


def held_out_scores(data: TokenData, halves: Halves, most_heads: int) -> Scores:
    """Fit up to `most_heads` heads to each half, and score them on the other."""
    fits = []
    with progress("Fitting heads", total=2) as advance:
        for index in range(2):
            fits.append(FittedHeads(halves.half(index), most_heads))
            advance()

    held_out, seen = [], []
    with progress("Scoring heads", total=halves.blocks) as advance:
        for block, (tokens, pairs) in enumerate(count_pairs(data, halves.max_lag + 1, halves.blocks)):
            own = block % 2
            counts = PairCounts(tokens, _weighted(pairs, halves.pairs[own], halves.blocks // 2))
            held_out.append(np.diff(fits[1 - own].gains(counts), prepend=0))
            seen.append(np.diff(fits[own].gains(counts), prepend=0))
            advance()
    return summarise(np.array(held_out), np.array(seen))


def fit_to_all(halves: Halves, heads: int) -> FittedHeads:
    """Fit so many heads to all the data."""
    with progress("Fitting the lag profiles"):
        return FittedHeads(halves.whole(), heads)


def summarise(held_out: Floats, seen: Floats) -> Scores:
    """Return the scores from each block's gains, under the other half's fit and under its own: (blocks, heads + 1)."""
    blocks = len(held_out)
    residuals = _about_each_half(held_out)
    squares = (residuals**2).sum(axis=0)
    correlation = (residuals[1:] * residuals[:-1]).sum(axis=0) / np.where(squares > 0, squares, 1)
    correlation = np.where(correlation > 3 / np.sqrt(blocks), correlation.clip(max=0.95), 0)

    # The spread over blocks treats the two fits as fixed. Their own noise adds between none and 3/4 of the spread
    # of their difference, depending on how far noise also picks the head's profile. This takes the middle.
    of_fits = 3 / 8 * (_about_each_half(held_out - seen) ** 2).sum(axis=0)
    variance = (squares * (1 + correlation) / (1 - correlation) + of_fits) / (blocks * (blocks - 2))
    overfit = (seen - held_out).mean(axis=0).clip(0) / 2
    return Scores(held_out.mean(axis=0), np.sqrt(variance), overfit, bool(correlation.any()))


def _about_each_half(gains: Floats) -> Floats:
    """Return each block's gains less the mean of its half."""
    by_half = gains.reshape(-1, 2, gains.shape[1])
    return (by_half - by_half.mean(axis=0)).reshape(gains.shape)


def _weighted(pairs: np.ndarray, of_half: Floats, blocks: int) -> Floats:
    """Return a block's pairs, filled up or thinned out to an equal share of its half's at each distance.

    Blocks of short sequences hold few distant pairs, or none. This way each pair counts alike, wherever it lies.
    """
    share = pairs.sum(axis=(1, 2)) / of_half.sum(axis=(1, 2))
    return pairs + (1 / blocks - share)[:, None, None] * of_half
