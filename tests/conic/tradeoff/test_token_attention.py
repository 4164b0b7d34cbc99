"""The estimate for attention that reads tokens."""

import json

import numpy as np
import pytest
from scipy.special import log_softmax, rel_entr, softmax

import conic
import spectral
from conic._command.hmin import main
from conic._tradeoff.estimator import LagOnly
from conic._tradeoff.token_attention import Sample, Weights, loss_and_gradient, token_starts

SHAPES = [(2, 4, 4), (2, 5, 5), (2, 5, 5), (5, 5), (4, 5), (5,), (1,)]


@pytest.fixture
def sample():
    return Sample([spectral.mess3(zeta=0.7).numeric(), spectral.even_ones().numeric()], 4, 20, seed=0)


@pytest.fixture
def weights():
    random = np.random.default_rng(0)
    return Weights(*(random.normal(size=shape) for shape in SHAPES))


def plain_loss(weights, sample):
    """The formula of the manual, one prediction at a time, in double precision."""
    mask, losses = sample.same_factor, []
    for x, targets in zip(sample.inputs.transpose(2, 0, 1), sample.targets.transpose(2, 0, 1), strict=True):
        for t, target in enumerate(targets):
            stream = x[t] @ (weights.skip * mask) + weights.offsets[t]
            for by_position, by_token, values in zip(*weights[:3], strict=True):
                scores = by_position[t, : t + 1] + x[t] @ (by_token * mask) @ x[: t + 1].T
                stream += softmax(scores) @ x[: t + 1] @ (values * mask)
            logits = stream / np.sqrt(1 + weights.saturation**2 * (stream @ stream)) + weights.bias
            predicted = np.exp([*log_softmax(logits[:3]), *log_softmax(logits[3:])])
            losses.append(rel_entr(target, predicted).sum())
    return np.mean(losses)


def test_the_loss_is_the_formula(weights, sample):
    assert loss_and_gradient(weights, sample)[0] == pytest.approx(plain_loss(weights, sample), rel=1e-6)


@pytest.mark.parametrize("name", Weights._fields)
def test_the_gradient_matches_finite_differences(name, weights, sample):
    part = getattr(weights, name)
    step = 1e-6 * np.random.default_rng(1).normal(size=part.shape)
    up, down = (plain_loss(weights._replace(**{name: part + sign * step}), sample) for sign in (1, -1))
    gradient = getattr(loss_and_gradient(weights, sample)[1], name)
    assert up - down == pytest.approx(2 * (gradient * step).sum(), rel=1e-4)


def test_attention_that_reads_tokens_beats_the_best_linear_predictor(command):
    words = ["--zeta", 0.8, "--q", 0.8, "--max-lag", 3, "--tradeoff", "--token-attention", "--json"]
    none, one = json.loads(command(main, *words).out)["tradeoff"]
    floor = -spectral.predictor_losses(spectral.mess3(zeta=0.8, q=0.8), 5).best_linear_kl
    assert floor < one["excess_kl"] < one["lag_only"]["excess_kl"] == 0 < none["excess_kl"]


def test_a_start_changes_nothing():
    stationary = spectral.mess3(zeta=0.8, q=0.8)
    started = spectral.Process(stationary.matrices, start=[1, 0, 0])
    one, other = (conic.tradeoff(process, max_lag=2, token_attention=True) for process in (stationary, started))
    assert one.token_excess_kl == other.token_excess_kl


@pytest.mark.slow
def test_the_released_figures_hold():
    excess = conic.tradeoff([0.7, -0.5], token_attention=True).token_excess_kl
    assert excess == pytest.approx([5.9457e-3, 3.5944e-4, -4.2317e-4], rel=0.01)


@pytest.mark.slow
def test_heads_with_cancelling_writes_do_not_stall_the_fit():
    curve = conic.tradeoff(spectral.noisy_cycle(4, "0.4", "0.55"), token_attention=True)
    assert np.abs(curve.budgets[2].rays).max() > 1000
    assert curve.token_excess_kl[2] < -6e-5  # What the release reached.


def test_the_second_start_gives_each_factor_its_own_heads_and_their_best_writes():
    factors = [spectral.mess3(zeta=zeta) for zeta in (-0.4, 0.7)]
    lag_only = LagOnly.of_process(spectral.FactoredProcess(factors), 1, 6)
    _, (attention, writes) = token_starts([factor.numeric() for factor in factors], lag_only, heads=3)
    assert [write.any(axis=(1, 2)).tolist() for write in writes] == [[True, False, True], [False, True, False]]
    for factor, write in zip(factors, writes, strict=True):
        alone = conic.tradeoff(factor, max_lag=6).budgets[-1]
        expected = np.tensordot(alone.attention, alone.writes[0], axes=1)
        assert np.tensordot(attention, write, axes=1) == pytest.approx(expected, abs=1e-7)


@pytest.mark.slow
def test_two_heads_on_two_like_factors_do_as_well_as_one_head_on_each():
    factor = spectral.mess3(zeta=-0.4, q=0.8)
    one, both = (conic.tradeoff([factor] * count, token_attention=True).token_excess_kl for count in (1, 2))
    assert both[2] == pytest.approx(2 * one[1], rel=0.05)
