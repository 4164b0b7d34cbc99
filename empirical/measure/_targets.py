"""What the theory says of given sequences at a model's positions, and the weights that it gives each lag."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from empirical._data.source import Oracle
from spectral import InputError, NumericProcess, Process, wiener_weights
from spectral._shared import next_token
from spectral._support import Floats

_MAX_CODES = 1024
_SAMPLES_A_CODE = 50
_MIN_LAGS = 16


@dataclass(frozen=True)
class Targets:
    """Each tensor has the shape (sequences, scored positions, ...), with the factors side by side on its last axis."""

    oracle: Oracle
    words: NDArray[np.int64]
    """(sequences, length): the process's tokens, without BOS."""
    has_bos: bool
    first_scored: int = 0
    """The positions before this one are left out."""

    @cached_property
    def subwords(self) -> NDArray[np.int64]:
        """(factors, sequences, length): each factor's own tokens."""
        return self.oracle.process.split(self.words)

    @cached_property
    def bayes(self) -> Tensor:
        """The Bayes belief (Eq. 1)."""
        return self._beliefs(NumericProcess.beliefs)

    @cached_property
    def constrained(self) -> Tensor:
        """The constrained belief (Eq. 3)."""
        return self._beliefs(NumericProcess.constrained_beliefs)

    @cached_property
    def next_token(self) -> Tensor:
        """Each factor's exact distribution of its next token."""
        return self._predictions(self.bayes)

    @cached_property
    def by_position(self) -> Tensor:
        """(1, scored positions, states): the mean belief at each position. It is pi unless the process has a start."""
        means = []
        for factor in self.oracle.factors:
            beliefs, transition = [factor.numeric().start], factor.numeric().transition
            for _ in range(self.words.shape[1]):
                beliefs.append(beliefs[-1] @ transition)
            means.append(np.array(beliefs)[None])
        return self._lined_up(means)

    @property
    def context_free(self) -> Tensor:
        """Each factor's best prediction from the position alone."""
        return self._predictions(self.by_position)

    def linear_features(self, lags: int) -> Tensor:
        """Return inputs that span what can be had from the position, and linearly from the tokens.

        The codes reach `lags` back. Where the sequences are longer, Eq. 3 and running means over ever longer times
        stand in for the rest. Without them, any slow linear filter would seem to go beyond the tokens.
        """
        features = [self.lagged_codes(lags), self.by_position.expand(len(self.words), -1, -1)]
        length = self.words.shape[1]
        if lags < length:
            from scipy.signal import lfilter  # It takes a second to load.

            by_factor = zip(self.oracle.factors, self.subwords, strict=True)
            shifts = np.concatenate([factor.numeric().displacements[words] for factor, words in by_factor], -1)
            shifts = np.pad(shifts, ((0, 0), (1, 0), (0, 0)))
            times = 2.0 ** np.arange(1, length.bit_length() + 1)
            means = [lfilter([time**-0.5], [1, 1 / time - 1], shifts, axis=1) for time in times]
            features += [self.constrained, self._lined_up(means)]
        return torch.cat(features, -1)

    def lagged_codes(self, lags: int) -> Tensor:
        """Return the centred one-hot codes of the tokens at lags 0 to `lags - 1`, with zeros before the start."""
        by_factor = []
        for factor, subwords in zip(self.oracle.factors, self.subwords, strict=True):
            one_hot = F.one_hot(torch.from_numpy(subwords), factor.token_count)
            by_factor.append(one_hot - torch.tensor(factor.numeric().marginal))
        padded = F.pad(torch.cat(by_factor, -1), (0, 0, lags - 1 + self.has_bos, 0))
        windows = padded[:, self.first_scored :].unfold(1, lags, 1)  # (sequences, positions, codes, oldest first)
        return windows.flip(-1).mT.flatten(2)

    def _beliefs(self, believe: Callable[[NumericProcess, NDArray[np.int64]], Floats]) -> Tensor:
        beliefs = [believe(f.numeric(), words) for f, words in zip(self.oracle.factors, self.subwords, strict=True)]
        return self._lined_up(beliefs)

    def _lined_up(self, by_prefix: list[Floats]) -> Tensor:
        """Join arrays with an entry for each prefix, and keep the scored positions. Only BOS has the empty prefix."""
        first = self.first_scored + (not self.has_bos)
        return torch.from_numpy(np.concatenate(by_prefix, -1)[:, first:])

    def _predictions(self, beliefs: Tensor) -> Tensor:
        by_factor = zip(self.oracle.factors, states_by_factor(self.oracle, beliefs), strict=True)
        return torch.from_numpy(np.concatenate([next_token(f.numeric(), own.numpy()) for f, own in by_factor], -1))


def lag_count(oracle: Oracle, length: int, samples: int) -> int:
    """Return how many lags to regress on: all, unless the samples are too few or the codes too many."""
    codes = sum(factor.token_count for factor in oracle.factors)
    affordable = max(_MIN_LAGS, samples // (_SAMPLES_A_CODE * codes))
    return max(1, min(length, affordable, _MAX_CODES // codes))


def states_by_factor(oracle: Oracle, values: Tensor) -> tuple[Tensor, ...]:
    """Split a last axis that holds every factor's states."""
    return values.split([factor.state_count for factor in oracle.factors], -1)


def tokens_by_factor(oracle: Oracle, values: Tensor) -> tuple[Tensor, ...]:
    """Split a last axis that holds every factor's tokens."""
    return values.split([factor.token_count for factor in oracle.factors], -1)


def along_displacement(process: NumericProcess, vectors: Floats) -> Floats:
    """Return vectors of shape (..., tokens, states) as multiples of g(x), weighting each token by its frequency.

    The result is NaN if the tokens say nothing about the state.
    """
    weighted = process.marginal[:, None] * process.displacements
    size = (weighted * process.displacements).sum()
    return (vectors * weighted).sum((-2, -1)) / (size or np.nan)


def theory_weights(process: NumericProcess, lags: int) -> Floats:
    """Return the weight that Eq. 3 gives each lag from 0. For Mess3 it is zeta^k."""
    return along_displacement(process, process.lag_updates(lags))


def relative_wiener(process: Process, lags: int) -> Floats:
    """Return the best linear weight of each lag from 0, relative to that of lag 0."""
    try:
        weights = wiener_weights(process, lags + 1)
    except InputError:  # Too many tokens and lags.
        return np.full(lags, np.nan)
    return weights / (weights[0] or np.nan)
