"""Tokens that are read once, and can then be gone through as often as needed."""

import itertools
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from spectral._support import Note, progress
from spectral._support.errors import InputError
from spectral._tokens.vocabulary import END, GAP, PIECE, Ids, Reading

_IN_MEMORY = 2**22  # Bytes. More go to a temporary file.


class TokenData:
    """Sequences of ids, in a temporary file that lasts as long as this object.

    Attributes:
        description: How the data were read.
        names: The name of each id.
        counts: How often each id occurs.
        tokens: How many tokens there are in all.
        sequences: How many unbroken runs of tokens there are.
        notes: What was skipped, left out or found amiss.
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
                self.sequences += int(np.count_nonzero((ids[1:] >= 0) > (ids[:-1] >= 0)) + (ids[0] >= 0 > last))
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

    def changed(
        self, pieces: Iterable[Ids], *, names: list[str] | None = None, notes: Sequence[Note] = ()
    ) -> "TokenData":
        """Return other data from the same source, with further notes."""
        return TokenData(
            Reading(self.description, self.names if names is None else names, pieces, [*self.notes, *notes])
        )

    def _keep(self, ids: Ids) -> None:
        self._offsets.append(self._file.tell())
        try:
            np.save(self._file, ids.astype(np.min_scalar_type(-2 - ids.max(initial=0))))
        except OSError as error:
            raise InputError(
                f"no temporary copy could be written ({error}); set TMPDIR to a folder with room"
            ) from None


def places(ids: Ids, first: int = 0) -> Ids:
    """Return each id's place in its sequence. The piece starts at the place `first`."""
    starts = np.flatnonzero(ids == END) + 1
    return np.arange(len(ids)) - np.repeat(np.append(-first, starts), np.diff(starts, prepend=0, append=len(ids)))


def _whole_sequences(pieces: Iterable[Ids]) -> Iterator[Ids]:
    """Yield the ids, without empty sequences, in pieces that depend on the data alone and end with an `END` if any."""
    rest = np.zeros(0, np.intp)
    for ids in itertools.chain(pieces, [np.array([END])]):
        is_end = np.append(rest[-1:] == END if len(rest) else True, ids == END)
        rest = np.concatenate([rest, np.delete(ids, np.flatnonzero(is_end[1:] & is_end[:-1]))])
        while len(rest) > PIECE:
            cut = PIECE - int((rest[:PIECE] == END)[::-1].argmax())
            yield rest[:cut]
            rest = rest[cut:]
    yield rest if len(rest) else np.array([END])
