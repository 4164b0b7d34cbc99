"""From a name, a file or a list of eigenvalues to processes."""

from spectral._input.spectrum import (
    MAX_EIGENVALUES,
    ProcessLike,
    SpectrumLike,
    add_counts_argument,
    add_spectrum_arguments,
    print_notes,
    read_factors,
    read_items,
    spectrum_argument,
)

__all__ = [
    "MAX_EIGENVALUES",
    "ProcessLike",
    "SpectrumLike",
    "add_counts_argument",
    "add_spectrum_arguments",
    "print_notes",
    "read_factors",
    "read_items",
    "spectrum_argument",
]
