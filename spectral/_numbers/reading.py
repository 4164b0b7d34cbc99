"""Numbers and tokens as people give them, read as exact rationals, sympy expressions or checked integers."""

import numbers
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike, NDArray

from spectral._numbers import formulas
from spectral._numbers.formulas import IMAGINARY, MINUS_SIGNS, parse_fraction, symbol_name
from spectral._numbers.writing import MAX_DIGITS, parameter_text, short_text
from spectral._support import Note, info
from spectral._support.errors import InputError, described, quoted

MAX_LAG = 10_000

NumberLike: TypeAlias = str | int | float | Fraction | Decimal | np.number | sp.Expr
"""A number as text ("0.7", "-1/2"), as a Python or numpy number, or as a sympy expression.

A parameter or an entry of a process may also be the text of a formula, such as "1 - 3*p" or "sqrt(51)".
"""
SymbolLike: TypeAlias = sp.Symbol | str
ValuesLike: TypeAlias = Mapping[SymbolLike, NumberLike] | Iterable[tuple[SymbolLike, NumberLike]]

_PRODUCT_SIGNS = "*/^\u00d7\u00b7\u22c5\u00f7"
_SPACE_IN_A_FORMULA = re.compile(
    rf"(?<=[-+({_PRODUCT_SIGNS}]) | (?=[){_PRODUCT_SIGNS}]|[-+] |[-+][^(),;]{{0,200}}\))"
    + "".join(rf"|(?<=\b{name}) " for name in formulas.FUNCTIONS)
)


def split_numbers(text: str) -> list[str]:
    """Return the items of a list typed with spaces, commas or semicolons, in brackets or not.

    A sign with a space after it joins two terms, and one without starts a new item: "1 - 3*p -q" holds two.
    """
    body = text.translate(MINUS_SIGNS).strip()
    if is_in_brackets(body):
        body = body[1:-1].strip()
    formulas.refuse_decimal_comma(body)
    body = _SPACE_IN_A_FORMULA.sub("", " ".join(body.split()))
    groups = [group.split() for group in re.split("[,;]", body.removesuffix(","))]
    if not all(groups):
        raise InputError(f"{quoted(text)} has an empty entry" if body else "an empty string is not a number")
    return [item for group in groups for item in group]


def is_in_brackets(text: str) -> bool:
    """Return whether one pair of brackets holds all of the text, unlike in "(1 - a)*(1 - b)"."""
    return text[:1] + text[-1:] in ("[]", "()", "{}") and all(formulas.bracket_depths(text)[1:-1])


def split_integers(words: Iterable[str]) -> list[str]:
    """Return the items of a list of whole numbers, in which every comma is a separator."""
    return " ".join(words).strip("[]() ").replace(",", " ").split()


def read_number(value: NumberLike, notes: list[Note]) -> Fraction:
    """Return the exact value of a string, rational or float. Snapping that changes digits is added to `notes`."""
    if isinstance(value, str | Decimal):
        number = parse_fraction(str(value))
    elif isinstance(value, float | np.floating):
        number = _snap(value, notes)
    elif isinstance(value, sp.Float):
        number = _snap(float(value), notes) if value == sp.Float(float(value)) else parse_fraction(str(value))
    elif isinstance(value, numbers.Rational) and not isinstance(value, bool):
        number = Fraction(int(value.numerator), int(value.denominator))
    elif isinstance(value, sp.Expr) and value.free_symbols:
        raise InputError(f"{quoted(value)} is symbolic; give its symbols values")
    else:
        shown = quoted(value) if isinstance(value, sp.Expr | np.generic) else described(value)
        raise InputError(f"{shown} is not a real rational number; write one like 0.7, -1/2 or 5e-1")
    if max(abs(number.numerator), number.denominator) > 10**MAX_DIGITS:
        raise formulas.too_long(value)
    return number


def read_complex(value: NumberLike | complex, notes: list[Note]) -> tuple[Fraction, Fraction]:
    """Return the exact real and imaginary part of a number that `read_number` takes, or of one such as "0.3+0.4j"."""
    parts: tuple[Any, Any] = (value, 0)
    if isinstance(value, complex | np.complexfloating):
        parts = (value.real, value.imag)
    elif isinstance(value, sp.Expr) and value.is_number and value.has(sp.I):
        parts = value.as_real_imag()
    elif isinstance(value, str) and (match := IMAGINARY.fullmatch(value.translate(MINUS_SIGNS).strip("() "))):
        parts = (match[1] or 0, match[2] + "1" * (match[2] in "+-"))
    return read_number(parts[0], notes), read_number(parts[1], notes)


def is_formula(value: Any) -> bool:
    """Return whether the value is text that holds more than a plain number."""
    return isinstance(value, str) and bool(value.strip()) and not formulas.is_plain_number(value)


def read_expression(value: NumberLike, notes: list[Note], symbols: Mapping[str, sp.Symbol] | None = None) -> sp.Expr:
    """Return a number, the text of a formula, or a sympy expression with its floats snapped, as exact sympy.

    A name in text is the symbol that `symbols` has for it, or else a plain `sympy.Symbol`.
    """
    if is_formula(value):
        return formulas.parse_formula(str(value), symbols)
    if not isinstance(value, sp.Expr) or value.is_Matrix:
        return sp.Rational(read_number(value, notes))
    if value.has(sp.nan, sp.oo, -sp.oo, sp.zoo) or value.is_real is False:
        raise InputError(f"{quoted(value)} is not a finite real number")
    return value.xreplace({x: sp.Rational(read_number(x, notes)) for x in value.atoms(sp.Float)})


def read_parameter(value: NumberLike, notes: list[Note]) -> sp.Expr:
    """Return a number or an expression, with its floats snapped."""
    expression = read_expression(value, notes)
    if expression.is_Rational:
        read_number(expression, notes)  # Applies the limit on digits to sympy rationals too.
    return expression


def read_probability(name: str, value: NumberLike, notes: list[Note]) -> sp.Expr:
    """Return a parameter, unless it is known to lie outside [0, 1]."""
    probability = read_parameter(value, notes)
    if probability.is_negative or (1 - probability).is_negative:
        raise InputError(f"{name}={parameter_text(probability)} is not a probability: it is outside [0, 1]")
    return probability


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


def read_values(
    symbols: Collection[sp.Symbol], given: Sequence[Any], named: Mapping[str, NumberLike], notes: list[Note]
) -> dict[sp.Symbol, sp.Expr]:
    """Return the exact value of each symbol that is given one. Symbols match by name, whatever their assumptions."""
    by_name = {symbol_name(symbol.name): symbol for symbol in symbols}
    values: dict[sp.Symbol, sp.Expr] = {}
    for key, value in value_pairs(given, named):
        name = symbol_name(key.name if isinstance(key, sp.Symbol) else str(key))
        if name not in by_name:
            known = f"its symbols are {', '.join(sorted(by_name))}" if by_name else "it has no symbols"
            raise InputError(f"the process has no symbol {quoted(key)}; {known}")
        meant = [key] if key in symbols else [symbol for symbol in symbols if symbol_name(symbol.name) == name]
        if any(symbol in values for symbol in meant):
            raise InputError(f"{name} was given twice")
        try:
            values |= dict.fromkeys(meant, read_expression(value, notes, by_name))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return values


def value_pairs(given: Sequence[Any], named: Mapping[str, NumberLike]) -> list[tuple[Any, Any]]:
    """Return what to replace and by what, from the arguments and the keywords of a call to `subs`."""
    match given:
        case []:
            return [*named.items()]
        case [sp.Basic() | str() as symbol, value]:
            return [(symbol, value), *named.items()]
        case [Mapping() | sp.Dict() as values]:
            return [*values.items(), *named.items()]
        case [Iterable() as values] if not isinstance(values, str):
            pairs = list(values)
            if all(isinstance(pair, tuple | list | sp.Tuple) and len(pair) == 2 for pair in pairs):
                return [*map(tuple, pairs), *named.items()]
    raise InputError("give the values as in subs(a=0.1), subs({a: 0.1}), subs([(a, 0.1)]) or subs(a, 0.1)")


def read_token(token: Any, count: int) -> int:
    """Return one token of an alphabet of `count`."""
    if isinstance(token, bool) or not isinstance(token, numbers.Integral) or not 0 <= int(token) < count:
        raise InputError(f"token {quoted(token)} is not an integer from 0 to {count - 1}")
    return int(token)


def read_word(word: Iterable[int], count: int) -> list[int]:
    """Return a sequence of tokens of an alphabet of `count`."""
    if isinstance(word, str) or not isinstance(word, Iterable):
        raise InputError(f"a word is a list of tokens such as [0, 2], not {quoted(word)}")
    return [read_token(token, count) for token in word]


def read_token_array(tokens: ArrayLike, count: int) -> NDArray[np.int64]:
    """Return an integer array of tokens of an alphabet of `count`."""
    try:
        array = np.asarray(tokens)
    except ValueError:
        raise InputError("the words must all have one length") from None
    if array.size:
        if array.dtype.kind not in "iu":
            raise InputError(f"tokens must be integers, not {array.dtype}")
        read_token(array.min(), count)
        read_token(array.max(), count)
    return array.astype(np.int64)


def _snap(value: float | np.floating, notes: list[Note]) -> Fraction:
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
        wording = "The float {given} was read as {read}."
        notes.append(info("snapped_float", wording, given=str(value), read=short_text(snapped)))
    return snapped
