"""The study "survey": 24 random processes that the theory claims to cover. docs/verdict.md has the results.

A process is a function of its draw's number alone. The draws were chosen by the theory, before any was trained.
"""

import math
import random

from spectral import FactoredProcess, Process, from_hmm

_MAX_TOKENS = 36

DRAWS = (1, 4, 7, 25, 28, 31, 32, 33, 38, 42, 44, 48, 67, 90, 91, 99, 118, 154, 171, 175, 180, 293, 370, 531)
"""The first draws that the theory covers, by a quota for each kind. The survey's test chooses them again."""


def random_process(draw: int) -> FactoredProcess:
    """Return one to three random HMMs, each of two to four states and tokens, with exact entries.

    Only `random.Random.random` is used, whose sequence Python promises never to change.
    """
    source = random.Random(draw)
    factor_count = _integer(source, 1, 3)
    while True:
        sizes = [(_integer(source, 2, 4), _integer(source, 2, 4)) for _ in range(factor_count)]
        if math.prod(tokens for _, tokens in sizes) <= _MAX_TOKENS:
            return FactoredProcess([_random_factor(source, states, tokens) for states, tokens in sizes])


def _random_factor(source: random.Random, states: int, tokens: int) -> Process:
    """Return an HMM that mostly follows a random permutation of its states, each of which favours a random token.

    A permutation's fixed points give positive modes, its swaps negative ones, and its longer cycles complex ones.
    """
    successors = sorted(range(states), key=lambda _: source.random())
    transition = [_weights(source, states, successor, 20, 80) for successor in successors]
    emission = [_weights(source, tokens, _integer(source, 0, tokens - 1), 10, 40) for _ in range(states)]
    matrices = from_hmm(transition, emission, counts=True).matrices
    return Process(matrices, name=f"HMM({states} states, {tokens} tokens)")


def _weights(source: random.Random, size: int, favoured: int, least: int, most: int) -> list[int]:
    """Return weights from 1 to 9, of which the favoured one is raised by `least` to `most`."""
    weights = [_integer(source, 1, 9) for _ in range(size)]
    weights[favoured] += _integer(source, least, most)
    return weights


def _integer(source: random.Random, low: int, high: int) -> int:
    return low + int(source.random() * (high - low + 1))
