"""Token data as a source: a part to count and train on, and a part that neither sees."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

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
    from empirical._data.sampling import Device, Sequences, Windows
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
            columns = np.stack([ids, places, blocks], axis=1, dtype="<i4")
            digest.update(columns[ids >= 0].tobytes())
            found.append([_part(ids, places, blocks, own) for own in (blocks == _TRAINING, blocks >= 0)])
        name, sizes = path.name if path else "an array", {"token_count": len(data.names), "tokens": read.tokens}
        super().__init__({"name": name, "digest": digest.hexdigest(), **sizes, "names": data.names})
        self._training, self._held_out = map(_joined, zip(*found, strict=True))
        self.training_tokens, self.held_out_tokens = len(self._training[0]), len(self._held_out[0])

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
        from empirical._data.sampling import Windows

        if context not in self._windows:
            parts = self._training, self._held_out
            short = any(lengths[lengths < context].sum() > _NEGLIGIBLE * len(ids) for ids, lengths, *_ in parts)
            self._windows[context] = [Windows(part, self.token_count, context, short, self._offsets) for part in parts]
        return self._windows[context]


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
        is_used = (ids >= 0) & (before * stretches % data.tokens < MOST_TOKENS)
        yield ids, places, np.where(is_used, blocks, _UNUSED)


def _part(ids: np.ndarray, places: np.ndarray, blocks: np.ndarray, is_own: np.ndarray) -> list[np.ndarray]:
    """Return some of a piece's tokens in unbroken runs, as `Windows` takes them."""
    edges = np.flatnonzero(np.diff(blocks, prepend=_UNUSED, append=_UNUSED))
    is_own_run = is_own[edges[:-1]]
    starts = edges[:-1][is_own_run]
    lengths = np.diff(edges)[is_own_run]
    runs = (values.astype(np.int32) for values in (lengths, places[starts], blocks[starts]))
    return [ids[is_own].astype(np.min_scalar_type(ids.max(initial=0))), *runs]


def _joined(parts: Sequence[list[np.ndarray]]) -> list[np.ndarray]:
    return list(map(np.concatenate, zip(*parts, strict=True)))
