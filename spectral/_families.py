"""The named processes, each written from its definition."""

import sympy as sp

from spectral._errors import InputError
from spectral._numbers import read_expression, read_number, short_text
from spectral._process import Process


def mess3(p: object = None, q: object = "3/5", *, zeta: object = None) -> Process:
    """Mess3 (Eqs. 34 to 37), with symbols or exact numbers. Give either `p` or `zeta` = 1 - 3p.

    The chain moves to each other state with probability p, in (0, 1/2]. It then emits the new state's own
    token with probability q, in [0, 1], and each other token with probability (1 - q)/2.

    >>> mess3(zeta="0.7").matrices[0][0, :]
    Matrix([[12/25, 1/50, 1/50]])
    """
    if (p is None) == (zeta is None):
        raise InputError("mess3 takes exactly one of p and zeta")
    notes: list[str] = []
    if zeta is None:
        move = _parameter(p, notes)
        label, allowed = f"p={_text(move)}", "(0, 1/2]"
    else:
        eigenvalue = _parameter(zeta, notes)
        move = (1 - eigenvalue) / 3
        label, allowed = f"zeta={_text(eigenvalue)}", "[-1/2, 1)"
    if move.is_nonpositive or (1 - 2 * move).is_negative:
        raise InputError(f"{label} is outside the range of Mess3, {allowed}")
    fidelity = _probability("q", q, notes)

    transition = sp.Matrix(3, 3, lambda i, j: 1 - 2 * move if i == j else move)
    matrices = [
        transition * sp.diag(*(fidelity if state == token else (1 - fidelity) / 2 for state in range(3)))
        for token in range(3)
    ]
    return Process(matrices, name=f"mess3({label}, q={_text(fidelity)})", notes=notes)


def _parameter(value: object, notes: list[str]) -> sp.Expr:
    expression = read_expression(value, notes)
    if expression.is_Rational:
        read_number(expression, notes)  # Applies the limit on digits to sympy rationals too.
    return expression


def _probability(name: str, value: object, notes: list[str]) -> sp.Expr:
    probability = _parameter(value, notes)
    if probability.is_negative or (1 - probability).is_negative:
        raise InputError(f"{name}={_text(probability)} is not a probability: it is outside [0, 1]")
    return probability


def _text(value: sp.Expr) -> str:
    return short_text(value) if value.is_Rational else str(value)
