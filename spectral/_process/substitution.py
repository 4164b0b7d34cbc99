"""Values for the symbols of a process, as `subs` takes them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sympy as sp

from spectral._matrices.generalised import WORDS_NOT_CHECKED, read_array
from spectral._matrices.reading import NOT_STATIONARY, Reading
from spectral._numbers.formulas import symbol_name
from spectral._numbers.reading import NumberLike, read_expression
from spectral._numbers.writing import parameter_text
from spectral._support.errors import InputError, quoted
from spectral._support.notes import Note

SymbolLike: TypeAlias = sp.Symbol | str
ValuesLike: TypeAlias = Mapping[SymbolLike, NumberLike] | Iterable[tuple[SymbolLike, NumberLike]]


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


def values_text(values: Mapping[sp.Symbol, sp.Expr]) -> str:
    """Return the values as they stand in the name of a process, such as "a=0.1, b=1/3"."""
    return ", ".join(f"{symbol}={parameter_text(values[symbol])}" for symbol in sorted(values, key=str))


def substituted(reading: Reading, values: Mapping[sp.Symbol, sp.Expr]) -> Reading:
    """Return a process with the values put in, checked as any other input is."""
    start, normaliser = (None if row is None else row.xreplace(values) for row in (reading.start, reading.normaliser))
    matrices = [matrix.xreplace(values) for matrix in reading.matrices]
    result = read_array(matrices, start, normaliser is not None, normaliser, counts=False)
    kept = [note for note in reading.notes if note not in (NOT_STATIONARY, WORDS_NOT_CHECKED)]
    return replace(result, notes=[*kept, *result.notes], given_array=None, from_file=reading.from_file)


def value_pairs(given: Sequence[Any], named: Mapping[str, NumberLike]) -> list[tuple[Any, Any]]:
    """Return what to replace and by what, from the arguments and the keywords of a call to `subs`."""
    return [*_pairs(given), *named.items()]


def _pairs(given: Sequence[Any]) -> list[tuple[Any, Any]]:
    match given:
        case []:
            return []
        case [sp.Basic() | str() as symbol, value]:
            return [(symbol, value)]
        case [Mapping() | sp.Dict() as values]:
            return list(values.items())
        case [Iterable() as values] if not isinstance(values, str):
            pairs = list(values)
            if all(isinstance(pair, tuple | list | sp.Tuple) and len(pair) == 2 for pair in pairs):
                return [(symbol, value) for symbol, value in pairs]
    raise InputError("give the values as in subs(a=0.1), subs({a: 0.1}), subs([(a, 0.1)]) or subs(a, 0.1)")
