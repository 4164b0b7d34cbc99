"""Copies within the data. A copy of a fitted stretch is not held out, so it lets noise pass for a gain.

A sequence, or a long stretch of one, is a copy if it recurs far more often than a simple model of the data expects.
So short sequences over few tokens, which repeat by chance, stay. docs/data.md gives the rule.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectral._support import Floats
from spectral._tokens.store import END, GAP, Ids, places

_SURPRISE = 60  # In nats: what a stretch carries, on average.
_SHORTEST, _LONGEST = 16, 256
_NEAR = 64  # A stretch that recurs within so many tokens shows a rule that a head may use.
_SLACK = 4  # By this factor the model may underrate a chance.
_SLOTS = 2**21  # How many stretches are remembered.
_MULTIPLIER = 0x9E3779B97F4A7C15  # Any large odd number mixes a hash that wraps at 64 bits.


class _Stretches(NamedTuple):
    """Parts of a piece, in order of their hash and then of their start."""

    hashes: NDArray[np.uint64]
    start: Ids
    end: Ids
    opens: NDArray[np.bool_]  # Whether it was taken for opening a sequence, and so could recur only once in each.


def without_copies(pieces: Iterable[Ids], size: int) -> Iterator[Ids]:
    """Yield the pieces, whose ids are below `size`, with gaps in place of copies."""
    remembered, times = np.zeros((2, _SLOTS), np.uint32)
    length, tries = 0, np.zeros(2)
    for ids in pieces:
        if not length:
            total_surprise = _surprises(ids, ids >= 0, size)[0, -1]
            entropy = total_surprise / max(np.count_nonzero(ids >= 0), 1)
            length = int(np.clip(_SURPRISE / max(entropy, 1e-9), _SHORTEST, _LONGEST))
        stretches = _stretches(ids, length)
        _, first, repeats = np.unique(stretches.hashes, return_index=True, return_counts=True)
        slot = (stretches.hashes[first] >> 43).astype(np.intp)
        mark = stretches.hashes[first].astype(np.uint32)
        earlier = times[slot] * (remembered[slot] == mark)
        remembered[slot], times[slot] = mark, earlier + repeats

        own_tries = np.array([len(ids), np.count_nonzero(ids == END) + 1])
        tries += own_tries
        rank = np.arange(repeats.sum()) - np.repeat(first, repeats)
        if rank.any() or earlier.any():
            kind = stretches.opens.astype(np.intp)
            expected = _chances(ids, stretches, rank, own_tries[kind], size, length // 2) * tries[kind]
            rank, repeats = rank + np.repeat(earlier, repeats), np.repeat(earlier + repeats, repeats)
            is_whole = stretches.opens & (np.append(ids, END)[stretches.end] == END)
            are_copies = _are_copies(rank, expected)
            are_copies |= is_whole & (rank % _copies_of_each(repeats[is_whole], expected[is_whole]) > 0)
            ids = np.where(_covered(ids, stretches, are_copies, length // 2), GAP, ids)
        yield ids


def are_shuffled_windows(ids: Ids) -> bool:
    """Return whether short rows are windows that slid along one sequence, and no longer lie in that order.

    A row's tail then opens another row. By chance, that happens no more often than it closes another.
    """
    closes = np.flatnonzero(ids == END)
    lengths = np.diff(closes, prepend=-1) - 1
    width = int(np.bincount(lengths.clip(max=_LONGEST), minlength=1).argmax())
    rows = ids[closes[lengths == width, None] + np.arange(-width, 0)]
    rows = rows[(rows >= 0).all(axis=1)].astype(np.uint64)
    for shift in range(1, min(width // 3, _SHORTEST) + 1):
        powers = np.full(width - shift, _MULTIPLIER, np.uint64).cumprod()
        heads, tails = rows[:, :-shift] @ powers, rows[:, shift:] @ powers
        repeats = np.unique(tails, return_counts=True)[1]
        overlaps = np.count_nonzero(np.isin(tails, heads) & (tails != heads))
        if overlaps > 2 * repeats[repeats > 1].sum() + max(30, len(rows) / 100):
            return bool(np.count_nonzero(tails[:-1] == heads[1:]) < overlaps / 2)
    return False


def _stretches(ids: Ids, length: int) -> _Stretches:
    """Return each sequence, its opening, and stretches of `length` or more that cover it.

    Their content picks where the stretches start, so two copies are cut alike wherever they lie.
    """
    powers = np.full(len(ids) + 1, _MULTIPLIER, np.uint64).cumprod()
    inverses = np.full(len(ids) + 1, pow(_MULTIPLIER, -1, 2**64), np.uint64).cumprod()
    terms = (ids + 3).astype(np.uint64) * powers[:-1]
    sums = np.append(np.uint64(0), terms.cumsum())

    def hashes(start: Ids | slice, end: Ids | slice) -> NDArray[np.uint64]:
        plain = (sums[end] - sums[start]) * inverses[start]
        return (plain ^ plain >> 32) * np.uint64(_MULTIPLIER)

    closes = np.append(np.flatnonzero(ids == END), len(ids))
    opens = np.append(0, closes[:-1] + 1)
    is_long, has_opening = closes - opens >= length, closes - opens > length // 2
    is_start = hashes(slice(0, -length), slice(length, None)) >> 61 == 0
    is_start[opens[is_long]] = is_start[closes[is_long] - length] = True
    start = np.flatnonzero(is_start)
    close = closes[np.searchsorted(closes, start)]
    start, close = start[start + length <= close], close[start + length <= close]
    end = np.maximum(start + length, np.append(start[1:], 0)).clip(max=close)

    openings = opens[has_opening]
    start = np.concatenate([opens, openings, start])
    end = np.concatenate([closes, openings + length // 2, end])
    opens_sequence = np.arange(len(start)) < len(opens) + len(openings)
    found = _Stretches(hashes(start, end), start, end, opens_sequence)
    # One sort, by the hash's upper bits and then by the start, is many times quicker than a sort by two keys.
    order = np.argsort(found.hashes >> 20 << 20 | start.astype(np.uint64))
    found = _Stretches._make(field[order] for field in found)
    sequence = np.searchsorted(closes, found.start)
    repeats_in_sequence = (np.diff(found.hashes) == 0) & (np.diff(sequence) == 0)
    is_echo = repeats_in_sequence & (np.diff(found.start) <= _NEAR)
    is_kept = np.append(True, ~is_echo) & (found.end > found.start)
    return _Stretches._make(field[is_kept] for field in found)


def _chances(ids: Ids, stretches: _Stretches, rank: Ids, tries: Ids, size: int, margin: int) -> Floats:
    """Return each stretch's probability, under whichever of two models makes it likelier.

    Copies would teach the models to expect them. So these are fitted to first occurrences, and then again with the
    repeats that they explain.
    """
    left_out = rank > 0
    for _ in range(4):
        surprises = _surprises(ids, (ids >= 0) & ~_covered(ids, stretches, left_out, margin), size)
        log_chances = surprises[:, stretches.start] - surprises[:, stretches.end]
        chance = np.exp(log_chances.max(axis=0))
        before, left_out = left_out, rank >= _allowed(chance * tries)
        if (before != left_out).mean() < 0.01:
            break
    return chance


def _surprises(ids: Ids, is_fitted: NDArray[np.bool_], size: int) -> Floats:
    """Return the running sums of each token's surprise: given the last few tokens, and given its position."""
    symbols, base = np.where(ids >= 0, ids, size), size + 1
    words = np.zeros(len(ids), np.intp)
    word_length = int(math.log(is_fitted.sum() / 100 + 1, max(size, 2)))
    for lag in range(1, max(2, word_length)):
        words = words * base + np.roll(symbols, lag)
    prior = (np.bincount(symbols, is_fitted, base) + 1) / (is_fitted.sum() + size)
    sums = np.zeros((2, len(ids) + 1))
    for total, context in zip(sums, (words, places(ids).clip(max=_LONGEST)), strict=True):
        cell = context * base + symbols
        seen, tried = (np.bincount(key, is_fitted)[key] for key in (cell, context))
        chance = (seen + 2 * prior[symbols]) / (tried + 2)
        np.cumsum(-np.log(chance) * (ids >= 0), out=total[1:])
    return sums


def _allowed(expected: Floats) -> Floats:
    """Return how often a stretch may occur by chance: well past the tail of a Poisson law."""
    return 1 + np.floor(_SLACK * expected + 3 * np.sqrt(_SLACK * expected))


def _are_copies(rank: Ids, expected: Floats) -> NDArray[np.bool_]:
    """Return which occurrences are too many. Rare ones that recur no more than chance has it in all are not."""
    are_extra = rank >= _allowed(expected)
    by_chance = _SLACK * expected[_allowed(expected) == 1].sum()
    return are_extra if are_extra.sum() > by_chance + 3 * math.sqrt(by_chance) else are_extra & (expected < 1e-7)


def _copies_of_each(repeats: Ids, expected: Floats) -> int:
    """Return how often all sequences seem to have been copied, judged by those that chance seldom repeats.

    Where chance repeats many, no single one looks amiss. But with c copies of each, one occurs c more times than
    expected. Up to 3 copies give no false gain, and could be the model's fault.
    """
    excess = (repeats - expected)[(expected > 0.01) & (expected < 5)]
    is_general = len(excess) > len(repeats) / 4 and np.median(excess) > 2
    return round(excess.mean()) if is_general and excess.mean() > 3.5 else 1


def _covered(ids: Ids, stretches: _Stretches, chosen: NDArray[np.bool_], margin: int) -> NDArray[np.bool_]:
    """Return which tokens lie in the chosen stretches, or within `margin` of one: a copy seldom ends with a stretch."""
    ends = np.flatnonzero(np.pad(ids, 1, constant_values=END) == END) - 1
    start, end = stretches.start[chosen], stretches.end[chosen]
    close = np.searchsorted(ends, start)
    wide_start = np.maximum(start - margin, ends[close - 1] + 1)
    wide_end = np.minimum(end + margin, ends[close])
    begun, ended = (np.bincount(edge, minlength=len(ids) + 1) for edge in (wide_start, wide_end))
    return (begun - ended).cumsum()[:-1] > 0
