"""The named processes, with their parameters checked."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sympy as sp

from spectral._matrices import definitions
from spectral._matrices.reading import read_matrices
from spectral._numbers.reading import read_expression, read_integer, read_number
from spectral._numbers.writing import short_text
from spectral._process.process import Process
from spectral._support.errors import InputError

_MAX_CYCLE = 32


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
    return _named(f"mess3({label}, q={_text(fidelity)})", definitions.mess3(move, fidelity), notes)


def noisy_cycle(n: int = 3, noise: object = "1/5", q: object = "4/5") -> Process:
    """A cycle of n states, with the eigenvalues (1 - noise) exp(2 pi i j / n) beside 1.

    The chain steps forward or, with probability `noise`, jumps to a uniformly random state. It then emits the new
    state's own token with probability q, and the others evenly.
    """
    size = read_integer(n, "n", 2, _MAX_CYCLE)
    return _build("noisy_cycle", partial(definitions.noisy_cycle, size), f"n={size}, ", noise=noise, q=q)


def even_ones(p: object = "1/2") -> Process:
    """The even process: 1s come in runs of even length. Between pairs, p is the chance of a 1."""
    return _build("even_ones", definitions.even_ones, p=p)


def no_consecutive_ones(p: object = "1/2") -> Process:
    """The golden mean process: a 0 follows every 1. After a 0, p is the chance of a 1."""
    return _build("no_consecutive_ones", definitions.no_consecutive_ones, p=p)


def zero_one_random(p: object = "1/2") -> Process:
    """Blocks of 0, 1 and a random bit. p is the chance that this bit is 1."""
    return _build("zero_one_random", definitions.zero_one_random, p=p)


def rrxor(p1: object = "1/2", p2: object = "1/2") -> Process:
    """Blocks of two random bits and their XOR. As in simplexity, p1 and p2 are each bit's chance of a 0."""
    return _build("rrxor", definitions.rrxor, p1=p1, p2=p2)


def sns(p: object = "1/2", q: object = "1/2") -> Process:
    """The simple nonunifilar source: the gap between 1s is the sum of two geometric waits, with rates p and q."""
    return _build("sns", definitions.sns, p=p, q=q)


def coin(p: object = "1/2") -> Process:
    """Independent bits. As in simplexity, p is the chance of a 0."""
    return _build("coin", definitions.coin, p=p)


def _build(name: str, define: Callable[..., definitions.Matrices], lead: str = "", **given: object) -> Process:
    notes: list[str] = []
    values = {key: _probability(key, value, notes) for key, value in given.items()}
    label = ", ".join(f"{key}={_text(value)}" for key, value in values.items())
    return _named(f"{name}({lead}{label})", define(**values), notes)


def _named(name: str, matrices: definitions.Matrices, notes: list[str]) -> Process:
    """Return the process of matrices that we wrote ourselves, so that the order of their axes is not in doubt."""
    return Process(replace(read_matrices(matrices), given_array=None), name=name, notes=notes)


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
