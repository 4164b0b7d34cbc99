"""Heads fitted to counts of pairs, and scored on other counts."""

import numpy as np
import pytest

import conic
import spectral
from conic._tradeoff.estimator import LagOnly
from conic._tradeoff.pairs import PairCounts


def exact_counts(process, steps, total=1e15):
    matrices, stationary = process.numeric().matrices, process.numeric().stationary
    after, ending = stationary @ matrices, matrices.sum(axis=2)
    pairs = [after @ np.linalg.matrix_power(matrices.sum(axis=0), k) @ ending.T for k in range(steps)]
    return PairCounts(total * after.sum(axis=1), total * np.array(pairs))


def counted(tokens, size, steps):
    pairs = [np.bincount(tokens[:-k] * size + tokens[k:], minlength=size**2) for k in range(1, steps + 1)]
    return PairCounts(np.bincount(tokens, minlength=size), np.reshape(pairs, (steps, size, size)))


def test_exact_counts_give_the_gains_of_the_curve():
    process = spectral.noisy_cycle(4, "0.4", "0.55")
    counts = exact_counts(process, 7)
    excess = [budget.excess_kl for budget in conic.tradeoff(process, max_lag=6).budgets]
    gains = LagOnly.of_counts(counts).gains(counts, len(excess) - 1)
    np.testing.assert_allclose(np.diff(gains), -np.diff(excess), rtol=1e-3, atol=1e-9)


def test_a_gain_is_the_drop_in_squared_error_on_the_other_tokens():
    random = np.random.default_rng(0)
    fitted, other = (np.cumsum(random.choice(3, 20_000, p=[0.6, 0.3, 0.1])) % 3 for _ in range(2))
    heads = LagOnly.of_counts(counted(fitted, 3, 4))
    features, weights = heads.statistics[0].code[other], heads.predictor(1).weights
    drops, prediction = [0], 0
    for lag, weight in enumerate(weights):  # One context for each length, from 0 tokens to 4.
        prediction = prediction + features[3 - lag : -1 - lag] @ weight
        drops.append(((features[4:] ** 2).sum() - ((features[4:] - prediction) ** 2).sum()) / (2 * len(prediction)))
    assert heads.gains(counted(other, 3, 4), 1)[1] == pytest.approx(np.mean(drops), rel=2e-3)


@pytest.mark.parametrize("size", [2, 5, 60])
def test_on_independent_tokens_heads_gain_only_where_they_were_fitted(size):
    fitted = counted(np.random.default_rng(1).integers(size, size=50_000), size, 9)
    in_the_long_run = PairCounts(np.ones(size), np.ones((9, size, size)))
    heads = LagOnly.of_counts(fitted)
    assert heads.gains(fitted, 3)[-1] > 0 > heads.gains(in_the_long_run, 3)[-1]


@pytest.mark.parametrize("tokens", [[0] * 50, [0, 1] * 25, [0, 2, 1]])
def test_degenerate_counts_give_finite_gains(tokens):
    counts = counted(np.array(tokens), 3, 5)
    assert np.isfinite(LagOnly.of_counts(counts).gains(counts, 4)).all()
