"""What every reader returns: tokens that are numbered as they are met, in pieces of bounded size."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectral._support import Note
from spectral._support.errors import InputError

Ids = NDArray[np.intp]

GAP = -1
"""It takes the place of something that is no token, such as padding. Its name is the empty string."""
END = -2
"""It follows a sequence. Its name is `END_NAME`, which no text holds."""
END_NAME = "\0"

PIECE = 2**18
"""About how many tokens, or characters, are handled at once."""

MAX_DISTINCT = 2_000_000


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
    """Tokens that can be gone through once.

    Attributes:
        description: How the data are read, as in "text: a sequence a line, of single characters".
        names: The name of each id. The list may grow as the pieces are read.
        pieces: The ids of all tokens in order, with `END` and `GAP`.
        notes: What was skipped or assumed.
        unknown: The names that this format gives to a missing value.
    """

    description: str
    names: list[str]
    pieces: Iterable[Ids]
    notes: Sequence[Note] = ()
    unknown: Collection[str] = ()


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
