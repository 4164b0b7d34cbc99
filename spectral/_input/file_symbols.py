"""The key `symbols` of a process file, and the formulas among the file's entries."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import sympy as sp

from spectral._matrices.shapes import MAX_SYMBOLS
from spectral._numbers.formulas import Limits, is_name, parse_formula, symbol_name
from spectral._numbers.reading import is_formula
from spectral._numbers.sizes import MAX_ROOT_DEGREE, root_degree
from spectral._support.errors import InputError, described

_MAX_FORMULAS = 1000
_MAX_NAMES = 100
_EXAMPLE = 'as in "symbols": ["a", "b"]'


def read_symbols(declared: Any, assumptions: Any = None) -> dict[str, sp.Symbol]:
    """Return the symbol of each declared name. `assumptions` lists what is true of some, such as "positive".

    >>> read_symbols(["a", "\u03b2"]), read_symbols("a, b")
    ({'a': a, 'beta': beta}, {'a': a, 'b': b})
    """
    names = declared.tolist() if isinstance(declared, np.ndarray) else [] if declared is None else declared
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    if not isinstance(names, list):
        raise InputError(f'"symbols" must be a list of names, {_EXAMPLE}, not {described(names)}')
    if len(names) > _MAX_NAMES:
        raise InputError(f'"symbols" has {len(names):,} names, past the limit of {MAX_SYMBOLS} symbols in a process')
    for name in names:
        if not isinstance(name, str) or not is_name(symbol_name(name)):
            raise InputError(
                f"{described(name)} cannot be a symbol: a name is a letter and then letters, digits or _, {_EXAMPLE}, "
                "and is no function such as sqrt"
            )
    try:
        facts = {symbol_name(name): dict.fromkeys(listed, True) for name, listed in (assumptions or {}).items()}
        return {name: sp.Symbol(name, **facts.get(name, {})) for name in map(symbol_name, names)}
    except (AttributeError, TypeError, ValueError):
        raise InputError('its "assumptions" are not as Process.to_json writes them; remove that key') from None


def with_formulas_read(
    contents: Mapping[str, Any], keys: Collection[str], symbols: Mapping[str, sp.Symbol], limits: Limits
) -> dict[str, Any]:
    """Return a file's contents with each formula under these keys as sympy. It may use the declared symbols alone."""
    formulas: dict[str, sp.Expr] = {}

    def read(value: Any, place: str, depth: int) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind == "U":
            value = value.tolist()
        if isinstance(value, list) and depth < 3:
            return [read(item, f"{place}[{index}]", depth + 1) for index, item in enumerate(value)]
        if not depth or not is_formula(value):
            return value
        if value not in formulas:
            if len(formulas) == _MAX_FORMULAS:
                raise InputError(f"it is past the limit of {_MAX_FORMULAS:,} different formulas; pool rare tokens")
            try:
                formulas[value] = parse_formula(value, symbols, declared_only=True, limits=limits)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
        return formulas[value]

    result = {key: read(value, key, 0) if key in keys else value for key, value in contents.items()}
    if root_degree(formulas.values()) > MAX_ROOT_DEGREE:
        raise InputError("its entries are past the limit of four square roots, or their equal in other roots")
    return result
