"""The parameters of named processes: exact numbers or symbols."""

import sympy as sp

from spectral._numbers.reading import NumberLike, read_expression, read_number
from spectral._numbers.writing import short_text
from spectral._support.errors import InputError


def read_parameter(value: NumberLike, notes: list[str]) -> sp.Expr:
    """Return a number or an expression, with its floats snapped."""
    expression = read_expression(value, notes)
    if expression.is_Rational:
        read_number(expression, notes)  # Applies the limit on digits to sympy rationals too.
    return expression


def read_probability(name: str, value: NumberLike, notes: list[str]) -> sp.Expr:
    """Return a parameter, unless it is known to lie outside [0, 1]."""
    probability = read_parameter(value, notes)
    if probability.is_negative or (1 - probability).is_negative:
        raise InputError(f"{name}={parameter_text(probability)} is not a probability: it is outside [0, 1]")
    return probability


def parameter_text(value: sp.Expr) -> str:
    """Return a parameter as it stands in the name of a process."""
    return short_text(value) if value.is_Rational else str(value)
