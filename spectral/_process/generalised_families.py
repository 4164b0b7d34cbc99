"""The named generalised processes. Their words are known to have no negative probability, so none is searched for."""

from fractions import Fraction

import sympy as sp

from spectral._algebra.exact import tidy
from spectral._matrices import definitions
from spectral._matrices.generalised import find_normaliser
from spectral._matrices.reading import exact_reading
from spectral._numbers.reading import NumberLike
from spectral._process.parameters import parameter_text, read_parameter
from spectral._process.process import Process
from spectral._support.errors import InputError

_MAX_LOG_ALPHA = 5


def tom_quantum(alpha: NumberLike, beta: NumberLike) -> Process:
    """Return the Bloch walk: a qubit that is weakly measured along one of two axes, chosen at random.

    A belief is (1, x, z), with (x, z) in the unit disc. The one mode is alpha^2 / (alpha^2 + beta^2).

    Args:
        alpha: The amplitude with which a step leaves the qubit alone, as a number or a sympy symbol.
        beta: The amplitude with which it acts along the axis. Only the ratio to alpha matters.

    Returns:
        A generalised process of three states and four tokens.

    Raises:
        InputError: If beta is 0, which leaves the qubit where it is for ever.

    Example:
        >>> walk = tom_quantum(1, 3)
        >>> walk.belief([0]), walk.lag_curve().eigenvalues
        (Matrix([[1, 0, 3/5]]), (1/10,))
    """
    notes: list[str] = []
    stay, act = read_parameter(alpha, notes), read_parameter(beta, notes)
    if act.is_zero:
        raise InputError("beta=0 never moves the qubit, so the Bloch walk has no single long run; give another beta")
    name = f"tom_quantum(alpha={parameter_text(stay)}, beta={parameter_text(act)})"
    return _named(name, definitions.tom_quantum(stay, act), notes)


def fanizza(alpha: NumberLike = 2000, lamb: NumberLike = "0.49") -> Process:
    """Return the process of Fanizza, Lumbreras and Winter, also called FRDN, in simplexity's basis.

    After a 0 come n >= 1 ones and another 0 with probability lamb^n sin^2(n alpha / 2).

    Args:
        alpha: An angle in radians. It is moved by about 1e-12, to where its sine and cosine are rational.
        lamb: The decay, from 0 to below 1. Up to 1/2 it goes with every angle.

    Returns:
        A generalised process of four states and two tokens.

    Raises:
        InputError: If a parameter is a symbol, or the runs of ones have a total probability above 1.

    Example:
        >>> quarter_turn = fanizza(sp.pi / 2, "1/2")
        >>> quarter_turn.word_probability([0, 1, 1, 0]) / quarter_turn.word_probability([0])
        1/4
    """
    notes = [f"alpha was moved by about 1e-{definitions.DIGITS}, to where its sine and cosine are rational."]
    (angle, decay), label = _numbers("fanizza", notes, alpha=alpha, lamb=lamb)
    if not 0 <= decay < 1:
        raise InputError(f"{label} is out of range: lamb must be in [0, 1)")
    matrices = definitions.fanizza(angle, decay)
    if sum(matrices[0][state][state] for state in range(4)) < 0:  # The trace is the chance of a 0 after a 0.
        raise InputError(f"{label} gives the word [0, 0] a negative probability; any lamb up to 1/2 will do")
    return _named(label, matrices, notes)


def post_quantum(log_alpha: NumberLike = 1, beta: NumberLike = "1/2") -> Process:
    """Return the post-quantum process, also called Moon, in simplexity's basis.

    Between two 0s, a word of i ones and j twos has a probability in proportion to y - 1 - ln y, for y = alpha^i beta^j.

    Args:
        log_alpha: ln alpha, above 0 and at most 5.
        beta: A number between 0 and 1.

    Returns:
        A generalised process of three states and three tokens. Its entries are rationals within about 1e-11 of the
        irrational ones, chosen so that no word is negative.

    Raises:
        InputError: If a parameter is a symbol or out of range.

    Example:
        >>> post_quantum().word_probability([0, 0])
        0
    """
    notes = [f"The irrational entries were replaced by rationals of about {definitions.DIGITS} digits."]
    (logarithm, factor), label = _numbers("post_quantum", notes, log_alpha=log_alpha, beta=beta)
    if not (0 < logarithm <= _MAX_LOG_ALPHA and 0 < factor < 1):
        raise InputError(f"{label} is out of range: log_alpha must be in (0, {_MAX_LOG_ALPHA}], and beta in (0, 1)")
    return _named(label, definitions.post_quantum(logarithm, factor), notes)


def _numbers(name: str, notes: list[str], **given: NumberLike) -> tuple[list[Fraction], str]:
    """Return parameters that cannot be symbols, and the name of the process with them."""
    values = {key: read_parameter(value, notes) for key, value in given.items()}
    if any(value.free_symbols for value in values.values()):
        raise InputError(f"{name} takes numbers, not symbols")
    label = ", ".join(f"{key}={parameter_text(value)}" for key, value in values.items())
    fractions = [Fraction(str(value if value.is_Rational else value.evalf(20))) for value in values.values()]
    return fractions, f"{name}({label})"


def _named(name: str, matrices: definitions.Matrices, notes: list[str]) -> Process:
    exact = tuple(tidy(sp.Matrix(matrix)) for matrix in matrices)
    return Process(exact_reading(exact, None, find_normaliser(exact, None), notes), name=name)
