"""What an observer who knows the start knows, word by word."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from spectral._matrices.reading import FittedModel
from spectral._numbers.reading import read_integer
from spectral._numbers.writing import entry_texts, formula_text, glance_text, sympy_text
from spectral._numeric.arrays import NumericProcess, bayes_update, next_token
from spectral._process.factored import FactoredProcess, factors_of
from spectral._process.process import Process, one_process
from spectral._support import Displayed, Document, Floats, Table, counted, listing
from spectral._support.errors import InputError

MAX_TREE_WORDS = {"rational": 5000, "symbolic": 50}
_MAX_BELIEF_ENTRIES = 2**23
_MAX_SHOWN_WORDS = 13


class MixedState(NamedTuple):
    """A word's exact probability, and the Bayes belief after it."""

    probability: sp.Expr
    belief: sp.ImmutableMatrix


class MixedStateTree(dict[tuple[int, ...], MixedState], Displayed):
    """A dict from each possible word, shortest first, to its probability and belief."""

    def to_json(self) -> dict[str, Any]:
        """Return `words`: a list of each `word` with its `probability` and `belief` as exact text."""
        words = [
            {"word": list(word), "probability": sympy_text(probability), "belief": entry_texts(belief)[0]}
            for word, (probability, belief) in self.items()
        ]
        return {"words": words}

    def table(self) -> Table:
        """Return an exact row for each word, as a table that goes to CSV, Markdown and LaTeX."""
        rows = [
            [str(list(word)), *map(formula_text, [state.probability, *state.belief])] for word, state in self.items()
        ]
        states = [f"state {state}" for state in range(len(rows[0]) - 2 if rows else 0)]
        return Table("The Bayes belief after each word", ["word", "probability", *states], rows, left=1)

    def _document(self) -> Document:
        rows = [
            [str(list(word)), glance_text(state.probability), listing([*map(glance_text, state.belief)], 6)]
            for word, state in itertools.islice(self.items(), _MAX_SHOWN_WORDS)
        ]
        more = [f"And {len(self) - len(rows):,} more, which table() lists."] if len(self) > len(rows) else []
        title = f"The Bayes belief after each of {counted(len(self), 'possible word')}"
        return Document([Table(title, ["word", "probability", "belief"], rows, more, left=3)])


def mixed_state_tree(process: Process | FittedModel, depth: int) -> MixedStateTree:
    """Return every possible word up to a length, with its exact probability and Bayes belief.

    The process is one factor, and `depth` is the most tokens in a word. The limit is 5,000 words, or 50 with symbols.
    """
    factor = one_process(process)
    words = _possible_words(factor, read_integer(depth, "depth", 0, 64))
    return MixedStateTree({word: MixedState(factor.word_probability(word), factor.belief(word)) for word in words})


def _possible_words(process: Process, depth: int) -> list[tuple[int, ...]]:
    """Return the words of the tree. An HMM's depend only on which entries are 0, so a large one is refused at once."""
    limit = MAX_TREE_WORDS["symbolic" if process.free_symbols else "rational"]
    edges = np.array([[[entry != 0 for entry in row] for row in matrix.tolist()] for matrix in process.matrices])
    states_after: dict[tuple[int, ...], np.ndarray] = {(): np.array([entry != 0 for entry in process.start])}
    words = list(states_after)
    for _ in range(depth):
        states_after = {
            (*word, token): reached
            for word, states in states_after.items()
            for token, reached in enumerate(states @ edges)
            if reached.any() and (not process.generalised or process.word_probability((*word, token)) != 0)
        }
        words += states_after
        if len(words) > limit:
            raise InputError(f"a tree of depth {depth} has more words than the limit of {limit:,}; lower the depth")
    return words


def myopic_entropy(process: Process | FactoredProcess | FittedModel, length: int) -> Floats:
    """Return H[X_d | X_0, ..., X_(d-1)] in nats, the entropy of the next token after d tokens, for d below `length`.

    It tends to the entropy rate. The process must have no symbols, and is refused once its beliefs become too many.
    """
    length = read_integer(length, "length", 1, 10_000)
    return np.sum([_myopic_entropy(factor.numeric(), length) for factor in factors_of(process)], axis=0)


def _myopic_entropy(process: NumericProcess, length: int) -> list[float]:
    weights: np.ndarray = np.ones(1)
    beliefs, entropies = process.start[None], []
    while True:
        predictions = next_token(process, beliefs)
        surprises = -np.log(np.where(predictions > 0, predictions, 1))
        entropies.append(float(weights @ (predictions * surprises).sum(axis=1)))
        if len(entropies) == length:
            return entropies
        if beliefs.size * len(process.matrices) > _MAX_BELIEF_ENTRIES:
            raise InputError(f"the beliefs are too many past a length of {len(entropies)}; lower the length")
        prefix, token = np.nonzero(predictions)
        beliefs, probabilities = bayes_update(process, beliefs[prefix], token)
        # Words that lead to one belief are merged, so a unifilar process stays cheap at any length.
        _, first, merged_into = np.unique(beliefs.round(13), axis=0, return_index=True, return_inverse=True)
        beliefs, weights = beliefs[first], np.bincount(merged_into.ravel(), weights[prefix] * probabilities)
