"""Copies within the data. A copy of a fitted stretch is not held out, so it lets noise pass for a gain."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from spectral._support import Note
from spectral._tokens import TokenData

_SEARCHED_TOKENS = 2**20
_SURPRISE = 30  # In nats. Among the searched tokens, a stretch so unlikely seldom recurs by chance.
_WORDS = 256  # A token's entropy is measured at the end of the longest words that have no more kinds than this.
_LONGEST_STRETCH = 200
_HARMLESS_SHARE = 0.1
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Any large odd number mixes a hash that wraps at 64 bits.


def about_repeats(data: TokenData) -> Iterator[Note]:
    """Warn if many long stretches occur more than once."""
    tokens, gap = _opening(data), len(data.names)
    word = max(2, int(math.log(_WORDS, max(gap, 2))))
    entropy = _entropy(_hashed_stretches(tokens, word, gap)) - _entropy(_hashed_stretches(tokens, word - 1, gap))
    if entropy < _SURPRISE / _LONGEST_STRETCH:
        return
    length = math.ceil(_SURPRISE / entropy)
    stretches = _hashed_stretches(tokens, length, gap)
    stretches.sort()
    repeats = np.count_nonzero(stretches[1:] == stretches[:-1])
    if repeats > _HARMLESS_SHARE * len(stretches):
        yield Note(
            f"{repeats / len(stretches):.0%} of the stretches of {length} tokens repeat an earlier one. If they are "
            "copies, the scored data are not held out and the count is too high. Remove the duplicates.",
            "warning",
        )


def _opening(data: TokenData) -> NDArray[np.uint16]:
    """Return the tokens that are searched, with the gaps between their sequences."""
    pieces: list[NDArray[np.uint16]] = []
    for piece in data.pieces():
        pieces.append(piece.astype(np.uint16))
        if sum(map(len, pieces)) >= _SEARCHED_TOKENS:
            break
    return np.concatenate(pieces)[:_SEARCHED_TOKENS]


def _entropy(hashes: NDArray[np.uint64]) -> float:
    return float(entr(np.unique(hashes, return_counts=True)[1] / len(hashes)).sum())


def _hashed_stretches(tokens: NDArray[np.uint16], length: int, gap: int) -> NDArray[np.uint64]:
    """Return a hash of each stretch of `length` tokens that lies within a sequence."""
    count = max(len(tokens) - length + 1, 0)
    hashes, is_whole = np.zeros(count, np.uint64), np.ones(count, bool)
    for place in range(length):
        part = tokens[place : place + count]
        hashes *= _MULTIPLIER
        hashes += part
        is_whole &= part != gap
    return hashes[is_whole]
