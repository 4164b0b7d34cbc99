"""A process in floating point: beliefs for many words at once, and samples."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectral._numbers.reading import MAX_LAG, read_integer, read_token_array
from spectral._support import Displayed, Document, Floats, counted
from spectral._support.errors import InputError, impossible_word, negative_word

Integers = NDArray[np.int64]

NEGLIGIBLE = 1e-5
"""A generalised process in rounded floats can give an impossible token a probability this far below 0."""

_MAX_GATHERED_ENTRIES = 2**16
_CANCELLED = 1e-12  # A sum that is this small beside its terms is 0 but for rounding.
MAX_SAMPLED_TOKENS = 500_000_000
_DRAWS = 2**53
_DRAWS_AT_ONCE = 2**18
_ENOUGH_FOR_ARRAYS = 64  # With fewer sequences, numpy's cost for each call outweighs its speed.


@dataclass(frozen=True, eq=False, repr=False)
class NumericProcess(Displayed):
    """A process as float64 arrays, from `Process.numeric()`.

    The methods take tokens of shape (..., length) and return shape (..., length + 1, n). Entry d follows the
    first d tokens, so entry 0 is the prior, and the axis lines up with a sequence that starts with BOS. An
    impossible word raises `ImpossibleWordError`.

    Example:
        >>> from spectral import mess3
        >>> mess3(zeta="0.7").numeric().beliefs([[0], [2]])[:, 1].round(3).tolist()
        [[0.6, 0.2, 0.2], [0.2, 0.2, 0.6]]
    """

    matrices: Floats
    """T^(x), of shape (tokens, from, to)."""
    stationary: Floats
    """pi, of shape (states,)."""
    displacements: Floats
    """g(x), of shape (tokens, states). It is 0 for a token that never occurs in the long run."""
    _start: Floats | None = None
    _normaliser: Floats | None = None

    @property
    def generalised(self) -> bool:
        """Whether entries may be negative. Beliefs are then in the basis of the matrices, and no distributions."""
        return self._normaliser is not None

    @property
    def normaliser(self) -> Floats:
        """tau, of shape (states,). Each belief times it is 1. An HMM's is all ones."""
        return np.ones(len(self.stationary)) if self._normaliser is None else self._normaliser

    @property
    def start(self) -> Floats:
        """The distribution before the first token, of shape (states,). It is pi unless another was given."""
        return self.stationary if self._start is None else self._start

    @property
    def transition(self) -> Floats:
        """T, of shape (from, to)."""
        return self.matrices.sum(axis=0)

    @property
    def emission(self) -> Floats:
        """T^(x) tau, the linear map from a belief to the next token's distribution, of shape (states, tokens)."""
        return (self.matrices.sum(axis=2) if self._normaliser is None else self.matrices @ self._normaliser).T

    @property
    def marginal(self) -> Floats:
        """The probability of each token in the long run, with no context, of shape (tokens,)."""
        return next_token(self, self.stationary)

    def lag_updates(self, count: int) -> Floats:
        """Return G_k = g T^k for `count` lags from 0 (Eq. 40), in the shape (count, tokens, states)."""
        count = read_integer(count, "count", 0, MAX_LAG)
        updates, transition = [self.displacements], self.transition
        while len(updates) < count:
            updates.append(updates[-1] @ transition)
        return np.array(updates[:count])

    def beliefs(self, tokens: ArrayLike) -> Floats:
        """Return the Bayes belief after each prefix of `tokens` (Eq. 1), beginning with `start`."""
        words = self._read_words(tokens)
        beliefs = _for_each_prefix(self.start, words)
        for d in range(words.shape[-1]):
            beliefs[..., d + 1, :], probability = bayes_update(self, beliefs[..., d, :], words[..., d])
            if (probability < -NEGLIGIBLE).any():
                raise negative_word(words[probability == probability.min()][0, : d + 1])
            if (probability <= 0).any():
                raise impossible_word(words[probability <= 0][0, : d + 1].tolist())
        return beliefs

    def constrained_beliefs(self, tokens: ArrayLike) -> Floats:
        """Return the constrained belief after each prefix of `tokens` (Eq. 3), beginning with pi."""
        words = self._read_words(tokens)
        # A token that only the start makes possible is no error. Its displacement is 0, so it moves nothing.
        for token in np.flatnonzero(~_possible_tokens(self)):
            if (words == token).any():
                raise impossible_word([int(token)])
        beliefs, transition = _for_each_prefix(self.stationary, words), self.transition
        for d in range(words.shape[-1]):
            beliefs[..., d + 1, :] = beliefs[..., d, :] @ transition + self.displacements[words[..., d]]
        return beliefs

    def predictions(self, tokens: ArrayLike) -> Floats:
        """Return the exact distribution of the next token after each prefix of `tokens`."""
        return next_token(self, self.beliefs(tokens))

    def to_json(self) -> dict[str, Any]:
        """Return `matrices`, `start`, `stationary`, `displacements` and `normaliser` as nested lists."""
        names = ("matrices", "start", "stationary", "displacements", "normaliser")
        return {name: getattr(self, name).tolist() for name in names}

    def __repr__(self) -> str:
        return f"<NumericProcess: {len(self.matrices)} tokens, {len(self.stationary)} states>"

    def _document(self) -> Document:
        size = f"{counted(len(self.matrices), 'token')} and {counted(len(self.stationary), 'state')}"
        return Document([f"A process in floats, with {size}. Its beliefs and predictions take arrays of tokens."])

    def _read_words(self, tokens: ArrayLike) -> Integers:
        words = read_token_array(tokens, len(self.matrices))
        if words.ndim == 0:
            raise InputError("tokens must have shape (..., length), not be a single number")
        return words


def next_token(process: NumericProcess, beliefs: Floats) -> Floats:
    """Return the next token's distribution for beliefs of shape (..., states). An impossible token gets exactly 0."""
    probabilities = beliefs @ process.emission
    if not process.generalised:
        return probabilities
    terms = np.abs(beliefs) @ (np.abs(process.matrices) @ np.abs(process.normaliser)).T
    return np.where(probabilities > _CANCELLED * terms, probabilities, 0)


def bayes_update(process: NumericProcess, beliefs: Floats, tokens: Integers) -> tuple[Floats, Floats]:
    """Return each belief after its token, and the probability that it gave that token (Eq. 1).

    This is the one Bayes update in numpy. `beliefs` has shape (..., states) and `tokens` shape (...). The belief after
    an impossible token is all 0.
    """
    matrices = process.matrices
    if tokens.size * matrices[0].size <= _MAX_GATHERED_ENTRIES:
        weights = np.einsum("...i,...ij->...j", beliefs, matrices[tokens])
    else:  # A copy of its token's matrix for each belief would take too much memory.
        weights = np.empty(beliefs.shape)
        for token in np.unique(tokens):
            chosen = tokens == token
            weights[chosen] = beliefs[chosen] @ matrices[token]
    if process.generalised:
        probability = weights @ process.normaliser
        terms = (np.abs(beliefs) * (np.abs(matrices) @ np.abs(process.normaliser))[tokens]).sum(axis=-1)
        probability = np.where(np.abs(probability) > _CANCELLED * terms, probability, 0)
    else:
        probability = weights.sum(axis=-1)
    return weights / np.where(probability > 0, probability, np.inf)[..., None], probability


def _possible_tokens(process: NumericProcess) -> NDArray[np.bool_]:
    """Return for each token whether it can occur at all. If so, it can within as many steps as there are states."""
    steps, transition = [process.start], process.transition
    while len(steps) < len(transition):
        steps.append(steps[-1] @ transition)
    return np.asarray(next_token(process, np.array(steps)).any(axis=0))


def _for_each_prefix(prior: Floats, words: Integers) -> Floats:
    """Return a copy of `prior` for each prefix of each word, the empty one included."""
    return np.tile(prior, (*words.shape[:-1], words.shape[-1] + 1, 1))


def sample_sequences(process: NumericProcess, count: int, length: int, random: np.random.Generator) -> Integers:
    """Return `count` independent sequences of `length` tokens, each drawn from the process's start.

    An edge is a state, a token and the next state. Each state's edges share the whole numbers below 2^53 in proportion
    to their probabilities, and a random number picks one. Whole numbers make sure that no impossible edge is picked.
    """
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
