"""Reasons why a count may not be the one that was expected of a process."""

import itertools
import math
from typing import Any

import numpy as np

from spectral._matrices.reading import read_matrices
from spectral._process.process import Process, Target
from spectral._support.errors import InputError

_AXES = ("token", "from", "to")
_TYPED_MISS, _FLOAT_MISS = 0.05, 1e-4


def other_layouts(process: Process) -> list[tuple[str, Process]]:
    """Return each other process that the given array would be with its axes in another order, after that order.

    It is empty unless the process was given as one array of numbers.

    >>> import spectral
    >>> token_last = spectral.mess3(zeta="-0.5").numeric().matrices.transpose(1, 2, 0)
    >>> layout, meant = other_layouts(Process(token_last))[0]
    >>> layout, meant == spectral.mess3(zeta="-0.5")
    ('[from, to, token]', True)
    """
    given = process._given_array
    if given is None or process.free_symbols:
        return []
    values, found = process._arrays.matrices, dict[Process, str]()
    allowed_miss = _FLOAT_MISS if _is_long_float(given.flat[values.argmax()]) else _TYPED_MISS
    # After [token, from, to], an array with the token last is the most common.
    for order in sorted(itertools.permutations(range(3)), key=lambda order: -order[0]):
        reordered = values.transpose(order)
        if order == (0, 1, 2) or reordered.shape[1] != reordered.shape[2]:
            continue
        if not np.allclose(reordered.sum((0, 2)), 1, atol=allowed_miss):
            continue
        try:
            other = Process(read_matrices(given.transpose(order)), name=process.name)
        except InputError:
            continue
        if other.matrices != process.matrices:
            found.setdefault(other, f"[{', '.join(_AXES[order.index(axis)] for axis in range(3))}]")
    return [(layout, other) for other, layout in found.items()]


def _is_long_float(entry: Any) -> bool:
    """Return whether a float has over five digits. Rounding then explains no miss of a typed table's size."""
    return isinstance(entry, float | np.floating) and not math.isclose(entry, float(f"{entry:.5g}"), rel_tol=2e-7)


def why_no_modes(process: Process, target: Target = "belief") -> str | None:
    """Return a clause that says why the lag curve is empty, if the cause is that some states are left for good.

    >>> import spectral
    >>> why_no_modes(spectral.from_hmm([["0.9", "0.1"], [0, 1]]))
    'state 1 absorbs, and the stationary distribution lies in it'
    """
    lasting = [str(state) for state, weight in enumerate(process.stationary) if weight != 0]
    if process.generalised or len(lasting) == process.state_count:
        return None
    if len(lasting) == 1:
        return f"state {lasting[0]} absorbs, and the stationary distribution lies in it"
    about = "the state" if target == "belief" else "later tokens"
    return (
        f"states {', '.join(lasting)} absorb, the stationary distribution lies in them, "
        f"and there single tokens say nothing about {about}"
    )
