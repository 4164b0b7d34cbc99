"""The search for a word to which a generalised process gives a negative probability.

No finite search settles this for all words, so it goes as far as a fixed amount of work allows, and says how far.
"""

import math
from typing import NamedTuple

import numpy as np
import sympy as sp

from spectral._algebra.exact import is_rational
from spectral._numeric.arrays import NEGLIGIBLE
from spectral._support.errors import negative_word

_MAX_LENGTH = 64
_MAX_PRODUCTS = 1_000_000
_ROUNDING = 1e-4  # The share of a sum's terms by which rounded entries may move it.


class _Scaled(NamedTuple):
    """An array times a positive number, which changes the sign of no probability."""

    array: np.ndarray
    scale: int


def check_words(
    matrices: tuple[sp.ImmutableMatrix, ...], start: sp.ImmutableMatrix, normaliser: sp.ImmutableMatrix, rounded: bool
) -> int:
    """Return the length up to which no word is negative, or raise an `InputError` with a shortest word that is.

    Rational entries are checked exactly. Those that are `rounded` or irrational get a margin of at most `NEGLIGIBLE`,
    which shrinks with a word's terms: a fixed one would be larger than the probability of any long word.
    """
    exact = not rounded and all(map(is_rational, [*matrices, start, normaliser]))
    steps, first, last = (_scaled(part, exact) for part in (matrices, (start,), (normaliser,)))
    tokens, states, _ = steps.array.shape
    emission = (steps.array @ last.array.ravel()).T
    side_by_side = np.hstack(list(steps.array))

    rows, words = first.array[0], np.zeros((1, 0), dtype=int)
    terms, emission_terms = np.abs(rows), (np.abs(steps.array) @ np.abs(last.array).ravel()).T
    for length in range(1, _MAX_LENGTH + 1):
        probabilities = rows @ emission
        margin = 0 if exact else np.minimum(NEGLIGIBLE, _ROUNDING * terms @ emission_terms)
        for prefix, token in np.argwhere(probabilities < -margin)[:1]:
            scale = first.scale * steps.scale**length * last.scale
            raise negative_word([*words[prefix], token], probabilities[prefix, token] / scale)
        if len(rows) * tokens * states * (states + tokens) > _MAX_PRODUCTS:
            break
        rows = (rows @ side_by_side).reshape(-1, states)
        (kept,) = np.nonzero((rows != 0).any(axis=1))
        rows, words = rows[kept], np.column_stack([words[kept // tokens], kept % tokens])
        if not exact:
            terms = (terms @ np.abs(side_by_side)).reshape(-1, states)[kept]
    return length


def _scaled(matrices: tuple[sp.ImmutableMatrix, ...], exact: bool) -> _Scaled:
    """Return the matrices as one array of Python's integers, which are far faster than fractions, or of floats."""
    entries = np.array([matrix.tolist() for matrix in matrices], dtype=object)
    if not exact:
        return _Scaled(entries.astype(float), 1)
    scale = math.lcm(*(entry.q for entry in entries.flat))
    return _Scaled(np.frompyfunc(lambda entry: entry.p * (scale // entry.q), 1, 1)(entries), scale)
