"""Finding a square table of numbers in a text file, among a title, labels, totals and footnotes."""

import codecs
import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from spectral._matrices.shapes import MAX_STATES
from spectral._support import Note, info, warning
from spectral._support.errors import InputError, quoted

_MAX_BYTES = 2**20
_BLANKS = ("", "-", "\u2013", "\u2014")  # Accounting formats show 0 as a dash.
_TOTAL = re.compile(r"((row|column|col|grand)[ _]?)?(totals?|sums?|summe|all|\u03a3)\W*", re.IGNORECASE)
_DIRECTION = re.compile(r"^(from|to)[ _:]+", re.IGNORECASE)
_ENDS_OF_A_MOVE = ({"from", "to"}, {"source", "target"})
_BY_COLUMNS = re.compile(r"(to|next) ?[\\/] ?(from|current)", re.IGNORECASE)

_COMMENT = re.compile(r"^ *[#%](?![,;\t|]|[A-Z/0]+[!?]|N/A).*", re.MULTILINE)  # Not a corner, nor an error cell.
_R_INDEX = re.compile(r"\[,\d+\]|\[\d+,\]")
_PRINTED_ARRAY = re.compile(r"(?s)(?P<above>\s*)[\w =.(]*\[(?P<rows>[\s\[]*[\d.].*)\](, *\w+=[\w.]+)?[\s);]*")
_ROW_END = re.compile(r"\],? *\[|; *\n?")  # In Python and in MATLAB.

_MINUS = "\u2212"
_SPACED_THOUSANDS = re.compile(r"[1-9]\d{0,2}([ '\u00a0\u202f\u2019]\d{3})+([.,]\d+)?")
_MARKED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?")
_ONE_MARK_AND_THREE_DIGITS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_FRACTION = re.compile(r"\d+ ?/ ?\d+", re.ASCII)


class _Line(NamedTuple):
    number: int
    cells: list[str]

    @property
    def numbers(self) -> int:
        """How many of the cells are numbers."""
        return sum(map(_is_number, self.cells))


def read_transition_table(file: Path, notes: list[Note]) -> list[list[Decimal | str]]:
    """Return the rows [from][to] of the one table in the file, and add to `notes` where it was found."""
    lines, delimiter = _read_lines(file)
    header, body = _find_table(lines)
    top = [header, body[0]] if header else body[:1]
    _refuse_list_of_moves(top, body)
    columns = _number_columns(header, body)
    if _has_numbered_header(body, columns):
        header, body = body[0], body[1:]
        columns = _number_columns(header, body)
    if _has_numbered_rows(header, body, columns):
        columns = columns[1:]
    while len(body) > len(columns) and (remark := _remark_at_an_end(body, columns)):
        body.remove(remark)

    place = f"lines {body[0].number} to {body[-1].number}"
    if len(body) != len(columns):
        raise InputError(
            f"the numbers on {place} make {len(body)} rows and {len(columns)} columns; "
            "a transition matrix has one row and one column for each state. Tokens go to conic-hmin --data"
        )
    column_labels = _column_labels(header, columns)
    labels = _row_labels(body, columns, column_labels)
    if labels and column_labels:
        columns = _in_order_of(labels, column_labels, columns)
    table = _values(body, columns, delimiter)
    if _ends_in_totals(table):
        table, labels = [row[:-1] for row in table[:-1]], labels[:-1]
        wording = "The last row and column are the sums of the others, so they were left out."
        notes.append(warning("totals_left_out", wording))

    wording = "Read {place} as the transition matrix of a Markov chain."
    if any(_BY_COLUMNS.fullmatch(cell) for line in top for cell in line.cells):
        table = [list(column) for column in zip(*table, strict=True)]
        wording += " Its corner says that each column is a state that is left."
    if labels:
        wording += " The states, from 0, are {states}."
    if any(line.cells[column] in _BLANKS for line in body for column in columns):
        wording += " Empty cells count as 0."
    notes.append(info("table_found", wording, place=place, states=", ".join(labels)))
    return table


def _read_lines(file: Path) -> tuple[list[_Line], str]:
    """Return the lines that are not empty, all of one width, and the delimiter that finds the most numbers.

    That is white space only where no other delimiter parts the numbers, since a space can also group thousands.
    """
    if file.stat().st_size > _MAX_BYTES:
        raise InputError(f"it is too large for a table of at most {MAX_STATES} states; tokens go to conic-hmin --data")
    data = file.read_bytes()
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    # Bytes of another encoding can only be in labels. NFKC gives wide digits and unusual spaces their plain forms.
    text = unicodedata.normalize("NFKC", data.decode(encoding, errors="replace"))
    if "\0" in text:
        raise InputError("it is not UTF-8 text; save it as CSV UTF-8")
    text = _COMMENT.sub("", "\n".join(text.splitlines()))
    text = _R_INDEX.sub("", text)
    if array := _PRINTED_ARRAY.fullmatch(text):
        text = re.sub(r"[][]", " ", _ROW_END.sub("\n", array["above"] + array["rows"]))

    splits = {delimiter: _split(text, delimiter) for delimiter in ";\t,|"}
    delimiter = max(splits, key=lambda delimiter: _numbers_found(splits[delimiter]))
    lines, words = splits[delimiter], _split(re.sub(r"(?m)^ +", "", text.replace("\t", " ")), " ")
    cells = (cell for line in lines for cell in line.cells if not _is_number(cell))
    is_crowded = any(sum(map(_is_number, cell.split()[-2:])) == 2 for cell in cells)  # "18 to 24" is only a label.
    if _numbers_found(words) >= _numbers_found(lines) and (is_crowded or not _numbers_found(lines)):
        lines, delimiter = words, " "
    width = max((len(line.cells) for line in lines), default=0)
    return [_Line(number, cells + [""] * (width - len(cells))) for number, cells in lines], delimiter


def _numbers_found(lines: list[_Line]) -> int:
    return sum(line.numbers for line in lines if line.cells[1:])


def _split(text: str, delimiter: str) -> list[_Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [_Line(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    except csv.Error:
        raise InputError(f"line {reader.line_num} has a cell that is too long; save the table as CSV") from None
    return [line for line in lines if any(line.cells)]


def _find_table(lines: list[_Line]) -> tuple[_Line | None, list[_Line]]:
    """Return the longest run of lines with numbers, without its totals, after the line above it."""
    runs = [list(run) for has_numbers, run in itertools.groupby(lines, lambda line: line.numbers > 0) if has_numbers]
    if not runs:
        raise InputError("it holds no numbers; give the transition matrix, with a row for each state")
    tables = [run for run in runs if sum(line.numbers > 1 for line in run) > 1]
    if len(tables) > 1:
        raise InputError(
            f"it has a table at line {tables[0][0].number} and another at line {tables[1][0].number}; keep one, "
            'or give "transition" and "emission" in a .json file'
        )
    run = max(runs, key=lambda run: sum(line.numbers for line in run))
    above = lines.index(run[0]) - 1
    ends_in_totals = len(run) > 1 and any(map(_TOTAL.fullmatch, run[-1].cells))
    return lines[above] if above >= 0 else None, run[:-1] if ends_in_totals else run


def _refuse_list_of_moves(top: list[_Line], body: list[_Line]) -> None:
    """Refuse a sheet whose `top` lines say that its rows are moves, and not states."""
    for line in top:
        names = {cell.casefold() for cell in line.cells if cell}
        is_list = len(names) == 3 and any(ends < names for ends in _ENDS_OF_A_MOVE)
        if is_list and not line.numbers and not names & {cell.casefold() for row in body for cell in row.cells}:
            raise InputError("it lists one move a line; pivot it into a table, with a row and a column for each state")


def _ends_in_totals(table: list[list[Decimal | str]]) -> bool:
    """Return whether the last row and column add up the others, as totals do under any label or none."""
    try:
        rows = [list(map(Fraction, row)) for row in table]
    except (ValueError, ZeroDivisionError):  # Such a cell gets its own message later.
        return False
    lines = [*rows, *zip(*rows, strict=True)]
    return len(rows) > 2 and all(abs(sum(line[:-1]) - line[-1]) <= line[-1] / 10**9 for line in lines)


def _number_columns(header: _Line | None, body: list[_Line]) -> list[int]:
    """Return the columns that hold numbers, without one of totals."""
    held = [c for c in range(len(body[0].cells)) if any(_is_number(line.cells[c]) for line in body)]
    if header and len(held) > 1 and _TOTAL.fullmatch(header.cells[held[-1]]):
        held.pop()
    # A column with a label and no numbers is a state that is never entered, if the table needs one more.
    labelled = [c for c, label in enumerate(header.cells if header else ()) if label]
    empty = [c for c in labelled if all(line.cells[c] in _BLANKS for line in body)]
    return sorted(held + empty) if len(held) + len(empty) == len(body) else held


def _has_numbered_header(body: list[_Line], columns: list[int]) -> bool:
    """Return whether the first line numbers the states, as pandas writes it."""
    first = [body[0].cells[column] for column in columns if _is_number(body[0].cells[column])]
    if len(first) != len(body) - 1:
        return False
    down_the_side = [line.cells[columns[0]] for line in body[1:]]
    has_corner = not _is_number(body[0].cells[columns[0]])
    # A symmetric table with an empty diagonal also repeats its first row down the side.
    has_diagonal = any(line.cells[column] not in _BLANKS for line, column in zip(body[1:], columns[1:], strict=False))
    are_states = _are_same_states(first, down_the_side) and (has_diagonal or all(map(str.isdigit, first)))
    return _counts_up(first) or (has_corner and are_states)


def _has_numbered_rows(header: _Line | None, body: list[_Line], columns: list[int]) -> bool:
    """Return whether the first column numbers the states."""
    if len(columns) != len(body) + 1:
        return False
    first = [line.cells[columns[0]] for line in body]
    return _counts_up(first) or (header is not None and _are_same_states(first, [header.cells[c] for c in columns[1:]]))


def _are_same_states(labels: list[str], others: list[str]) -> bool:
    """Return whether both are different numbers, and the same ones but for one at most."""
    numbers = {label for label in labels if _is_number(label)}
    return len(numbers) == len(labels) and len(numbers & set(others)) >= max(2, len(labels) - 1)


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _remark_at_an_end(body: list[_Line], columns: list[int]) -> _Line | None:
    """Return the first or the last line if it is a remark with one number, such as "Year, 2024"."""
    for line in (body[0], body[-1]):
        has_text = any(cell and not _is_number(cell) for cell in line.cells)
        if has_text and line.numbers == 1 < len(columns):
            return line
    return None


def _column_labels(header: _Line | None, columns: list[int]) -> list[str]:
    """Return a different label for each column, or else none."""
    cells = header.cells if header else []
    filled = [cell for cell in cells if cell]
    # R leaves out the corner, which moves every label one column to the left.
    labels = filled if len(filled) == len(columns) else [cells[column] for column in columns if cells]
    return labels if len(set(labels) - {""}) == len(columns) else []


def _row_labels(body: list[_Line], columns: list[int], column_labels: list[str]) -> list[str]:
    """Return the column beside the numbers that has most labels in common with the header, or else the nearest."""
    other_columns = set(range(len(body[0].cells))) - set(columns)
    beside = sorted(other_columns, key=lambda column: abs(column - columns[0]))
    candidates = [[line.cells[column] for line in body] for column in beside]
    return max(filter(all, candidates), key=lambda labels: len(set(labels) & set(column_labels)), default=[])


def _in_order_of(row_labels: list[str], column_labels: list[str], columns: list[int]) -> list[int]:
    """Return the columns in the order of the rows, where both have the same labels."""
    by_label = {_state(label): column for label, column in zip(column_labels, columns, strict=True)}
    wanted = [_state(label) for label in row_labels]
    if sorted(wanted) == sorted(by_label):
        return [by_label[label] for label in wanted]
    if any(by_label.get(label, column) != column for label, column in zip(wanted, columns, strict=True)):
        raise InputError("the rows and the columns have different labels; give both the same states")
    return columns


def _state(label: str) -> str:
    """Return the state that a label such as "Rain" or "to rain" names."""
    return _DIRECTION.sub("", label).casefold()


def _values(body: list[_Line], columns: list[int], delimiter: str) -> list[list[Decimal | str]]:
    numbers = [line.cells[column] for line in body for column in columns if _is_number(line.cells[column])]
    mark = _decimal_mark(numbers) or ("." if delimiter == "," else None)

    def value(line: _Line, column: int) -> Decimal | str:
        cell = line.cells[column]
        try:
            if cell not in _BLANKS and not _is_number(cell):
                raise InputError(f"{quoted(cell)} is not a number; write it like 0.7, 70% or 1/3")
            return "0" if cell in _BLANKS else _cell_value(cell, mark)
        except InputError as error:
            raise InputError(f"line {line.number}, column {column + 1}: {error}") from None

    return [[value(line, column) for column in columns] for line in body]


def _is_number(cell: str) -> bool:
    """Return whether the cell shows a number, in any country's notation."""
    digits = _bare(cell)
    return bool(_DECIMAL.fullmatch(digits) or _MARKED_THOUSANDS.fullmatch(digits) or _FRACTION.fullmatch(cell))


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """Return "." or "," if the cells show which of them is the decimal mark. One such as 1,234 does not."""
    marks = set()
    for digits in map(_bare, cells):
        if _ONE_MARK_AND_THREE_DIGITS.fullmatch(digits):
            continue
        if grouped := _MARKED_THOUSANDS.fullmatch(digits):
            marks |= {".", ","} - {grouped["mark"]}
        else:
            marks |= {".", ","} & set(digits)
    return marks.pop() if len(marks) == 1 else None


def _cell_value(cell: str, mark: str | None) -> Decimal | str:
    """Return the number in a cell, with the digits that it shows. `mark` is the table's decimal mark, if known."""
    digits = _bare(cell)
    if grouped := _MARKED_THOUSANDS.fullmatch(digits):
        could_be_decimal = _ONE_MARK_AND_THREE_DIGITS.fullmatch(digits)
        if could_be_decimal and mark is None:
            raise InputError(f"{quoted(cell)} could be a decimal or thousands; save it without separators of thousands")
        if not could_be_decimal or grouped["mark"] != mark:
            digits = digits.replace(grouped["mark"], "")
    digits = digits.replace(",", ".")
    if cell.endswith("%"):
        return Decimal(digits).scaleb(-2)
    return digits if digits.isdigit() or "/" in digits else Decimal(digits)


def _bare(cell: str) -> str:
    """Return the cell without its percent sign and the spaces between its thousands."""
    digits = cell.removesuffix("%").strip().replace(_MINUS, "-")
    return re.sub(r"[^\d.,]", "", digits) if _SPACED_THOUSANDS.fullmatch(digits) else digits
