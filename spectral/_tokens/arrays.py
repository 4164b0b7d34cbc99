"""Tokens in an array or in a list of sequences, in memory or in a file."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from spectral._support.errors import InputError, quoted
from spectral._tokens.store import END, PIECE, Ids, Reading, Vocabulary, batches

_NOT_TOKENS = "tokens must be a sequence of whole numbers or of strings, or a list of such sequences"
_ENOUGH_ROWS = 100


def read_array(tokens: Any) -> Reading:
    """Read one sequence, an array with a sequence a row, or a list of sequences of any lengths."""
    if isinstance(tokens, np.ma.MaskedArray) or getattr(tokens, "dtype", None) == np.dtype(object):
        tokens = np.asanyarray(tokens).tolist()  # pandas holds lists as objects. Masked entries become None.
    if isinstance(tokens, list | tuple) and tokens and _as_array(tokens[0]).ndim:
        tokens = list(map(_as_array, tokens))
        if len({sequence.shape for sequence in tokens}) > 1:
            return read_sequences(tokens, "a list of sequences")
    return read_mapped(_as_array(tokens).view, "an array")


def read_sequences(sequences: Iterable[Any], description: str) -> Reading:
    """Read sequences of any lengths, as they come. One may be a column, which is how hmmlearn holds it."""
    vocabulary = Vocabulary(_name)

    def pieces() -> Iterator[Ids]:
        for rows in batches(map(_flat, sequences)):
            ids = vocabulary.of_array(np.concatenate(list(filter(len, rows)) or [[]]))
            yield np.insert(ids, np.cumsum(list(map(len, rows))), END)

    return Reading(description, vocabulary.names, pieces())


def read_mapped(load: Callable[[], np.ndarray], kind: str) -> Reading:
    """Read the array that `load` returns. A file is mapped anew for each piece, so that what was read leaves memory."""
    shape = load().shape
    *others, rows, length = 1, 1, *(size for size in shape if size != 1)
    if not shape or len(others) > 2:
        raise InputError(f"an array of shape {shape} is not a sequence a row. A process goes with --process")
    if rows >= _ENOUGH_ROWS and all(np.count_nonzero(row) == 1 and (row == 1).any() for row in load()[:_ENOUGH_ROWS]):
        raise InputError("its rows are one-hot codes; give the tokens, which are array.argmax(axis=1)")
    vocabulary, together = Vocabulary(_name), max(1, PIECE // max(1, length))

    def pieces() -> Iterator[Ids]:
        for row in range(0, rows, together):
            for start in range(0, length, PIECE):
                values = load().reshape(rows, length)[row : row + together, start : start + PIECE]
                ids = vocabulary.of_array(values.ravel()).reshape(values.shape)
                ends_row = start + PIECE >= length
                yield np.pad(ids, ((0, 0), (0, int(ends_row))), constant_values=END).ravel()

    layout = "one sequence" if rows == 1 else "a sequence a row"
    return Reading(f"{kind} of shape {shape}: {layout}", vocabulary.names, pieces())


def _as_array(tokens: Any) -> np.ndarray:
    """Return strings or numbers. None and NaN become "" among strings, and NaN among numbers."""
    try:
        array = np.asarray(tokens.detach().cpu() if hasattr(tokens, "detach") else tokens)
        if array.dtype == object or (array.dtype.kind == "U" and isinstance(tokens, list | tuple)):
            values = np.array(tokens, dtype=object)
            missing = "" if any(isinstance(value, str) for value in values.flat) else np.nan
            is_missing = np.equal(values, np.array(None)) | (values != values)
            array = np.array(np.where(is_missing, missing, values).tolist())
    except (ValueError, TypeError):
        raise InputError(_NOT_TOKENS) from None
    if array.dtype.kind not in "biufUS":
        raise InputError(_NOT_TOKENS)
    return array


def _flat(sequence: Any) -> np.ndarray:
    if (array := _as_array(sequence)).size not in array.shape:
        raise InputError(_NOT_TOKENS)
    return array.ravel()


def _name(value: float | str | bytes) -> str:
    """Return a value's name. NaN is a missing value."""
    if isinstance(value, str | bytes):
        return value if isinstance(value, str) else value.decode("latin-1")
    if not isinstance(value, int | float) or not (np.isnan(value) or float(value).is_integer()):
        raise InputError(f"{quoted(value)} is not a whole number. Tokens are discrete: sort measurements into bins")
    return "" if np.isnan(value) else str(int(value))
