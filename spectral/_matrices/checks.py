"""The checks that make an array `[token, from, to]` a hidden Markov model."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from spectral._algebra.exact import tidy
from spectral._matrices.snapping import snap
from spectral._numbers.reading import NumberLike, read_expression
from spectral._support.errors import InputError, quoted

MatricesLike: TypeAlias = np.ndarray | Sequence[np.ndarray | sp.MatrixBase | Sequence[Sequence[NumberLike]]]

MAX_STATES = 64
MAX_ENTRIES = 200_000
MAX_SYMBOLIC_STATES = 6
MAX_SYMBOLS = 4
_ROW_SUM_TOLERANCE = 2e-5  # Floats may have been printed to six decimals.
_LAYOUT = "[token, from, to]"


def read_matrices(matrices: Any, notes: list[str]) -> tuple[sp.ImmutableMatrix, ...]:
    """Exact labelled transition matrices, or an `InputError` that names the state at fault."""
    array = _as_array(matrices)
    floats = [x for x in array.flat if isinstance(x, float | np.floating | Decimal)]
    if floats and not any(isinstance(x, sp.Basic) and x.free_symbols for x in array.flat):
        array = _snapped(array, floats, notes)
    entries = np.empty(array.shape, dtype=object)
    for index, entry in np.ndenumerate(array):
        entries[index] = _entry(entry, index, notes)
    exact = tuple(sp.ImmutableMatrix(matrix.tolist()) for matrix in entries)

    symbols = set().union(*(matrix.free_symbols for matrix in exact))
    if symbols and (array.shape[1] > MAX_SYMBOLIC_STATES or len(symbols) > MAX_SYMBOLS):
        raise InputError(
            f"a symbolic process is limited to {MAX_SYMBOLIC_STATES} states and {MAX_SYMBOLS} symbols; give numbers"
        )
    transition = tidy(sum(exact[1:], exact[0]))
    ones = sp.ones(transition.rows, 1)
    rows, columns = (list(tidy(matrix * ones)) for matrix in (transition, transition.T))
    _check_sums(rows, [total == 1 for total in rows], all(total == 1 for total in columns))
    classes = _closed_classes(transition)
    if len(classes) > 1:
        raise InputError(
            f"states {classes[0]} and {classes[1]} are separate closed classes, "
            "so the stationary distribution is not unique"
        )
    return exact


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 3:
        raise InputError(f"the matrices must be three-dimensional, {_LAYOUT}, and these have the shape {shape}")
    tokens, states, targets = shape
    if not tokens * states:
        raise InputError("a process needs at least one token and one state")
    if states != targets:
        raise InputError(f"each matrix is {states} by {targets}, not square (layout assumed: {_LAYOUT})")
    if states > MAX_STATES:
        raise InputError(f"{states} states is past the limit of {MAX_STATES} a factor")
    if tokens * states**2 > MAX_ENTRIES:
        raise InputError(f"{tokens * states**2:,} entries is past the limit of {MAX_ENTRIES:,} a factor")


def _as_array(matrices: Any) -> np.ndarray:
    """The entries as they were given, in an array of objects whose shape has been checked."""
    if hasattr(matrices, "__array__"):
        numeric = np.asarray(matrices)
        check_shape(numeric.shape)
        return np.fromiter(numeric.flat, dtype=object).reshape(numeric.shape)
    nested = [[_listed(row) for row in _listed(matrix)] for matrix in _listed(matrices)]
    states = len(nested[0]) if nested else 0
    if len({(len(matrix), len(row)) for matrix in nested for row in matrix or [[]]}) > 1:
        for token, matrix in enumerate(nested):
            if len(matrix) != states:
                raise InputError(f"the matrices are ragged: token {token} has {len(matrix)} states, not {states}")
            for state, row in enumerate(matrix):
                if len(row) != states:
                    raise InputError(
                        f"the matrices are ragged: token {token} from state {state} has length {len(row)}, not {states}"
                    )
    shape = (len(nested), states, len(nested[0][0]) if states else 0)
    check_shape(shape)
    return np.fromiter((x for matrix in nested for row in matrix for x in row), dtype=object).reshape(shape)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, sp.MatrixBase):
        return list(value.tolist())
    if isinstance(value, str | dict) or not np.iterable(value):
        raise InputError(f"the matrices must be three-dimensional, {_LAYOUT}, but {quoted(value)} is not a list")
    return list(value)


def _entry(value: object, index: tuple[int, ...], notes: list[str]) -> sp.Expr:
    place = "token {} from state {} to state {}".format(*index)
    try:
        entry = read_expression(value, notes)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if entry.is_negative:
        raise InputError(f"{place} has the negative probability {quoted(value)}")
    return entry


def _snapped(array: np.ndarray, floats: list[Any], notes: list[str]) -> np.ndarray:
    """Decimals whose rows sum to 1 as they are written stay as they are. Anything else is snapped as a whole."""
    eps = max(float(np.finfo(kind if issubclass(kind, np.floating) else float).eps) for kind in set(map(type, floats)))
    values = np.empty(array.shape)
    for index, entry in np.ndenumerate(array):
        rounded = isinstance(entry, float | np.floating | Decimal) and -eps <= float(entry) < np.inf
        values[index] = max(0, float(entry)) if rounded else _entry(entry, index, [])
    tolerance = max(_ROW_SUM_TOLERANCE, 4 * eps)
    rows, columns = values.sum((0, 2)), values.sum((0, 1))
    _check_sums([f"{x:.6g}" for x in rows], list(np.abs(rows - 1) < tolerance), (np.abs(columns - 1) < tolerance).all())

    digits = max(len(Decimal(str(x)).as_tuple().digits) for x in floats)
    if (digits <= -np.log10(eps) - 3 or digits > 20) and all(x >= 0 for x in floats):
        written = np.empty(array.shape, dtype=object)
        for index, entry in np.ndenumerate(array):
            written[index] = _entry(str(entry), index, [])
        if (written.sum((0, 2)) == 1).all():
            return written
    matrices, note = snap(values, eps)
    notes.append(note)
    return np.array(matrices, dtype=object)


def _check_sums(totals: list[Any], correct: list[bool], columns_sum_to_one: object) -> None:
    if not all(correct):
        state = correct.index(False)
        hint = "the columns do, so the matrices look transposed; use" if columns_sum_to_one else "layout assumed:"
        raise InputError(
            f"the probabilities out of state {state} sum to {quoted(totals[state])}, not 1 ({hint} {_LAYOUT})"
        )


def _closed_classes(transition: sp.ImmutableMatrix) -> list[list[int]]:
    """The sets of states that reach each other and nothing else."""
    size = transition.rows
    steps = np.array([entry != 0 for entry in transition]).reshape(size, size)
    reach = np.linalg.matrix_power(steps | np.eye(size, dtype=bool), size)
    closed = {tuple(np.flatnonzero(row).tolist()) for i, row in enumerate(reach) if reach[row, i].all()}
    return [list(states) for states in sorted(closed)]
