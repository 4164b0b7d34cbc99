"""Processes in `.json` and `.npy` files."""

import os
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from spectral._matrices.checks import check_shape
from spectral._process.process import Process
from spectral._support.errors import InputError
from spectral._support.files import read_json, user_path

SUFFIXES = (".json", ".npy")


def load_process(path: str | os.PathLike[str]) -> Process:
    """The process in a `.npy` array `[token, from, to]`, or in a JSON file `{"matrices": [token][from][to]}`.

    JSON entries are numbers, or strings such as "1/3". Floats are snapped as a whole, as `Process.notes` says.
    """
    file = user_path(path)
    try:
        if file.suffix.lower() not in SUFFIXES:
            raise InputError(f"the name must end in {' or '.join(SUFFIXES)}")
        return Process(_npy(file) if file.suffix.lower() == ".npy" else _json(file), name=file.name)
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot read {str(path)!r}: {error}") from None


def _json(file: Path) -> Any:
    document = read_json(file, Decimal)
    if isinstance(document, dict) and "matrices" not in document:
        raise InputError('it has no key "matrices"')
    return document["matrices"] if isinstance(document, dict) else document


def _npy(file: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(file, "r")
    except (ValueError, EOFError, SyntaxError):
        raise InputError("it is cut short, or is not a numpy array of numbers") from None
    check_shape(array.shape)
    return np.array(array)
