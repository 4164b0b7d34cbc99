"""Whether linear conditions can hold together, by Fourier-Motzkin elimination."""

import math
from functools import lru_cache

from conic._regions.signs.polynomials import PARAMETERS, Conditions, Term

_Row = tuple[int, ...]
"""The coefficients of the parameters, and then the constant."""


def linear_part_is_possible(conditions: Conditions) -> bool:
    """Return whether the linear equations and inequalities have a solution. Other conditions are left out."""
    is_strict: dict[_Row, bool] = {}
    for term, signs in conditions.items():
        if term.degree == 1:
            for direction in (1, -1):
                if -direction not in signs:
                    is_strict[tuple(direction * entry for entry in _row(term))] = 0 not in signs
    for variable in PARAMETERS:
        is_strict = _without(variable, is_strict)
    return all(row[-1] > 0 if strict else row[-1] >= 0 for row, strict in is_strict.items())


def _without(variable: int, is_strict: dict[_Row, bool]) -> dict[_Row, bool]:
    """Return the inequalities that say that each lower bound on the variable is below each upper bound."""
    remaining = {row: strict for row, strict in is_strict.items() if row[variable] == 0}
    upper_bounds = [row for row in is_strict if row[variable] < 0]
    for lower in (row for row in is_strict if row[variable] > 0):
        for upper in upper_bounds:
            combined = [x * -upper[variable] + y * lower[variable] for x, y in zip(lower, upper, strict=True)]
            divisor = math.gcd(*combined) or 1
            row = tuple(entry // divisor for entry in combined)
            remaining[row] = is_strict[lower] or is_strict[upper] or remaining.get(row, False)
    return remaining


@lru_cache(maxsize=2**12)
def _row(term: Term) -> _Row:
    """Return the row of an irreducible factor of degree 1. A factor's coefficients are whole numbers."""
    row = [0] * (len(PARAMETERS) + 1)
    for powers, coefficient in term.polynomial.terms():
        row[powers.index(1) if any(powers) else -1] = int(coefficient)
    return tuple(row)
