"""How often one token is followed by another after k steps, block by block."""

from collections.abc import Iterator

import numpy as np

from spectral._support import Floats
from spectral._tokens.positions import Positions, placed
from spectral._tokens.store import TokenData
from spectral._tokens.vocabulary import Ids


def count_pairs(
    data: TokenData, steps: int, blocks: int, positions: Positions | None = None
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the counts of each of `blocks` equal stretches of the data, in order.

    Each is `(tokens, pairs)`, where `pairs[k - 1, a, b]` says how often a is followed by b after k steps, for k up to
    `steps`. A pair belongs to the block of its later token. No pair crosses an end or a gap. With `positions`, the
    pairs are without what position explains.
    """
    gap = len(data.names)
    size, rows = gap + 1, len(positions.counts) if positions else 0
    earlier = np.full(steps, gap)
    tokens, pairs, by_place = np.zeros(size), np.zeros((steps, size, size)), np.zeros((steps, 2, rows, size))
    for part, closes_block in _parts(data, blocks, rows):
        # A break becomes `steps` gaps, so any pair that would cross it holds a gap, and is dropped below.
        if (is_gap := part < 0).any():
            part = np.repeat(np.where(is_gap, gap, part), np.where(is_gap, steps * np.diff(is_gap, prepend=False), 1))
        cells = np.concatenate([earlier, part])
        earlier, window = cells[-steps:], cells % size if positions else cells
        later, firsts = window[steps:], window * size
        tokens += np.bincount(later, minlength=size)
        for k in range(1, steps + 1):
            before = slice(steps - k, -k)
            pairs[k - 1] += np.bincount(firsts[before] + later, minlength=size * size).reshape(size, size)
            if positions:
                is_pair = (window[before] != gap) & (later != gap)
                for total, cell in zip(by_place[k - 1], (cells[before], (cells - window)[before] + later), strict=True):
                    total += np.bincount(cell, is_pair, rows * size).reshape(rows, size)
        if closes_block:
            found = pairs[:, :gap, :gap]
            if positions:
                found = np.array([positions.centred(found[k], by_place[k, ..., :gap], k + 1) for k in range(steps)])
            yield tokens[:gap], found
            tokens, pairs, by_place = np.zeros_like(tokens), np.zeros_like(pairs), np.zeros_like(by_place)


def _parts(data: TokenData, blocks: int, rows: int) -> Iterator[tuple[Ids, bool]]:
    """Yield the data in parts that lie in one block each, and whether the part is that block's last.

    With `rows`, a token is its cell in a table of so many positions, which has one more column than there are tokens.
    """
    pieces = data.pieces()
    if rows:
        pieces = (ids + (ids >= 0) * place * (len(data.names) + 1) for ids, place in placed(data, rows - 1))
    ends, seen = np.arange(1, blocks + 1) * data.tokens // blocks, 0
    for piece in pieces:
        places = np.flatnonzero(piece >= 0)
        cuts = places[ends[(ends > seen) & (ends <= seen + len(places))] - seen - 1] + 1
        seen += len(places)
        for index, part in enumerate(np.split(piece, cuts)):
            yield part, index < len(cuts)
