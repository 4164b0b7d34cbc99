"""Exact numbers as text."""

from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.polys.matrices import DomainMatrix

MAX_DIGITS = 50


def exact_text(number: Fraction | sp.Rational) -> str:
    """Return text such as "-5/7". `Decimal` prints integers past Python's limit of 4,300 digits."""
    top, bottom = Decimal(int(number.numerator)), Decimal(int(number.denominator))
    return str(top) if bottom == 1 else f"{top}/{bottom}"


def exact_rows(matrix: Any) -> list[list[str]]:
    """Return a rational matrix of sympy or python-flint, as rows of `exact_text`."""
    rows = matrix.to_list() if isinstance(matrix, DomainMatrix) else matrix.tolist()
    return [[exact_text(x) if x else "0" for x in row] for row in rows]


def entry_texts(matrix: sp.MatrixBase) -> list[list[str]]:
    """Return the rows of any sympy matrix as text that `sympy.sympify` reads."""
    return [[exact_text(entry) if entry.is_Rational else str(entry) for entry in row] for row in matrix.tolist()]


def short_text(number: Fraction | sp.Rational) -> str:
    """Return the exact value as a decimal where it has a short one, else as a fraction.

    >>> short_text(Fraction(7, 10)), short_text(Fraction(1, 3))
    ('0.7', '1/3')
    """
    top, bottom = int(number.numerator), int(number.denominator)
    if 10**MAX_DIGITS % bottom or abs(top) > 10**MAX_DIGITS:
        return exact_text(number)
    return f"{Context(prec=2 * MAX_DIGITS).divide(top, bottom):f}"
