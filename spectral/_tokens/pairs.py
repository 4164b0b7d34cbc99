"""How often one token is followed by another after k steps, block by block."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spectral._tokens.data import TokenData
from spectral._tokens.vocabulary import Ids


def count_pairs(data: TokenData, steps: int, blocks: int) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Yield the counts of each of `blocks` equal stretches of the data, in order.

    Each is `(tokens, pairs)`, where `pairs[k - 1, a, b]` says how often a is followed by b after k steps, for k up to
    `steps`. A pair belongs to the block of its later token. No pair crosses two sequences.
    """
    gap = len(data.names)
    size = gap + 1
    earlier = np.full(steps, gap)
    tokens, pairs = np.zeros(size, np.int64), np.zeros((steps, size * size), np.int64)
    for part, closes_block in _parts(data, blocks):
        # A break becomes `steps` gaps, so any pair that would cross it holds a gap, and is dropped below.
        if gap in part:
            part = np.repeat(part, np.where(part == gap, steps, 1))
        window = np.concatenate([earlier, part])
        earlier, rows = window[-steps:], window * size
        tokens += np.bincount(part, minlength=size)
        for k in range(1, steps + 1):
            pairs[k - 1] += np.bincount(rows[steps - k : -k] + part, minlength=size * size)
        if closes_block:
            yield tokens[:gap], pairs.reshape(steps, size, size)[:, :gap, :gap]
            tokens, pairs = np.zeros_like(tokens), np.zeros_like(pairs)


def _parts(data: TokenData, blocks: int) -> Iterator[tuple[Ids, bool]]:
    """Yield the data in parts that lie in one block each, and whether the part is that block's last."""
    ends, seen = np.arange(1, blocks + 1) * data.tokens // blocks, 0
    for piece in data.pieces():
        places = np.flatnonzero(piece != len(data.names))
        cuts = places[ends[(ends > seen) & (ends <= seen + len(places))] - seen - 1] + 1
        seen += len(places)
        for index, part in enumerate(np.split(piece, cuts)):
            yield part, index < len(cuts)
