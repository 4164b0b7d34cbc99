"""What a user asks to train, checked without loading torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from empirical._settings import Configuration, digest_of
from spectral import InputError
from spectral._numbers import read_integer

MAX_SEEDS = 1000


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
