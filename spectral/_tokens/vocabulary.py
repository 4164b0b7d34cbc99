"""The distinct tokens of a file, numbered as they are met."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectral._support import Note
from spectral._support.errors import InputError

Ids = NDArray[np.intp]

BREAK = 0
"""The id that stands between two sequences, and for a missing value. Its name is the empty string."""

PIECE = 2**18
"""How many tokens, or characters, are handled at once."""

MAX_DISTINCT = 2_000_000


class Vocabulary(dict[Hashable, int]):
    """From a spelling to its token's id. `name` says which token a spelling means, so 1 and 1.0 can share an id."""

    def __init__(self, name: Callable[[Any], str]) -> None:
        self._name = name
        self._ids = {"": BREAK}

    def __missing__(self, spelling: Hashable) -> int:
        if len(self) >= MAX_DISTINCT:
            raise InputError(f"it has more distinct tokens than the limit of {MAX_DISTINCT:,}; merge some first")
        self[spelling] = self._ids.setdefault(self._name(spelling), len(self._ids))
        return self[spelling]

    @property
    def names(self) -> list[str]:
        """The name of each id."""
        return list(self._ids)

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
    """What every reader returns.

    Attributes:
        description: How the data are read, as in "text: a sequence a line, of single characters".
        vocabulary: It grows as the pieces are read.
        pieces: The ids of all tokens in order, with `BREAK` between sequences.
        notes: What was skipped or assumed.
    """

    description: str
    vocabulary: Vocabulary
    pieces: Iterator[Ids]
    notes: Sequence[Note] = ()
