"""Processes in files: `.json` and `.npz` with named arrays, `.npy` with one, and `.csv` with a Markov chain."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from spectral._input.file_symbols import read_symbols, with_formulas_read
from spectral._input.spreadsheets import read_transition_table
from spectral._matrices.generalised import read_array
from spectral._matrices.reading import Reading, read_hmm
from spectral._matrices.shapes import MAX_ENTRIES
from spectral._numbers.formulas import STORED, TYPED
from spectral._process.process import Process
from spectral._support.about import stamp
from spectral._support.errors import InputError, quoted
from spectral._support.files import read_json, user_path
from spectral._support.notes import InexactNote, Note

_MATRICES_KEYS = ("matrices", "transition_matrices")
_START_KEYS = ("start", "initial_state", "initial")
_GENERALISED_KEYS = ("generalised", "generalized")
_NORMALISER_KEYS = ("normaliser", "normalizer", "normalizing_eigenvector")
_ARRAY_KEYS = (*_MATRICES_KEYS, "transition", "emission", *_START_KEYS, *_NORMALISER_KEYS)
_NOT_NUMPY = (ValueError, EOFError, SyntaxError, zipfile.BadZipFile, zlib.error)
_MAX_ARCHIVED_BYTES = 2**26
_LONG_FRACTION = re.compile(r"-?[0-9]{1,4000}/[1-9][0-9]{0,3999}")


def load_process(path: str | os.PathLike[str], *, counts: bool = False, generalised: bool = False) -> Process:
    """Return the process in a file.

    A `.json` or `.npz` file has the key `matrices`, [token][from][to], or else `transition`, [from][to], and perhaps
    `emission`, [state][token]. It may have a `start`, and beside `matrices` the keys `generalised` and `normaliser`.
    A `.npy` file is the matrices alone, and a `.csv` file is the transition matrix of a Markov chain.
    Entries are numbers, or text such as "1/3" or "sqrt(2)/2". They may use the names that the key `symbols` lists,
    as in "q*(1 - a)". Each becomes a plain `sympy.Symbol`, and text is never evaluated.

    Args:
        path: The file's name, whose ending gives its format.
        counts: Whether the rows are counts, or have any other scale. Each is then divided by its sum.
        generalised: Whether matrices may have any real entries, where the file has no key that says so.

    Returns:
        The process, named after the file. Its `notes` say how floats were read, and which keys were not used.

    Raises:
        InputError: If the file cannot be read, or holds no valid process.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "weather.json")
        ...     _ = file.write_text('{"transition": [[0.9, 0.1], [0.5, 0.5]]}')
        ...     load_process(file).stationary
        Matrix([[5/6, 1/6]])
    """
    file, notes = user_path(path), list[str]()
    try:
        if file.suffix.lower() not in _READERS:
            raise InputError(f"the name must end in one of {', '.join(SUFFIXES)}")
        contents = _READERS[file.suffix.lower()](file, notes)
        return Process(_from_keys(contents, counts, generalised, notes), name=file.name, notes=notes)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot read {str(path)!r}: {error}") from None


def _from_keys(contents: Mapping[str, Any], counts: bool, generalised: bool, notes: list[str]) -> Reading:
    """Return the model that a file's keys describe, and note those that were not used."""
    contents = with_formulas_read(contents, _ARRAY_KEYS, read_symbols(contents.get("symbols")), TYPED)
    start = _one_of(contents, _START_KEYS)
    has_matrices = any(key in contents for key in _MATRICES_KEYS)
    if has_matrices:
        used = [*_MATRICES_KEYS, *_GENERALISED_KEYS, *_NORMALISER_KEYS]
        matrices, declared = _one_of(contents, _MATRICES_KEYS), _one_of(contents, _GENERALISED_KEYS)
        if declared is not None:
            generalised = declared.tolist() if isinstance(declared, np.ndarray) else declared
        normaliser, rounded = _one_of(contents, _NORMALISER_KEYS), any(isinstance(n, InexactNote) for n in notes)
        reading = read_array(matrices, start, generalised, normaliser, counts, rounded)
    elif "transition" in contents:
        used = ["transition", "emission"]
        reading = read_hmm(contents["transition"], contents.get("emission"), start, counts)
    else:
        found = f", only {_listed(list(contents))}" if contents else ""
        raise InputError(f'it has no key "matrices"{found}; give "matrices", or "transition" and "emission"')

    if unused := [key for key in contents if key not in (*used, *_START_KEYS, "symbols")]:
        subject = f"The keys {_listed(unused)} were" if unused[1:] else f"The key {_listed(unused)} was"
        # A misspelt key for the emissions would turn the model into its hidden chain.
        is_chain = not has_matrices and contents.get("emission") is None
        effect = ' Without "emission", the tokens are the states.' if is_chain else ""
        notes.append(Note(f"{subject} not used.{effect}", "warning" if is_chain else "info"))
    return reading


def _one_of(contents: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
    """Return the value of a key that has several spellings, or None if the file lacks it."""
    keys = [key for key in spellings if contents.get(key) is not None]
    if len(keys) > 1:
        raise InputError(f"it has both {keys[0]} and {keys[1]}; keep one")
    return contents[keys[0]] if keys else None


def _listed(keys: list[str]) -> str:
    return ", ".join(map(quoted, keys[:10])) + (f" and {len(keys) - 10} more" if keys[10:] else "")


def _json(file: Path, notes: list[str]) -> Mapping[str, Any]:
    document = read_json(file, Decimal)
    if not isinstance(document, dict):
        return {"matrices": document}
    return _without_our_keys(document, notes) if document.get("format") == stamp("process")["format"] else document


def _without_our_keys(document: dict[str, Any], notes: list[str]) -> Mapping[str, Any]:
    """Return the ordinary keys of a file from `Process.to_json`, whose fractions may be longer than typed ones."""
    if document.get("format_version") != stamp("process")["format_version"]:
        raise InputError("it has a format version that this release does not know; upgrade conic-heads")
    if reason := document.get("inexact"):
        notes.append(InexactNote(f"The numbers are estimates: {reason}.", reason=str(reason)))

    def exact(value: Any, depth: int = 0) -> Any:
        if isinstance(value, list) and depth < 3:
            return [exact(item, depth + 1) for item in value]
        return sp.Rational(value) if isinstance(value, str) and _LONG_FRACTION.fullmatch(value) else value

    ours = ("format", "format_version", "name", "notes", "inexact", "assumptions")
    contents = {key: exact(value) for key, value in document.items() if key not in ours}
    symbols = read_symbols(document.get("symbols"), document.get("assumptions"))
    return with_formulas_read(contents, _ARRAY_KEYS, symbols, STORED)


def _npy(file: Path, notes: list[str]) -> Mapping[str, Any]:
    try:
        return {"matrices": np.lib.format.open_memmap(file, "r")}  # So a huge array is refused without being read.
    except _NOT_NUMPY:
        raise InputError("it is cut short, or is not a numpy array of numbers; write it with numpy.save") from None


def _npz(file: Path, notes: list[str]) -> Mapping[str, Any]:
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            if archive.files == ["arr_0"]:  # This is numpy's name for an array that was given none.
                return {"matrices": _archived(archive, "arr_0")}
            wanted = (*_ARRAY_KEYS, *_GENERALISED_KEYS, "symbols")
            return {key: _archived(archive, key) if key in wanted else None for key in archive.files}
    except InputError:
        raise
    except _NOT_NUMPY:
        raise InputError("it is cut short, or is not an archive of numbers; write it with numpy.savez") from None


def _archived(archive: np.lib.npyio.NpzFile, key: str) -> np.ndarray:
    members = archive.zip.infolist() if archive.zip else []
    sizes = {member.filename.removesuffix(".npy"): member.file_size for member in members}
    if sizes[key] > _MAX_ARCHIVED_BYTES:
        raise InputError(f"its {key} is past the limit of {MAX_ENTRIES:,} entries; use fewer states or tokens")
    return np.asarray(archive[key])


def _csv(file: Path, notes: list[str]) -> Mapping[str, Any]:
    return {"transition": read_transition_table(file, notes)}


_READERS: dict[str, Callable[[Path, list[str]], Mapping[str, Any]]] = {
    ".json": _json,
    ".npy": _npy,
    ".npz": _npz,
    ".csv": _csv,
}
SUFFIXES = tuple(_READERS)
