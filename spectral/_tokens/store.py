"""Tokens as ids: numbered as they are met, read once in pieces of bounded size, and then kept in a temporary file."""

import itertools
import tempfile
import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectral._support import Note, progress
from spectral._support.errors import InputError

Ids = NDArray[np.intp]

GAP = -1  # It takes the place of something that is no token, such as padding. Its name is the empty string.
END, END_NAME = -2, "\0"  # It follows a sequence. No text holds its name.

PIECE = 2**18  # About how many tokens, or characters, are handled at once.
MAX_DISTINCT = 2_000_000
_IN_MEMORY = 2**22  # Bytes. More go to a temporary file.


class Vocabulary(dict[Hashable, int]):
    """From a spelling to its token's id. `name` says which token a spelling means, so 1 and 1.0 can share an id."""

    def __init__(self, name: Callable[[Any], str]) -> None:
        self.names: list[str] = []
        self._name = name
        self._ids = {"": GAP, END_NAME: END}

    def __missing__(self, spelling: Hashable) -> int:
        if len(self) >= MAX_DISTINCT:
            raise InputError(f"it has more distinct tokens than the limit of {MAX_DISTINCT:,}; merge some first")
        if (name := self._name(spelling)) not in self._ids:
            self._ids[name] = len(self.names)
            self.names.append(name)
        self[spelling] = self._ids[name]
        return self[spelling]

    def of_fields(self, fields: Sequence[Hashable]) -> Ids:
        """Return the id of each spelling."""
        return np.fromiter(map(self.__getitem__, fields), np.intp, len(fields))

    def of_array(self, values: np.ndarray) -> Ids:
        """Return the id of each value of a flat array. Small integers go through a table, which needs no sorting."""
        if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and values.max() < PIECE:
            values = values.astype(np.intp, copy=False)
            table = np.bincount(values)
            present = np.flatnonzero(table)
            table[present] = self.of_fields(present.tolist())
            return table[values]
        distinct, places = np.unique(values, return_inverse=True)
        return self.of_fields(distinct.tolist())[places]

    def of_characters(self, text: str) -> Ids:
        """Return the id of each character, whose spelling is its code point."""
        return self.of_array(np.frombuffer(text.encode("utf-32-le"), "<u4"))


class Reading(NamedTuple):
    """What every reader returns: pieces of ids, with `END` and `GAP`, that can be gone through once."""

    description: str  # As in "text: a sequence a line, of single characters".
    names: list[str]  # Of each id. The list grows as the pieces are read.
    pieces: Iterable[Ids]
    notes: Sequence[Note] = ()
    unknown: Collection[str] = ()  # The names that this format gives to a missing value.


class TokenData:
    """A reading that can be gone through as often as needed.

    `counts` says how often each id occurs, and `sequences` how many unbroken runs the `tokens` make.
    """

    def __init__(self, reading: Reading) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: list[int] = []
        self.sequences, counts, last = 0, np.zeros(0, np.intp), END
        with progress("Reading tokens") as advance:
            for ids in _whole_sequences(reading.pieces):
                self._keep(ids)
                found = np.bincount(ids - END, minlength=len(counts))
                counts = found + np.pad(counts, (0, len(found) - len(counts)))
                later_starts = np.count_nonzero((ids[1:] >= 0) > (ids[:-1] >= 0))
                starts_at_once = ids[0] >= 0 > last
                self.sequences += int(later_starts + starts_at_once)
                last = ids[-1]
                advance(len(ids))
        self.description, self.names, self.notes = reading.description, reading.names, list(reading.notes)
        self.counts = np.pad(counts, (0, len(self.names) - END - len(counts)))[-END:]
        self.tokens = int(self.counts.sum())

    def pieces(self) -> Iterator[Ids]:
        """Yield all ids in order, with `END` and `GAP`. Only a sequence that is longer than a piece is cut."""
        for offset in self._offsets:
            self._file.seek(offset)
            yield np.load(self._file).astype(np.intp)

    def renumbered(self, numbering: Ids) -> Iterator[Ids]:
        """Yield the pieces with id i replaced by `numbering[i]`."""
        table = np.append(numbering, [END, GAP]).astype(np.intp)  # The last two serve the negative indices.
        return (table[ids] for ids in self.pieces())

    def changed(self, pieces: Iterable[Ids], names: Sequence[str] = (), notes: Sequence[Note] = ()) -> "TokenData":
        """Return other data from the same source, with further notes."""
        return TokenData(Reading(self.description, list(names or self.names), pieces, [*self.notes, *notes]))

    def _keep(self, ids: Ids) -> None:
        self._offsets.append(self._file.tell())
        try:
            np.save(self._file, ids.astype(np.min_scalar_type(-2 - ids.max(initial=0))))
        except OSError as error:
            raise InputError(f"no temporary copy could be written ({error}); set TMPDIR to a larger disk") from None


def places(ids: Ids, first: int = 0) -> Ids:
    """Return each id's place in its sequence. The piece starts at the place `first`."""
    starts = np.flatnonzero(ids == END) + 1
    origins = np.append(-first, starts)
    lengths = np.diff(starts, prepend=0, append=len(ids))
    return np.arange(len(ids)) - np.repeat(origins, lengths)


def _whole_sequences(pieces: Iterable[Ids]) -> Iterator[Ids]:
    """Yield the ids, without empty sequences, in pieces that depend on the data alone and end with an `END` if any."""
    rest = np.zeros(0, np.intp)
    for ids in itertools.chain(pieces, [np.array([END])]):
        is_end = np.append(rest[-1:] == END if len(rest) else True, ids == END)
        repeated_ends = np.flatnonzero(is_end[1:] & is_end[:-1])
        rest = np.concatenate([rest, np.delete(ids, repeated_ends)])
        while len(rest) > PIECE:
            cut = PIECE - int((rest[:PIECE] == END)[::-1].argmax())
            yield rest[:cut]
            rest = rest[cut:]
    yield rest if len(rest) else np.array([END])


def whole_pieces(chunks: Iterable[str], separators: Sequence[str] = ()) -> Iterator[str]:
    """Yield a text again, cut before a line's end or, inside a very long line, before one of `separators`.

    A line end is put in front, so that every line follows one in its own piece.
    """
    rest = "\n"
    for chunk in chunks:
        text = rest + chunk
        cut = max(text.rfind("\n"), 0)
        if not cut and len(text) >= PIECE:
            cut = max([0, *map(text.rfind, separators)]) or len(text)
        yield text[:cut]
        rest = text[cut:]
    yield rest


def batches(rows: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield lines or sequences in lists of about a piece's length in all."""
    batch, length = [], 0
    for row in rows:
        batch.append(row)
        length += len(row) + 1
        if length >= PIECE:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch
