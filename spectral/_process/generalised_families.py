"""The named generalised processes. Their words are known to have no negative probability, so none is searched for."""

import sympy as sp

from spectral._algebra.exact import tidy
from spectral._matrices import definitions
from spectral._matrices.reading import exact_reading
from spectral._numbers.reading import NumberLike
from spectral._process.parameters import parameter_text, read_parameter
from spectral._process.process import Process
from spectral._support.errors import InputError


def tom_quantum(alpha: NumberLike = 1, beta: NumberLike = 3) -> Process:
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
    return _named(name, definitions.tom_quantum(stay, act), [1, 0, 0], notes)


def _named(name: str, matrices: definitions.Matrices, normaliser: list, notes: list[str]) -> Process:
    exact = tuple(tidy(sp.Matrix(matrix)) for matrix in matrices)
    return Process(exact_reading(exact, None, sp.ImmutableMatrix(normaliser), notes), name=name)
