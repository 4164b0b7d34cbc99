"""Where sequences come from. This module loads torch only once some are drawn, so bad input is refused sooner."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from spectral import FactoredProcess, Process
from spectral._process import definition, read_array

if TYPE_CHECKING:
    from torch import Tensor

    from empirical._data.sampling import Device, Sequences

HELD_OUT_SEQUENCES = 10_240
"""How many sequences score a model, where the source has no end."""


class Source(ABC):
    """Sequences of tokens, some to train on and others held out.

    Each sequence depends only on its index and the seed, so there is no random state to save or share. A source
    travels to workers by pickle, so it holds no open file, and its size is bounded.
    """

    name: str
    token_count: int
    """The tokens are 0 to `token_count - 1`. Our models take `token_count` as BOS."""
    oracle: Oracle | None = None

    @abstractmethod
    def training(self, seed: int, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        """Return sequences `first` to `first + count - 1` of a seed's endless stream, of `context` tokens each."""

    @abstractmethod
    def held_out(self, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        """Return sequences that no model trains on. Every model gets the same, and the first few are a fair sample."""

    def held_out_count(self, context: int) -> int | None:
        """Return how many held-out sequences there are, or None if they have no end."""
        return None

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """Return the JSON that tells this source from every other, for a run folder."""

    @property
    def layout(self) -> Hashable:
        """What sources must have in common for their models to train together."""
        return self

    def _identity(self) -> Hashable:
        return json.dumps(self.record())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())


@dataclass(frozen=True)
class Oracle:
    """The process behind a source, which gives the exact prediction and belief at every position."""

    process: FactoredProcess

    @property
    def factors(self) -> tuple[Process, ...]:
        """The independent parts of the process."""
        return self.process.factors

    def memberships(self, like: Tensor) -> list[Tensor]:
        """Return for each factor the matrix (subtokens, joint tokens) that sums a joint distribution into its own."""
        subtokens = self.process.split(range(self.process.token_count))
        matrices = [np.eye(factor.token_count)[:, own] for factor, own in zip(self.factors, subtokens, strict=True)]
        return [like.new_tensor(matrix) for matrix in matrices]


class ProcessSource(Source):
    """Samples of a known process, which carry their exact predictions."""

    oracle: Oracle

    def __init__(self, process: FactoredProcess) -> None:
        self.name, self.token_count, self.oracle = process.name, process.token_count, Oracle(process)

    @property
    def layout(self) -> Hashable:
        return self.oracle.process.token_order, *((f.token_count, f.state_count) for f in self.oracle.factors)

    def _identity(self) -> Hashable:
        return self.oracle

    def training(self, seed: int, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        from empirical._data.sampling import sample

        return sample(self.oracle.process, seed, context, count, first, device)

    def held_out(self, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        from empirical._data.sampling import held_out

        return held_out(self.oracle.process, context, count, first, device)

    def record(self) -> dict[str, Any]:
        """Return each factor's name and exact matrices, with any other argument that is not at its default."""
        factors = [{"name": factor.name, **definition(factor)} for factor in self.oracle.factors]
        return {"factors": factors, "token_order": self.oracle.process.token_order}


def recorded_source(record: dict[str, Any]) -> Source:
    """Return the source that `Source.record` described."""
    return ProcessSource(FactoredProcess(map(_read_factor, record["factors"]), record["token_order"]))


def _read_factor(record: dict[str, Any]) -> Process:
    matrices = [[list(map(_rational, row)) for row in matrix] for matrix in record["matrices"]]
    start, normaliser = (
        list(map(_rational, record[key])) if key in record else None for key in ("start", "normaliser")
    )
    # A process that was rounded from floats was accepted within a margin, and must be so again.
    reading = read_array(matrices, start, record.get("generalised", False), normaliser, counts=False, rounded=True)
    return Process(reading, name=record["name"])


def _rational(text: str) -> sp.Rational:
    """Read a stored entry, which as a product of parameters may be longer than a typed number."""
    return sp.Rational(*map(int, text.split("/")))
