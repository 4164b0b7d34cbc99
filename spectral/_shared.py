"""All that `conic` and `empirical` use of processes and numbers, beyond the public names."""

from spectral._algebra.exact import echelon, is_rational
from spectral._figures.beliefs import draw_beliefs
from spectral._input.spectrum import (
    MAX_EIGENVALUES,
    add_counts_argument,
    add_spectrum_arguments,
    print_notes,
    read_factors,
    read_items,
    spectrum_argument,
)
from spectral._matrices.shapes import LAYOUT
from spectral._numbers.formulas import symbol_name
from spectral._numbers.reading import (
    MAX_LAG,
    NumberLike,
    SymbolLike,
    ValuesLike,
    read_complex,
    read_expression,
    read_integer,
    read_number,
    split_integers,
    value_pairs,
)
from spectral._numbers.writing import exact_rows, exact_text, short_text, sympy_text
from spectral._numeric.arrays import bayes_update, next_token
from spectral._prediction.wiener import MAX_CONTEXT, along_displacement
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
from spectral._process.process import (
    Target,
    has_own_start,
    lag_curves,
    process_of_record,
    process_record,
    require_numbers,
)
from spectral._tokens.data import POOLED, distinct_and_pooled, read_ids, read_tokens
from spectral._tokens.files import is_plain_text
from spectral._tokens.options import (
    TokensLike,
    add_data_arguments,
    as_tokens,
    data_argument,
    is_token_data,
)
from spectral._tokens.pairs import Positions, count_pairs, find_positions, placed
from spectral._tokens.store import END, GAP, TokenData
