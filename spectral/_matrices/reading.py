"""The ways to give a process, each read into the same exact, checked form.

A generalised process has real matrices whose sum T fixes a column, the normaliser tau.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
import sympy as sp

from spectral._algebra import exact
from spectral._algebra.exact import fixed_rows, is_rational, over_field, symbols_in, tidy, to_floats, to_sympy
from spectral._matrices import rows, shapes
from spectral._matrices.rows import read_real, read_rows, read_shares
from spectral._matrices.shapes import MatricesLike, MatrixLike, RowLike
from spectral._matrices.snapping import fixed_columns, snap_generalised, snap_row
from spectral._numbers.writing import short_text
from spectral._numeric.arrays import NEGLIGIBLE
from spectral._support import Note, info, progress
from spectral._support.errors import InputError, described, negative_word

Matrices = tuple[sp.ImmutableMatrix, ...]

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
WORDS_NOT_CHECKED = info("words_not_checked", "With symbols it is not checked that no word's probability is negative.")

_BY_COLUMNS = "Only the columns of the {table} matrix sum to 1, so each column was read as a state's."
_SAME_START = 1e-6  # A start in floats that is relatively this close to pi was meant to be pi.
_NEARLY = 1e-5  # Numbers that went through single precision and agree this well were meant to be equal.
_MAX_LENGTH = 64
_MAX_PRODUCTS = 1_000_000
_ROUNDING = 1e-4  # The share of a sum's terms by which rounded entries may move it.


class FittedModel(Protocol):
    """A fitted hmmlearn model that emits tokens, such as `CategoricalHMM`: its `transmat_` and `emissionprob_`."""

    transmat_: np.ndarray
    emissionprob_: np.ndarray


@dataclass(frozen=True)
class Reading:
    """What a `Process` is made from."""

    matrices: Matrices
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
        values = np.array(moves.tolist(), dtype=float).clip(0, 2)
    except (TypeError, ValueError, OverflowError):  # Fractions in text and formulas are exact.
        return _sums_to_one(moves.T) and not _sums_to_one(moves)
    by_rows = np.abs(values.sum(1) - 1)
    by_columns = np.abs(values.sum(0) - 1).max()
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
    matrices: Matrices,
    start: sp.ImmutableMatrix | None,
    normaliser: sp.ImmutableMatrix | None,
    notes: list[Note],
    start_in_floats: bool = False,
) -> Reading:
    """Return the process of exact, normalised matrices, if they are within the limits and its long run is known."""
    shapes.check_symbolic_size(matrices[0].rows, len(symbols_in(*matrices, start, normaliser)))
    several = _why_several_long_runs(matrices, generalised=normaliser is not None)
    if start is None and several:
        raise InputError(f"{several}, so the stationary distribution is not unique; give a start, which weights them")
    roughly = start_in_floats and not several and not symbols_in(*matrices, start)
    if start is not None and not _is_stationary(start, matrices, roughly):
        return Reading(matrices, start, [*notes, NOT_STATIONARY], normaliser=normaliser)
    return Reading(matrices, start if several else None, notes, normaliser=normaliser)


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


def _why_several_long_runs(matrices: Matrices, generalised: bool) -> str | None:
    """Return a clause that says why the long run depends on the start, if it does."""
    if generalised:
        first, *rest = over_field(*matrices)
        return "the eigenvalue 1 has several eigenvectors" if fixed_rows(sum(rest, first)).shape[0] > 1 else None
    classes = exact.closed_classes(matrices)
    return f"states {classes[0]} and {classes[1]} are separate closed classes" if classes[1:] else None


def _is_stationary(start: sp.ImmutableMatrix, matrices: Matrices, roughly: bool) -> bool:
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
    return exact.of_fractions(entries).to_Matrix().as_immutable()


def read_array(
    matrices: MatricesLike,
    start: RowLike | None,
    generalised: bool,
    normaliser: RowLike | None,
    counts: bool,
    rounded: bool = False,
) -> Reading:
    """Return the process of an array [token, from, to], which may be known to be `rounded`, or of a square one."""
    if not isinstance(generalised, bool | np.bool_):
        raise InputError(f"generalised must be true or false, not {described(generalised)}")
    if not generalised and normaliser is not None:
        raise InputError("only a generalised process has a normaliser; declare it generalised, or leave that out")
    if generalised and counts:
        raise InputError("the entries of a generalised process are not counts; leave out one of the two")
    given = shapes.as_array(matrices, "the matrices", ("token {}", "token {} from state {}"))
    if generalised:
        return _read_generalised(given, start, normaliser, rounded)
    if given.ndim == 2 and given.shape[0] == given.shape[1]:
        return read_hmm(given, None, start, counts)
    return read_matrices(given, start, counts)


def _read_generalised(given: np.ndarray, start: RowLike | None, normaliser: RowLike | None, rounded: bool) -> Reading:
    shapes.check_matrices(given)
    states, notes = given.shape[1], list[Note]()
    first, last = _read_vector(start, states, "start"), _read_vector(normaliser, states, "normaliser")
    start_entries = () if start is None else shapes.vector_array(start, states, "the start")
    in_floats = any(isinstance(entry, float | np.floating) for entry in start_entries)
    with progress("Reading the process"):
        entries, eps, look_typed = read_real(given, rows.MATRICES)
        if eps is not None and not (look_typed and fixed_columns(entries)):
            known = np.array([Fraction(x.p, x.q) for x in last]) if last is not None and is_rational(last) else None
            entries = snap_generalised(entries, eps, known, notes)
        matrices = tuple(map(sympy_matrix, entries))
        shapes.check_symbolic_size(states, len(symbols_in(*matrices, first, last)))
        first, last = _normalised(matrices, first, last)
        return with_words_checked(exact_reading(matrices, first, last, notes, in_floats), rounded)


def with_words_checked(reading: Reading, rounded: bool = False) -> Reading:
    """Return the reading with a note on how far its words were checked. Refuse it if one is negative."""
    assert reading.normaliser is not None
    if symbols_in(*reading.matrices, reading.start, reading.normaliser):
        return replace(reading, notes=[*reading.notes, WORDS_NOT_CHECKED])
    normaliser, *matrices = over_field(reading.normaliser, *reading.matrices)
    start = reading.start
    if start is None:
        stationary = fixed_rows(sum(matrices[1:], matrices[0]))
        start = to_sympy((stationary * normaliser).inv() * stationary)
    rounded = rounded or estimate_reason(reading.notes) is not None
    length = _check_words(reading.matrices, start, reading.normaliser, rounded)
    if (radius := np.abs(_float_eigenvalues(reading.matrices)).max()) > 1.001:
        raise InputError(f"the matrices' sum has an eigenvalue of modulus {radius:.6g}, so beliefs grow without bound")
    wording = "No word of up to {length} tokens has a negative probability. Longer words were not checked."
    return replace(reading, notes=[*reading.notes, info("words_checked", wording, length=length)])


def _read_vector(vector: RowLike | None, states: int, name: str) -> sp.ImmutableMatrix | None:
    """Return the start or the normaliser as an exact row."""
    if vector is None:
        return None
    table = rows.START._replace(entry=f"entry {{2}} of the {name}")
    written, eps, look_typed = read_real(shapes.vector_array(vector, states, f"the {name}")[None, None], table)
    row = sympy_matrix(written[0] if eps is None or look_typed else snap_row(written.ravel(), eps)[None])
    if row.is_zero_matrix:
        raise InputError(f"the {name} is all 0")
    return row


def _normalised(
    matrices: Matrices, start: sp.ImmutableMatrix | None, given: sp.ImmutableMatrix | None
) -> tuple[sp.ImmutableMatrix | None, sp.ImmutableMatrix]:
    """Return the start and the normaliser, a column, scaled so that their product is 1.

    A normaliser that was not given takes its scale from the start, so that beliefs are in the user's own units.
    """
    normaliser = find_normaliser(matrices, given)
    if start is None:
        return None, normaliser
    (product,) = tidy(start * normaliser)
    if product == 0:
        raise InputError("the start times the normaliser is 0, so no word has a probability; give another start")
    if given is not None or (product.is_number and abs(product - 1) < _NEARLY):
        return tidy(start / product), normaliser
    return start, tidy(normaliser / product)


def find_normaliser(matrices: Matrices, given: sp.ImmutableMatrix | None) -> sp.ImmutableMatrix:
    """Return the column that T fixes: the one given, or else the only one, with 1 as its largest entry."""
    total = sp.ImmutableMatrix(sum(matrices[1:], matrices[0]))
    (transition,) = over_field(total)
    columns = to_sympy(fixed_rows(transition.transpose()))
    if not columns.rows:
        raise InputError(f"the matrices' sum has no eigenvalue 1, so no normaliser{_scaling_advice(matrices)}")
    if exact.long_run_projector(transition) is None:
        raise InputError("the eigenvalue 1 of the matrices' sum is defective, so the process has no long run")
    if given is not None and tidy(total * given.T - given.T).is_zero_matrix:
        return given.T
    if columns.rows > 1 and given is None:
        ones = sp.ImmutableMatrix.ones(total.rows, 1)
        if total * ones == ones and all(entry.is_nonnegative for matrix in matrices for entry in matrix):
            return ones  # An HMM means the same whether or not it is declared generalised.
        raise InputError(
            "the eigenvalue 1 of the matrices' sum repeats, so the normaliser is not unique; "
            "give a normaliser and a start"
        )
    nonzero = [entry for entry in columns if entry != 0]
    largest = nonzero[0] if columns.free_symbols else max(nonzero, key=abs)
    if given is None:
        return tidy(columns.T / largest)
    if columns.rows == 1 and not symbols_in(columns, given):
        meant = tidy(columns * given[list(columns).index(largest)] / largest)
        if max(map(abs, meant - given)) <= _NEARLY * max(map(abs, given)):
            return meant.T
    raise InputError("the matrices' sum T does not fix the normaliser; it must be a column tau with T tau = tau")


def _scaling_advice(matrices: Matrices) -> str:
    if not all(map(is_rational, matrices)):
        return ""
    largest = max(_float_eigenvalues(matrices), key=lambda value: (round(abs(value), 9), value.real))
    if abs(largest - 1) < 0.02:
        return "; the entries look rounded, so give fractions or more digits"
    if largest.imag or largest.real <= 0:
        return ""
    return f"; its largest is {short_text(sp.Rational(f'{largest.real:.6g}'))}, so divide the matrices by that"


def _float_eigenvalues(matrices: Matrices) -> np.ndarray:
    return np.linalg.eigvals(np.array([matrix.tolist() for matrix in matrices], dtype=float).sum(axis=0))


def _check_words(matrices: Matrices, start: sp.ImmutableMatrix, normaliser: sp.ImmutableMatrix, rounded: bool) -> int:
    """Return the length up to which no word is negative, or raise an `InputError` with a shortest word that is.

    No finite search settles this for all words, so it goes as far as a fixed amount of work allows.
    Rational entries are checked exactly. Those that are `rounded` or irrational get a margin of at most `NEGLIGIBLE`,
    which shrinks with a word's terms: a fixed one would be larger than the probability of any long word.
    """
    is_exact = not rounded and all(map(is_rational, [*matrices, start, normaliser]))
    steps, step_scale = _scaled(matrices, is_exact)
    first, first_scale = _scaled((start,), is_exact)
    last, last_scale = _scaled((normaliser,), is_exact)
    tokens, states, _ = steps.shape
    emission = (steps @ last.ravel()).T
    side_by_side = np.hstack(list(steps))

    rows, words = first[0], np.zeros((1, 0), dtype=int)
    terms = np.abs(rows)
    emission_terms = (np.abs(steps) @ np.abs(last).ravel()).T
    for length in range(1, _MAX_LENGTH + 1):
        probabilities = rows @ emission
        margin = 0 if is_exact else np.minimum(NEGLIGIBLE, _ROUNDING * terms @ emission_terms)
        for prefix, token in np.argwhere(probabilities < -margin)[:1]:
            scale = first_scale * step_scale**length * last_scale
            raise negative_word([*words[prefix], token], probabilities[prefix, token] / scale)
        if len(rows) * tokens * states * (states + tokens) > _MAX_PRODUCTS:
            break
        rows = (rows @ side_by_side).reshape(-1, states)
        (kept,) = np.nonzero((rows != 0).any(axis=1))
        rows, words = rows[kept], np.column_stack([words[kept // tokens], kept % tokens])
        if not is_exact:
            terms = (terms @ np.abs(side_by_side)).reshape(-1, states)[kept]
    return length


def _scaled(matrices: Matrices, is_exact: bool) -> tuple[np.ndarray, int]:
    """Return one array and its positive scale: Python's integers, far faster than fractions, or floats."""
    entries = np.array([matrix.tolist() for matrix in matrices], dtype=object)
    if not is_exact:
        return entries.astype(float), 1
    scale = math.lcm(*(entry.q for entry in entries.flat))
    return np.frompyfunc(lambda entry: entry.p * (scale // entry.q), 1, 1)(entries), scale
