"""From a table as someone gave it to exact probabilities whose rows sum to 1, with a note on what that took.

Arrays here have the row on their middle axis. An exact entry is a fraction, or else a sympy expression.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, NoReturn

import numpy as np
import sympy as sp
from sympy.simplify.fu import TR5

from spectral._algebra.exact import tidy
from spectral._matrices.shapes import LAYOUT, check_symbolic_size
from spectral._matrices.snapping import snap_hmm
from spectral._numbers.reading import is_formula, read_expression, read_number
from spectral._numbers.writing import MAX_DIGITS
from spectral._support import Note, info, warning
from spectral._support.errors import InputError, quoted

_FLOAT_TYPES = (float, np.floating, Decimal)
_DECIMAL_TEXT = re.compile(r"\s*[+-]?(\d*\.\d+|\d+\.?(?=e))(e[+-]?\d{1,3})?\s*", re.ASCII | re.IGNORECASE)
_SNAPPED_MISS = 2e-5  # Rows that miss 1 by less have enough digits to show the fractions behind them.
_MORE_THAN_A_FLOAT = 20
_FEWEST_DECIMALS = 2  # Someone who writes 0.3 and 0.6 means those numbers, and has left something out.


class Names(NamedTuple):
    """How a message speaks of one of the tables that make up a process."""

    entry: str
    """An entry's name, to be filled in with its three indices."""
    row: str
    """A row's name, to be filled in with its index."""
    advice: str
    """What to add about a row that does not sum to 1."""
    advice_by_axis: Mapping[int, str]
    """What to add instead if the sums are 1 with another axis as the row."""
    if_negative: str = ""
    """What to add about a negative entry."""


_SCALE = "correct the row, or pass --counts (in Python, counts=True) to divide each row by its sum"

MATRICES = Names(
    "token {0} from state {1} to state {2}",
    "the probabilities out of state {}",
    f" (layout assumed: {LAYOUT}); {_SCALE}",
    {
        2: f" (the columns do, so the matrices look transposed; use {LAYOUT})",
        0: f" (they do if the first axis is the state that is left; reorder the axes to {LAYOUT})",
    },
    ', or declare a generalised process: generalised=True, the key "generalised": true, or --generalised',
)
TRANSITION = Names("the move from state {1} to state {2}", "the probabilities out of state {}", f"; {_SCALE}", {})
EMISSION = Names(
    "token {0} in state {1}",
    "the emission probabilities of state {}",
    f"; {_SCALE}",
    {0: " (the columns do, so the matrix looks transposed; use [state, token])"},
)
START = Names("the start of state {2}", "the probabilities of the start", "; divide them by their sum", {})
WEIGHTS = Names("the weight of part {2}", "the weights", "; divide them by their sum", {})


def read_rows(given: np.ndarray, table: Names, counts: bool, notes: list[Note]) -> np.ndarray:
    """Return exact probabilities, or raise an `InputError` that names the entry or the row at fault.

    With `counts`, each row is divided by its sum. Whatever was assumed is added to `notes`.
    """
    if any(is_formula(entry) or (isinstance(entry, sp.Basic) and entry.free_symbols) for entry in given.flat):
        return _from_expressions(_each(read_expression, given, table, notes), table, counts)
    eps = _float_precision(given)
    written = _each(lambda entry, _: _as_written(entry, eps), given, table, [])
    meant_as_written = _floats_are_short(given, eps)
    if meant_as_written and any(isinstance(entry, sp.Expr) for entry in written.flat):
        return _from_expressions(written, table, counts)

    totals = written.sum((0, 2))
    if meant_as_written and (totals == 1).all():
        return written
    if counts:
        _require_positive(totals, table)
        if advice := _advice_on_axes(table, written):
            notes.append(warning("transposed", "The rows do not sum to 1{advice}.", advice=advice))
        if meant_as_written:
            notes.append(warning("counts", "Each row was divided by its sum.", reason="the numbers are counts"))
            return written / totals[:, None]
        written, totals = written / totals[:, None], totals / totals

    values, misses = written.astype(float), (totals - 1).astype(float)
    has_decimals = any(_is_decimal(entry) for entry in given.flat)
    if has_decimals and np.abs(misses).max() < max(_SNAPPED_MISS, 4 * eps):
        return snap_hmm(values, eps, notes)
    return _from_rounded_table(given, written, table, notes)


def read_shares(given: np.ndarray, table: Names, counts: bool, subject: str) -> tuple[np.ndarray, list[Note]]:
    """Return a start or weights as an exact row, with notes that are no warnings, since the matrices stay exact."""
    notes: list[Note] = []
    row = read_rows(given.reshape(1, 1, -1), table, counts, notes)[0]
    wording = "{subject}: {how}"
    return row, [info(f"{note.kind}_shares", wording, subject=subject, how=str(note)) for note in notes]


def read_real(given: np.ndarray, table: Names) -> tuple[np.ndarray, float | None, bool]:
    """Return entries of any sign as written, their precision if they may be rounded, and whether they look typed."""
    eps = _float_precision(given)
    written = _each(lambda entry, _: _as_written(entry, eps), given, table, [], signed=True)
    decimals = np.array([Decimal(str(entry)) for entry in given.flat if _is_decimal(entry)], dtype=object)
    may_be_rounded = decimals.size and not any(isinstance(x, sp.Expr) for x in written.flat)
    return written, eps if may_be_rounded else None, _floats_are_short(decimals, eps)


def _each(
    read: Callable[[Any, list[Note]], Any], given: np.ndarray, table: Names, notes: list[Note], signed: bool = False
) -> np.ndarray:
    """Return what `read` makes of each entry. Unless they are `signed`, none may be negative."""
    entries = np.empty(given.shape, dtype=object)
    for index, entry in np.ndenumerate(given):
        try:
            entries[index] = value = read(entry, notes)
        except InputError as error:
            raise InputError(f"{table.entry.format(*index)}: {error}") from None
        if not signed and (value.is_negative if isinstance(value, sp.Expr) else value.numerator < 0):
            raise InputError(
                f"{table.entry.format(*index)} has the negative probability {quoted(entry)}; "
                f"give probabilities, not their logarithms or rates{table.if_negative}"
            )
    return entries


def _as_written(entry: Any, eps: float) -> Fraction | sp.Expr:
    """Return the exact number that an entry shows. For a float, that is its printed digits."""
    if isinstance(entry, sp.Rational):
        return Fraction(entry.p, entry.q)
    if isinstance(entry, sp.Expr) or is_formula(entry):
        number = read_expression(entry, [])
        return Fraction(number.p, number.q) if number.is_Rational else number
    if _is_decimal(entry):
        size = float(entry)
        if -eps <= size < 0 or entry == 0:  # A difference of floats can come out just below 0.
            return Fraction(0)
        if 0 < abs(size) < math.inf:  # The range of a float bounds the digits, so a fit's 1e-200 is fine.
            return Fraction(Decimal(str(entry)))
    return read_number(entry, [])


def _is_decimal(entry: Any) -> bool:
    """Return whether the entry is of a kind that may have been rounded: a float, or text with a decimal point."""
    if isinstance(entry, str | Decimal) and len(str(entry)) > MAX_DIGITS:
        return False
    if isinstance(entry, str):
        return _DECIMAL_TEXT.fullmatch(entry) is not None
    return isinstance(entry, _FLOAT_TYPES)


def _float_precision(given: np.ndarray) -> float:
    """Return the machine epsilon of the coarsest float among the entries, or else a double's."""
    one_of_each_type = {type(entry): entry for entry in given.flat if isinstance(entry, np.floating)}
    return max(float(np.finfo(entry.dtype).eps) for entry in [np.float64(0), *one_of_each_type.values()])


def _floats_are_short(given: np.ndarray, eps: float) -> bool:
    """Return whether the floats, if there are any, look typed: far shorter than their type allows, or longer."""
    floats = {entry for entry in given.flat if isinstance(entry, _FLOAT_TYPES)}
    digits = max((len(Decimal(str(entry)).normalize().as_tuple().digits) for entry in floats), default=0)
    return digits <= -math.log10(eps) - 3 or digits > _MORE_THAN_A_FLOAT or all(entry % 1 == 0 for entry in floats)


def _from_rounded_table(given: np.ndarray, written: np.ndarray, table: Names, notes: list[Note]) -> np.ndarray:
    """Return the rows divided by their sums, if the digits that they were printed to explain why those are not 1."""
    entries, printed = written.copy(), [list[Decimal]() for _ in range(given.shape[1])]
    floats = np.array([entry for entry in given.flat if isinstance(entry, float | np.floating)], dtype=float)
    were_singles = (floats.clip(max=2).astype(np.float32) == floats).all()
    digits = 6 if were_singles else 12  # Past those comes the noise that arithmetic leaves, as in 66.7 / 100.
    for index, entry in np.ndenumerate(given):
        if _is_decimal(entry) or not written[index]:
            text = f"{float(entry):.{digits}g}" if isinstance(entry, float | np.floating) else entry
            number = Decimal(text if written[index] else 0)
            printed[index[1]].append(number)
            entries[index] = Fraction(number)

    totals = entries.sum((0, 2))
    misses = [float(total - 1) if 0 < total < 2 else math.inf for total in totals]
    decimals = max((-int(entry.as_tuple().exponent) for row in printed for entry in row), default=0)
    explained = _rounding_explains(printed, misses, decimals)
    if not all(explained):
        row = explained.index(False)
        total = f"{float(min(totals[row], 1e300)):.6g}" if any(printed[row]) else totals[row]
        _refuse_row(table, row, total, written)
    wording = (
        "The rows miss 1 by up to {miss:.2g}, which rounding to {decimals} decimals explains, "
        "so each was divided by its sum."
    )
    reason = f"the rows were typed to {decimals} decimals"
    notes.append(warning("typed_rows", wording, miss=max(map(abs, misses)), decimals=decimals, reason=reason))
    return entries / totals[:, None]


def _rounding_explains(rows: Sequence[Sequence[Decimal]], misses: Sequence[float], decimals: int) -> list[bool]:
    """Return for each row whether rounding its printed entries can have moved its sum by that row's miss.

    Trailing zeros are often dropped, so the longest entry shows the table's precision. That is a number of decimals or
    of significant digits, and each entry is given the coarser of the two.
    """
    if decimals < _FEWEST_DECIMALS:
        return [miss == 0 for miss in misses]
    significant = max(_FEWEST_DECIMALS, *(len(entry.as_tuple().digits) for row in rows for entry in row))

    def error_bound(entry: Decimal) -> float:
        leading_place = min(entry.adjusted(), -1) if entry else -decimals
        return 10.0 ** max(-decimals, leading_place + 1 - significant) / 2

    def explains(row: Sequence[Decimal], miss: float) -> bool:
        # An entry that is printed as 0 can only have been rounded down.
        suspects = [entry for entry in row if entry or miss < 0]
        return abs(miss) <= sum(map(error_bound, suspects)) * (1 + 1e-9)

    return [explains(row, miss) for row, miss in zip(rows, misses, strict=True)]


def _from_expressions(entries: np.ndarray, table: Names, counts: bool) -> np.ndarray:
    """Return entries with symbols or roots in a form in which cancelling alone shows that each row sums to 1."""
    entries = np.frompyfunc(sp.sympify, 1, 1)(entries)
    check_symbolic_size(entries.shape[1], len(set().union(*(entry.free_symbols for entry in entries.flat))))
    if counts:
        _require_positive(entries.sum((0, 2)), table)
        return np.asarray(entries / entries.sum((0, 2))[:, None])
    if any(total != 1 for total in _cancelled_sums(entries)):
        entries = np.frompyfunc(TR5, 1, 1)(entries)  # It writes sin^2 as 1 - cos^2.
    for row, total in enumerate(_cancelled_sums(entries)):
        if total == 1:
            continue
        if sp.simplify(total) != 1:
            _refuse_row(table, row, total, None)
        last = tuple(np.argwhere(entries[:, row] != 0)[-1])
        entries[:, row][last] += 1 - entries[:, row].sum()
    return entries


def _cancelled_sums(entries: np.ndarray) -> list[sp.Expr]:
    return list(tidy(sp.Matrix(entries.sum((0, 2)).tolist())))


def _advice_on_axes(table: Names, written: np.ndarray) -> str | None:
    """Return what to say if the entries are probabilities along another axis than the rows."""
    values = np.minimum(written, 2).astype(float)
    totals = [np.moveaxis(values, axis, 0).sum((1, 2)) for axis in range(3)]
    axes = [axis for axis in range(3) if np.allclose(totals[axis], 1, atol=0.01)]
    return next((advice for axis, advice in table.advice_by_axis.items() if axis in axes and 1 not in axes), None)


def _require_positive(totals: np.ndarray, table: Names) -> None:
    for row in np.flatnonzero(totals == 0):
        raise InputError(f"{table.row.format(row)} are all 0; remove that state, or give it a count")


def _refuse_row(table: Names, row: int, total: Any, written: np.ndarray | None) -> NoReturn:
    advice = table.advice
    if isinstance(total, sp.Expr) and total.free_symbols:
        advice = "; they must for all values of the symbols, so write one of them as 1 less the others"
    if total == 0:
        is_a_state = "{}" in table.row  # The start and the weights are single rows.
        advice = "; remove that state, or give it a probability" if is_a_state else "; make one of them positive"
    if written is not None:
        advice = _advice_on_axes(table, written) or advice
    raise InputError(f"{table.row.format(row)} sum to {quoted(total)}, not 1{advice}")
