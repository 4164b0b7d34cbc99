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

__all__ = [
    "LAYOUT",
    "MAX_CONTEXT",
    "MAX_EIGENVALUES",
    "MAX_JOINT_TOKENS",
    "MAX_LAG",
    "NumberLike",
    "SymbolLike",
    "Target",
    "TokenOrder",
    "ValuesLike",
    "add_counts_argument",
    "add_spectrum_arguments",
    "along_displacement",
    "bayes_update",
    "curve_of_recurrence",
    "draw_beliefs",
    "echelon",
    "exact_rows",
    "exact_text",
    "float_modes",
    "free_parameters",
    "independent_factors",
    "is_rational",
    "long_run_count",
    "mixture_note",
    "next_token",
    "other_layouts",
    "print_notes",
    "process_of_record",
    "process_record",
    "read_complex",
    "read_expression",
    "read_factors",
    "read_integer",
    "read_items",
    "read_number",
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
