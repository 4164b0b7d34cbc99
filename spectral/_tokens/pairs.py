"""How often one token is followed by another after k steps, beyond what their positions explain.

A transformer knows its position, so no head is paid to tell it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from spectral._support import Floats, info
from spectral._tokens.store import END, GAP, Ids, TokenData, places

_FEWEST_SEQUENCES = 10
_SIGNIFICANT = 3.5  # In standard deviations.
_MOST_CELLS, _MOST_PRODUCTS = 2**17, 2**24  # They bound positions times tokens, and that times tokens again.


@dataclass(frozen=True)
class Positions:
    """How often each token occurs at each position: (positions, tokens). The last row holds all later ones too."""

    counts: Floats

    @classmethod
    def of(cls, data: TokenData) -> Self:
        """Count the tokens, up to the last position that enough sequences reach."""
        size = len(data.names)
        rows = min(_MOST_CELLS // size, _MOST_PRODUCTS // size**2)
        counts = np.zeros(rows * size)
        for ids, place in placed(data, rows - 1):
            counts += np.bincount((place * size + ids)[ids >= 0], minlength=len(counts))
        table = counts.reshape(rows, size)
        last = np.flatnonzero(table.sum(axis=1) >= _FEWEST_SEQUENCES).max(initial=0)
        return cls(np.vstack([table[:last], table[last:].sum(axis=0)]))

    @cached_property
    def overall(self) -> Floats:
        """Each token's frequency in all the data."""
        return self.counts.sum(axis=0) / self.counts.sum()

    @cached_property
    def frequencies(self) -> Floats:
        """Each position's own frequencies, or the overall ones where few sequences reach it."""
        totals = self.counts.sum(axis=1, keepdims=True)
        return np.where(totals >= _FEWEST_SEQUENCES, self.counts / totals.clip(1), self.overall)

    @cached_property
    def significance(self) -> float:
        """By how many standard deviations Pearson's statistic exceeds what chance gives."""
        counts = self.counts[self.counts.sum(axis=1) >= _FEWEST_SEQUENCES]
        counts = counts[:, counts.any(axis=0)]
        if min(counts.shape) < 2:
            return 0
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        freedom = (len(counts) - 1) * (counts.shape[1] - 1)
        statistic = ((counts - expected) ** 2 / expected).sum()
        return float((statistic - freedom) / np.sqrt(2 * freedom))

    def offsets(self) -> Floats:
        """Return what each position adds to a token's log probability.

        Its frequencies are drawn towards the overall ones as far as chance explains the difference: over all
        positions, or at this one if it stands out by itself.
        """
        totals = self.counts.sum(axis=1)
        freedom = max(int(np.count_nonzero(self.overall)) - 1, 1)
        prior = (self.counts.sum(axis=0) + 1) / (totals.sum() + len(self.overall))
        excess = totals * ((self.frequencies - self.overall) ** 2 / prior).sum(axis=1) - freedom
        shared_spread = excess.sum() / totals.sum()
        own_spread = (excess - 4 * np.sqrt(2 * freedom)) / totals.clip(1)
        spread = np.maximum(shared_spread, own_spread)
        weight = (freedom / spread.clip(1e-9)).clip(1)[:, None]  # The overall frequencies count as so many tokens.
        return np.log((self.counts / prior + weight) / (totals[:, None] + weight))

    def centred(self, pairs: Floats, by_place: Floats, steps: int) -> Floats:
        """Return what the counts of pairs `steps` apart would be if every position had the overall frequencies.

        `by_place` counts the pairs' two tokens by the earlier one's position. Each token is measured from
        its position's mean, and what is left is scaled to a token's whole variance.
        """
        (earlier, later), first = by_place, self.frequencies
        second = first[(np.arange(len(first)) + steps).clip(max=len(first) - 1)]
        later_centred = later - later.sum(axis=1, keepdims=True) * second
        residual = pairs - earlier.T @ second - first.T @ later_centred
        into, out_of = self._scaling
        residual += out_of @ (into.T @ residual)
        residual += residual @ into @ out_of.T
        return residual + pairs.sum() * np.outer(self.overall, self.overall)

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        """The two factors of what must be added to the identity, to give back the variance that position explains."""
        root = np.sqrt(np.where(self.overall > 0, self.overall, 1))
        weights = np.sqrt(self.counts.sum(axis=1, keepdims=True) / self.counts.sum())
        _, sizes, axes = np.linalg.svd(weights * (self.frequencies - self.overall) / root, full_matrices=False)
        stretch = (1 - sizes**2).clip(0.1) ** -0.5
        return (axes / root).T, (axes * root).T * (stretch - 1)


def placed(data: TokenData, last: int) -> Iterator[tuple[Ids, Ids]]:
    """Yield each piece with its ids' positions, up to `last`."""
    first = 0
    for ids in data.pieces():
        place = places(ids, first)
        first = 0 if ids[-1] == END else place[-1] + 1
        yield ids, place.clip(max=last)


def find_positions(data: TokenData) -> tuple[TokenData, Positions | None]:
    """Return the data and their frequencies by position, or None if those differ only by chance.

    Positions count from the start of a row, or from its first token if that explains more. Gaps before it then go.
    """
    if data.sequences < _FEWEST_SEQUENCES:
        return data, None
    choices = [data]
    if any(_leading_gaps(ids).any() for ids in data.pieces() if GAP in ids):
        choices.append(data.changed(ids[~_leading_gaps(ids)] for ids in data.pieces()))
    candidates = ((choice, Positions.of(choice)) for choice in choices)
    best, positions = max(candidates, key=lambda pair: pair[1].significance)
    if positions.significance < _SIGNIFICANT:
        return data, None
    best.notes.append(info("position", "Token frequencies depend on the position. No head is credited for telling it."))
    return best, positions


def _leading_gaps(ids: Ids) -> np.ndarray:
    last_other = np.maximum.accumulate(np.where(ids != GAP, np.arange(len(ids)), -1))
    return (ids == GAP) & (np.append(ids, END)[last_other] == END)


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
    tokens = np.zeros(size)
    pairs = np.zeros((steps, size, size))
    by_place = np.zeros((steps, 2, rows, size))
    for part, closes_block in _parts(data, blocks, rows):
        # A break becomes `steps` gaps, so any pair that would cross it holds a gap, and is dropped below.
        if (is_gap := part < 0).any():
            repeats = np.where(is_gap, steps * np.diff(is_gap, prepend=False), 1)
            part = np.repeat(np.where(is_gap, gap, part), repeats)
        cells = np.concatenate([earlier, part])
        earlier, window = cells[-steps:], cells % size if positions else cells
        later, firsts = window[steps:], window * size
        tokens += np.bincount(later, minlength=size)
        for k in range(1, steps + 1):
            before = slice(steps - k, -k)
            pairs[k - 1] += np.bincount(firsts[before] + later, minlength=size * size).reshape(size, size)
            if positions:
                is_pair = (window[before] != gap) & (later != gap)
                later_cells = (cells - window)[before] + later
                for total, cell in zip(by_place[k - 1], (cells[before], later_cells), strict=True):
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
        found = np.flatnonzero(piece >= 0)
        ends_here = ends[(ends > seen) & (ends <= seen + len(found))]
        cuts = found[ends_here - seen - 1] + 1
        seen += len(found)
        for index, part in enumerate(np.split(piece, cuts)):
            yield part, index < len(cuts)
