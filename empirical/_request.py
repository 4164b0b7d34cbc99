"""What a user asks to train, checked without loading torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from conic._question import read_items
from empirical._settings import Configuration, digest_of
from spectral import FactoredProcess, InputError, Process, mess3
from spectral._numbers import read_integer

MAX_SEEDS = 1000


def read_factors(source: object, q: object = None) -> FactoredProcess:
    """Processes as they are, and eigenvalues as Mess3 factors with fidelity `q`."""
    if isinstance(source, FactoredProcess) and q is None:
        return source
    items = read_items(source)
    if q is not None and any(isinstance(item, Process) for item in items):
        raise InputError("q goes with eigenvalues; a process carries its own")
    fidelity = {} if q is None else {"q": q}
    return FactoredProcess(item if isinstance(item, Process) else mess3(zeta=item, **fidelity) for item in items)


def read_heads(heads: Any, width: int) -> list[int]:
    """Distinct head counts, in order. A head needs at least one dimension of the width."""
    counts = sorted({read_integer(h, "heads", 1, 10**6) for h in (heads if isinstance(heads, Iterable) else [heads])})
    if not counts:
        raise InputError("no head counts were given")
    if counts[-1] > width:
        raise InputError(f"{counts[-1]} heads do not fit in a width of {width}")
    return counts


def default_folder(configurations: Sequence[Configuration]) -> Path:
    """A name that the same request always gets, however it is spelt, so that a repeated command resumes."""
    return Path("runs") / f"{configurations[0].settings.preset}-{digest_of(configurations)}"
