"""Hidden Markov models, alone or as independent factors, and what is derived from them exactly."""

from spectral._matrices.generalised import read_array
from spectral._matrices.shapes import LAYOUT
from spectral._process.combinations import independent_factors
from spectral._process.doubts import (
    free_parameters,
    long_run_count,
    mixture_note,
    other_layouts,
    why_inexact,
    why_no_modes,
)
from spectral._process.factored import MAX_JOINT_TOKENS, TokenOrder
from spectral._process.lag_curve import curve_of_recurrence
from spectral._process.process import Target, definition, require_numbers
from spectral._process.substitution import SymbolLike, ValuesLike, value_pairs

__all__ = [
    "LAYOUT",
    "MAX_JOINT_TOKENS",
    "SymbolLike",
    "Target",
    "TokenOrder",
    "ValuesLike",
    "curve_of_recurrence",
    "definition",
    "free_parameters",
    "independent_factors",
    "long_run_count",
    "mixture_note",
    "other_layouts",
    "read_array",
    "require_numbers",
    "value_pairs",
    "why_inexact",
    "why_no_modes",
]
