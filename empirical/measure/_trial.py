"""A model set to work on a process: the sequences that it sees, and what the theory says of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from empirical._checkpoints.opening import ModelLike, as_model
from empirical._checkpoints.rows import source_vocabulary
from empirical._configuration.settings import Settings
from empirical._data.source import Oracle, ProcessSource, Source
from empirical._model.interface import Activations, Model, on_cpu
from empirical._model.vocabulary import Vocabulary
from spectral import InputError, NumericProcess, ProcessLike
from spectral._shared import MAX_CONTEXT, next_token, read_factors, read_integer
from spectral._support import Floats, progress

SEQUENCES = 4096
MIN_SEQUENCES, MAX_SEQUENCES = 4, 10_000_000
_MAX_TOKENS = 2**17  # Long sequences are fewer.
_IN_CONTEXT_SEQUENCES, _IN_CONTEXT_POSITIONS, _MAX_IN_CONTEXT_POSITIONS = 16, 1000, 8192
_LEARNING_SHARE = 0.4  # The positions on which a pretrained model learns the process are not scored.
_BATCH_ENTRIES = 2**22
_UNRELATED = 2**32  # An index from which on no sequence is ever shown to a model.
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
        zeros_before = lags - 1 + self.has_bos
        padded = F.pad(torch.cat(by_factor, -1), (0, 0, zeros_before, 0))
        windows = padded[:, self.first_scored :].unfold(1, lags, 1)  # (sequences, positions, codes, oldest first)
        return windows.flip(-1).mT.flatten(2)

    def _beliefs(self, believe: Callable[[NumericProcess, NDArray[np.int64]], Floats]) -> Tensor:
        by_factor = zip(self.oracle.factors, self.subwords, strict=True)
        beliefs = [believe(factor.numeric(), words) for factor, words in by_factor]
        return self._lined_up(beliefs)

    def _lined_up(self, by_prefix: list[Floats]) -> Tensor:
        """Join arrays with an entry for each prefix, and keep the scored positions. Only BOS has the empty prefix."""
        first = self.first_scored + (not self.has_bos)
        return torch.from_numpy(np.concatenate(by_prefix, -1)[:, first:])

    def _predictions(self, beliefs: Tensor) -> Tensor:
        by_factor = zip(self.oracle.factors, states_by_factor(self.oracle, beliefs), strict=True)
        chances = [next_token(factor.numeric(), own.numpy()) for factor, own in by_factor]
        return torch.from_numpy(np.concatenate(chances, -1))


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
        in_context = vocabulary.in_context
        limit = _MAX_IN_CONTEXT_POSITIONS if in_context else MAX_CONTEXT
        available = min(model.context or limit, limit)
        if available < 3:
            raise InputError(f"a context of {available} has no lag to measure; it needs at least 3")
        # A table past the limit, such as 5,000 sinusoids, is a cap and not the length that was trained.
        usual = _IN_CONTEXT_POSITIONS if in_context else available if available == model.context else Settings().context
        positions = min(usual, available) if context is None else read_integer(context, "context", 3, available)
        if sequences is None:
            tokens = _IN_CONTEXT_SEQUENCES * _IN_CONTEXT_POSITIONS if in_context else _MAX_TOKENS
            sequences = max(MIN_SEQUENCES, min(SEQUENCES, tokens // positions))
        sequences = read_integer(sequences, "sequences", MIN_SEQUENCES, MAX_SEQUENCES)
        return cls(model, source, vocabulary, positions, sequences)

    @classmethod
    def given(cls, model: ModelLike, process: ProcessLike) -> Self:
        """Return the usual trial of whatever a user gives to a single measurement."""
        opened, source = as_model(model), ProcessSource(read_factors(process))
        return cls.of(opened, source, source_vocabulary(opened, source))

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
        trial, count = self.trial, len(self.sequences)
        return _held_out_targets(trial.source, trial.length, count, first, trial.has_bos, trial.first_scored)


@lru_cache(maxsize=8)
def _held_out_targets(source: Source, length: int, count: int, first: int, has_bos: bool, first_scored: int) -> Targets:
    """Return some held-out words. The last few are kept with their beliefs, as each model is measured on the same."""
    assert source.oracle
    after_bos = source.held_out(length + 1, count, first).tokens[:, 1:]
    return Targets(source.oracle, after_bos.numpy(), has_bos, first_scored)
