"""Tokens that are read once, and can then be gone through as often as needed."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spectral._support import Note, progress, require_choice, user_path
from spectral._support.errors import InputError
from spectral._tokens.arrays import read_array
from spectral._tokens.census import Census
from spectral._tokens.files import open_tokens, refuse_split
from spectral._tokens.layout import Split
from spectral._tokens.refusals import refuse_sequences_as_tokens
from spectral._tokens.vocabulary import Ids, Reading

TokensLike: TypeAlias = str | os.PathLike[str] | ArrayLike | Sequence[ArrayLike]
"""The path of a token file, one sequence, an array with a sequence a row, or a list of sequences."""

_IN_MEMORY = 2**22  # Bytes. More go to a temporary file.


@dataclass(frozen=True)
class TokenData:
    """Sequences over a vocabulary whose commonest token comes first.

    Attributes:
        description: How the data were read.
        names: Each token's name.
        tokens: How many tokens there are in all.
        sequences: How many unbroken runs of tokens there are.
        notes: What was skipped, pooled or found amiss.
    """

    description: str
    names: list[str]
    tokens: int
    sequences: int
    notes: list[Note]
    _store: IO[bytes]
    _piece_count: int
    _numbering: Ids

    def pieces(self) -> Iterator[Ids]:
        """Yield all tokens in order, as places in `names`. The number `len(names)` stands between sequences."""
        self._store.seek(0)
        for _ in range(self._piece_count):
            yield self._numbering[np.load(self._store)]


@contextmanager
def read_tokens(tokens: TokensLike, split: Split | None = None) -> Iterator[TokenData]:
    """Yield the data, which stay in a temporary file until the block ends. Bad data raise `InputError`."""
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as store:
        census, piece_count = Census(), 0
        with _open(tokens, split) as reading, progress("Reading tokens") as advance:
            for piece in reading.pieces:
                ids = census.take(piece)
                _keep(ids, store)
                piece_count += 1
                advance(len(ids))
        kept = census.choose(reading.vocabulary.names)
        refuse_sequences_as_tokens(reading.vocabulary.names[1:], kept.tokens)
        notes = [*reading.notes, *kept.notes]
        yield TokenData(
            reading.description, kept.names, kept.tokens, census.sequences, notes, store, piece_count, kept.numbering
        )


def _open(tokens: TokensLike, split: Split | None) -> AbstractContextManager[Reading]:
    if split is not None:
        require_choice("split", split, Split)
    if isinstance(tokens, str | os.PathLike):
        return open_tokens(user_path(tokens), split)
    refuse_split(split, "an array")
    return nullcontext(read_array(tokens))


def _keep(ids: Ids, store: IO[bytes]) -> None:
    try:
        np.save(store, ids.astype(np.min_scalar_type(ids.max(initial=0))))
    except OSError as error:
        raise InputError(f"no temporary copy could be written ({error}); set TMPDIR to a folder with room") from None
