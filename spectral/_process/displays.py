"""What a notebook says of a process, and of the rates at which its tokens fade."""

from collections.abc import Collection

import numpy as np
import sympy as sp

from spectral._algebra.exact import over_field
from spectral._algebra.krylov import irreducible_factors
from spectral._numbers.writing import glance_text
from spectral._support.table import Cell, Table
from spectral._support.wording import counted, listing

MAX_SHOWN_STATES = 6
_MAX_FACTORED_MODES = 16


def size_text(tokens: int, states: int, symbols: Collection[sp.Symbol] = ()) -> str:
    """Return a phrase such as "3 tokens and 3 states, in the symbols p, q"."""
    names = listing(sorted(map(str, symbols)))
    in_symbols = f", in the symbol{'s' * (len(symbols) > 1)} {names}" if symbols else ""
    return f"{counted(tokens, 'token')} and {counted(states, 'state')}{in_symbols}"


def transition_table(transition: sp.ImmutableMatrix, generalised: bool) -> Table:
    """Return T as a table to glance at."""
    title = "T, the sum of the tokens' matrices" if generalised else "The chance of each move"
    rows: list[list[Cell]] = [[state, *map(glance_text, row)] for state, row in enumerate(transition.tolist())]
    return Table(title, ["from state", *(f"to {state}" for state in range(transition.cols))], rows)


def rate_texts(step: sp.ImmutableMatrix) -> list[str]:
    """Return the distinct eigenvalues of a lag curve's step in a few digits each, or nothing if that would be slow.

    >>> rate_texts(sp.ImmutableMatrix([[0, 1], [-1, 0]]) / 2)
    ['0+0.5j', '0-0.5j']
    """
    if step.is_diagonal():
        return [glance_text(rate) for rate in dict.fromkeys(step[i, i] for i in range(step.rows))]
    if step.rows > _MAX_FACTORED_MODES:
        return []
    texts = []
    for factor in dict.fromkeys(irreducible_factors(*over_field(step))):
        coefficients = factor.all_coeffs()
        if factor.degree() == 1:
            texts.append(glance_text(sp.expand(-coefficients[1])))
        elif all(coefficient.is_number for coefficient in coefficients):
            roots = np.roots(np.array(coefficients, dtype=float)) + 0.0  # Adding 0 turns -0 into 0.
            texts += [f"{root if root.imag else root.real:.4g}" for root in roots]
        else:
            texts.append(f"the {factor.degree()} roots of {glance_text(factor.as_expr(sp.Symbol('lambda')))}")
    return texts
