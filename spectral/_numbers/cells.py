"""Numbers as a spreadsheet shows them: with percent signs, decimal commas or separators between thousands."""

import re
from collections.abc import Iterable
from decimal import Decimal

from spectral._support.errors import InputError, quoted

_MINUS = "\u2212"
_SPACED_THOUSANDS = re.compile(r"[1-9]\d{0,2}([ '\u00a0\u202f\u2019]\d{3})+([.,]\d+)?")
_MARKED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?")
_ONE_MARK_AND_THREE_DIGITS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.ASCII | re.IGNORECASE)
_FRACTION = re.compile(r"\d+ ?/ ?\d+", re.ASCII)


def is_number(cell: str) -> bool:
    """Return whether the cell shows a number, in any country's notation."""
    digits = _bare(cell)
    return bool(_DECIMAL.fullmatch(digits) or _MARKED_THOUSANDS.fullmatch(digits) or _FRACTION.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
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


def cell_value(cell: str, mark: str | None) -> Decimal | str:
    """Return the number in a cell, with the digits that it shows. `mark` is the table's decimal mark, if that is known.

    >>> cell_value("12,50 %", ","), cell_value("1,250", "."), cell_value("1/3", None)
    (Decimal('0.1250'), '1250', '1/3')
    """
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
