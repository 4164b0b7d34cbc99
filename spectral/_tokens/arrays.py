"""Tokens in an array, in a list of sequences, or in a .npy file."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral._support.errors import InputError, quoted
from spectral._tokens.vocabulary import BREAK, PIECE, Ids, Reading, Vocabulary

_NOT_TOKENS = "tokens must be a sequence of whole numbers or of strings"
_ENOUGH_ROWS = 100


def read_array(tokens: ArrayLike | Sequence[ArrayLike]) -> Reading:
    """Read one sequence, an array with a sequence a row, or a list of sequences of any lengths."""
    if isinstance(tokens, np.ma.MaskedArray) or getattr(tokens, "dtype", None) == np.dtype(object):
        tokens = np.asanyarray(
            tokens
        ).tolist()  # pandas holds strings and lists as objects. Masked entries become None.
    if isinstance(tokens, list | tuple) and tokens and _as_array(tokens[0]).ndim:
        sequences = [_flat_if_a_column(_as_array(sequence)) for sequence in tokens]
        if any(sequence.ndim != 1 for sequence in sequences):
            raise InputError("each item of a list of sequences must be a flat sequence of tokens")
        if len({len(sequence) for sequence in sequences}) > 1:
            vocabulary = Vocabulary(_name)
            return Reading("a list of sequences", vocabulary, _ragged_pieces(sequences, vocabulary))
        tokens = np.stack(sequences)
    return _read(_as_array(tokens).view, "an array")


def read_npy(path: Path) -> Reading:
    """Read a .npy file. It is mapped anew for each piece, so that what has been read leaves memory."""
    try:
        return _read(lambda: np.load(path, mmap_mode="r"), "a .npy array")
    except InputError:
        raise
    except (ValueError, EOFError):
        raise InputError(
            "this .npy file is cut short, or holds Python objects. Save sequences of unequal lengths as lines of text"
        ) from None


def _as_array(tokens: Any) -> np.ndarray:
    try:
        array = np.asarray(tokens.detach().cpu() if hasattr(tokens, "detach") else tokens)
        if array.dtype == object or (array.dtype.kind == "U" and isinstance(tokens, list | tuple)):
            return _with_missing_values(np.array(tokens, dtype=object))
        return array
    except (ValueError, TypeError):
        raise InputError("tokens must be an array, or a list of sequences") from None


def _with_missing_values(values: np.ndarray) -> np.ndarray:
    """Return Python objects as strings or numbers. None and NaN become "" among strings, and NaN among numbers."""
    missing = "" if any(isinstance(value, str) for value in values.flat) else np.nan
    return np.array(np.where(np.equal(values, np.array(None)) | (values != values), missing, values).tolist())


def _flat_if_a_column(array: np.ndarray) -> np.ndarray:
    """Return a column, which is how hmmlearn holds a sequence, as a flat array."""
    return array[:, 0] if array.shape[1:] == (1,) else array


def _read(load: Callable[[], np.ndarray], kind: str) -> Reading:
    shape = load().shape
    if not shape:
        raise InputError(_NOT_TOKENS)
    if len(shape) > 2:
        raise InputError(f"an array of shape {shape} is not a sequence a row. A process goes with --process")
    vocabulary = Vocabulary(_name)
    if len(shape) == 1 or shape[1] == 1:
        pieces = _pieces(lambda: load().reshape(1, -1), vocabulary)
        return Reading(f"{kind} of shape {shape}: one sequence", vocabulary, pieces)
    if shape[0] >= _ENOUGH_ROWS and _are_one_hot(load()[:_ENOUGH_ROWS, :PIECE]):
        raise InputError("its rows are one-hot codes; give the tokens, which are array.argmax(axis=1)")
    return Reading(f"{kind} of shape {shape}: a sequence a row", vocabulary, _pieces(load, vocabulary))


def _are_one_hot(rows: np.ndarray) -> bool:
    return all(np.count_nonzero(row) == 1 and (row == 1).any() for row in rows)


def _pieces(load: Callable[[], np.ndarray], vocabulary: Vocabulary) -> Iterator[Ids]:
    """Yield several short rows at once, or a long row in parts."""
    rows, length = load().shape
    together = max(1, PIECE // max(1, length))
    for row in range(0, rows, together):
        for start in range(0, length, PIECE):
            ids = _ids(load()[row : row + together, start : start + PIECE], vocabulary)
            if start + PIECE >= length:
                ids = np.column_stack([ids, np.full(len(ids), BREAK)])
            yield ids.ravel()


def _ragged_pieces(sequences: list[np.ndarray], vocabulary: Vocabulary) -> Iterator[Ids]:
    """Yield several short sequences at once, or one long one."""
    sequences = [sequence for sequence in sequences if len(sequence)]
    piece_of = np.cumsum([len(sequence) for sequence in sequences]) // PIECE
    for _, group in itertools.groupby(zip(piece_of, sequences, strict=True), key=lambda pair: pair[0]):
        rows = [sequence for _, sequence in group]
        ids = _ids(np.concatenate(rows), vocabulary)
        yield np.insert(ids, np.cumsum([len(row) for row in rows]), BREAK)


def _ids(values: np.ndarray, vocabulary: Vocabulary) -> Ids:
    if values.dtype.kind not in "biufUS":
        raise InputError(_NOT_TOKENS)
    return vocabulary.of_array(values.ravel()).reshape(values.shape)


def _name(value: float | str | bytes) -> str:
    """Return a value's name. NaN is a missing value."""
    if isinstance(value, str | bytes):
        return value if isinstance(value, str) else value.decode("latin-1")
    if np.isnan(value):
        return ""
    if not float(value).is_integer():
        raise InputError(
            f"{quoted(value)} is not a whole number. Tokens are discrete: sort measurements into bins first"
        )
    return str(int(value))
