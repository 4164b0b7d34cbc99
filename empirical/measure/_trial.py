"""A model set to work on a process: which sequences it sees, and which of its positions are scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._data.source import Oracle, ProcessSource, Source
from empirical._model.interface import Activations, Model, on_cpu
from empirical._model.vocabulary import Vocabulary
from empirical.measure._targets import Targets, lag_count
from spectral import FactoredProcess, InputError, Process
from spectral._shared import MAX_CONTEXT, TokenOrder, read_integer
from spectral._support import progress

SEQUENCES = 4096
MIN_SEQUENCES, MAX_SEQUENCES = 4, 10_000_000
_MAX_TOKENS = 2**17  # Long sequences are fewer.
_IN_CONTEXT_SEQUENCES, _IN_CONTEXT_POSITIONS, _MAX_IN_CONTEXT_POSITIONS = 16, 1000, 8192
_LEARNING_SHARE = 0.4  # The positions on which a pretrained model learns the process are not scored.
_BATCH_ENTRIES = 2**22
_UNRELATED = 2**32  # An index from which on no sequence is ever shown to a model.


@dataclass(frozen=True)
class Trial:
    """The first half of the sequences fit the regressions, and the second half score them."""

    model: Model
    source: Source
    """It has an oracle."""
    vocabulary: Vocabulary
    positions: int
    """The length of the model's input, any BOS included."""
    sequences: int

    @classmethod
    def of(
        cls,
        model: Model,
        source: Source,
        vocabulary: Vocabulary,
        context: int | None = None,
        sequences: int | None = None,
    ) -> Self:
        """Check the user's choices, and fill in those that are left open."""
        available = cls.require_lags(model.context or model.read_context(context, MAX_CONTEXT))
        in_context = vocabulary.in_context
        limit = _MAX_IN_CONTEXT_POSITIONS if in_context else MAX_CONTEXT
        if context is not None:
            positions = read_integer(context, "context", 3, min(available, limit))
        else:
            positions = min(available, _IN_CONTEXT_POSITIONS) if in_context else available
        if positions > limit:
            raise InputError(f"{positions} positions is past the limit of {limit}; choose fewer with --context")
        if sequences is None:
            tokens = _IN_CONTEXT_SEQUENCES * _IN_CONTEXT_POSITIONS if in_context else _MAX_TOKENS
            sequences = max(MIN_SEQUENCES, min(SEQUENCES, tokens // positions))
        return cls(
            model, source, vocabulary, positions, read_integer(sequences, "sequences", MIN_SEQUENCES, MAX_SEQUENCES)
        )

    @staticmethod
    def require_lags(context: int) -> int:
        """Return a model's number of positions, unless it is too small to have a lag."""
        if context < 3:
            raise InputError(f"a context of {context} has no lag to measure; it needs at least 3")
        return context

    @property
    def oracle(self) -> Oracle:
        assert self.source.oracle
        return self.source.oracle

    @property
    def has_bos(self) -> bool:
        return self.vocabulary.bos is not None

    @property
    def length(self) -> int:
        """How many of the process's tokens a sequence holds."""
        return self.positions - self.has_bos

    @property
    def first_scored(self) -> int:
        return round(_LEARNING_SHARE * self.positions) if self.vocabulary.in_context else 0

    @property
    def lags(self) -> int:
        """How many lags, from 0, the kernels and the `tokens` control reach."""
        return lag_count(self.oracle, self.length, len(self.fitting) * (self.positions - self.first_scored))

    @property
    def fitting(self) -> range:
        return range(self.sequences // 2)

    @property
    def scoring(self) -> range:
        return range(self.sequences // 2, self.sequences)

    def batches(self, sequences: range, stage: str) -> Iterator["Batch"]:
        """Yield these held-out sequences in batches whose activations stay small, and show the stage's progress."""
        sizes = self.model.architecture
        kept = 3 * sizes.layers * sizes.width
        codes = self.lags * sum(factor.token_count for factor in self.oracle.factors)
        widest = max(kept, codes, sizes.vocabulary, sizes.mlp_width, max(sizes.heads_by_layer) * self.positions)
        size = max(1, _BATCH_ENTRIES // (self.positions * widest))
        with progress(stage, total=len(sequences)) as advance:
            for start in range(0, len(sequences), size):
                batch = Batch(self, sequences[start : start + size])
                yield batch
                advance(len(batch.sequences))


@dataclass(frozen=True)
class Batch:
    """Some consecutive sequences of the held-out stream, which no model of ours trains on."""

    trial: Trial
    sequences: range

    @cached_property
    def targets(self) -> Targets:
        return self._draw(self.sequences.start)

    @cached_property
    def unrelated(self) -> Targets:
        """The targets of as many other sequences."""
        return self._draw(_UNRELATED + self.sequences.start)

    @property
    def tokens(self) -> Tensor:
        """(sequences, positions): the model's input."""
        vocabulary = self.trial.vocabulary
        ids = torch.tensor(vocabulary.ids)[self.targets.words]
        return ids if vocabulary.bos is None else F.pad(ids, (1, 0), value=vocabulary.bos)

    @cached_property
    def run(self) -> Activations:
        """What the model does with them, if it shows its stream."""
        return self.trial.model.run(self.tokens)

    @cached_property
    def logits(self) -> Tensor:
        return self.run.logits if self.trial.model.has_stream else on_cpu(self.trial.model(self.tokens))

    def scored(self, values: Tensor) -> Tensor:
        """Return the scored positions of a tensor of shape (sequences, positions, ...)."""
        return values[:, self.trial.first_scored :]

    def _draw(self, first: int) -> Targets:
        trial = self.trial
        return _held_out_targets(
            trial.source, trial.length, len(self.sequences), first, trial.has_bos, trial.first_scored
        )


def source_of(factors: Sequence[Process], order: TokenOrder) -> Source:
    """Return the source of some factors, whose tokens make a joint one in this order."""
    return ProcessSource(FactoredProcess(factors, order))


@lru_cache(maxsize=8)
def _held_out_targets(source: Source, length: int, count: int, first: int, has_bos: bool, first_scored: int) -> Targets:
    """Return some held-out words. The last few are kept with their beliefs, as each model is measured on the same."""
    assert source.oracle
    after_bos = source.held_out(length + 1, count, first).tokens[:, 1:]
    return Targets(source.oracle, after_bos.numpy(), has_bos, first_scored)
