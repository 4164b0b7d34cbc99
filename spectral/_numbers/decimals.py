"""Plain numbers in text, such as 0.7, 5e-1 or -1/2, read exactly."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from spectral._numbers.writing import MAX_DIGITS
from spectral._support.errors import InputError, quoted

MINUS_SIGNS = str.maketrans(dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\u2014\ufe63\uff0d", "-"))
IMAGINARY = re.compile(r"(?:(.*[\d.])(?=[+-]))?([+-]?(?:[\d.][\d./]*(?:e[+-]?\d+)?)?)\*?[ij]", re.IGNORECASE)
NOT_FINITE = ("nan", "inf", "infinity")

_DECIMAL = re.compile(r"[+-]?(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d+))?", re.ASCII | re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<![\w./+-])[+-]?\d+,\d+(?![\d./])", re.ASCII)
_LONGEST = 10_000  # Longer text is not even matched.


def is_plain_number(text: str) -> bool:
    """Return whether the text is one decimal, or one divided by another."""
    parts = text.translate(MINUS_SIGNS).split("/")
    return len(text) <= _LONGEST and len(parts) <= 2 and all(_DECIMAL.fullmatch(part.strip()) for part in parts)


def parse_fraction(text: str) -> Fraction:
    """Return the exact value of a decimal, or of one divided by another."""
    clean = text.translate(MINUS_SIGNS).strip()
    if not clean:
        raise InputError("an empty string is not a number")
    if len(clean) > _LONGEST:
        raise too_long(text)
    refuse_comma(clean)
    top, slash, bottom = clean.partition("/")
    numerator = parse_decimal(top.strip(), text)
    denominator = parse_decimal(bottom.strip(), text) if slash else 1
    if denominator == 0:
        raise InputError(f"{quoted(text)} divides by zero")
    return numerator / denominator


def parse_decimal(part: str, whole: str, digits: int = MAX_DIGITS) -> Fraction:
    """Return the exact value of one decimal. A message quotes the `whole` text that it is a part of."""
    match = _DECIMAL.fullmatch(part)
    if match is None:
        if part.lstrip("+-").lower() in NOT_FINITE:
            raise InputError(f"{quoted(whole)} is not a finite number")
        if IMAGINARY.fullmatch(part):
            raise InputError(f"{quoted(whole)} is complex, where a real number is needed")
        raise InputError(f"{quoted(whole)} is not a number; write it like 0.7, -1/2 or 5e-1")
    if len(part) > 4 * digits:
        raise too_long(whole, digits)
    # Count the digits of the number written out in full, before any power of ten is built.
    exponent = int(match[3] or 0)
    before, after = len(match[1].lstrip("0")) + exponent, len(match[2]) - exponent
    if max(before, 0) + max(after, 0) > digits:
        raise too_long(whole, digits)
    return Fraction(Decimal(part))


def refuse_comma(text: str) -> None:
    """Refuse text such as "0,7", which could be one number or two."""
    match = _DECIMAL_COMMA.search(text)
    if match and not re.fullmatch(r"[^\s;]*\.[^\s;]*", text):  # In "0.7,0,1" every comma must be a separator.
        raise InputError(
            f"{quoted(match[0])} looks like a decimal comma; write {quoted(match[0].replace(',', '.'))}, "
            "or put a space between two numbers"
        )


def too_long(value: Any, digits: int = MAX_DIGITS) -> InputError:
    """Return the error for a number with too many digits."""
    return InputError(f"{quoted(value)} is past the limit of {digits} digits (the exponent counts)")
