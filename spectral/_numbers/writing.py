"""Exact numbers as text."""

import builtins
import keyword
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.polys.matrices import DomainMatrix

MAX_DIGITS = 50
_GLANCE = 60


class _SympyPrinter(sp.StrPrinter):
    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        name = symbol.name
        is_taken = name in sp.__all__ or keyword.iskeyword(name) or hasattr(builtins, name)
        return str(name) if name.isidentifier() and not is_taken else f"Symbol({name!r})"

    def _print_BooleanTrue(self, _: sp.Basic) -> str:
        return "true"  # "True" would be read as Python's, which has no `subs`.


class _FormulaPrinter(sp.StrPrinter):
    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"


def exact_text(number: Fraction | sp.Rational) -> str:
    """Return text such as "-5/7". `Decimal` prints integers past Python's limit of 4,300 digits."""
    top, bottom = Decimal(int(number.numerator)), Decimal(int(number.denominator))
    return str(top) if bottom == 1 else f"{top}/{bottom}"


def exact_rows(matrix: Any) -> list[list[str]]:
    """Return a rational matrix of sympy or python-flint, as rows of `exact_text`."""
    rows = matrix.to_list() if isinstance(matrix, DomainMatrix) else matrix.tolist()
    return [[exact_text(x) if x else "0" for x in row] for row in rows]


def sympy_text(value: sp.Expr, order: str | None = None) -> str:
    """Return text that `sympy.sympify` reads back, even with a symbol whose name means something else there."""
    return exact_text(value) if value.is_Rational else str(_SympyPrinter({"order": order}).doprint(value))


def formula_text(value: sp.Expr) -> str:
    """Return text that `read_expression` reads back, in which E is only ever a symbol."""
    return exact_text(value) if value.is_Rational else str(_FormulaPrinter().doprint(value))


def entry_texts(matrix: sp.MatrixBase, write: Callable[[sp.Expr], str] = sympy_text) -> list[list[str]]:
    """Return the rows of any sympy matrix as exact text."""
    return [[write(entry) for entry in row] for row in matrix.tolist()]


def glance_text(value: sp.Expr) -> str:
    """Return a value for a sentence or a small table: exact if that is short, else to four digits or cut off."""
    if value.is_Rational and len(exact := short_text(value)) <= 8:
        return exact
    if value.is_number:
        return f"{float(value):.4g}" if value.is_real else str(value.evalf(4)).replace("*I", "i")
    text = str(value)
    return text if len(text) <= _GLANCE else f"{text[: _GLANCE - 3]}..."


def short_text(number: Fraction | sp.Rational) -> str:
    """Return the exact value as a decimal where it has a short one, else as a fraction."""
    top, bottom = int(number.numerator), int(number.denominator)
    if 10**MAX_DIGITS % bottom or abs(top) > 10**MAX_DIGITS:
        return exact_text(number)
    return f"{Context(prec=2 * MAX_DIGITS).divide(top, bottom):f}"


def parameter_text(value: sp.Expr) -> str:
    """Return a parameter as it stands in the name of a process."""
    return short_text(value) if value.is_Rational else str(value)
