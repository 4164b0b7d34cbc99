"""Reading a generalised process: real matrices whose sum T fixes a column, the normaliser tau."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy as sp

from spectral._algebra.exact import fixed_rows, is_rational, long_run_projector, over_field, symbols_in, tidy, to_sympy
from spectral._matrices import rows, shapes
from spectral._matrices.reading import (
    Reading,
    check_symbols,
    estimate_reason,
    exact_reading,
    read_hmm,
    read_matrices,
    sympy_matrix,
)
from spectral._matrices.rows import read_real
from spectral._matrices.shapes import MatricesLike, RowLike
from spectral._matrices.snapping import fixed_columns, snap_generalised, snap_row
from spectral._numbers.writing import short_text
from spectral._numeric.arrays import NEGLIGIBLE
from spectral._support.errors import InputError, described, negative_word
from spectral._support.notes import Note, info
from spectral._support.waiting import progress

Matrices = tuple[sp.ImmutableMatrix, ...]

WORDS_NOT_CHECKED = info("words_not_checked", "With symbols it is not checked that no word's probability is negative.")
_NEARLY = 1e-5  # Numbers that went through single precision and agree this well were meant to be equal.
_MAX_LENGTH = 64
_MAX_PRODUCTS = 1_000_000
_ROUNDING = 1e-4  # The share of a sum's terms by which rounded entries may move it.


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
    with progress("Reading the process"):
        entries, eps, look_typed = read_real(given, rows.MATRICES)
        if eps is not None and not (look_typed and fixed_columns(entries)):
            known = np.array([Fraction(x.p, x.q) for x in last]) if last is not None and is_rational(last) else None
            entries = snap_generalised(entries, eps, known, notes)
        exact = tuple(map(sympy_matrix, entries))
        check_symbols(exact, first, last)
        first, last = _normalised(exact, first, last)
        return with_words_checked(exact_reading(exact, first, last, notes, _has_floats(start)), rounded)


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


def _has_floats(start: RowLike | None) -> bool:
    entries = () if start is None else shapes.as_array(start, "the start", ("row {}",)).flat
    return any(isinstance(entry, float | np.floating) for entry in entries)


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
    if long_run_projector(transition) is None:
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


class _Scaled(NamedTuple):
    """An array times a positive number, which changes the sign of no probability."""

    array: np.ndarray
    scale: int


def _check_words(matrices: Matrices, start: sp.ImmutableMatrix, normaliser: sp.ImmutableMatrix, rounded: bool) -> int:
    """Return the length up to which no word is negative, or raise an `InputError` with a shortest word that is.

    No finite search settles this for all words, so it goes as far as a fixed amount of work allows.
    Rational entries are checked exactly. Those that are `rounded` or irrational get a margin of at most `NEGLIGIBLE`,
    which shrinks with a word's terms: a fixed one would be larger than the probability of any long word.
    """
    exact = not rounded and all(map(is_rational, [*matrices, start, normaliser]))
    steps, first, last = (_scaled(part, exact) for part in (matrices, (start,), (normaliser,)))
    tokens, states, _ = steps.array.shape
    emission = (steps.array @ last.array.ravel()).T
    side_by_side = np.hstack(list(steps.array))

    rows, words = first.array[0], np.zeros((1, 0), dtype=int)
    terms, emission_terms = np.abs(rows), (np.abs(steps.array) @ np.abs(last.array).ravel()).T
    for length in range(1, _MAX_LENGTH + 1):
        probabilities = rows @ emission
        margin = 0 if exact else np.minimum(NEGLIGIBLE, _ROUNDING * terms @ emission_terms)
        for prefix, token in np.argwhere(probabilities < -margin)[:1]:
            scale = first.scale * steps.scale**length * last.scale
            raise negative_word([*words[prefix], token], probabilities[prefix, token] / scale)
        if len(rows) * tokens * states * (states + tokens) > _MAX_PRODUCTS:
            break
        rows = (rows @ side_by_side).reshape(-1, states)
        (kept,) = np.nonzero((rows != 0).any(axis=1))
        rows, words = rows[kept], np.column_stack([words[kept // tokens], kept % tokens])
        if not exact:
            terms = (terms @ np.abs(side_by_side)).reshape(-1, states)[kept]
    return length


def _scaled(matrices: Matrices, exact: bool) -> _Scaled:
    """Return the matrices as one array of Python's integers, which are far faster than fractions, or of floats."""
    entries = np.array([matrix.tolist() for matrix in matrices], dtype=object)
    if not exact:
        return _Scaled(entries.astype(float), 1)
    scale = math.lcm(*(entry.q for entry in entries.flat))
    return _Scaled(np.frompyfunc(lambda entry: entry.p * (scale // entry.q), 1, 1)(entries), scale)
