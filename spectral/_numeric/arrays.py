"""Beliefs in floating point, for many words at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectral._numbers.reading import MAX_LAG, read_integer
from spectral._numbers.tokens import read_token_array
from spectral._support.errors import InputError, impossible_word
from spectral._support.floats import Floats


@dataclass(frozen=True, eq=False)
class NumericProcess:
    """A process as float64 arrays, from `Process.numeric()`.

    The methods take tokens of shape (..., length) and return shape (..., length + 1, n). Entry d follows the
    first d tokens, so entry 0 is the prior, and the axis lines up with a sequence that starts with BOS.

    >>> import spectral
    >>> spectral.mess3(zeta="0.7").numeric().beliefs([[0], [2]])[:, 1].round(3).tolist()
    [[0.6, 0.2, 0.2], [0.2, 0.2, 0.6]]
    """

    matrices: Floats
    """T^(x), of shape (tokens, from, to)."""
    stationary: Floats
    """pi, of shape (states,)."""
    displacements: Floats
    """g(x), of shape (tokens, states); 0 for a token that never occurs."""

    @property
    def transition(self) -> Floats:
        """T, of shape (from, to)."""
        return self.matrices.sum(axis=0)

    @property
    def emission(self) -> Floats:
        """The probability of each next token in each state, of shape (states, tokens)."""
        return self.matrices.sum(axis=2).T

    @property
    def marginal(self) -> Floats:
        """The probability of each token with no context, of shape (tokens,)."""
        return self.stationary @ self.emission

    def lag_updates(self, count: int) -> Floats:
        """G_k = g T^k for k below `count` (Eq. 40), of shape (count, tokens, states)."""
        count = read_integer(count, "count", 0, MAX_LAG)
        updates, transition = [self.displacements], self.transition
        while len(updates) < count:
            updates.append(updates[-1] @ transition)
        return np.array(updates[:count])

    def beliefs(self, tokens: ArrayLike) -> Floats:
        """The Bayes belief after each prefix (Eq. 1). Raises `ImpossibleWordError` at probability 0."""
        words, beliefs = self._start(tokens)
        for d in range(words.shape[-1]):
            weights = np.einsum("...i,...ij->...j", beliefs[..., d, :], self.matrices[words[..., d]])
            total = weights.sum(axis=-1, keepdims=True)
            if not total.all():
                raise impossible_word(words[total[..., 0] == 0][0, : d + 1])
            beliefs[..., d + 1, :] = weights / total
        return beliefs

    def constrained_beliefs(self, tokens: ArrayLike) -> Floats:
        """The constrained belief after each prefix (Eq. 3)."""
        words, beliefs = self._start(tokens)
        for token in np.flatnonzero(self.marginal == 0):
            if (words == token).any():
                raise impossible_word([int(token)])
        transition = self.transition
        for d in range(words.shape[-1]):
            beliefs[..., d + 1, :] = beliefs[..., d, :] @ transition + self.displacements[words[..., d]]
        return beliefs

    def predictions(self, tokens: ArrayLike) -> Floats:
        """The exact distribution of the next token after each prefix."""
        return self.beliefs(tokens) @ self.emission

    def _start(self, tokens: ArrayLike) -> tuple[NDArray[np.int64], Floats]:
        words = read_token_array(tokens, len(self.matrices))
        if words.ndim == 0:
            raise InputError("tokens must have shape (..., length), not be a single number")
        return words, np.tile(self.stationary, (*words.shape[:-1], words.shape[-1] + 1, 1))
