"""Numbers as people type them, read as exact rationals."""

import numbers
import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from spectral._numbers.writing import MAX_DIGITS, short_text
from spectral._support.errors import InputError, described, quoted

MAX_LAG = 10_000

NumberLike: TypeAlias = str | int | float | Fraction | Decimal | np.number | sp.Expr
"""A number as text ("0.7", "-1/2"), as a Python or numpy number, or as a sympy expression."""

_MINUS_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014\ufe63\uff0d", "-"))
_DECIMAL = re.compile(r"[+-]?(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d+))?", re.ASCII | re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<![\w./+-])[+-]?\d+,\d+(?![\d./])", re.ASCII)
_IMAGINARY = re.compile(r"(?:(.*[\d.])(?=[+-]))?([+-]?(?:[\d.][\d./]*(?:e[+-]?\d+)?)?)\*?[ij]", re.IGNORECASE)


def split_numbers(text: str) -> list[str]:
    """Return the items of a list typed with spaces, commas or semicolons, in brackets or not.

    >>> split_numbers("[0.7, -1/2]")
    ['0.7', '-1/2']
    """
    body = text.translate(_MINUS_SIGNS).strip()
    if body[:1] + body[-1:] in ("[]", "()", "{}"):
        body = body[1:-1].strip()
    _refuse_decimal_comma(body)
    body = "/".join(part.strip() for part in body.split("/"))
    body = re.sub(r" ([+-]) (?=[^\s,;]*[ij]\b)", r"\1", body, flags=re.IGNORECASE)  # As in "0.3 + 0.4j".
    groups = [group.split() for group in re.split("[,;]", body.removesuffix(","))]
    if not all(groups):
        raise InputError(f"{quoted(text)} has an empty entry" if body else "an empty string is not a number")
    return [item for group in groups for item in group]


def split_integers(words: Iterable[str]) -> list[str]:
    """Return the items of a list of whole numbers, in which every comma is a separator."""
    return " ".join(words).strip("[]() ").replace(",", " ").split()


def read_number(value: NumberLike, notes: list[str]) -> Fraction:
    """Return the exact value of a string, rational or float. Snapping that changes digits is added to `notes`.

    >>> notes = []
    >>> read_number("-5e-1", notes), read_number(1 - 3 * 0.2, notes), notes
    (Fraction(-1, 2), Fraction(2, 5), ['The float 0.3999999999999999 was read as 0.4.'])
    """
    if isinstance(value, str | Decimal):
        number = _parse(str(value))
    elif isinstance(value, float | np.floating):
        number = _snap(value, notes)
    elif isinstance(value, sp.Float):
        number = _snap(float(value), notes) if value == sp.Float(float(value)) else _parse(str(value))
    elif isinstance(value, numbers.Rational) and not isinstance(value, bool):
        number = Fraction(int(value.numerator), int(value.denominator))
    elif isinstance(value, sp.Expr) and value.free_symbols:
        raise InputError(f"{quoted(value)} is symbolic; give its symbols values")
    else:
        shown = quoted(value) if isinstance(value, sp.Expr | np.generic) else described(value)
        raise InputError(f"{shown} is not a real rational number; write one like 0.7, -1/2 or 5e-1")
    if max(abs(number.numerator), number.denominator) > 10**MAX_DIGITS:
        raise _too_long(value)
    return number


def read_complex(value: NumberLike | complex, notes: list[str]) -> tuple[Fraction, Fraction]:
    """Return the exact real and imaginary part of a number that `read_number` takes, or of one such as "0.3+0.4j"."""
    parts: tuple[Any, Any] = (value, 0)
    if isinstance(value, complex | np.complexfloating):
        parts = (value.real, value.imag)
    elif isinstance(value, sp.Expr) and value.is_number and value.has(sp.I):
        parts = value.as_real_imag()
    elif isinstance(value, str) and (match := _IMAGINARY.fullmatch(value.translate(_MINUS_SIGNS).strip("() "))):
        parts = (match[1] or 0, match[2] + "1" * (match[2] in "+-"))
    return read_number(parts[0], notes), read_number(parts[1], notes)


def read_expression(value: NumberLike, notes: list[str]) -> sp.Expr:
    """Return a number as a sympy rational, or a sympy expression with its floats snapped."""
    if not isinstance(value, sp.Expr) or value.is_Matrix:
        return sp.Rational(read_number(value, notes))
    if value.has(sp.nan, sp.oo, -sp.oo, sp.zoo) or value.is_real is False:
        raise InputError(f"{quoted(value)} is not a finite real number")
    return value.xreplace({x: sp.Rational(read_number(x, notes)) for x in value.atoms(sp.Float)})


def read_integer(value: Any, name: str, low: int, high: int) -> int:
    """Return a whole number from `low` to `high`, given as an integer or as text such as "1e4" or "10,000"."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}([,_]\d{3})+", value.strip()):
        value = re.sub("[,_]", "", value)
    try:
        number = read_number(value, [])
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if number.denominator != 1:
        raise InputError(f"{name} {quoted(value)} is not a whole number")
    if number < low:
        raise InputError(f"{name} {number} is {'negative' if number < 0 else f'below {low}'}")
    if number > high:
        raise InputError(f"{name} {number} is past the limit of {high:,}")
    return int(number)


def _parse(text: str) -> Fraction:
    clean = text.translate(_MINUS_SIGNS).strip()
    if not clean:
        raise InputError("an empty string is not a number")
    _refuse_decimal_comma(clean)
    top, slash, bottom = clean.partition("/")
    numerator = _parse_decimal(top.strip(), text)
    denominator = _parse_decimal(bottom.strip(), text) if slash else 1
    if denominator == 0:
        raise InputError(f"{quoted(text)} divides by zero")
    return numerator / denominator


def _parse_decimal(part: str, whole: str) -> Fraction:
    match = _DECIMAL.fullmatch(part)
    if match is None:
        if part.lstrip("+-").lower() in ("nan", "inf", "infinity"):
            raise InputError(f"{quoted(whole)} is not a finite number")
        if _IMAGINARY.fullmatch(part):
            raise InputError(f"{quoted(whole)} is complex, where a real number is needed")
        raise InputError(f"{quoted(whole)} is not a number; write it like 0.7, -1/2 or 5e-1")
    if len(part) > 4 * MAX_DIGITS:
        raise _too_long(whole)
    # Count the digits of the number written out in full, before any power of ten is built.
    exponent = int(match[3] or 0)
    before, after = len(match[1].lstrip("0")) + exponent, len(match[2]) - exponent
    if max(before, 0) + max(after, 0) > MAX_DIGITS:
        raise _too_long(whole)
    return Fraction(Decimal(part))


def _snap(value: float | np.floating, notes: list[str]) -> Fraction:
    """Return a short rational within a few ulp of `value`, or else its printed digits."""
    if not np.isfinite(value):
        raise InputError(f"{quoted(value)} is not a finite number")
    precision = np.finfo(type(value))
    exact, printed = Fraction(*value.as_integer_ratio()), Fraction(str(value))
    ulp = Fraction(float(precision.eps)) / 2
    # A difference such as 1 - 3p carries the rounding error of 1, however small it is itself.
    simple = exact.limit_denominator(int(float(precision.eps) ** (-1 / 3)))
    rounded = Fraction(f"{float(value):.{precision.precision - 3}e}")
    if simple and abs(simple - exact) <= 4 * ulp * max(Fraction(1), abs(exact)):
        snapped = simple
    elif abs(rounded - exact) <= 4 * ulp * abs(exact):
        snapped = rounded
    else:
        snapped = printed
    if snapped != printed:
        notes.append(f"The float {value!s} was read as {short_text(snapped)}.")
    return snapped


def _refuse_decimal_comma(text: str) -> None:
    match = _DECIMAL_COMMA.search(text)
    if match and not re.fullmatch(r"[^\s;]*\.[^\s;]*", text):  # In "0.7,0,1" every comma must be a separator.
        raise InputError(
            f"{quoted(match[0])} looks like a decimal comma; write {quoted(match[0].replace(',', '.'))}, "
            "or put a space between two numbers"
        )


def _too_long(value: NumberLike) -> InputError:
    return InputError(f"{quoted(value)} is past the limit of {MAX_DIGITS} digits (the exponent counts)")
