"""The study "survey": 24 random processes that the theory claims to cover. docs/survey.md has the results.

A process is a function of its draw's number alone. The draws were chosen by the theory, before any was trained.
"""

import itertools
import math
import random
from collections import Counter

import conic
from empirical._configuration.configuration import Configuration
from empirical._configuration.settings import Settings
from empirical._experiment.prediction import predict, predicted_excess
from empirical._experiment.sweeps import DEFAULT_TOLERANCE, Sweep
from spectral import FactoredProcess, Process, from_hmm

SURVEY_SETTINGS = {"steps": 2400, "width": 48}
_MAX_TOKENS = 36
_LEAST_PRICE = 3 * DEFAULT_TOLERANCE  # A gain nearer the tolerance than this is often left open.

QUOTAS = {(1, 1): 3, (1, 2): 4, (1, 3): 4, (1, 4): 1, (2, 2): 3, (2, 3): 4, (2, 4): 2, (3, 3): 2, (3, 4): 1}
"""How many processes the survey takes of each number of factors and H_min."""

DRAWS = (1, 4, 7, 25, 28, 31, 32, 33, 38, 42, 44, 48, 67, 90, 91, 99, 118, 154, 171, 175, 180, 293, 370, 531)
"""What `select_draws` returns. That takes half a minute, so it is kept here."""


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


def is_covered(process: FactoredProcess) -> bool:
    """Return whether the theory says that it applies to a process, and prices the last head high enough to see."""
    prediction = predict(Configuration.of("draw", process, Settings()), Sweep(seeds=1))
    heads = prediction.h_min
    if prediction.losses.predicts_badly or not heads or not prediction.excess_kl:
        return False
    return predicted_excess(prediction, heads - 1) - predicted_excess(prediction, heads) >= _LEAST_PRICE


def kind_of(process: FactoredProcess) -> tuple[int, int]:
    """Return the number of factors, and H_min on the lags of the default context."""
    cover = conic.solve(process, first_lag=1, max_lag=Settings().context - 2, certify=False)
    return len(process.factors), cover.h_min


def select_draws() -> list[int]:
    """Return the first draws that the theory covers, as many of each kind as its quota."""
    wanted, chosen = Counter(QUOTAS), []
    for draw in itertools.count():
        process = random_process(draw)
        if wanted[kind := kind_of(process)] and is_covered(process):
            wanted[kind] -= 1
            chosen.append(draw)
        if not wanted.total():
            break
    return chosen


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
