"""The pair counts of the two halves of the data: the even blocks, and the odd ones."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from conic._tradeoff.pairs import PairCounts
from spectral._shared import Positions, TokenData, count_pairs
from spectral._support import Floats, progress

_FEWEST_BLOCKS, _MOST_BLOCKS, _SHORTEST_BLOCK = 8, 64, 100
_MOST_KEPT = 2**21  # So many counts of all blocks are kept. More are counted again.


@dataclass(frozen=True)
class Halves:
    """The counts of the even blocks and of the odd ones. `by_block` gives those of each block in turn."""

    tokens: Floats  # (2, tokens)
    pairs: Floats  # (2, max_lag + 1, tokens, tokens)
    blocks: int
    by_block: Callable[[], Iterable[tuple[Floats, Floats]]]

    @classmethod
    def count(cls, data: TokenData, max_lag: int, positions: Positions | None) -> Self:
        """Count the pairs for lags 0 to `max_lag`, but for distances at which a half has under one for 100 tokens."""
        blocks = 2 * (min(max(data.tokens // _SHORTEST_BLOCK, _FEWEST_BLOCKS), _MOST_BLOCKS) // 2)
        size, by_block, kept = len(data.names), partial(count_pairs, data, max_lag + 1, blocks, positions), []
        tokens, pairs = np.zeros((2, size)), np.zeros((2, max_lag + 1, size, size))
        with progress("Counting pairs", total=blocks) as advance:
            for block, counts in enumerate(by_block()):
                tokens[block % 2] += counts[0]
                pairs[block % 2] += counts[1]
                if blocks * counts[1].size <= _MOST_KEPT:
                    kept.append(counts)
                advance()
        enough = pairs.sum(axis=(2, 3)) >= tokens.sum(axis=1, keepdims=True) / 100
        return cls(tokens, pairs[:, : enough.all(axis=0).sum()], blocks, lambda: kept or by_block())

    @property
    def max_lag(self) -> int:
        """The last lag that these counts serve."""
        return self.pairs.shape[1] - 1

    def half(self, index: int) -> PairCounts:
        """Return the statistics of the even blocks (0) or the odd ones (1)."""
        return PairCounts(self.tokens[index], self._centred[index])

    def whole(self) -> PairCounts:
        """Return the statistics of all blocks."""
        return PairCounts(self.tokens.sum(axis=0), self._centred.sum(axis=0))

    def each_block(self) -> Iterator[PairCounts]:
        """Yield statistics for each block whose mean over a half is that half's.

        A block of short sequences holds few distant pairs, or none. So each block is an equal share of its half, plus
        its own departure from the half. That way every pair counts alike, wherever it lies.
        """
        totals = self.pairs.sum(axis=(2, 3), keepdims=True)
        for block, (tokens, all_pairs) in enumerate(self.by_block()):
            own, pairs = block % 2, all_pairs[: self.max_lag + 1]
            expected = self.pairs[own] * (pairs.sum(axis=(1, 2), keepdims=True) / totals[own])
            yield PairCounts(tokens, self._centred[own] / (self.blocks // 2) + pairs - expected)

    @cached_property
    def _centred(self) -> Floats:
        """The pairs with the same covariances, but with the frequencies of all tokens on both sides.

        In short sequences the earlier token of a distant pair is near the start, and the later one near the end. If
        tokens are distributed otherwise there, that alone would pass for a correlation.
        """
        earlier, later = self.pairs.sum(axis=3, keepdims=True), self.pairs.sum(axis=2, keepdims=True)
        totals = earlier.sum(axis=2, keepdims=True)
        frequencies = (self.tokens / self.tokens.sum(axis=1, keepdims=True))[:, None, None, :]
        return self.pairs - earlier * later / totals + totals * frequencies.mT * frequencies
