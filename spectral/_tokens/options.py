"""Token data with the choices of how to read them, from Python and from every command's flags."""

import argparse
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from spectral._input.process_files import load_process
from spectral._support import listing, require_choice, user_path
from spectral._support.errors import InputError, quoted

Split = Literal["words", "characters", "lines"]
Names: TypeAlias = str | int | Sequence[str | int]

_NOT_TOKENS = ("attention_mask", "token_type_ids", "position_ids", "special_tokens_mask")
_MOST_WHOLE_EIGENVALUES = 8
_FRACTION = re.compile(r"\.\d*[1-9]|\d/\d|\w\(|Process")  # No token looks like an eigenvalue, a chance or a process.
_LARGEST_PROCESS_FILE = 2**22  # Bytes.


@dataclass(frozen=True, eq=False)
class Tokens:
    """Token data with the options of `--data`. It can stand wherever a path or an array of tokens can.

    Attributes:
        source: The path of a file. Or one sequence, an array with a sequence a row, or a list of sequences.
        split: What a token of a text file is: "words", "characters" or "lines". By default the file shows it.
        column: The columns of a table, the key of JSON lines, or the array of an .npz that holds the tokens.
        ignore: Values that are no tokens.
        keep: Values that are tokens, though they look like markers or padding.
        dtype: The numpy type of a raw binary file. A .bin file is uint16 by default.

    >>> import conic, spectral
    >>> conic.from_data(spectral.Tokens([0, 0, 1, 1] * 500 + [9, 0], ignore=9), max_lag=2).vocabulary
    ['0', '1']
    """

    source: str | os.PathLike[str] | ArrayLike | Sequence[ArrayLike]
    _: KW_ONLY
    split: Split | None = None
    column: Names = ()
    ignore: Names = ()
    keep: Names = ()
    dtype: str | None = None

    def __post_init__(self) -> None:
        if self.split is not None:
            require_choice("split", self.split, Split)
        if both := set(self._named("ignore")) & set(self._named("keep")):
            raise InputError(f"{min(both)!r} cannot be both ignored and kept")

    @property
    def _path(self) -> Path | None:
        return user_path(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def _is_raw(self) -> bool:
        return self.dtype is not None or str(self._path).lower().endswith(".bin")

    def _choose(self, kind: str, names: list[str]) -> str:
        """Return the one of these arrays or lists that holds the tokens."""
        chosen = self._named("column") or [name for name in names if name not in _NOT_TOKENS]
        if len(chosen := ["input_ids"] if "input_ids" in chosen else chosen) == 1 and chosen[0] in names:
            return chosen[0]
        listed = listing(list(map(quoted, names)), 8) or "none"
        raise InputError(f"its {kind} are {listed}; name the tokens with --column. A process goes with --process")

    def _named(self, option: str) -> list[str]:
        """Return the one name or several of an option. A space is a name, but not one around a name."""
        given = getattr(self, option)
        names = given if np.iterable(given) and not isinstance(given, str) else [] if given is None else [given]
        return [str(name).strip() or str(name) for name in names]

    def _allow(self, kind: str, *options: str) -> None:
        """Refuse any choice of a layout but these, since this kind of data would ignore it."""
        for option, use in (("split", "plain text"), ("column", "named columns"), ("dtype", "a raw binary file")):
            if option not in options and self._named(option):
                raise InputError(f"--{option} is for {use}, and this is {kind}")


TokensLike: TypeAlias = Tokens | str | os.PathLike[str] | ArrayLike | Sequence[ArrayLike]
"""`Tokens`, the path of a token file, one sequence, an array with a sequence a row, or a list of sequences."""


def as_tokens(given: TokensLike) -> Tokens:
    """Return tokens with their options, which for a bare path or array are the defaults."""
    return given if isinstance(given, Tokens) else Tokens(given)


def is_token_data(given: Any) -> bool:
    """Return whether a source is token data, and not a process, its file or eigenvalues."""
    if isinstance(given, str | os.PathLike):
        if not os.path.exists(path := user_path(given)):  # Then it is a mistyped path, or a process's name.
            return "(" not in str(given) and path.suffix[1:].isalpha()
        try:
            return not (path.is_file() and path.stat().st_size < _LARGEST_PROCESS_FILE and load_process(path))
        except InputError:
            return True
    if isinstance(given, Tokens) or (getattr(given, "ndim", False) and "int" in str(getattr(given, "dtype", ""))):
        return True
    entries = list(itertools.islice(_entries(given), 1000))
    is_ragged = isinstance(given, list) and any(isinstance(row, list) and len(row) != len(given) for row in given)
    is_long = len(entries) > _MOST_WHOLE_EIGENVALUES or (is_ragged and not set(entries) <= {"0", "1"})
    return is_long and not any(map(_FRACTION.search, entries))


def _entries(given: Any) -> Iterator[str]:
    if isinstance(given, list | tuple) or getattr(given, "ndim", False):
        for item in given:
            yield from _entries(item)
    else:
        yield str(given.item() if hasattr(given, "item") else given)


def add_data_arguments(source: argparse._ActionsContainer, reading: argparse._ActionsContainer) -> None:
    """Add --data to the first group of flags, and how to read it to the second."""
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    source.add_argument("--data", metavar="FILE", help="tokens: text, CSV, FASTA, FASTQ, JSON lines, .npy, .npz, .bin")
    reading.add_argument("--split", choices=get_args(Split), help="what a token of --data is (default: as it seems)")
    reading.add_argument("--column", metavar="NAME", help="the columns, key or array with the tokens", **several)
    reading.add_argument("--ignore", metavar="TOKEN", help="values that are no tokens", **several)
    reading.add_argument("--keep", metavar="TOKEN", help="tokens that look like markers or padding", **several)
    reading.add_argument("--dtype", metavar="TYPE", help="the type of raw binary tokens (default for .bin: uint16)")


def data_argument(args: argparse.Namespace) -> Tokens | None:
    """Return the tokens that the flags of `add_data_arguments` name, if any."""
    given = {field.name: value for field in fields(Tokens)[1:] if (value := getattr(args, field.name)) is not None}
    if args.data is None and given:
        raise InputError(f"--{next(iter(given))} goes with --data")
    return None if args.data is None else Tokens(args.data, **given)
