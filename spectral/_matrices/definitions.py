"""The matrices [token][from][to] of each named process, for any numbers or symbols. Nothing is checked here."""

import math
from collections.abc import Iterable, Sequence
from decimal import Context
from fractions import Fraction
from typing import Any

import numpy as np

Matrices = list[list[list[Any]]]

DIGITS = 12
"""What is kept of a sine, a logarithm or a root. Counts need rational entries."""


def mess3(p: Any, q: Any) -> Matrices:
    return _seen_through_noise([[1 - 2 * p if i == j else p for j in range(3)] for i in range(3)], q)


def noisy_cycle(n: int, noise: Any, q: Any) -> Matrices:
    """The state steps to the next of n, except that with probability `noise` it jumps to any."""
    transition = [[noise / n] * n for _ in range(n)]
    for state in range(n):
        transition[state][(state + 1) % n] += 1 - noise
    return _seen_through_noise(transition, q)


def even_ones(p: Any) -> Matrices:
    return _of_edges(2, 2, [(0, 0, 0, 1 - p), (0, 1, 1, p), (1, 1, 0, 1)])


def no_consecutive_ones(p: Any) -> Matrices:
    return _of_edges(2, 2, [(0, 0, 0, 1 - p), (0, 1, 1, p), (1, 0, 0, 1)])


def zero_one_random(p: Any) -> Matrices:
    return _of_edges(2, 3, [(0, 0, 1, 1), (1, 1, 2, 1), (2, 0, 0, 1 - p), (2, 1, 0, p)])


def rrxor(p1: Any, p2: Any) -> Matrices:
    """State 1 + a holds the first bit a. State 3 is about to emit 1, and state 4 to emit 0."""
    first = [(0, a, 1 + a, 1 - p1 if a else p1) for a in (0, 1)]
    second = [(1 + a, b, 4 - (a ^ b), 1 - p2 if b else p2) for a in (0, 1) for b in (0, 1)]
    return _of_edges(2, 5, [*first, *second, (3, 1, 0, 1), (4, 0, 0, 1)])


def leaky_rrxor(p1: Any, p2: Any, epsilon: Any) -> Matrices:
    """With probability epsilon a step is any of the ten pairs of a token and a next state."""
    return [[[(1 - epsilon) * entry + epsilon / 10 for entry in row] for row in matrix] for matrix in rrxor(p1, p2)]


def days_of_week() -> Matrices:
    """The state is the day, from Monday. Tokens 0 to 6 name one, then come tomorrow, yesterday, weekend and weekday."""
    edges: list[tuple[int, int, int, Any]] = []
    for today in range(7):
        tomorrow, yesterday = (today + 1) % 7, (today - 1) % 7
        edges += [(today, day, day, 5 if day == tomorrow else 1) for day in range(7)]
        edges += [(today, 7, tomorrow, 1), (today, 8, yesterday, 1)]
        edges += [(today, 9, day, Fraction(1, 2)) for day in (5, 6)]
        edges += [(today, 10, day, Fraction(1, 5)) for day in range(5)]
    return _of_edges(11, 7, [(i, token, j, Fraction(weight, 15)) for i, token, j, weight in edges])


def matching_parens(open_probs: Sequence[Any]) -> Matrices:
    """The state is the depth. Token 0 opens a bracket and token 1 closes one, as it must at the greatest depth."""
    chances = [*open_probs, 0]
    opening = [(depth, 0, depth + 1, chance) for depth, chance in enumerate(open_probs)]
    closing = [(depth, 1, depth - 1, 1 - chances[depth]) for depth in range(1, len(chances))]
    return _of_edges(2, len(chances), opening + closing)


def mr_name(p: Any, q: Any) -> Matrices:
    """A Markov chain on four tokens: a title, two fillers, and the name that follows the title."""
    half = Fraction(1, 2)
    moves = [[0, 0, 0, 1], [q, 1 - p - q, p, 0], [q, p, 1 - p - q, 0], [0, half, half, 0]]
    return _of_edges(4, 4, [(i, j, j, chance) for i, row in enumerate(moves) for j, chance in enumerate(row)])


def sns(p: Any, q: Any) -> Matrices:
    return _of_edges(2, 2, [(0, 0, 0, 1 - p), (0, 0, 1, p), (1, 0, 1, 1 - q), (1, 1, 0, q)])


def coin(p: Any) -> Matrices:
    return _of_edges(2, 1, [(0, 0, 0, p), (0, 1, 0, 1 - p)])


def tom_quantum(alpha: Any, beta: Any) -> Matrices:
    """The state is (1, x, z). Tokens 0 and 1 pull it along z, and tokens 2 and 3 along x."""
    squared_length = alpha**2 + beta**2
    quarter = Fraction(1, 4)
    across, pull = (alpha**2 - beta**2) / (4 * squared_length), alpha * beta / (2 * squared_length)
    return [
        *([[quarter, 0, c], [0, across, 0], [c, 0, quarter]] for c in (pull, -pull)),
        *([[quarter, c, 0], [c, quarter, 0], [0, 0, across]] for c in (pull, -pull)),
    ]


def fanizza(alpha: Fraction, lamb: Fraction) -> Matrices:
    """Token 1 shrinks and turns the state, and token 0 resets it. Then n >= 1 ones come with lamb^n sin^2(n alpha/2).

    The angle moves to a rational point of the unit circle next to it, so the result is exactly a process of this kind.
    """
    u, v = (Fraction(f"{part(alpha / 2):.{DIGITS}f}") for part in (math.cos, math.sin))
    real, imaginary = lamb * (u**2 - v**2) / (u**2 + v**2), lamb * 2 * u * v / (u**2 + v**2)
    turn: list[list[Any]] = [[0, 0, 0, 0], [0, lamb, 0, 0], [0, 0, real, -imaginary], [0, 0, imaginary, real]]
    # The sums of two geometric series: of lamb^n / 2, and of -lamb^n cos(n alpha) / 2 in two parts.
    scale = -4 * ((1 - real) ** 2 + imaginary**2)
    tail = [1 / (2 * (1 - lamb)), (1 - real + imaginary) / scale, (1 - real - imaginary) / scale]
    after_reset = [1 - sum(tail), *tail]
    reset = [[(1 - sum(row)) * entry for entry in after_reset] for row in turn]  # It takes what token 1 leaves.
    return [reset, turn]


def post_quantum(log_alpha: Fraction, beta: Fraction) -> Matrices:
    """Tokens 1 and 2 multiply a number y by alpha and beta. Token 0 has the weight y - 1 - ln y, and resets y to 1.

    alpha is rounded up and ln beta down, so that no weight is negative. All matrices are divided by about the largest
    eigenvalue of their sum, and the reset takes up the rounding of that.
    """
    digits = Context(prec=DIGITS + 1)
    alpha = Fraction(digits.next_plus(digits.exp(Context(prec=99).divide(*log_alpha.as_integer_ratio()))))
    log_beta = Fraction(digits.next_minus(digits.ln(Context(prec=99).divide(*beta.as_integer_ratio()))))
    reset = np.outer([1, 1, 0], [1, -1, -1]).astype(object)
    steps = np.array([[[y, 0, 0], [0, 1, 0], [0, log, 1]] for y, log in ((alpha, log_alpha), (beta, log_beta))])
    growth = Fraction(np.linalg.eigvals((reset + steps.sum(axis=0)).astype(float)).real.max())
    growth = Fraction(digits.divide(*growth.as_integer_ratio()))
    returns = 1 / (growth - alpha - beta) - 1 / (growth - 2) - (log_alpha + log_beta) / (growth - 2) ** 2
    return [(matrix / growth).tolist() for matrix in (reset / returns, *steps)]


def _seen_through_noise(transition: list[list[Any]], q: Any) -> Matrices:
    """After each move the new state's own token comes with probability q, and the others share the rest."""
    size = len(transition)
    return [
        [
            [entry * (q if state == token else (1 - q) / (size - 1)) for state, entry in enumerate(row)]
            for row in transition
        ]
        for token in range(size)
    ]


def _of_edges(tokens: int, states: int, edges: Iterable[tuple[int, int, int, Any]]) -> Matrices:
    """Return the matrices of edges (source, token, target, probability). Those that coincide add up."""
    matrices = [[[0] * states for _ in range(states)] for _ in range(tokens)]
    for source, token, target, probability in edges:
        matrices[token][source][target] += probability
    return matrices
