"""What an observer who knows the start knows, word by word."""

from typing import NamedTuple

import numpy as np
import sympy as sp

from spectral._numbers.reading import read_integer
from spectral._numeric.arrays import NumericProcess
from spectral._process.factored import FactoredProcess, factors_of
from spectral._process.process import Process
from spectral._support.errors import InputError
from spectral._support.floats import Floats

MAX_TREE_WORDS = {"rational": 5000, "symbolic": 50}
_MAX_BELIEF_ENTRIES = 2**23


class MixedState(NamedTuple):
    probability: sp.Expr
    belief: sp.ImmutableMatrix


def mixed_state_tree(process: Process, depth: int) -> dict[tuple[int, ...], MixedState]:
    """Every possible word of up to `depth` tokens, with its exact probability and Bayes belief.

    >>> import spectral
    >>> tree = mixed_state_tree(spectral.no_consecutive_ones("1/2"), 2)
    >>> tree[0, 1], (1, 1) in tree
    (MixedState(probability=1/3, belief=Matrix([[0, 1]])), False)
    """
    depth, limit = (
        read_integer(depth, "depth", 0, 64),
        MAX_TREE_WORDS["symbolic" if process.free_symbols else "rational"],
    )
    # Which words are possible depends only on which entries are 0, so they are counted before any is worked out.
    moves = np.array([[[entry != 0 for entry in row] for row in matrix.tolist()] for matrix in process.matrices])
    level: dict[tuple[int, ...], np.ndarray] = {(): np.array([entry != 0 for entry in process.start])}
    words = list(level)
    for _ in range(depth):
        level = {(*w, x): after for w, states in level.items() for x, after in enumerate(states @ moves) if after.any()}
        words += level
        if len(words) > limit:
            raise InputError(f"a tree of depth {depth} has more words than the limit of {limit:,}; lower the depth")
    return {word: MixedState(process.word_probability(word), process.belief(word)) for word in words}


def myopic_entropy(process: Process | FactoredProcess, length: int) -> Floats:
    """H[X_d | X_0, ..., X_(d-1)] in nats, for d below `length`. It falls towards the entropy rate.

    >>> import spectral
    >>> myopic_entropy(spectral.no_consecutive_ones("1/2"), 3).round(4).tolist()
    [0.6365, 0.4621, 0.4621]
    """
    length = read_integer(length, "length", 1, 10_000)
    factors = factors_of(process)
    return np.sum([_myopic_entropy(factor.numeric(), length) for factor in factors], axis=0)


def _myopic_entropy(process: NumericProcess, length: int) -> list[float]:
    """Words that lead to one belief are merged, so a unifilar process stays cheap at any length."""
    weights: np.ndarray = np.ones(1)
    beliefs, entropies = process.start[None], []
    while True:
        predictions = beliefs @ process.emission
        entropies.append(float(weights @ (predictions * -np.log(np.where(predictions > 0, predictions, 1))).sum(1)))
        if len(entropies) == length:
            return entropies
        if beliefs.size * len(process.matrices) > _MAX_BELIEF_ENTRIES:
            raise InputError(f"the beliefs are too many past a length of {len(entropies)}; lower the length")
        joint = (weights[:, None] * beliefs @ process.matrices).reshape(-1, beliefs.shape[1])
        joint = joint[joint.sum(1) > 0]
        beliefs = joint / joint.sum(1, keepdims=True)
        _, first, same = np.unique(beliefs.round(13), axis=0, return_index=True, return_inverse=True)
        beliefs, weights = beliefs[first], np.bincount(same.ravel(), joint.sum(1))
