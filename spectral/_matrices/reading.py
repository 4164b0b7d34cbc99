"""The ways to give a hidden Markov model, each read into the same exact, checked form."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import over_field, stationary_row, symbols_in, to_floats
from spectral._matrices import shapes, tables
from spectral._matrices.graph import closed_classes
from spectral._matrices.rows import read_rows
from spectral._matrices.shapes import MatricesLike, MatrixLike, RowLike
from spectral._support.errors import InputError
from spectral._support.notes import InexactNote, Note
from spectral._support.waiting import progress

MAX_SYMBOLIC_STATES = 6
MAX_SYMBOLS = 4
_SAME_START = 1e-6  # A start in floats that is relatively this close to pi was meant to be pi.


class FittedModel(Protocol):
    """A fitted hmmlearn model that emits tokens, such as `CategoricalHMM`."""

    transmat_: np.ndarray
    emissionprob_: np.ndarray


@dataclass(frozen=True)
class Reading:
    """What a `Process` is made from."""

    matrices: tuple[sp.ImmutableMatrix, ...]
    start: sp.ImmutableMatrix | None
    """None stands for the stationary distribution."""
    notes: list[str]
    given_array: np.ndarray | None = None
    """The array as it was given, if the order of its axes had to be taken on trust."""


def read_matrices(matrices: MatricesLike, start: RowLike | None = None, counts: bool = False) -> Reading:
    """Return the model of an array [token, from, to]."""
    given, notes = shapes.matrices_array(matrices), list[str]()
    with progress("Reading the process"):
        entries = read_rows(given, tables.MATRICES, counts, notes)
        exact, first = _checked(entries, start, counts, notes)
    return Reading(exact, first, notes, None if counts else given.copy())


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
        exact, first = _checked(entries, start, counts, notes)
    return Reading(exact, first, notes)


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


def _checked(
    entries: np.ndarray, start: RowLike | None, counts: bool, notes: list[str]
) -> tuple[tuple[sp.ImmutableMatrix, ...], sp.ImmutableMatrix | None]:
    """Return the matrices and the start in sympy, if they are within the limits and have one long run."""
    states = entries.shape[1]
    matrices = tuple(_sympy_matrix(matrix) for matrix in entries)
    start_notes: list[str] = []
    first = None
    if start is not None:
        row = shapes.start_array(start, states)[None, None]
        first = _sympy_matrix(read_rows(row, tables.START, counts, start_notes)[0])

    symbols = symbols_in(*matrices, first)
    if symbols and (states > MAX_SYMBOLIC_STATES or len(symbols) > MAX_SYMBOLS):
        raise InputError(
            f"a symbolic process is limited to {MAX_SYMBOLIC_STATES} states and {MAX_SYMBOLS} symbols; give numbers"
        )
    classes = closed_classes((entries != 0).any(axis=0))
    if len(classes) > 1:
        raise InputError(
            f"states {classes[0]} and {classes[1]} are separate closed classes, so the stationary distribution is not "
            "unique; give one class at a time, or add a move between them"
        )
    if first is None or _is_stationary(first, matrices, in_floats=bool(start_notes) and not symbols):
        return matrices, None
    # A rounded start leaves the count exact, so its notes are no warnings.
    notes += [Note(f"The start: {note}", "info") for note in start_notes if isinstance(note, InexactNote)]
    notes.append(
        "The start is not stationary. It sets Bayes beliefs, word probabilities and samples. H_min and the "
        "constrained belief are about the long run, so they use the stationary distribution."
    )
    return matrices, first


def _is_stationary(start: sp.ImmutableMatrix, matrices: tuple[sp.ImmutableMatrix, ...], in_floats: bool) -> bool:
    row, first, *rest = over_field(start, *matrices)
    transition = sum(rest, first)
    if in_floats:
        return np.allclose(to_floats(row), to_floats(stationary_row(transition)), rtol=_SAME_START, atol=0)
    return bool((row * transition - row).is_zero_matrix)


def _sympy_matrix(entries: np.ndarray) -> sp.ImmutableMatrix:
    if any(isinstance(entry, sp.Expr) for entry in entries.flat):
        return sp.ImmutableMatrix(entries.tolist())
    rationals = [sp.QQ(entry.numerator, entry.denominator) for entry in entries.flat]  # The fast way into sympy.
    return DomainMatrix.from_list_flat(rationals, entries.shape, sp.QQ).to_Matrix().as_immutable()
