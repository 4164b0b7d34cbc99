"""The matrices [token][from][to] of each named process, for any numbers or symbols. Nothing is checked here."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

Matrices = list[list[list[Any]]]


def mess3(p: Any, q: Any) -> Matrices:
    return _seen_through_noise([[1 - 2 * p if i == j else p for j in range(3)] for i in range(3)], q)


def noisy_cycle(n: int, noise: Any, q: Any) -> Matrices:
    return _seen_through_noise(
        [[noise / n + (1 - noise) * int(j == (i + 1) % n) for j in range(n)] for i in range(n)], q
    )


def even_ones(p: Any) -> Matrices:
    return _binary(2, [(0, 0, 0, 1 - p), (0, 1, 1, p), (1, 1, 0, 1)])


def no_consecutive_ones(p: Any) -> Matrices:
    return _binary(2, [(0, 0, 0, 1 - p), (0, 1, 1, p), (1, 0, 0, 1)])


def zero_one_random(p: Any) -> Matrices:
    return _binary(3, [(0, 0, 1, 1), (1, 1, 2, 1), (2, 0, 0, 1 - p), (2, 1, 0, p)])


def rrxor(p1: Any, p2: Any) -> Matrices:
    """State 1 + a holds the first bit a. State 3 is about to emit 1, and state 4 to emit 0."""
    first = [(0, a, 1 + a, 1 - p1 if a else p1) for a in (0, 1)]
    second = [(1 + a, b, 4 - (a ^ b), 1 - p2 if b else p2) for a in (0, 1) for b in (0, 1)]
    return _binary(5, [*first, *second, (3, 1, 0, 1), (4, 0, 0, 1)])


def sns(p: Any, q: Any) -> Matrices:
    return _binary(2, [(0, 0, 0, 1 - p), (0, 0, 1, p), (1, 0, 1, 1 - q), (1, 1, 0, q)])


def coin(p: Any) -> Matrices:
    return _binary(1, [(0, 0, 0, p), (0, 1, 0, 1 - p)])


def tom_quantum(alpha: Any, beta: Any) -> Matrices:
    """The state is (1, x, z). Tokens 0 and 1 pull it along z, and tokens 2 and 3 along x."""
    squared_length = alpha**2 + beta**2
    quarter = Fraction(1, 4)
    across, pull = (alpha**2 - beta**2) / (4 * squared_length), alpha * beta / (2 * squared_length)
    return [
        *([[quarter, 0, c], [0, across, 0], [c, 0, quarter]] for c in (pull, -pull)),
        *([[quarter, c, 0], [c, quarter, 0], [0, 0, across]] for c in (pull, -pull)),
    ]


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


def _binary(states: int, edges: Iterable[tuple[int, int, int, Any]]) -> Matrices:
    """From edges (source, token, target, probability)."""
    matrices = [[[0] * states for _ in range(states)] for _ in range(2)]
    for source, token, target, probability in edges:
        matrices[token][source][target] = probability
    return matrices
