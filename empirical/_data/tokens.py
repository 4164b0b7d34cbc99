"""Token data as a source: a part to count and train on, and a part that neither sees."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from conic import DataCount
from conic._surface import PairCounts, count_heads, require_enough
from empirical._data.source import HELD_OUT_BLOCKS, Source
from spectral._shared import (
    END,
    GAP,
    Positions,
    TokenData,
    TokensLike,
    as_tokens,
    distinct_and_pooled,
    find_positions,
    placed,
    read_tokens,
)
from spectral._support import info

if TYPE_CHECKING:
    from empirical._data.sampling import Device, Sequences

MOST_TOKENS = 5 * 2**22
"""Of more tokens than this, evenly spread stretches are kept. A source travels whole to every worker."""

_GROUP = 5  # One stretch in so many is held out.
_SHORTEST_STRETCH = 100
_FEWEST_WHOLE = 50  # A sequence that holds more than one in so many of the tokens is cut into stretches.
_NEGLIGIBLE = 0.1  # Runs that are shorter than a window are left out if they hold no more than this share.
_TRAINING, _UNUSED = -1, -2  # In place of a held-out token's block.


class _Part(NamedTuple):
    """Tokens, and for each unbroken run of them its length, its first token's place in its sequence, and its block."""

    ids: np.ndarray
    lengths: np.ndarray
    places: np.ndarray
    blocks: np.ndarray


class TokenSource(Source):
    """Windows of token data, which never cross an end or a gap. The ids are those of the count.

    Copies are left out first. The rest is cut into stretches of whole sequences, or of parts of very long ones, and
    one stretch in five is held out.

    Attributes:
        names: The token that each id stands for.
        read_as: How the data were read.
        tokens: How many tokens were read.
        held_out_tokens: How many are kept for scoring.
    """

    training_tokens: int

    def __init__(self, given: TokensLike) -> None:
        path, read = as_tokens(given)._path, read_tokens(given)
        data = distinct_and_pooled(read)
        require_enough(data, read)
        data, positions = find_positions(data)
        self.name, self.token_count = path.name if path else "an array", len(data.names)
        self.names, self.read_as, self.tokens = data.names, data.description, read.tokens

        digest, found = hashlib.sha256(), []
        for ids, places, blocks in _split(data):
            digest.update(np.stack([ids, places, blocks], axis=1, dtype="<i4")[ids >= 0].tobytes())
            found.append([_part(ids, places, blocks, own) for own in (blocks == _TRAINING, blocks >= 0)])
        self._digest = digest.hexdigest()
        self._training, self._held_out = map(_joined, zip(*found, strict=True))
        self.training_tokens, self.held_out_tokens = len(self._training.ids), len(self._held_out.ids)

        wording = "Of {tokens:,} tokens, evenly spread stretches of {kept:,} in all are used."
        notes = [info("sampled", wording, tokens=data.tokens, kept=MOST_TOKENS)] * (data.tokens > MOST_TOKENS)
        seen = (np.where((ids >= 0) & (blocks != _TRAINING), GAP, ids) for ids, _, blocks in _split(data))
        self._seen = data.changed(seen, notes=notes)
        self._offsets = Positions.of(self._seen).offsets().astype(np.float32) if positions else None
        self._counts: dict[int, tuple[DataCount, PairCounts]] = {}
        self._windows: dict[int, tuple[_Windows, _Windows]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A worker only draws windows."""
        return vars(self) | {"_seen": None, "_counts": {}, "_windows": {}}

    def count(self, max_lag: int) -> DataCount:
        """Return the heads that the training part pays for."""
        return self._counted(max_lag)[0]

    def pairs(self, max_lag: int) -> PairCounts:
        """Return the training part's pairs, without what position explains."""
        return self._counted(max_lag)[1]

    def training(self, seed: int, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        import torch

        from empirical._data.sampling import uniform

        counters = torch.arange(2 * first, 2 * (first + count)).view(count, 2)
        which, where = uniform(torch.tensor([seed]), counters)[0].numpy().T
        windows = self._windows_of(context)[0]
        run, _ = windows.find((which * windows.count).astype(np.intp))
        room = (windows.part.lengths[run] - context).clip(0) + 1
        return self._sequences(windows, run, (where * room).astype(np.intp), device)

    def held_out(self, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        windows = self._windows_of(context)[1]
        run, rank = windows.find(windows.shuffled[first : first + count])
        return self._sequences(windows, run, rank * context, device, blocks=windows.part.blocks[run].astype(np.int64))

    def held_out_count(self, context: int) -> int:
        return self._windows_of(context)[1].count

    def record(self) -> dict[str, Any]:
        """Return a hash of the ids and of how they are split, with what a reader needs to know which data they were."""
        sizes = {"token_count": self.token_count, "tokens": self.tokens}
        return {"tokens": {"name": self.name, "digest": self._digest, **sizes, "names": self.names}}

    def _counted(self, max_lag: int) -> tuple[DataCount, PairCounts]:
        if max_lag not in self._counts:
            self._counts[max_lag] = count_heads(self._seen, max_lag)
        return self._counts[max_lag]

    def _windows_of(self, context: int) -> tuple[_Windows, _Windows]:
        if context not in self._windows:
            parts = self._training, self._held_out
            short = any(part.lengths[part.lengths < context].sum() > _NEGLIGIBLE * len(part.ids) for part in parts)
            self._windows[context] = _Windows(parts[0], context, short), _Windows(parts[1], context, short)
        return self._windows[context]

    def _sequences(
        self, windows: _Windows, run: np.ndarray, start: np.ndarray, device: Device, **arrays: Any
    ) -> Sequences:
        import torch

        from empirical._data.sampling import Sequences

        within, lengths = start[:, None] + np.arange(windows.context), windows.part.lengths[run, None]
        if windows.short:
            arrays["real"], within = within < lengths, np.minimum(within, lengths - 1)
        arrays["following"] = windows.part.ids[windows.starts[run, None] + within].astype(np.int64)
        if self._offsets is not None:
            arrays["offsets"] = self._offsets.take(windows.part.places[run, None] + within, axis=0, mode="clip")
        tensors: dict[str, Any] = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        return Sequences(alphabet=self.token_count, **tensors)


class _Windows:
    """The windows that fit side by side into a part's runs. If `short`, a run that is too short for one has one."""

    def __init__(self, part: _Part, context: int, short: bool) -> None:
        self.part, self.context, self.short = part, context, short
        self.starts = part.lengths.cumsum() - part.lengths
        self._before = np.append(0, (part.lengths // context).clip(int(short)).cumsum())
        self.count = int(self._before[-1])

    @cached_property
    def shuffled(self) -> np.ndarray:
        """All windows' numbers, in one fixed order."""
        return np.random.RandomState(0).permutation(self.count)

    def find(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each window's run, and how many windows of that run come before it."""
        run = np.searchsorted(self._before, numbers, side="right") - 1
        return run, numbers - self._before[run]


def _split(data: TokenData) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each piece's ids, their places in their sequences, and their held-out blocks."""
    stretches = _GROUP * int(np.clip(data.tokens // (_GROUP * _SHORTEST_STRETCH), 1, HELD_OUT_BLOCKS))
    held_out = np.random.RandomState(0).randint(_GROUP, size=HELD_OUT_BLOCKS)  # No period in the file can follow it.
    seen, last_share, last_stretch = 0, 0, 0
    for ids, places in placed(data, last=2**31 - 1):
        before = seen + (ids >= 0).cumsum() - (ids >= 0)
        seen += int(np.count_nonzero(ids >= 0))
        opens = np.append(0, np.flatnonzero(ids[:-1] == END) + 1)
        lengths = np.diff(opens, append=len(ids))
        is_whole = np.diff(before[opens], append=seen) <= data.tokens / _FEWEST_WHOLE
        # Each token goes with its sequence's first, unless the sequence is cut. Shares with no sequence are skipped.
        leader = np.where(np.repeat(is_whole, lengths), np.repeat(before[opens], lengths), before)
        share = (leader * stretches // data.tokens).clip(max=stretches - 1)
        stretch = last_stretch + (np.diff(share, prepend=last_share) > 0).cumsum()
        last_share, last_stretch = share[-1], stretch[-1]

        group, member = np.divmod(stretch, _GROUP)
        blocks = np.where(member == held_out[group], group, _TRAINING)
        yield ids, places, np.where((ids >= 0) & (before * stretches % data.tokens < MOST_TOKENS), blocks, _UNUSED)


def _part(ids: np.ndarray, places: np.ndarray, blocks: np.ndarray, is_own: np.ndarray) -> _Part:
    edges = np.flatnonzero(np.diff(blocks, prepend=_UNUSED, append=_UNUSED))
    starts, lengths = (values[is_own[edges[:-1]]] for values in (edges[:-1], np.diff(edges)))
    runs = (values.astype(np.int32) for values in (lengths, places[starts], blocks[starts]))
    return _Part(ids[is_own].astype(np.min_scalar_type(ids.max(initial=0))), *runs)


def _joined(parts: tuple[_Part, ...]) -> _Part:
    return _Part(*map(np.concatenate, zip(*parts, strict=True)))
