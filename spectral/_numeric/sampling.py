"""Drawing sequences by walking the hidden chain, or the beliefs where a generalised process has none.

An edge is a state, a token and the next state. Each state's edges share the whole numbers below 2^53 in proportion to
their probabilities, and a random number picks one. Whole numbers make sure that an impossible edge is never picked.
"""

from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from spectral._numbers.reading import read_integer
from spectral._numeric.arrays import NEGLIGIBLE, NumericProcess, bayes_update, next_token
from spectral._support.errors import InputError, negative_word
from spectral._support.floats import Floats

Integers = NDArray[np.int64]

MAX_SAMPLED_TOKENS = 500_000_000
_DRAWS = 2**53
_DRAWS_AT_ONCE = 2**18
_ENOUGH_FOR_ARRAYS = 64  # With fewer sequences, numpy's cost for each call outweighs its speed.


def sample_sequences(process: NumericProcess, count: int, length: int, random: np.random.Generator) -> Integers:
    """Return `count` independent sequences of `length` tokens, each drawn from the process's start."""
    count = read_integer(count, "count", 0, MAX_SAMPLED_TOKENS)
    length = read_integer(length, "length", 0, MAX_SAMPLED_TOKENS)
    if count * length > MAX_SAMPLED_TOKENS:
        raise InputError(f"{count * length:,} tokens is past the limit of {MAX_SAMPLED_TOKENS:,}; sample in parts")
    if process.generalised:
        return _walk_beliefs(process, count, length, random)
    state_count = len(process.start)
    thresholds = _thresholds(process.matrices.transpose(1, 0, 2).reshape(state_count, -1))
    walk = _walk_together if count >= _ENOUGH_FOR_ARRAYS else _walk_one_by_one

    tokens = np.empty((count, length), dtype=np.int64)
    states = np.searchsorted(_thresholds(process.start), random.integers(_DRAWS, size=count), side="right")
    stride = max(1, _DRAWS_AT_ONCE // max(1, count))
    for first in range(0, length, stride):
        draws = random.integers(_DRAWS, size=(min(stride, length - first), count))
        edges = walk(thresholds, states, draws)
        tokens[:, first : first + stride] = (edges // state_count).T
        states = edges[-1] % state_count
    return tokens


def generator(seed: int | None) -> np.random.Generator:
    """Return numpy's generator for a seed that a user gave, or a fresh one."""
    return np.random.default_rng(None if seed is None else read_integer(seed, "seed", 0, 2**128))


def _walk_beliefs(process: NumericProcess, count: int, length: int, random: np.random.Generator) -> Integers:
    """Return sequences in which each token is drawn from the Bayes prediction after those before it."""
    tokens, emission = np.empty((count, length), dtype=np.int64), process.emission
    stride = max(1, _DRAWS_AT_ONCE // max(emission.shape))
    for words in np.split(tokens, range(stride, count, stride)):
        beliefs = np.tile(process.start, (len(words), 1))
        for position in range(length):
            for word, token in np.argwhere(beliefs @ emission < -NEGLIGIBLE)[:1]:
                raise negative_word([*words[word, :position], token])
            draws = random.integers(_DRAWS, size=(len(words), 1))
            words[:, position] = (_thresholds(next_token(process, beliefs)) <= draws).sum(axis=1)
            beliefs, _ = bayes_update(process, beliefs, words[:, position])
    return tokens


def _thresholds(probabilities: Floats) -> Integers:
    """Return, along the last axis, the draw at which each outcome's share ends."""
    cumulative = probabilities.cumsum(axis=-1)
    return (cumulative / cumulative[..., -1:] * _DRAWS).astype(np.int64)


def _walk_together(thresholds: Integers, states: Integers, draws: Integers) -> Integers:
    """Return the edge that each draw picks, as token * states + next state. `draws` has shape (steps, sequences)."""
    state_count, edge_count = thresholds.shape
    # With each state's thresholds moved to a range of its own, one search serves sequences in different states.
    all_thresholds = (thresholds + _DRAWS * np.arange(state_count)[:, None]).ravel()
    edges = np.empty_like(draws)
    for step, draw in enumerate(draws):
        edges[step] = np.searchsorted(all_thresholds, states * _DRAWS + draw, side="right") - states * edge_count
        states = edges[step] % state_count
    return edges


def _walk_one_by_one(thresholds: Integers, states: Integers, draws: Integers) -> Integers:
    """Return what `_walk_together` does, faster if the sequences are few."""
    rows = thresholds.tolist()
    row_after = [rows[edge % len(rows)] for edge in range(thresholds.shape[1])]
    edges = np.empty_like(draws)
    for sequence, state in enumerate(states):
        row, picked = rows[state], []
        for draw in draws[:, sequence].tolist():
            edge = bisect_right(row, draw)
            picked.append(edge)
            row = row_after[edge]
        edges[:, sequence] = picked
    return edges
