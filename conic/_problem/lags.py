"""The set of lags that attention must supply."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from spectral import InputError
from spectral._shared import MAX_LAG, NumberLike, read_integer
from spectral._support import Floats


@dataclass(frozen=True)
class Lags:
    """The lags from `first` to `last`, or all from `first` on if `last` is None."""

    first: int
    last: int | None

    @classmethod
    def read(cls, first_lag: NumberLike, max_lag: NumberLike | None) -> Self:
        first = read_integer(first_lag, "first lag", 0, 1)
        last = None if max_lag is None else read_integer(max_lag, "max lag", 0, MAX_LAG)
        if last is not None and last < first:
            raise InputError(f"max lag {last} is below the first lag {first}, which leaves no lags")
        return cls(first, last)

    @property
    def count(self) -> float:
        """How many lags there are, which is infinite if there is no last one."""
        return math.inf if self.last is None else self.last - self.first + 1

    def head(self, count: int) -> range:
        """Return the first `count` lags, or all of them if there are fewer."""
        stop = self.first + count
        return range(self.first, stop if self.last is None else min(stop, self.last + 1))

    def __contains__(self, lag: int) -> bool:
        return self.first <= lag and (self.last is None or lag <= self.last)

    def __str__(self) -> str:
        return f"all lags k >= {self.first}" if self.last is None else f"lags {self.first}..{self.last}"


PAPER_WINDOW = Lags(1, 8)
"""The paper's models see nine tokens after BOS, and their skip connection carries lag 0."""


def lag_pattern(weights: Floats) -> Floats:
    """Return (destination, source) attention with `weights[k - 1]` on lag k, none on lag 0, and the rest on BOS."""
    pattern = scipy.linalg.toeplitz([0, *weights, 0], np.zeros(len(weights) + 2))
    pattern[:, 0] = 1 - pattern[:, 1:].sum(1)
    return pattern
