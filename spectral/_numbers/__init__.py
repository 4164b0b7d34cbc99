"""Numbers and tokens, read as people type them and written back exactly."""

from spectral._numbers.formulas import symbol_name
from spectral._numbers.reading import (
    MAX_LAG,
    NumberLike,
    read_complex,
    read_expression,
    read_integer,
    read_number,
    split_integers,
)
from spectral._numbers.writing import exact_rows, exact_text, short_text, sympy_text

__all__ = [
    "MAX_LAG",
    "NumberLike",
    "exact_rows",
    "exact_text",
    "read_complex",
    "read_expression",
    "read_integer",
    "read_number",
    "short_text",
    "split_integers",
    "symbol_name",
    "sympy_text",
]
