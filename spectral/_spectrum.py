"""The argument that most functions of `conic` and `empirical` share: eigenvalues, or processes."""

import itertools
from collections.abc import Mapping
from typing import Any

from spectral._errors import InputError
from spectral._factored import FactoredProcess
from spectral._families import mess3
from spectral._numbers import split_numbers
from spectral._process import Process

MAX_EIGENVALUES = 256


def read_factors(source: object, q: object = None) -> FactoredProcess:
    """Processes as they are, and eigenvalues as Mess3 factors with fidelity `q`."""
    if isinstance(source, FactoredProcess) and q is None:
        return source
    items = read_items(source)
    if q is not None and any(isinstance(item, Process) for item in items):
        raise InputError("q goes with eigenvalues; a process carries its own")
    fidelity = {} if q is None else {"q": q}
    return FactoredProcess(item if isinstance(item, Process) else mess3(zeta=item, **fidelity) for item in items)


def read_items(source: object) -> list[Any]:
    """The eigenvalues or processes in a list, a string or a factored process, or the one that `source` is."""
    if isinstance(source, FactoredProcess):
        source = source.factors
    elif isinstance(source, str):
        source = split_numbers(source)
    elif isinstance(source, Mapping | bytes):
        raise InputError(f"give a list of eigenvalues or processes, not a {type(source).__name__}")
    try:
        iterator = iter(source)  # type: ignore[call-overload]
    except TypeError:
        return [source]
    items = list(itertools.islice(iterator, MAX_EIGENVALUES + 1))
    if len(items) > MAX_EIGENVALUES:
        count = len(source) if hasattr(source, "__len__") else "more"
        raise InputError(f"the limit is {MAX_EIGENVALUES} eigenvalues, and {count} were given")
    return items
