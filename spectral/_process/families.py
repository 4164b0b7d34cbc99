"""The named processes, with their parameters checked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import sympy as sp

from spectral._algebra.exact import tidy
from spectral._matrices import definitions
from spectral._matrices.reading import exact_reading, find_normaliser, read_matrices
from spectral._matrices.shapes import as_array, check_size
from spectral._numbers.reading import NumberLike, read_integer, read_parameter, read_probability
from spectral._numbers.writing import parameter_text
from spectral._process.process import Process, process_of
from spectral._support import Note, info
from spectral._support.errors import InputError

_MAX_CYCLE = 32
_MAX_LOG_ALPHA = 5


def mess3(p: NumberLike | None = None, q: NumberLike = "3/5", *, zeta: NumberLike | None = None) -> Process:
    """Return Mess3 (Eqs. 34 to 37), of three states and three tokens. Give either `p` or `zeta`.

    Here and in the other named processes, a parameter is a number, a sympy expression or the text of a formula.

    Args:
        p: The probability of moving to each other state, in (0, 1/2].
        q: The probability of then emitting the new state's own token. Each other token has (1 - q)/2.
        zeta: The eigenvalue 1 - 3p, in [-1/2, 1).
    """
    if (p is None) == (zeta is None):
        raise InputError("mess3 takes exactly one of p and zeta")
    notes: list[Note] = []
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
    """Return a cycle of 2 to 32 states and tokens, with the eigenvalues (1 - noise) exp(2 pi i j / n) beside 1.

    With the chance `noise`, a step jumps to a uniformly random state. With the chance `q`, it then emits the new
    state's own token, and the others share the rest evenly.
    """
    size = read_integer(n, "n", 2, _MAX_CYCLE)
    return _build("noisy_cycle", partial(definitions.noisy_cycle, size), f"n={size}, ", noise=noise, q=q)


def even_ones(p: NumberLike = "1/2") -> Process:
    """Return the even process, in which 1s come in runs of even length. `p` is the chance of a 1 between pairs."""
    return _build("even_ones", definitions.even_ones, p=p)


def no_consecutive_ones(p: NumberLike = "1/2") -> Process:
    """Return the golden mean process, in which a 0 follows every 1. `p` is the chance of a 1 after a 0."""
    return _build("no_consecutive_ones", definitions.no_consecutive_ones, p=p)


def zero_one_random(p: NumberLike = "1/2") -> Process:
    """Return the process of blocks of 0, 1 and a random bit, which is 1 with the chance `p`."""
    return _build("zero_one_random", definitions.zero_one_random, p=p)


def rrxor(p1: NumberLike = "1/2", p2: NumberLike = "1/2") -> Process:
    """Return the process of blocks of two random bits and their XOR. `p1` and `p2` are their chances of a 0."""
    return _build("rrxor", definitions.rrxor, p1=p1, p2=p2)


def leaky_rrxor(p1: NumberLike = "1/2", p2: NumberLike = "1/2", epsilon: NumberLike = "1/10") -> Process:
    """Return `rrxor(p1, p2)` in which, with the chance `epsilon`, a step gives a random bit and a random state."""
    return _build("leaky_rrxor", definitions.leaky_rrxor, p1=p1, p2=p2, epsilon=epsilon)


def days_of_week() -> Process:
    """Return simplexity's process whose state is the day of the week, from Monday.

    Tokens 0 to 6 name the new day. Tokens 7 to 10 say "tomorrow", "yesterday", "a weekend day" and "a weekday". The
    name of the next day has the probability 1/3, and every other token 1/15.
    """
    return _named("days_of_week", definitions.days_of_week(), [])


def matching_parens(open_probs: Sequence[NumberLike] = (1, "1/2")) -> Process:
    """Return the process of balanced brackets, whose state is the depth. Token 0 opens one, and token 1 closes one.

    `open_probs` has the chance of opening at each of up to 63 depths from 0, where it must be 1. One deeper, it is 0.
    """
    notes: list[Note] = []
    given = as_array(open_probs, "open_probs", ("row {}",)).ravel()
    check_size(2, len(given) + 1)
    chances = [read_probability("open_probs", chance, notes) for chance in given]
    if chances[:1] != [1]:
        raise InputError("the first of open_probs must be 1, since no bracket can close at depth 0")
    name = f"matching_parens([{', '.join(map(parameter_text, chances))}])"
    return _named(name, definitions.matching_parens(chances), notes)


def mr_name(p: NumberLike = "1/4", q: NumberLike = "1/4") -> Process:
    """Return simplexity's Markov chain on a title (token 0), two fillers (1 and 2) and a name (3).

    The name follows the title, and either filler follows the name. After a filler, `p` is the chance of the other one
    and `q` that of the title.
    """
    read_probability("p + q", read_parameter(p, []) + read_parameter(q, []), [])
    return _build("mr_name", definitions.mr_name, p=p, q=q)


def sns(p: NumberLike = "1/2", q: NumberLike = "1/2") -> Process:
    """Return the simple nonunifilar source, in which the gap between 1s is the sum of two geometric waits.

    `p` is the rate of the first wait, and `q` that of the second, which ends in a 1.
    """
    return _build("sns", definitions.sns, p=p, q=q)


def coin(p: NumberLike = "1/2") -> Process:
    """Return independent bits. `p` is the chance of a 0, as in simplexity."""
    return _build("coin", definitions.coin, p=p)


def tom_quantum(alpha: NumberLike, beta: NumberLike) -> Process:
    """Return the Bloch walk: a qubit that is weakly measured along one of two axes, chosen at random.

    It is a generalised process of three states and four tokens. A belief is (1, x, z), with (x, z) in the unit disc.
    A step leaves the qubit alone with the amplitude `alpha`, and acts along the axis with `beta`, which is not 0. Only
    their ratio matters: the one mode is alpha^2 / (alpha^2 + beta^2).
    """
    notes: list[Note] = []
    stay, act = read_parameter(alpha, notes), read_parameter(beta, notes)
    if act.is_zero:
        raise InputError("beta=0 never moves the qubit, so the Bloch walk has no single long run; give another beta")
    name = f"tom_quantum(alpha={parameter_text(stay)}, beta={parameter_text(act)})"
    return _named_generalised(name, definitions.tom_quantum(stay, act), notes)


def fanizza(alpha: NumberLike = 2000, lamb: NumberLike = "0.49") -> Process:
    """Return the generalised process of Fanizza, Lumbreras and Winter, also called FRDN, in simplexity's basis.

    After a 0 come n >= 1 ones and another 0 with probability lamb^n sin^2(n alpha / 2). It takes no symbols.
    The angle `alpha`, in radians, is moved by about 1e-12, to where its sine and cosine are rational. The decay `lamb`
    is in [0, 1), and up to 1/2 it goes with every angle.
    """
    wording = "alpha was moved by about 1e-{digits}, to where its sine and cosine are rational."
    notes = [info("made_rational", wording, digits=definitions.DIGITS)]
    (angle, decay), label = _numbers("fanizza", notes, alpha=alpha, lamb=lamb)
    if not 0 <= decay < 1:
        raise InputError(f"{label} is out of range: lamb must be in [0, 1)")
    matrices = definitions.fanizza(angle, decay)
    if sum(matrices[0][state][state] for state in range(4)) < 0:  # The trace is the chance of a 0 after a 0.
        raise InputError(f"{label} gives the word [0, 0] a negative probability; any lamb up to 1/2 will do")
    return _named_generalised(label, matrices, notes)


def post_quantum(log_alpha: NumberLike = 1, beta: NumberLike = "1/2") -> Process:
    """Return the generalised post-quantum process, also called Moon, in simplexity's basis. It takes no symbols.

    Between two 0s, a word of i ones and j twos has a probability in proportion to y - 1 - ln y, for y = alpha^i beta^j.
    The entries are rationals within about 1e-11 of the irrational ones, chosen so that no word is negative.
    `log_alpha` is ln alpha, in (0, 5], and `beta` is in (0, 1).
    """
    wording = "The irrational entries were replaced by rationals of about {digits} digits."
    notes = [info("made_rational", wording, digits=definitions.DIGITS)]
    (logarithm, factor), label = _numbers("post_quantum", notes, log_alpha=log_alpha, beta=beta)
    if not (0 < logarithm <= _MAX_LOG_ALPHA and 0 < factor < 1):
        raise InputError(f"{label} is out of range: log_alpha must be in (0, {_MAX_LOG_ALPHA}], and beta in (0, 1)")
    return _named_generalised(label, definitions.post_quantum(logarithm, factor), notes)


def _build(name: str, define: Callable[..., definitions.Matrices], lead: str = "", **given: NumberLike) -> Process:
    notes: list[Note] = []
    values = {key: read_probability(key, value, notes) for key, value in given.items()}
    label = ", ".join(f"{key}={parameter_text(value)}" for key, value in values.items())
    return _named(f"{name}({lead}{label})", define(**values), notes)


def _named(name: str, matrices: definitions.Matrices, notes: list[Note]) -> Process:
    """Return the process of matrices that we wrote ourselves, so that the order of their axes is not in doubt."""
    reading = read_matrices(np.array(matrices, dtype=object))
    return process_of(replace(reading, given_array=None, notes=[*notes, *reading.notes]), name)


def _numbers(name: str, notes: list[Note], **given: NumberLike) -> tuple[list[Fraction], str]:
    """Return parameters that cannot be symbols, and the name of the process with them."""
    values = {key: read_parameter(value, notes) for key, value in given.items()}
    if any(value.free_symbols for value in values.values()):
        raise InputError(f"{name} takes numbers, not symbols")
    label = ", ".join(f"{key}={parameter_text(value)}" for key, value in values.items())
    fractions = [Fraction(str(value if value.is_Rational else value.evalf(20))) for value in values.values()]
    return fractions, f"{name}({label})"


def _named_generalised(name: str, matrices: definitions.Matrices, notes: list[Note]) -> Process:
    """Return a process whose words are known to have no negative probability, so that none is searched for."""
    exact = tuple(tidy(sp.Matrix(matrix)) for matrix in matrices)
    return process_of(exact_reading(exact, None, find_normaliser(exact, None), notes), name)
