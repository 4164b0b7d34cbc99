"""All that `conic` and `empirical` use of processes and numbers, beyond the public names."""

from spectral._algebra.exact import echelon, is_rational
from spectral._figures.beliefs import draw_beliefs
from spectral._input.arguments import add_counts_argument, add_spectrum_arguments, print_notes, spectrum_argument
from spectral._input.spectrum import MAX_EIGENVALUES, read_factors, read_items
from spectral._matrices.shapes import LAYOUT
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
from spectral._numeric.arrays import bayes_update, next_token
from spectral._numeric.modes import float_modes
from spectral._prediction.wiener import MAX_CONTEXT, along_displacement
from spectral._process.combinations import independent_factors
from spectral._process.doubts import other_layouts, why_no_modes
from spectral._process.factored import MAX_JOINT_TOKENS, TokenOrder
from spectral._process.fits import free_parameters, why_inexact
from spectral._process.lag_curve import curve_of_recurrence
from spectral._process.long_runs import long_run_count, mixture_note
from spectral._process.process import Target, process_of_record, process_record, require_numbers
from spectral._process.substitution import SymbolLike, ValuesLike, value_pairs
from spectral._tokens.data import distinct_and_pooled, read_ids, read_tokens
from spectral._tokens.files import is_plain_text
from spectral._tokens.options import (
    Names,
    Split,
    TokensLike,
    add_data_arguments,
    as_tokens,
    data_argument,
    is_token_data,
)
from spectral._tokens.pairs import count_pairs
from spectral._tokens.positions import Positions, find_positions, placed
from spectral._tokens.store import TokenData
from spectral._tokens.vocabulary import END, GAP

__all__ = [
    "END",
    "GAP",
    "LAYOUT",
    "MAX_CONTEXT",
    "MAX_EIGENVALUES",
    "MAX_JOINT_TOKENS",
    "MAX_LAG",
    "Names",
    "NumberLike",
    "Positions",
    "Split",
    "SymbolLike",
    "Target",
    "TokenData",
    "TokenOrder",
    "TokensLike",
    "ValuesLike",
    "add_counts_argument",
    "add_data_arguments",
    "add_spectrum_arguments",
    "along_displacement",
    "as_tokens",
    "bayes_update",
    "count_pairs",
    "curve_of_recurrence",
    "data_argument",
    "distinct_and_pooled",
    "draw_beliefs",
    "echelon",
    "exact_rows",
    "exact_text",
    "find_positions",
    "float_modes",
    "free_parameters",
    "independent_factors",
    "is_plain_text",
    "is_rational",
    "is_token_data",
    "long_run_count",
    "mixture_note",
    "next_token",
    "other_layouts",
    "placed",
    "print_notes",
    "process_of_record",
    "process_record",
    "read_complex",
    "read_expression",
    "read_factors",
    "read_ids",
    "read_integer",
    "read_items",
    "read_number",
    "read_tokens",
    "require_numbers",
    "short_text",
    "spectrum_argument",
    "split_integers",
    "symbol_name",
    "sympy_text",
    "value_pairs",
    "why_inexact",
    "why_no_modes",
]
