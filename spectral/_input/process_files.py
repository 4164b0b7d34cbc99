"""Processes in files: named arrays in `.json`, `.npz` and `.mat`, one array in `.npy`, and a table in text."""

import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from spectral._algebra.exact import symbols_in
from spectral._input.spreadsheets import read_transition_table
from spectral._matrices.reading import STARTPROB_UNUSED, Reading, emits_one_token, estimate_reason, read_array, read_hmm
from spectral._matrices.shapes import MAX_ENTRIES, MAX_SYMBOLS
from spectral._numbers.formulas import MAX_ROOT_DEGREE, is_name, parse_formula, root_degree, symbol_name
from spectral._numbers.reading import is_formula, read_integer
from spectral._process.process import Process, process_of
from spectral._support import Note, info, listing, read_json, stamp, user_path, warning
from spectral._support.errors import InputError, described, quoted

_SPELLINGS = {
    "matrices": ("transition_matrices",),
    "transition": ("transition_matrix", "transmat", "trans", "esttr"),
    "emission": ("emission_matrix", "emissionprob", "emis", "estemit", "obsmat"),
    "start": ("initial_state", "initial"),
    "normaliser": ("normalizer", "normalizing_eigenvector"),
    "generalised": ("generalized",),
    "symbols": (),
    "startprob": (),
    "n_trials": (),
}
"""Each key with its names in simplexity, hmmlearn and MATLAB. Capitals and an underscore at the end do not matter."""
_KEYS = {spelling: key for key, others in _SPELLINGS.items() for spelling in (key, *others)}
_ARRAY_KEYS = ("matrices", "transition", "emission", "start", "normaliser")
_NOT_NUMPY = (ValueError, EOFError, SyntaxError, zipfile.BadZipFile, zlib.error)
_MAX_ARCHIVED_BYTES = 2**26
_MAX_FORMULAS = 1000
_MAX_NAMES = 100
_EXAMPLE = 'as in "symbols": ["a", "b"]'
_LONG_FRACTION = re.compile(r"-?[0-9]{1,4000}/[1-9][0-9]{0,3999}")


def load_process(path: str | os.PathLike[str], *, counts: bool = False, generalised: bool = False) -> Process:
    """Return the process in a file, whose ending gives its format. Its `notes` say how it was read.

    A `.json`, `.npz` or `.mat` file has the key `matrices`, [token][from][to], or else `transition`, [from][to], and
    perhaps `emission`, [state][token]. hmmlearn's and MATLAB's names for those will do too. It may have a `start`, and
    beside `matrices` the keys `generalised` and `normaliser`. A file of one array, such as `.npy`, is the matrices, or
    if it is square, the transition matrix of a Markov chain. So is a table in `.csv`, `.tsv`, `.txt` or `.dat`.
    Entries are numbers, or text such as "1/3" or "sqrt(2)/2". They may use the names that the key `symbols` lists,
    as in "q*(1 - a)". Each becomes a plain `sympy.Symbol`, and text is never evaluated.

    With `counts`, rows may have any scale, and each is divided by its sum. `generalised` stands in for that key.
    """
    file, notes = user_path(path), list[Note]()
    try:
        if file.suffix.lower() not in _READERS:
            raise InputError(f"the name must end in one of {', '.join(SUFFIXES)}")
        reading = _from_keys(_READERS[file.suffix.lower()](file, notes), counts, generalised, notes)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot read {str(path)!r}: {error}") from None
    is_numbers = not symbols_in(*reading.matrices)
    return process_of(replace(reading, notes=[*notes, *reading.notes], from_file=is_numbers), file.name)


def _key(name: str) -> str | None:
    """Return the key that a name in a file stands for."""
    return _KEYS.get(name.lower().removesuffix("_"))


def _from_keys(named: Mapping[str, Any], counts: bool, generalised: bool, notes: list[Note]) -> Reading:
    """Return the model that a file's keys describe, and note those that were not used."""
    if len(named) == 1 and not _key(*named) and isinstance(only := next(iter(named.values())), list | np.ndarray):
        named = {"matrices": only}
    names: dict[str, str] = {}
    for name, value in named.items():
        if (key := _key(name)) and value is not None and names.setdefault(key, name) != name:
            raise InputError(f"it has both {names[key]} and {name}; keep one")
    contents = {key: named[name] for key, name in names.items()}
    contents = _with_formulas_read(contents, _read_symbols(contents.pop("symbols", None)), stored=False)
    if not emits_one_token(contents.pop("n_trials", None)):
        raise InputError("its n_trials is not 1, so it does not emit one token a step")
    start = contents.pop("start", None)
    if contents.pop("startprob", None) is not None and start is None:
        notes.append(STARTPROB_UNUSED)

    is_chain = "matrices" not in contents and "emission" not in contents
    if "matrices" in contents:
        declared = contents.pop("generalised", generalised)
        if isinstance(declared, np.ndarray) and declared.size == 1 and declared.item() in (0, 1):
            declared = bool(declared.item())
        normaliser, rounded = contents.pop("normaliser", None), estimate_reason(notes) is not None
        reading = read_array(contents.pop("matrices"), start, declared, normaliser, counts, rounded)
    elif "transition" in contents:
        reading = read_hmm(contents.pop("transition"), contents.pop("emission", None), start, counts)
    else:
        found = f", only {listing([*map(quoted, named)], 10)}" if named else ""
        raise InputError(f'it has no key "matrices"{found}; give "matrices", or "transition" and "emission"')

    if unused := [quoted(name) for name in named if _key(name) in (None, *contents)]:
        wording = "The keys {keys} were not used." if unused[1:] else "The key {keys} was not used."
        # A misspelt key for the emissions would turn the model into its hidden chain.
        wording += ' Without "emission", the tokens are the states.' * is_chain
        notes.append((warning if is_chain else info)("unused_keys", wording, keys=listing(unused, 10)))
    return reading


def _json(file: Path, notes: list[Note]) -> Mapping[str, Any]:
    document = read_json(file, Decimal)
    if not isinstance(document, dict):
        return {"matrices": document}
    return _without_our_keys(document, notes) if document.get("format") == stamp("process")["format"] else document


def _without_our_keys(document: dict[str, Any], notes: list[Note]) -> Mapping[str, Any]:
    """Return the ordinary keys of a file from `Process.to_json`, whose fractions may be longer than typed ones."""
    if document.get("format_version") != stamp("process")["format_version"]:
        raise InputError("it has a format version that this release does not know; upgrade conic-heads")
    if reason := document.get("inexact"):
        notes.append(warning("estimates", "The numbers are estimates: {reason}.", reason=str(reason)))
    if digits := document.get("rounded_to"):
        digits = read_integer(digits, "rounded_to", 2, 16)
        notes.append(info("stored_digits", "The numbers came from floats of {rounded_to} digits.", rounded_to=digits))

    def exact(value: Any, depth: int = 0) -> Any:
        if isinstance(value, list) and depth < 3:
            return [exact(item, depth + 1) for item in value]
        return sp.Rational(value) if isinstance(value, str) and _LONG_FRACTION.fullmatch(value) else value

    ours = ("format", "format_version", "name", "notes", "inexact", "rounded_to", "assumptions")
    contents = {key: exact(value) for key, value in document.items() if key not in ours}
    symbols = _read_symbols(document.get("symbols"), document.get("assumptions"))
    return _with_formulas_read(contents, symbols, stored=True)


def _npy(file: Path, notes: list[Note]) -> Mapping[str, Any]:
    try:
        return {"matrices": np.lib.format.open_memmap(file, "r")}  # So a huge array is refused without being read.
    except _NOT_NUMPY:
        raise InputError("it is cut short, or is not a numpy array of numbers; write it with numpy.save") from None


def _npz(file: Path, notes: list[Note]) -> Mapping[str, Any]:
    try:
        with zipfile.ZipFile(file) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            wanted = _wanted({name: member.file_size for name, member in members.items()}, _MAX_ARCHIVED_BYTES)
            arrays = {name: np.lib.format.read_array(archive.open(members[name])) for name in wanted}
    except InputError:
        raise
    except _NOT_NUMPY:
        raise InputError("it is cut short, or is not an archive of numbers; write it with numpy.savez") from None
    return dict.fromkeys(members) | arrays


def _wanted(sizes: Mapping[str, int], limit: int) -> list[str]:
    """Return the names of the arrays to load: those that are keys, or the only one."""
    wanted = [name for name in sizes if _key(name) or len(sizes) == 1]
    if large := [name for name in wanted if sizes[name] > limit]:
        raise InputError(f"its {large[0]} is past the limit of {MAX_ENTRIES:,} entries; use fewer states or tokens")
    return wanted


def _mat(file: Path, notes: list[Note]) -> Mapping[str, Any]:
    from scipy import io, sparse

    with file.open("rb") as stream:
        try:
            sizes = {name: math.prod(shape) for name, shape, _ in io.whosmat(stream)}
            wanted = _wanted(sizes, MAX_ENTRIES)
            loaded = io.loadmat(stream, variable_names=wanted)
        except InputError:
            raise
        except Exception:  # For a damaged file, scipy raises errors of nearly every type.
            raise InputError("it is cut short, or is no MATLAB file up to version 7; save it with -v7") from None
    if len(sizes) == 1 and (only := loaded[wanted[0]]).size == 1 and only.dtype.names:  # A struct holds the keys.
        loaded = {name: only[name].item() for name in only.dtype.names}
        sizes, wanted = {}, list(loaded)

    def plain(array: Any) -> Any:
        if sparse.issparse(array):
            return array.toarray()
        return [*map(plain, array.flat)] if array.dtype == object else array  # A cell array is a list.

    return dict.fromkeys(sizes) | {name: plain(loaded[name]) for name in wanted}


def _table(file: Path, notes: list[Note]) -> Mapping[str, Any]:
    return {"transition": read_transition_table(file, notes)}


_READERS: dict[str, Callable[[Path, list[Note]], Mapping[str, Any]]] = {
    ".json": _json,
    ".npy": _npy,
    ".npz": _npz,
    ".mat": _mat,
} | dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), _table)
SUFFIXES = tuple(_READERS)


def _read_symbols(declared: Any, assumptions: Any = None) -> dict[str, sp.Symbol]:
    """Return the symbol of each declared name. `assumptions` lists what is true of some, such as "positive"."""
    names = declared.tolist() if isinstance(declared, np.ndarray) else [] if declared is None else declared
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    if not isinstance(names, list):
        raise InputError(f'"symbols" must be a list of names, {_EXAMPLE}, not {described(names)}')
    if len(names) > _MAX_NAMES:
        raise InputError(f'"symbols" has {len(names):,} names, past the limit of {MAX_SYMBOLS} symbols in a process')
    for name in names:
        if not isinstance(name, str) or not is_name(symbol_name(name)):
            raise InputError(
                f"{described(name)} cannot be a symbol: a name is a letter and then letters, digits or _, {_EXAMPLE}, "
                "and is no function such as sqrt"
            )
    try:
        facts = {symbol_name(name): dict.fromkeys(listed, True) for name, listed in (assumptions or {}).items()}
        return {name: sp.Symbol(name, **facts.get(name, {})) for name in map(symbol_name, names)}
    except (AttributeError, TypeError, ValueError):
        raise InputError('its "assumptions" are not as Process.to_json writes them; remove that key') from None


def _with_formulas_read(contents: Mapping[str, Any], symbols: Mapping[str, sp.Symbol], stored: bool) -> dict[str, Any]:
    """Return a file's contents with each formula in its arrays as sympy. It may use the declared symbols alone."""
    formulas: dict[str, sp.Expr] = {}

    def read(value: Any, place: str, depth: int) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind == "U":
            value = value.tolist()
        if isinstance(value, list) and depth < 3:
            return [read(item, f"{place}[{index}]", depth + 1) for index, item in enumerate(value)]
        if not depth or not is_formula(value):
            return value
        if value not in formulas:
            if len(formulas) == _MAX_FORMULAS:
                raise InputError(f"it is past the limit of {_MAX_FORMULAS:,} different formulas; pool rare tokens")
            try:
                formulas[value] = parse_formula(value, symbols, declared_only=True, stored=stored)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
        return formulas[value]

    result = {key: read(value, key, 0) if key in _ARRAY_KEYS else value for key, value in contents.items()}
    if root_degree(formulas.values()) > MAX_ROOT_DEGREE:
        raise InputError("its entries are past the limit of four square roots, or their equal in other roots")
    return result
