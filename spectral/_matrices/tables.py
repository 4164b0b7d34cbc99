"""The tables of probabilities that make up a process, and how a message speaks of each.

All of them are read as three-dimensional arrays whose middle axis is the row: `array[:, i, :]` sums to 1 for each i.
"""

from collections.abc import Mapping
from typing import NamedTuple

from spectral._matrices.shapes import LAYOUT


class Table(NamedTuple):
    entry: str
    """An entry's name, to be filled in with its three indices."""
    row: str
    """A row's name, to be filled in with its index."""
    advice: str
    """What to add about a row that does not sum to 1."""
    advice_by_axis: Mapping[int, str]
    """What to add instead if the sums are 1 with another axis as the row."""
    if_negative: str = ""
    """What to add about a negative entry."""


_SCALE = "correct the row, or pass --counts (in Python, counts=True) to divide each row by its sum"

MATRICES = Table(
    "token {0} from state {1} to state {2}",
    "the probabilities out of state {}",
    f" (layout assumed: {LAYOUT}); {_SCALE}",
    {
        2: f" (the columns do, so the matrices look transposed; use {LAYOUT})",
        0: f" (they do if the first axis is the state that is left; reorder the axes to {LAYOUT})",
    },
    ', or declare a generalised process: generalised=True, the key "generalised": true, or --generalised',
)
TRANSITION = Table(
    "the move from state {1} to state {2}",
    "the probabilities out of state {}",
    f"; {_SCALE}",
    {2: " (the columns do, so the matrix looks transposed; give each state's moves as a row)"},
)
EMISSION = Table(
    "token {0} in state {1}",
    "the emission probabilities of state {}",
    f"; {_SCALE}",
    {0: " (the columns do, so the matrix looks transposed; use [state, token])"},
)
START = Table("the start of state {2}", "the probabilities of the start", "; divide them by their sum", {})
WEIGHTS = Table("the weight of part {2}", "the weights", "; divide them by their sum", {})
