"""The ways to give a hidden Markov model, each read into the same exact, checked form."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import over_field, symbols_in, to_floats
from spectral._algebra.long_run import fixed_rows
from spectral._matrices import shapes, tables
from spectral._matrices.graph import closed_classes, possible_moves
from spectral._matrices.rows import read_rows
from spectral._matrices.shapes import MatricesLike, MatrixLike, RowLike
from spectral._support.errors import InputError
from spectral._support.notes import InexactNote, Note
from spectral._support.waiting import progress

NOT_STATIONARY = (
    "The start is not stationary. It sets Bayes beliefs, word probabilities and samples. H_min and the "
    "constrained belief are about the long run, so they use the stationary distribution that it tends to."
)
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
    notes: list[str]
    given_array: np.ndarray | None = None
    """The array as it was given, if the order of its axes had to be taken on trust."""
    normaliser: sp.ImmutableMatrix | None = None
    """The column tau of a generalised process. None stands for an HMM."""


def read_matrices(matrices: MatricesLike, start: RowLike | None = None, counts: bool = False) -> Reading:
    """Return the model of an array [token, from, to]."""
    given, notes = shapes.matrices_array(matrices), list[str]()
    with progress("Reading the process"):
        entries = read_rows(given, tables.MATRICES, counts, notes)
        reading = _with_start(entries, start, counts, notes)
    return replace(reading, given_array=None if counts else given.copy())


def read_hmm(transition: MatrixLike, emission: MatrixLike | None, start: RowLike | None, counts: bool) -> Reading:
    """Return the model in which the state that is entered emits. Without `emission`, each state emits its own number.

    The two tables are made exact apart, which keeps whatever structure the transition matrix has.
    """
    moves = shapes.transition_array(transition)
    states, notes = len(moves), list[str]()
    emitted = np.eye(states, dtype=int) if emission is None else shapes.emission_array(emission, states)
    shapes.check_size(emitted.shape[1], states)
    with progress("Reading the process"):
        moves = read_rows(moves[None], tables.TRANSITION, counts, notes)[0]
        emitted = read_rows(emitted.T[:, :, None], tables.EMISSION, counts, notes)[:, :, 0]
        entries = np.zeros((len(emitted), states, states), dtype=object)
        for token, state in np.argwhere(emitted != 0):
            entries[token, :, state] = moves[:, state] * emitted[token, state]
        return _with_start(entries, start, counts, notes)


def is_fitted_model(value: Any) -> bool:
    """Return whether `value` is an hmmlearn model, fitted or not. hmmlearn itself is never imported."""
    return hasattr(value, "transmat_") or hasattr(value, "transmat_prior")


def read_fitted_model(model: Any, start: RowLike | None = None, counts: bool = False) -> Reading:
    """Return the model that hmmlearn has fitted."""
    kind = type(model).__name__
    if not hasattr(model, "transmat_"):
        raise InputError(f"the {kind} has not been fitted; call its fit method first")
    if not hasattr(model, "emissionprob_") or np.any(np.not_equal(getattr(model, "n_trials", None) or 1, 1)):
        raise InputError(
            f"this {kind} does not emit one token a step; fit a CategoricalHMM, "
            "or give from_hmm its transmat_ for the hidden chain alone"
        )
    reading = read_hmm(model.transmat_, model.emissionprob_, start, counts)
    if start is None:
        reading.notes.append(
            "The model's startprob_ was not used: it lies one step after our start, and says nothing after a fit to "
            "one sequence. The process starts from its stationary distribution."
        )
    return reading


def exact_reading(
    matrices: tuple[sp.ImmutableMatrix, ...],
    start: sp.ImmutableMatrix | None,
    normaliser: sp.ImmutableMatrix | None,
    notes: list[str],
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


def _with_start(entries: np.ndarray, start: RowLike | None, counts: bool, notes: list[str]) -> Reading:
    """Return the HMM of exact entries and a start as it was given."""
    matrices = tuple(sympy_matrix(matrix) for matrix in entries)
    if start is None:
        return exact_reading(matrices, None, None, notes)
    start_notes: list[str] = []
    row = shapes.vector_array(start, entries.shape[1], "the start")[None, None]
    first = sympy_matrix(read_rows(row, tables.START, counts, start_notes)[0])
    reading = exact_reading(matrices, first, None, notes, start_in_floats=bool(start_notes))
    if reading.start is not None:  # A rounded start leaves the matrices exact, so its notes are no warnings.
        reading.notes.extend(Note(f"The start: {n}", "info") for n in start_notes if isinstance(n, InexactNote))
    return reading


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
    rationals = [sp.QQ(entry.numerator, entry.denominator) for entry in entries.flat]  # The fast way into sympy.
    return DomainMatrix.from_list_flat(rationals, entries.shape, sp.QQ).to_Matrix().as_immutable()
