"""Where sequences come from. This module loads torch only once some are drawn, so bad input is refused sooner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spectral import FactoredProcess, InputError, Process
from spectral._shared import TokenOrder, process_of_record, process_record

if TYPE_CHECKING:
    from empirical._data.sampling import Device, Sequences

    Draw = Callable[[Sequence[int], int, int], Sequences]
    """From each model's seed, a first index and a count, to sequences of shape (models, count, ...)."""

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
    identity: Hashable
    """What decides its sequences."""
    layout: Hashable
    """What sources must have in common for their models to train together."""
    oracle: Oracle | None = None
    training_tokens: int | None = None
    """How many tokens the training sequences are drawn from, or None if they are always new."""

    @abstractmethod
    def sampler(self, sources: Sequence[Source], context: int, device: Device) -> Draw:
        """Return what draws training sequences for an ensemble, whose models have these sources of this layout."""

    @abstractmethod
    def held_out(self, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        """Return sequences that no model trains on. Every model gets the same, and the first few are a fair sample."""

    def held_out_count(self, context: int) -> int | None:
        """Return how many held-out sequences there are, or None if they have no end."""
        return None

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """Return the JSON that tells this source from every other, for a run folder."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)


@dataclass(frozen=True)
class Oracle:
    """The process behind a source, which gives the exact prediction and belief at every position."""

    process: FactoredProcess

    @property
    def factors(self) -> tuple[Process, ...]:
        return self.process.factors


class ProcessSource(Source):
    """Samples of a known process, which carry their exact predictions."""

    oracle: Oracle

    def __init__(self, process: FactoredProcess) -> None:
        self.name, self.token_count, self.oracle = process.name, process.token_count, Oracle(process)
        self.identity = process
        self.layout = process.token_order, *((factor.token_count, factor.state_count) for factor in process.factors)

    def sampler(self, sources: Sequence[Source], context: int, device: Device) -> Draw:
        from empirical._data.sampling import Sampler

        return Sampler([source.oracle.process for source in sources if source.oracle], context, device).sample

    def held_out(self, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        from empirical._data.sampling import held_out

        return held_out(self.oracle.process, context, count, first, device)

    def record(self) -> dict[str, Any]:
        """Return each factor's name and exact matrices, with any other argument that is not at its default."""
        factors = [process_record(factor) for factor in self.oracle.factors]
        return {"factors": factors, "token_order": self.oracle.process.token_order}


class RecordedTokens(Source):
    """Token data of which a stored run knows only the hash. It equals the source that was trained on."""

    def __init__(self, record: dict[str, Any]) -> None:
        self.name, self.token_count, self._record = record["name"], record["token_count"], record
        self.identity = self.layout = record["digest"]

    def sampler(self, *arguments: Any, **options: Any) -> Any:
        raise InputError(f"a run keeps no copy of its tokens, from {self.name}; give them again, as with --data")

    held_out = sampler

    def record(self) -> dict[str, Any]:
        return {"tokens": self._record}


def source_of(factors: Sequence[Process], order: TokenOrder) -> Source:
    """Return the source of some factors, whose tokens make a joint one in this order."""
    return ProcessSource(FactoredProcess(factors, order))


def recorded_source(record: dict[str, Any]) -> Source:
    """Return the source that `Source.record` described."""
    if "tokens" in record:
        return RecordedTokens(record["tokens"])
    return source_of(list(map(process_of_record, record["factors"])), record["token_order"])


def identity_of(record: dict[str, Any]) -> list[Any]:
    """Return what of a source's record decides its sequences. Run folders are named by this, so it never changes."""
    if "tokens" in record:
        return [record["tokens"]["digest"], record["tokens"]["token_count"]]
    identity = [record["token_order"], [factor["matrices"] for factor in record["factors"]]]
    for argument in ("start", "normaliser"):
        if any(values := [factor.get(argument) for factor in record["factors"]]):
            identity.append(values if argument == "start" else {argument: values})
    return identity
