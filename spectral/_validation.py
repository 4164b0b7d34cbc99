"""The checks that make an array `[token, from, to]` a hidden Markov model."""

from typing import Any

import numpy as np
import sympy as sp

from spectral._algebra import tidy
from spectral._errors import InputError, quoted
from spectral._numbers import read_expression

MAX_STATES = 64


def read_matrices(matrices: Any, notes: list[str]) -> tuple[sp.ImmutableMatrix, ...]:
    """Exact labelled transition matrices, or an `InputError` that names the state at fault."""
    try:
        rows = [[list(row) for row in _rows(matrix)] for matrix in matrices]
    except TypeError:
        raise InputError("the matrices must be three-dimensional: [token, from, to]") from None
    if not rows or not rows[0]:
        raise InputError("a process needs at least one token and one state")
    states = len(rows[0])
    if states > MAX_STATES:
        raise InputError(f"{states} states is past the limit of {MAX_STATES} a factor")
    for token, matrix in enumerate(rows):
        if len(matrix) != states or any(len(row) != states for row in matrix):
            raise InputError(f"the matrix of token {token} is not {states} by {states} ([token, from, to])")
    exact = tuple(
        sp.ImmutableMatrix([[read_expression(entry, notes) for entry in row] for row in matrix]) for matrix in rows
    )
    _check_probabilities(exact)
    return exact


def _rows(matrix: Any) -> Any:
    return matrix.tolist() if isinstance(matrix, sp.MatrixBase) else matrix


def _check_probabilities(matrices: tuple[sp.ImmutableMatrix, ...]) -> None:
    for token, matrix in enumerate(matrices):
        for (source, target), entry in matrix.todok().items():
            if entry.is_negative:
                raise InputError(
                    f"token {token} from state {source} to state {target} has the negative probability {quoted(entry)}"
                )
    transition = tidy(sum(matrices[1:], matrices[0]))
    ones = sp.ones(transition.rows, 1)
    for state, total in enumerate(tidy(transition * ones)):
        if total != 1:
            transposed = tidy(transition.T * ones) == ones
            hint = "the columns do, so the matrices look transposed" if transposed else "layout assumed"
            raise InputError(
                f"the probabilities out of state {state} sum to {quoted(total)}, not 1 ({hint}: [token, from, to])"
            )
    classes = _closed_classes(transition)
    if len(classes) > 1:
        raise InputError(
            f"states {classes[0]} and {classes[1]} are separate closed classes, "
            "so the stationary distribution is not unique"
        )


def _closed_classes(transition: sp.ImmutableMatrix) -> list[list[int]]:
    """The sets of states that reach each other and nothing else."""
    size = transition.rows
    steps = np.array([entry != 0 for entry in transition]).reshape(size, size)
    reach = np.linalg.matrix_power(steps | np.eye(size, dtype=bool), size)
    closed = {tuple(np.flatnonzero(row).tolist()) for i, row in enumerate(reach) if reach[row, i].all()}
    return [list(states) for states in sorted(closed)]
