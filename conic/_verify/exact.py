"""Reading exact numbers from JSON, and multiplying rows by matrices."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

Row = list[Any]
Sparse = list[list[tuple[int, Any]]]  # For each row, its nonzero entries with their columns.


class CertificateError(ValueError):
    """A certificate, or one of its bounds, is malformed or proves nothing."""


def require(condition: object, failure: str) -> None:
    if not condition:
        raise CertificateError(failure)


def times(vector: Row, matrix: Sparse, width: int) -> Row:
    product = [0] * width
    for x, entries in zip(vector, matrix, strict=True):
        for j, y in entries if x else ():
            product[j] += x * y
    return product


def sparse(matrix: list[Row]) -> Sparse:
    return [[(j, x) for j, x in enumerate(vector) if x] for vector in matrix]


def transposed(matrix: list[Row]) -> list[Row]:
    return [list(column) for column in zip(*matrix, strict=True)]


def field(document: Any, key: str) -> Any:
    require(isinstance(document, dict) and key in document, f"'{key}' is missing")
    return document[key]


def integer(document: Any, key: str, low: int, high: float) -> int:
    value = field(document, key)
    allowed = f"from {low} to {high}" if high < math.inf else f"of {low} or more"
    require(type(value) is int and low <= value <= high, f"'{key}' is not an integer {allowed}")
    return int(value)


def items(value: Any, count: int | None = None) -> list[Any]:
    require(isinstance(value, list) and count in (None, len(value)), "a list is missing or has the wrong length")
    return list(value)


def rows(value: Any, width: int, count: int | None = None) -> list[Row]:
    return [row(vector, width) for vector in items(value, count)]


def row(value: Any, width: int | None = None) -> Row:
    return [0 if text == "0" else number(text) for text in items(value, width)]


def number(text: Any) -> Fraction:
    exact = isinstance(text, str) and re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", text)
    require(exact, 'a number is not an exact string such as "-5/7"')
    return Fraction(*(int(Decimal(part)) for part in text.split("/")))  # int() alone stops at 4,300 digits.
