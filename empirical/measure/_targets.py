"""What the theory says of given sequences, lined up with a model's positions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from spectral import FactoredProcess, NumericProcess
from spectral._support import Floats

_MAX_CODES = 1024
_SAMPLES_A_CODE = 50
_MIN_LAGS = 16


@dataclass(frozen=True)
class Targets:
    """Each tensor has the shape (sequences, scored positions, ...), with the factors side by side on its last axis."""

    process: FactoredProcess
    words: NDArray[np.int64]
    """(sequences, length): the process's tokens, without BOS."""
    has_bos: bool
    first_scored: int = 0
    """The positions before this one are left out."""

    @cached_property
    def subwords(self) -> NDArray[np.int64]:
        """(factors, sequences, length): each factor's own tokens."""
        return self.process.split(self.words)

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
        emissions = [torch.tensor(factor.numeric().emission) for factor in self.process.factors]
        return self.bayes @ torch.block_diag(*emissions)

    def lagged_codes(self, lags: int) -> Tensor:
        """Return the centred one-hot codes of the tokens at lags 0 to `lags - 1`, with zeros before the start."""
        by_factor = []
        for factor, subwords in zip(self.process.factors, self.subwords, strict=True):
            one_hot = F.one_hot(torch.from_numpy(subwords), factor.token_count)
            by_factor.append(one_hot - torch.tensor(factor.numeric().marginal))
        padded = F.pad(torch.cat(by_factor, -1), (0, 0, lags - 1 + self.has_bos, 0))
        windows = padded[:, self.first_scored :].unfold(1, lags, 1)  # (sequences, positions, codes, oldest first)
        return windows.flip(-1).mT.flatten(2)

    def _beliefs(self, believe: Callable[[NumericProcess, NDArray[np.int64]], Floats]) -> Tensor:
        beliefs = [believe(f.numeric(), words) for f, words in zip(self.process.factors, self.subwords, strict=True)]
        first = self.first_scored + (not self.has_bos)  # Entry 0 is the prior, which only BOS has.
        return torch.from_numpy(np.concatenate(beliefs, -1)[:, first:])


def lag_count(process: FactoredProcess, length: int, samples: int) -> int:
    """Return how many lags to regress on: all, unless the samples are too few or the codes too many."""
    codes = sum(factor.token_count for factor in process.factors)
    affordable = max(_MIN_LAGS, samples // (_SAMPLES_A_CODE * codes))
    return max(1, min(length, affordable, _MAX_CODES // codes))


def states_by_factor(process: FactoredProcess, values: Tensor) -> tuple[Tensor, ...]:
    """Split a last axis that holds every factor's states."""
    return values.split([factor.state_count for factor in process.factors], -1)


def tokens_by_factor(process: FactoredProcess, values: Tensor) -> tuple[Tensor, ...]:
    """Split a last axis that holds every factor's tokens."""
    return values.split([factor.token_count for factor in process.factors], -1)
