"""Token data as a source: a part to count and train on, and a part that neither sees."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from conic import DataCount
from conic._surface import PairCounts, count_heads, require_enough
from empirical._data.source import RecordedTokens, Source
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
    from empirical._data.source import Draw

MOST_TOKENS = 5 * 2**22
"""Of more tokens than this, evenly spread stretches are kept. A source travels whole to every worker."""
HELD_OUT_BLOCKS = 64
"""Into how many independent blocks, at most, the held-out tokens are cut."""

_GROUP = 5  # One stretch in so many is held out.
_SHORTEST_STRETCH = 100
_FEWEST_WHOLE = 50  # A sequence that holds more than one in so many of the tokens is cut into stretches.
_NEGLIGIBLE = 0.1  # Runs that are shorter than a window are left out if they hold no more than this share.
_TRAINING, _UNUSED = -1, -2  # In place of a held-out token's block.


class Part(NamedTuple):
    """Tokens, and for each unbroken run of them its length, its first token's place in its sequence, and its block."""

    ids: np.ndarray
    lengths: np.ndarray
    places: np.ndarray
    blocks: np.ndarray


class TokenSource(RecordedTokens):
    """Windows of token data, which never cross an end or a gap. The ids are those of the count.

    Copies are left out first. The rest is cut into stretches of whole sequences, or of parts of very long ones, and
    one stretch in five is held out.

    Attributes:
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
        self.read_as, self.tokens = data.description, read.tokens

        digest, found = hashlib.sha256(repr(data.names).encode()), []
        for ids, places, blocks in _split(data):
            digest.update(np.stack([ids, places, blocks], axis=1, dtype="<i4")[ids >= 0].tobytes())
            found.append([_part(ids, places, blocks, own) for own in (blocks == _TRAINING, blocks >= 0)])
        name, sizes = path.name if path else "an array", {"token_count": len(data.names), "tokens": read.tokens}
        super().__init__({"name": name, "digest": digest.hexdigest(), **sizes, "names": data.names})
        self._training, self._held_out = map(_joined, zip(*found, strict=True))
        self.training_tokens, self.held_out_tokens = len(self._training.ids), len(self._held_out.ids)

        wording = "Of {tokens:,} tokens, evenly spread stretches of {kept:,} in all are used."
        notes = [info("sampled", wording, tokens=data.tokens, kept=MOST_TOKENS)] * (data.tokens > MOST_TOKENS)
        seen = (np.where((ids >= 0) & (blocks != _TRAINING), GAP, ids) for ids, _, blocks in _split(data))
        self._seen = data.changed(seen, notes=notes)
        self._offsets = Positions.of(self._seen).offsets().astype(np.float32) if positions else None
        self._windows: dict[int, list[Windows]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A worker only draws windows."""
        return vars(self) | {"_seen": None, "_windows": {}}

    def count(self, max_lag: int) -> tuple[DataCount, PairCounts]:
        """Return the heads that the training part pays for, and its pairs without what position explains."""
        return count_heads(self._seen, max_lag)

    def sampler(self, sources: Sequence[Source], context: int, device: Device) -> Draw:
        return partial(self._windows_of(context)[0].at_random, device=device)

    def held_out(self, context: int, count: int, first: int = 0, device: Device = None) -> Sequences:
        return self._windows_of(context)[1].side_by_side(first, count, device)

    def held_out_count(self, context: int) -> int:
        return self._windows_of(context)[1].count

    def swapped(self) -> TokenSource:
        """Return a source that holds out the training part, to score a model on that in just the same way."""
        other = copy.copy(self)
        other._training, other._held_out = self._held_out, self._training
        return other

    def _windows_of(self, context: int) -> list[Windows]:
        if context not in self._windows:
            parts = self._training, self._held_out
            short = any(part.lengths[part.lengths < context].sum() > _NEGLIGIBLE * len(part.ids) for part in parts)
            self._windows[context] = [Windows(part, self.token_count, context, short, self._offsets) for part in parts]
        return self._windows[context]


class Windows:
    """The windows of a part's runs. If `short`, a run that is too short for one has one, with its end masked."""

    def __init__(self, part: Part, alphabet: int, context: int, short: bool, offsets: np.ndarray | None) -> None:
        self._part, self._alphabet, self._context, self._short, self._offsets = part, alphabet, context, short, offsets
        self._starts = part.lengths.cumsum() - part.lengths
        self._before = np.append(0, (part.lengths // context).clip(int(short)).cumsum())
        self.count = int(self._before[-1])  # Of those that fit side by side.

    def at_random(self, seeds: Sequence[int], first: int, count: int, device: Device = None) -> Sequences:
        """Return part of each seed's endless stream. A run is drawn as often as windows fit into it."""
        import torch

        from empirical._data.sampling import uniform

        counters = torch.arange(2 * first, 2 * (first + count)).view(count, 2)
        which, where = uniform(torch.tensor(seeds), counters).permute(2, 0, 1).numpy()
        run = np.searchsorted(self._before, (which * self.count).astype(np.intp), side="right") - 1
        room = (self._part.lengths[run] - self._context).clip(0) + 1
        return self._sequences(run, (where * room).astype(np.intp), device)

    def side_by_side(self, first: int, count: int, device: Device) -> Sequences:
        """Return some of the windows that do not overlap, in one shuffled order."""
        numbers = self._shuffled[first : first + count]
        run = np.searchsorted(self._before, numbers, side="right") - 1
        blocks = self._part.blocks[run].clip(0).astype(np.int64)
        return self._sequences(run, (numbers - self._before[run]) * self._context, device, blocks=blocks)

    @cached_property
    def _shuffled(self) -> np.ndarray:
        return np.random.RandomState(0).permutation(self.count)

    def _sequences(self, run: np.ndarray, start: np.ndarray, device: Device, **arrays: Any) -> Sequences:
        import torch

        from empirical._data.sampling import Sequences

        within, lengths = start[..., None] + np.arange(self._context), self._part.lengths[run, None]
        if self._short:
            arrays["real"], within = within < lengths, np.minimum(within, lengths - 1)
        arrays["following"] = np.array(self._part.ids[self._starts[run, None] + within], np.int64)
        if self._offsets is not None:
            arrays["offsets"] = self._offsets.take(self._part.places[run, None] + within, axis=0, mode="clip")
        tensors: dict[str, Any] = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
        return Sequences(alphabet=self._alphabet, **tensors)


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


def _part(ids: np.ndarray, places: np.ndarray, blocks: np.ndarray, is_own: np.ndarray) -> Part:
    edges = np.flatnonzero(np.diff(blocks, prepend=_UNUSED, append=_UNUSED))
    starts, lengths = (values[is_own[edges[:-1]]] for values in (edges[:-1], np.diff(edges)))
    runs = (values.astype(np.int32) for values in (lengths, places[starts], blocks[starts]))
    return Part(ids[is_own].astype(np.min_scalar_type(ids.max(initial=0))), *runs)


def _joined(parts: tuple[Part, ...]) -> Part:
    return Part(*map(np.concatenate, zip(*parts, strict=True)))
