"""Exact numbers: reading them from JSON, multiplying rows by matrices, and reducing them modulo an integer."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

Json: TypeAlias = Any
"""A part of the certificate that has not been checked yet."""
Row = list[Any]
"""A vector of ints and Fractions. It never holds a float."""
Matrix = list[Row]
Sparse = list[list[tuple[int, Any]]]
"""A matrix that lists, for each row, the column and the value of each nonzero entry."""


class CertificateError(ValueError):
    """A certificate, or one of its bounds, is malformed or proves nothing."""


def require(condition: bool, failure: str) -> None:
    """Raise `CertificateError` with the text `failure` unless the condition holds."""
    if not condition:
        raise CertificateError(failure)


# Reading. Each function raises CertificateError if the JSON is not what it asks for.


def field(document: Json, key: str) -> Json:
    """Return `document[key]`."""
    require(isinstance(document, dict) and key in document, f"'{key}' is missing")
    return document[key]


def integer(document: Json, key: str, low: int, high: float) -> int:
    """Return `document[key]`, a whole number from `low` to `high`."""
    value = field(document, key)
    allowed = f"from {low} to {high}" if high < math.inf else f"of {low} or more"
    require(type(value) is int and low <= value <= high, f"'{key}' is not an integer {allowed}")
    return int(value)


def items(value: Json, count: int | None = None) -> list[Json]:
    """Return a list, which has `count` items if that is given."""
    require(isinstance(value, list) and count in (None, len(value)), "a list is missing or has the wrong length")
    return list(value)


def number(text: Json) -> Fraction:
    """Return the rational that a string such as "-5/7" states."""
    is_exact = isinstance(text, str) and re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", text) is not None
    require(is_exact, 'a number is not an exact string such as "-5/7"')
    return Fraction(*(int(Decimal(part)) for part in text.split("/")))  # int() alone stops at 4,300 digits.


def row(value: Json, width: int | None = None) -> Row:
    """Return a list of rationals, which has `width` of them if that is given."""
    return [0 if text == "0" else number(text) for text in items(value, width)]  # Most entries are 0.


def rows(value: Json, width: int, count: int | None = None) -> Matrix:
    """Return a matrix of `width` columns, which has `count` rows if that is given."""
    return [row(vector, width) for vector in items(value, count)]


# Arithmetic.


def times(vector: Row, matrix: Sparse, width: int) -> Row:
    """Return the product of a row and a matrix of `width` columns."""
    product = [0] * width
    for x, entries in zip(vector, matrix, strict=True):
        if x:
            for column, y in entries:
                product[column] += x * y
    return product


def plus_multiple(vector: Row, factor: Fraction | int, other: Row) -> Row:
    """Return vector + factor * other."""
    return [x + factor * y if y else x for x, y in zip(vector, other, strict=True)]


def is_non_negative(vector: Row) -> bool:
    return min(vector, default=0) >= 0


def sparse(matrix: Matrix) -> Sparse:
    """Return the matrix in the form that `times` takes."""
    return [[(column, x) for column, x in enumerate(vector) if x] for vector in matrix]


def transposed(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def identity(size: int) -> Matrix:
    return [[int(i == j) for j in range(size)] for i in range(size)]


def numerators(vector: Row) -> tuple[Row, int]:
    """Return the vector as integers, and the least positive denominator that they share."""
    denominator = math.lcm(*{x.denominator for x in vector})
    return [x.numerator * (denominator // x.denominator) if x else 0 for x in vector], denominator


def residues(vector: Row, modulus: int) -> Row:
    """Return each entry a/b as a times the inverse of b, modulo an integer. This keeps sums and products."""
    invertible = all(math.gcd(x.denominator, modulus) == 1 for x in vector)
    require(invertible, "the modulus shares a factor with a denominator")
    return [x.numerator * pow(x.denominator, -1, modulus) % modulus for x in vector]


def sparse_residues(matrix: Sparse, modulus: int) -> Sparse:
    """Return the matrix with each entry replaced by its residue."""
    return [[(column, residues([x], modulus)[0]) for column, x in entries] for entries in matrix]
