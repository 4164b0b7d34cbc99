"""The argument that most functions of `conic` and `empirical` share: eigenvalues, or processes."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sized
from typing import Any, TypeAlias

import numpy as np

from spectral._input.process_files import load_process
from spectral._input.process_names import names_a_process, read_process
from spectral._matrices.reading import FittedModel, is_fitted_model
from spectral._matrices.shapes import MatricesLike, plain_array
from spectral._numbers.reading import NumberLike, is_formula, read_expression, read_number, split_numbers
from spectral._process.factored import FactoredProcess
from spectral._process.families import mess3
from spectral._process.lag_curve import LagCurve
from spectral._process.process import Process, one_process
from spectral._support.errors import InputError

MAX_EIGENVALUES = 256

_OneProcess: TypeAlias = Process | str | os.PathLike[str] | MatricesLike | FittedModel

ProcessLike: TypeAlias = FactoredProcess | _OneProcess | Iterable[_OneProcess] | NumberLike | Iterable[NumberLike]
"""One or more independent factors.

Each is a `Process`, a name such as "mess3(0.1, 0.6)", a file, an array [token, from, to], a fitted hmmlearn model, or a
number, which stands for the Mess3 process with that eigenvalue.
"""

SpectrumLike: TypeAlias = ProcessLike | LagCurve | complex | Iterable[complex]
"""What heads are counted for: processes, a lag curve, or eigenvalues, which may be complex."""


def read_factors(source: ProcessLike, q: NumberLike | None = None) -> FactoredProcess:
    """Return processes as they are, and eigenvalues as Mess3 factors with fidelity `q`."""
    if isinstance(source, FactoredProcess) and q is None:
        return source
    items = read_items(source)
    if q is not None and any(isinstance(item, Process) for item in items):
        raise InputError("q goes with eigenvalues; a process carries its own")
    for text in filter(is_formula, items):
        if not read_expression(text, []).free_symbols:
            read_number(text, [])  # It refuses the text: in a list of eigenvalues, "0.7-0.5" has lost a space.
    fidelity = {} if q is None else {"q": q}
    return FactoredProcess(item if isinstance(item, Process) else mess3(zeta=item, **fidelity) for item in items)


def read_items(source: SpectrumLike) -> list[Any]:
    """Return the eigenvalues or processes in a list, a string or a factored process, or the one that `source` is."""
    if isinstance(single := _as_process(source), Process):
        return [single]
    if isinstance(source, Mapping | bytes):
        raise InputError(f"give a list of eigenvalues or processes, not a {type(source).__name__}")
    listed: Any = source
    if isinstance(source, FactoredProcess):
        listed = source.factors
    elif isinstance(source, str):
        listed = split_numbers(source)
    elif hasattr(source, "detach"):
        listed = plain_array(source)[()]
    if not np.iterable(listed):
        return [listed]
    items = list(itertools.islice(listed, MAX_EIGENVALUES + 1))
    if len(items) > MAX_EIGENVALUES:
        count = len(listed) if isinstance(listed, Sized) else "more"
        raise InputError(f"the limit is {MAX_EIGENVALUES} eigenvalues, and {count} were given")
    if items and _depth(items[0]) == 1:
        raise InputError(
            "a matrix is neither eigenvalues nor a process, which needs one matrix for each token; "
            "give a transition matrix to spectral.from_hmm"
        )
    return [_as_process(item) for item in items]


def _as_process(item: Any) -> Any:
    """Return a process if the item is a name, a file or an array [token, from, to], and else the item."""
    if isinstance(item, os.PathLike):
        return load_process(item)
    if isinstance(item, str):
        return read_process(item) if names_a_process(item) else item
    if is_fitted_model(item):
        return one_process(item)
    return Process(item) if _depth(item) == 3 else item


def _depth(item: Any) -> int:
    if hasattr(item, "shape"):
        return len(item.shape)
    return 1 + _depth(item[0]) if isinstance(item, list | tuple) and item else 0
