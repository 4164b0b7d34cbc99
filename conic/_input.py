"""Whatever `solve` is given, read as the exact eigenvalues of a lag curve."""

import itertools
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

from spectral import FactoredProcess, InputError, LagCurve, Process
from spectral._numbers import read_number, short_text, split_numbers
from spectral._process import require_numbers

MAX_EIGENVALUES = 256


def read_spectrum(source: object, notes: list[str]) -> tuple[Fraction, ...]:
    """One eigenvalue for each coordinate of the lag curve. What was assumed is added to `notes`."""
    items = read_items(source)
    if any(isinstance(item, Process) for item in items):
        if not all(isinstance(item, Process) for item in items):
            raise InputError("give either eigenvalues or processes, not a mixture")
        items = _eigenvalues_of(_curve_of(items, notes))
    elif isinstance(source, LagCurve):
        items = _eigenvalues_of(source)
    elif not items:
        raise InputError("no eigenvalues were given")
    if len(items) > MAX_EIGENVALUES:
        raise _too_many(len(items))
    eigenvalues = tuple(read_number(item, notes) for item in items)
    for zeta in eigenvalues:
        if abs(zeta) > 1:
            raise InputError(f"the eigenvalue {short_text(zeta)} has a modulus above 1, which no stochastic matrix has")
    return eigenvalues


def read_items(source: object) -> list[Any]:
    """The eigenvalues or processes in a list, a string or a factored process, or the one that `source` is."""
    if isinstance(source, FactoredProcess):
        return list(source.factors)
    if isinstance(source, str):
        return list(split_numbers(source))
    if isinstance(source, Mapping | bytes):
        raise InputError(f"give a list of eigenvalues or processes, not a {type(source).__name__}")
    try:
        iterator = iter(source)  # type: ignore[call-overload]
    except TypeError:
        return [source]
    items = list(itertools.islice(iterator, MAX_EIGENVALUES + 1))
    if len(items) > MAX_EIGENVALUES:
        raise _too_many(len(source) if hasattr(source, "__len__") else "more")
    return items


def _curve_of(factors: Iterable[Process], notes: list[str]) -> LagCurve:
    curves = []
    for n, factor in enumerate(factors, start=1):
        require_numbers(factor)
        notes += factor.notes
        curves.append(factor.lag_curve())
        if not curves[-1].start.cols:
            notes.append(
                f"The tokens of factor {n}, {factor.name}, say nothing about its state, "
                "so it needs no head and has no column."
            )
    return LagCurve.direct_sum(curves)


def _eigenvalues_of(curve: LagCurve) -> list[Any]:
    eigenvalues = curve.eigenvalues
    if eigenvalues is None:
        raise InputError("a factor's tokens excite several modes; H_min is solved for one real mode a factor")
    return list(eigenvalues)


def _too_many(count: object) -> InputError:
    return InputError(f"the limit is {MAX_EIGENVALUES} eigenvalues, and {count} were given")
