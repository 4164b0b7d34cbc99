"""The ways to give a hidden Markov model, each read into the same exact, checked form."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import sympy as sp

from spectral._algebra.exact import (
    closed_classes,
    fixed_rows,
    of_fractions,
    over_field,
    possible_moves,
    symbols_in,
    to_floats,
)
from spectral._matrices import rows, shapes
from spectral._matrices.rows import read_rows, read_shares
from spectral._matrices.shapes import MatrixLike, RowLike
from spectral._support.errors import InputError
from spectral._support.notes import Note, info
from spectral._support.waiting import progress

NOT_STATIONARY = info(
    "not_stationary",
    "The start is not stationary. It sets Bayes beliefs, word probabilities and samples. H_min and the "
    "constrained belief are about the long run, so they use the stationary distribution that it tends to.",
)
STARTPROB_UNUSED = info(
    "startprob_unused",
    "The model's startprob_ was not used: it lies one step after our start, and says nothing after a fit to "
    "one sequence. The process starts from its stationary distribution.",
)
_BY_COLUMNS = "Only the columns of the {table} matrix sum to 1, so each column was read as a state's."
_SAME_START = 1e-6  # A start in floats that is relatively this close to pi was meant to be pi.


class FittedModel(Protocol):
    """A fitted hmmlearn model that emits tokens, such as `CategoricalHMM`: its `transmat_` and `emissionprob_`."""

    transmat_: np.ndarray
    emissionprob_: np.ndarray


@dataclass(frozen=True)
class Reading:
    """What a `Process` is made from."""

    matrices: tuple[sp.ImmutableMatrix, ...]
    start: sp.ImmutableMatrix | None
    """None stands for the stationary distribution, where there is only one."""
    notes: list[Note]
    given_array: np.ndarray | None = None
    """The array as it was given, if the order of its axes had to be taken on trust."""
    normaliser: sp.ImmutableMatrix | None = None
    """The column tau of a generalised process. None stands for an HMM."""
    from_file: bool = False
    """Whether numbers came from a file, where nothing shows if they are exact or a fit's."""


def estimate_reason(notes: Iterable[Note]) -> str | None:
    """Return why reading showed the numbers to be estimates, as a clause such as "the floats were rounded"."""
    return next((note.values["reason"] for note in notes if "reason" in note.values), None)


def rounded_to(notes: Iterable[Note]) -> int | None:
    """Return the fewest significant digits that floats were rounded to, if any were."""
    return min(filter(None, (note.values.get("rounded_to") for note in notes)), default=None)


def read_matrices(given: np.ndarray, start: RowLike | None = None, counts: bool = False) -> Reading:
    """Return the model of an array [token, from, to]."""
    shapes.check_matrices(given)
    notes: list[Note] = []
    with progress("Reading the process"):
        reading = _with_start(read_rows(given, rows.MATRICES, counts, notes), start, counts, notes)
    return replace(reading, given_array=None if counts else given.copy())


def read_hmm(transition: MatrixLike, emission: MatrixLike | None, start: RowLike | None, counts: bool) -> Reading:
    """Return the model in which the state that is entered emits. Without `emission`, each state emits its own number.

    The two tables are made exact apart, which keeps whatever structure the transition matrix has.
    """
    moves, notes = shapes.transition_array(transition), list[Note]()
    states = len(moves)
    shapes.check_size(1, states)
    if _is_by_columns(moves):
        moves = moves.T
        notes.append(info("by_columns", _BY_COLUMNS, table="transition"))
        table = None if emission is None else shapes.as_array(emission, "the emission matrix", ("row {}",))
        if table is not None and table.shape[1:] == (states,) and _sums_to_one(table.T):
            emission = table.T  # Whoever gives each state a column in one table does so in the other.
            notes.append(info("by_columns", "So was each column of the emission matrix.", table="emission"))
    emitted = np.eye(states, dtype=int) if emission is None else shapes.emission_array(emission, states)
    shapes.check_size(emitted.shape[1], states)
    with progress("Reading the process"):
        moves = read_rows(moves[None], rows.TRANSITION, counts, notes)[0]
        emitted = read_rows(emitted.T[:, :, None], rows.EMISSION, counts, notes)[:, :, 0]
        entries = np.zeros((len(emitted), states, states), dtype=object)
        for token, state in np.argwhere(emitted != 0):
            entries[token, :, state] = moves[:, state] * emitted[token, state]
        return _with_start(entries, start, counts, notes)


def _is_by_columns(moves: np.ndarray) -> bool:
    """Return whether the columns alone sum to 1.

    Where moves are rare, the rows come close to 1 either way, so their miss is set against the chance of leaving.
    """
    try:
        values = moves.astype(float).clip(0, 2)
    except (TypeError, ValueError, OverflowError):  # Fractions in text and formulas are exact.
        return _sums_to_one(moves.T) and not _sums_to_one(moves)
    by_rows, by_columns = np.abs(values.sum(1) - 1), np.abs(values.sum(0) - 1).max()
    if by_columns >= by_rows.max() or by_rows.max() < 1e-14 or not _sums_to_one(moves.T):
        return False
    leaving = values.sum(1) - values.diagonal()
    return bool((by_rows > leaving / 10 + 100 * by_columns + 1e-14).any()) or not _sums_to_one(moves)


def _sums_to_one(table: np.ndarray) -> bool:
    """Return whether the rows are distributions, as far as their digits show."""
    try:
        read_rows(table.T[:, :, None], rows.EMISSION, False, [])
    except InputError:
        return False
    return True


def is_fitted_model(value: Any) -> bool:
    """Return whether `value` is an hmmlearn model, fitted or not. hmmlearn itself is never imported."""
    return hasattr(value, "transmat_") or hasattr(value, "transmat_prior")


def read_fitted_model(model: Any, start: RowLike | None = None, counts: bool = False) -> Reading:
    """Return the model that hmmlearn has fitted."""
    kind = type(model).__name__
    if not hasattr(model, "transmat_"):
        raise InputError(f"the {kind} has not been fitted; call its fit method first")
    if not hasattr(model, "emissionprob_") or not emits_one_token(getattr(model, "n_trials", None)):
        raise InputError(
            f"this {kind} does not emit one token a step; fit a CategoricalHMM, "
            "or give from_hmm its transmat_ for the hidden chain alone"
        )
    reading = read_hmm(model.transmat_, model.emissionprob_, start, counts)
    return replace(reading, notes=[*reading.notes, STARTPROB_UNUSED]) if start is None else reading


def emits_one_token(n_trials: Any) -> bool:
    """Return whether every step has one trial. Fitting a `MultinomialHMM` stores their number for each step."""
    return n_trials is None or bool(np.all(np.asarray(n_trials, dtype=object) == 1))


def exact_reading(
    matrices: tuple[sp.ImmutableMatrix, ...],
    start: sp.ImmutableMatrix | None,
    normaliser: sp.ImmutableMatrix | None,
    notes: list[Note],
    start_in_floats: bool = False,
) -> Reading:
    """Return the process of exact, normalised matrices, if they are within the limits and its long run is known."""
    check_symbols(matrices, start, normaliser)
    several = _why_several_long_runs(matrices, generalised=normaliser is not None)
    if start is None and several:
        raise InputError(f"{several}, so the stationary distribution is not unique; give a start, which weights them")
    roughly = start_in_floats and not several and not symbols_in(*matrices, start)
    if start is not None and not _is_stationary(start, matrices, roughly):
        return Reading(matrices, start, [*notes, NOT_STATIONARY], normaliser=normaliser)
    return Reading(matrices, start if several else None, notes, normaliser=normaliser)


def check_symbols(matrices: tuple[sp.ImmutableMatrix, ...], *vectors: sp.ImmutableMatrix | None) -> None:
    """Refuse a symbolic process that is past the limits."""
    shapes.check_symbolic_size(matrices[0].rows, len(symbols_in(*matrices, *vectors)))


def _with_start(entries: np.ndarray, start: RowLike | None, counts: bool, notes: list[Note]) -> Reading:
    """Return the HMM of exact entries and a start as it was given."""
    matrices = tuple(sympy_matrix(matrix) for matrix in entries)
    if start is None:
        return exact_reading(matrices, None, None, notes)
    given = shapes.vector_array(start, entries.shape[1], "the start")
    row, how = read_shares(given, rows.START, counts, "The start")
    reading = exact_reading(matrices, sympy_matrix(row), None, notes, start_in_floats=bool(how))
    how = [note for note in how if note.kind != "snapped_shares" and reading.start is not None]
    return replace(reading, notes=[*reading.notes, *how])


def _why_several_long_runs(matrices: tuple[sp.ImmutableMatrix, ...], generalised: bool) -> str | None:
    """Return a clause that says why the long run depends on the start, if it does."""
    if generalised:
        first, *rest = over_field(*matrices)
        return "the eigenvalue 1 has several eigenvectors" if fixed_rows(sum(rest, first)).shape[0] > 1 else None
    classes = closed_classes(possible_moves(matrices))
    return f"states {classes[0]} and {classes[1]} are separate closed classes" if classes[1:] else None


def _is_stationary(start: sp.ImmutableMatrix, matrices: tuple[sp.ImmutableMatrix, ...], roughly: bool) -> bool:
    """Return whether T fixes the start. `roughly` allows for rounding, and needs T to fix one direction only."""
    row, first, *rest = over_field(start, *matrices)
    transition = sum(rest, first)
    if not roughly:
        return bool((row * transition - row).is_zero_matrix)
    given, fixed = to_floats(row)[0], fixed_rows(transition)
    largest = int(np.abs(given).argmax())
    if fixed[:, largest].is_zero_matrix:
        return False
    meant = to_floats(fixed[:, largest].inv() * fixed) * given[largest]
    is_signed = any((to_floats(matrix) < 0).any() for matrix in (first, *rest))  # Then small entries are differences.
    return np.allclose(given, meant, rtol=_SAME_START, atol=10 * _SAME_START * abs(given[largest]) * is_signed)


def sympy_matrix(entries: np.ndarray) -> sp.ImmutableMatrix:
    """Return a table of fractions or expressions as a sympy matrix."""
    if any(isinstance(entry, sp.Expr) for entry in entries.flat):
        return sp.ImmutableMatrix(entries.tolist())
    return of_fractions(entries).to_Matrix().as_immutable()
