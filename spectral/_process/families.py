"""The named processes, with their parameters checked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from spectral._matrices import definitions
from spectral._matrices.reading import read_matrices
from spectral._matrices.shapes import as_array, check_size
from spectral._numbers.reading import NumberLike, read_integer
from spectral._process.parameters import parameter_text, read_parameter, read_probability
from spectral._process.process import Process
from spectral._support.errors import InputError

_MAX_CYCLE = 32


def mess3(p: NumberLike | None = None, q: NumberLike = "3/5", *, zeta: NumberLike | None = None) -> Process:
    """Return Mess3 (Eqs. 34 to 37). Give either `p` or `zeta`, as an exact number or a sympy symbol.

    Args:
        p: The probability of moving to each other state, in (0, 1/2].
        q: The probability of then emitting the new state's own token. Each other token has (1 - q)/2.
        zeta: The eigenvalue 1 - 3p, in [-1/2, 1).

    Returns:
        A process of three states and three tokens.

    Raises:
        InputError: If both or neither of `p` and `zeta` are given, or a parameter is out of range.

    Example:
        >>> mess3(zeta="0.7").matrices[0][0, :]
        Matrix([[12/25, 1/50, 1/50]])
    """
    if (p is None) == (zeta is None):
        raise InputError("mess3 takes exactly one of p and zeta")
    notes: list[str] = []
    if zeta is None:
        move = read_parameter(p, notes)
        label, allowed = f"p={parameter_text(move)}", "(0, 1/2]"
    else:
        eigenvalue = read_parameter(zeta, notes)
        move = (1 - eigenvalue) / 3
        label, allowed = f"zeta={parameter_text(eigenvalue)}", "[-1/2, 1)"
    if move.is_nonpositive or (1 - 2 * move).is_negative:
        raise InputError(f"{label} is outside the range of Mess3, {allowed}")
    fidelity = read_probability("q", q, notes)
    return _named(f"mess3({label}, q={parameter_text(fidelity)})", definitions.mess3(move, fidelity), notes)


def noisy_cycle(n: int = 3, noise: NumberLike = "1/5", q: NumberLike = "4/5") -> Process:
    """Return a cycle of n states, with the eigenvalues (1 - noise) exp(2 pi i j / n) beside 1.

    Args:
        n: The number of states, from 2 to 32.
        noise: The probability of jumping to a uniformly random state in place of stepping forward.
        q: The probability of then emitting the new state's own token. The others share the rest evenly.

    Returns:
        A process of n states and n tokens.

    Raises:
        InputError: If a parameter is out of range, or there are symbols and more than 6 states.

    Example:
        >>> noisy_cycle(2, noise="1/5").eigenvalues()
        {1: 1, -4/5: 1}
    """
    size = read_integer(n, "n", 2, _MAX_CYCLE)
    return _build("noisy_cycle", partial(definitions.noisy_cycle, size), f"n={size}, ", noise=noise, q=q)


def even_ones(p: NumberLike = "1/2") -> Process:
    """Return the even process, in which 1s come in runs of even length.

    Args:
        p: The chance of a 1 between pairs.

    Returns:
        A process of two states and two tokens.

    Raises:
        InputError: If a parameter is outside [0, 1].

    Example:
        >>> even_ones().word_probability([0, 1, 0])
        0
    """
    return _build("even_ones", definitions.even_ones, p=p)


def no_consecutive_ones(p: NumberLike = "1/2") -> Process:
    """Return the golden mean process, in which a 0 follows every 1.

    Args:
        p: The chance of a 1 after a 0.

    Returns:
        A process of two states and two tokens.

    Raises:
        InputError: If a parameter is outside [0, 1].

    Example:
        >>> import sympy as sp
        >>> no_consecutive_ones((3 - sp.sqrt(5)) / 2).stationary
        Matrix([[sqrt(5)/10 + 1/2, 1/2 - sqrt(5)/10]])
    """
    return _build("no_consecutive_ones", definitions.no_consecutive_ones, p=p)


def zero_one_random(p: NumberLike = "1/2") -> Process:
    """Return the process of blocks of 0, 1 and a random bit.

    Args:
        p: The chance that the random bit is 1.

    Returns:
        A process of three states and two tokens.

    Raises:
        InputError: If a parameter is outside [0, 1].

    Example:
        >>> zero_one_random().word_probability([1, 1])
        1/6
    """
    return _build("zero_one_random", definitions.zero_one_random, p=p)


def rrxor(p1: NumberLike = "1/2", p2: NumberLike = "1/2") -> Process:
    """Return the process of blocks of two random bits and their XOR.

    Args:
        p1: The first bit's chance of a 0, as in simplexity.
        p2: The second bit's chance of a 0.

    Returns:
        A process of five states and two tokens.

    Raises:
        InputError: If a parameter is outside [0, 1].

    Example:
        >>> rrxor().stationary
        Matrix([[1/3, 1/6, 1/6, 1/6, 1/6]])
    """
    return _build("rrxor", definitions.rrxor, p1=p1, p2=p2)


def leaky_rrxor(p1: NumberLike = "1/2", p2: NumberLike = "1/2", epsilon: NumberLike = "1/10") -> Process:
    """Return `rrxor` with a leak: now and then a step emits a random bit and moves to a random state.

    Args:
        p1: The first bit's chance of a 0.
        p2: The second bit's chance of a 0.
        epsilon: The chance of the leak at each step.

    Returns:
        A process of five states and two tokens.

    Raises:
        InputError: If a parameter is outside [0, 1].

    Example:
        >>> leaky_rrxor(epsilon=1).word_probability([0, 1, 1])
        1/8
    """
    return _build("leaky_rrxor", definitions.leaky_rrxor, p1=p1, p2=p2, epsilon=epsilon)


def days_of_week() -> Process:
    """Return simplexity's process whose state is the day of the week, from Monday.

    Tokens 0 to 6 name the new day. Tokens 7 to 10 say "tomorrow", "yesterday", "a weekend day" and "a weekday". The
    name of the next day has the probability 1/3, and every other token 1/15.

    Returns:
        A process of seven states and eleven tokens.

    Example:
        >>> days_of_week().belief([9, 7])
        Matrix([[1/2, 0, 0, 0, 0, 0, 1/2]])
    """
    return _named("days_of_week", definitions.days_of_week(), [])


def matching_parens(open_probs: Sequence[NumberLike] = (1, "1/2")) -> Process:
    """Return the process of balanced brackets up to a depth. Token 0 opens a bracket, and token 1 closes one.

    Args:
        open_probs: The chance of opening at each depth from 0, where it must be 1. One deeper, it is 0.

    Returns:
        A process of two tokens, with a state for each depth.

    Raises:
        InputError: If a chance is outside [0, 1], the first is not 1, or there are more than 63.

    Example:
        >>> matching_parens([1, "1/2"]).stationary
        Matrix([[1/4, 1/2, 1/4]])
    """
    notes: list[str] = []
    given = as_array(open_probs, "open_probs", ("row {}",)).ravel()
    check_size(2, len(given) + 1)
    chances = [read_probability("open_probs", chance, notes) for chance in given]
    if chances[:1] != [1]:
        raise InputError("the first of open_probs must be 1, since no bracket can close at depth 0")
    name = f"matching_parens([{', '.join(map(parameter_text, chances))}])"
    return _named(name, definitions.matching_parens(chances), notes)


def mr_name(p: NumberLike = "1/4", q: NumberLike = "1/4") -> Process:
    """Return simplexity's Markov chain on a title (token 0), two fillers (1 and 2) and a name (3).

    The name follows the title, and either filler follows the name.

    Args:
        p: The chance that a filler is followed by the other one.
        q: The chance that it is followed by the title.

    Returns:
        A process of four states and four tokens.

    Raises:
        InputError: If p, q or their sum is outside [0, 1].

    Example:
        >>> mr_name().belief([0, 3, 1])
        Matrix([[0, 1, 0, 0]])
    """
    read_probability("p + q", read_parameter(p, []) + read_parameter(q, []), [])
    return _build("mr_name", definitions.mr_name, p=p, q=q)


def sns(p: NumberLike = "1/2", q: NumberLike = "1/2") -> Process:
    """Return the simple nonunifilar source, in which the gap between 1s is the sum of two geometric waits.

    Args:
        p: The rate of the first wait.
        q: The rate of the second, which ends in a 1.

    Returns:
        A process of two states and two tokens.

    Raises:
        InputError: If a parameter is outside [0, 1], or both are 0.

    Example:
        >>> sns().belief([1, 0, 0])
        Matrix([[1/3, 2/3]])
    """
    return _build("sns", definitions.sns, p=p, q=q)


def coin(p: NumberLike = "1/2") -> Process:
    """Return independent bits.

    Args:
        p: The chance of a 0, as in simplexity.

    Returns:
        A process of one state and two tokens.

    Raises:
        InputError: If a parameter is outside [0, 1].

    Example:
        >>> coin("1/3").word_probability([0, 1])
        2/9
    """
    return _build("coin", definitions.coin, p=p)


def _build(name: str, define: Callable[..., definitions.Matrices], lead: str = "", **given: NumberLike) -> Process:
    notes: list[str] = []
    values = {key: read_probability(key, value, notes) for key, value in given.items()}
    label = ", ".join(f"{key}={parameter_text(value)}" for key, value in values.items())
    return _named(f"{name}({lead}{label})", define(**values), notes)


def _named(name: str, matrices: definitions.Matrices, notes: list[str]) -> Process:
    """Return the process of matrices that we wrote ourselves, so that the order of their axes is not in doubt."""
    return Process(replace(read_matrices(matrices), given_array=None), name=name, notes=notes)
