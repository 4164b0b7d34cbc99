"""Belief probes against plain least squares, and the causal test on models that do and do not use their belief."""

import json

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from scipy.signal import lfilter

import conic
import empirical
from empirical._data.source import Oracle
from empirical.measure._figures import evenly_spaced
from empirical.measure._regression import Regression, ValidatedRegression
from empirical.measure._trial import Targets, lag_count
from spectral import FactoredProcess, InputError, from_hmm, mess3, rrxor

PROCESS = FactoredProcess([mess3(0.05, 0.85), rrxor()])
TOKENS = PROCESS.sample(3000, 6, seed=0)
FACTORS = list(zip([factor.numeric() for factor in PROCESS.factors], PROCESS.split(TOKENS), strict=True))
BELIEFS = np.dstack([factor.beliefs(words)[:, 1:] for factor, words in FACTORS])
NOISE = np.random.default_rng(0).normal(size=BELIEFS.shape)


def least_squares_r2(inputs, targets=BELIEFS):
    rows, wanted = inputs.reshape(-1, inputs.shape[-1]), targets.reshape(-1, targets.shape[-1])
    rows = np.column_stack([rows, np.ones(len(rows))])
    return 1 - ((rows @ np.linalg.lstsq(rows, wanted)[0] - wanted) ** 2).mean(0).sum() / wanted.var(0).sum()


def test_each_probe_and_control_is_that_of_least_squares():
    layers = [BELIEFS[..., :3] + 0.1 * NOISE[..., :3], 5 + 100 * BELIEFS[..., 3:]]
    probes = empirical.probe(layers, TOKENS, PROCESS, untrained=BELIEFS + NOISE)
    codes = np.dstack([np.eye(len(factor.marginal))[words] - factor.marginal for factor, words in FACTORS])
    lagged = np.dstack([np.pad(codes, ((0, 0), (lag, 0), (0, 0)))[:, :6] for lag in range(6)])
    predictions = np.dstack([factor.predictions(words)[:, 1:] for factor, words in FACTORS])
    measured = [*probes.belief_r2, probes.belief_r2_joined, probes.controls.tokens, probes.controls.next_token]
    expected = [least_squares_r2(inputs) for inputs in (*layers, np.dstack(layers), lagged, predictions)]
    np.testing.assert_allclose(measured, expected, atol=0.01)
    assert probes.controls.untrained == pytest.approx(least_squares_r2(BELIEFS + NOISE), abs=0.01)
    assert probes.controls.shuffled == pytest.approx(0, abs=0.01)
    own_factor = least_squares_r2(layers[0], BELIEFS[..., :3])
    np.testing.assert_allclose(probes.belief_r2_by_factor, [[own_factor, 0], [0, 1]], atol=0.01)
    assert probes.beyond_tokens == pytest.approx((expected[2] - expected[3]) / (1 - expected[3]), abs=0.01)
    drawn = {line.get_label(): line.get_ydata() for line in probes.plot(Figure().subplots()).lines}
    shown = [
        *drawn["after each layer"],
        *(drawn[name][0] for name in ("layers joined", "control: tokens", "control: next token")),
    ]
    assert shown == measured
    assert probes.recovered.shape == (3, 4000, 8)
    np.testing.assert_allclose(probes.recovered[1][:, 3:], probes.truth[:, 3:], atol=0.01)


def test_a_wide_stream_of_noise_scores_nothing():
    noise = np.random.default_rng(1).normal(size=(60, 6, 200))  # More inputs than samples: a fit could be perfect.
    assert empirical.probe(noise, TOKENS[:60], PROCESS).best_r2 == pytest.approx(0, abs=0.1)
    signal = np.dstack([BELIEFS[:60] + 0.1 * noise[..., i : i + 8] for i in range(0, 200, 8)])
    assert empirical.probe(signal, TOKENS[:60], PROCESS).best_r2 > 0.98


def test_sorted_sequences_bos_and_tensors_change_nothing():
    order = np.lexsort(TOKENS.T[::-1])
    prior = np.concatenate([factor.stationary for factor, _ in FACTORS])
    states = torch.tensor(np.concatenate([np.tile(prior, (3000, 1, 1)), BELIEFS], 1)[order], requires_grad=True)
    probes = empirical.probe(states, torch.tensor(np.pad(TOKENS, ((0, 0), (1, 0)), constant_values=6)[order]), PROCESS)
    assert (probes.best_r2, probes.controls.shuffled) == pytest.approx((1, 0), abs=0.01)
    assert probes.to_json()["controls"]["untrained"] is None


def test_bos_may_be_id_0():
    with_bos = np.pad(TOKENS + 1, ((0, 0), (1, 0)))
    assert (
        empirical.probe(np.pad(BELIEFS, ((0, 0), (1, 0), (0, 0)))[..., 3:], with_bos, PROCESS).belief_r2_by_factor[0, 1]
        > 0.99
    )


@pytest.mark.parametrize("seed", [0, 2, 5])
def test_a_rare_token_does_not_upset_the_tokens_control(seed):
    process = from_hmm([[0.9, 0.1], [0.1, 0.9]], [[0.7, 0.2998, 0.0002], [0.3, 0.6998, 0.0002]])
    tokens = process.sample(1000, 10, seed=seed)
    assert empirical.probe(np.eye(3)[tokens], tokens, process).controls.tokens > 0.97


@pytest.mark.parametrize(("zeta", "q", "count", "length"), [(0.99, 0.36, 16, 1000), (0.95, 0.4, 64, 100)])
def test_a_slow_linear_filter_does_not_go_beyond_the_tokens(zeta, q, count, length):
    process = mess3(zeta=zeta, q=q)
    tokens = process.sample(count, length, seed=0)
    means = [lfilter([1], [1, slower - zeta], np.eye(3)[tokens] - 1 / 3, axis=1) for slower in (0, 0.02, 0.05)]
    assert empirical.probe(np.dstack(means), tokens, process).beyond_tokens < 0.2


def test_knowing_the_position_is_neither_beyond_the_tokens_nor_a_use_of_the_context():
    process = from_hmm(np.roll(np.eye(3), 1, 1), [[0.8, 0.2], [0.5, 0.5], [0.1, 0.9]], start=[1, 0, 0])
    tokens = process.sample(100, 6, seed=0)
    probes = empirical.probe(np.tile(np.eye(6), (100, 1, 1)), tokens, process)
    assert (probes.best_r2, probes.controls.tokens, probes.controls.shuffled) == pytest.approx((1, 1, 1))
    targets = Targets(Oracle(FactoredProcess([process])), tokens, has_bos=False)
    torch.testing.assert_close(targets.context_free.expand(100, -1, -1), targets.next_token)


def test_where_the_belief_is_linear_in_the_tokens_no_probe_can_go_beyond_them():
    tokens = mess3(zeta=0.5, q=1).sample(100, 4, seed=0)
    assert np.isnan(empirical.probe(np.eye(3)[tokens], tokens, mess3(zeta=0.5, q=1)).beyond_tokens)
    assert np.isnan(empirical.probe(np.eye(3)[tokens], tokens, mess3(0.2, "1/3")).best_r2)


@pytest.mark.parametrize(
    ("activations", "tokens", "cause"),
    [
        (BELIEFS.transpose(1, 0, 2), TOKENS, r"shape \(3000, 6, width\)"),
        (BELIEFS[..., 0], TOKENS, r"shape \(3000, 6, width\)"),
        (BELIEFS * np.nan, TOKENS, "finite"),
        ([[1], [1, 2]], TOKENS, "rectangular"),
        (BELIEFS[:3], TOKENS[:3], "at least 4 sequences"),
        (BELIEFS, TOKENS + 1, "6"),
        (BELIEFS, 0 * TOKENS + 5, "probability 0"),
    ],
)
def test_what_cannot_be_probed_is_named(activations, tokens, cause):
    with pytest.raises(InputError, match=cause):
        empirical.probe(activations, tokens, PROCESS)


def test_slopes_ignore_what_depends_on_the_position_alone():
    inputs, by_position = torch.from_numpy(NOISE[..., :2]), torch.arange(6.0)[:, None]
    slopes = torch.tensor([[2.0], [-3]], dtype=torch.float64)
    regression = Regression()
    for part in inputs.split(700):
        regression.add(part + by_position, part @ slopes + by_position**2)
    torch.testing.assert_close(regression.slopes(ridge=0)[0], slopes)
    torch.testing.assert_close(regression.slopes(ridge=0.5)[0], slopes / 2, atol=0.03, rtol=0)


def test_the_ridge_is_the_one_that_carries_over_best_to_the_other_sequences():
    random = np.random.default_rng(2)
    inputs = 3 + random.normal(size=(9, 5, 12)) * np.geomspace(0.1, 10, 12)
    targets = 7 + inputs[..., 5:7] + random.normal(size=(9, 5, 2))
    regression = ValidatedRegression()
    for part in (slice(3), slice(3, 4), slice(4, 9)):
        regression.add(torch.tensor(inputs[part]), torch.tensor(targets[part]))
    variances = inputs.var((0, 1))
    penalties = np.diag(np.maximum(variances, np.sort(variances)[5]))

    def fitted(chosen, ridge):
        x, y = inputs[chosen].reshape(-1, 12), targets[chosen].reshape(-1, 2)
        covariance = np.cov(x.T, y.T, bias=True)
        weights = np.linalg.solve(covariance[:12, :12] + ridge * penalties, covariance[:12, 12:])
        return (inputs - x.mean(0)) @ weights + y.mean(0)

    ridge = min(np.logspace(-9, 3, 25), key=lambda r: ((fitted(slice(0, 9, 2), r) - targets)[1::2] ** 2).sum())
    assert 1e-3 < ridge < 10
    np.testing.assert_allclose(regression.affine_maps()[0](torch.tensor(inputs)), fitted(slice(9), ridge), atol=1e-8)


def test_layers_that_are_too_wide_together_are_not_all_joined(monkeypatch):
    monkeypatch.setattr("empirical.measure._probes._MAX_JOINED_WIDTH", 17)
    numbers = empirical.probe(
        [BELIEFS[:50], NOISE[:50], BELIEFS[:50, :, :2], NOISE[:50]], TOKENS[:50], PROCESS
    ).to_json()
    assert numbers["joined_layers"] == [1, 3]
    assert numbers["belief_r2_joined"] < 0.1 < 0.99 < numbers["belief_r2"][0]
    assert numbers["beyond_tokens"] == pytest.approx(1)
    assert json.loads(json.dumps(numbers)) == numbers


def test_many_rare_tokens_do_not_upset_the_tokens_control():
    common = [[0.7, 0.299], [0.3, 0.699]]
    process = from_hmm([[0.9, 0.1], [0.1, 0.9]], [[*row, *[0.0002] * 5] for row in common])
    tokens = process.sample(400, 10, seed=0)
    assert empirical.probe(np.eye(7)[tokens], tokens, process).controls.tokens > 0.95


def test_running_means_span_a_slow_decay_that_eq_3_lacks():
    process = FactoredProcess([mess3(zeta=0.5)])
    targets = Targets(Oracle(process), process.sample(20, 300, seed=0), has_bos=False)
    slow = lfilter([1], [1, -0.985], np.eye(3)[targets.words] - 1 / 3, axis=1)
    assert least_squares_r2(targets.linear_features(4).numpy(), slow) > 0.9999


def test_the_codes_of_scored_positions_still_reach_back_before_them():
    targets = Targets(Oracle(FactoredProcess([rrxor()])), np.array([[1, 0, 1]]), has_bos=True, first_scored=1)
    one, zero, none = [-0.5, 0.5], [0.5, -0.5], [0, 0]
    np.testing.assert_allclose(targets.lagged_codes(2)[0], [one + none, zero + one, one + zero])
    np.testing.assert_allclose(targets.bayes[0], rrxor().numeric().beliefs([1, 0, 1])[1:])


def test_the_limits_on_lags_and_layers():
    assert [lag_count(Oracle(PROCESS), 1000, samples) for samples in (10, 10_000, 10**9)] == [16, 40, 204]
    assert [evenly_spaced(3, 4), evenly_spaced(6, 4), evenly_spaced(30, 1)] == [[0, 1, 2], [0, 2, 3, 5], [29]]


def test_a_model_acts_on_a_written_belief_unless_it_does_not_read_it():
    model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=5)
    analysis = empirical.analyze(model, [0.7], sequences=1024)
    causal = analysis.causal
    assert causal.written[0] == pytest.approx(analysis.prediction.kl, rel=0.3)
    assert causal.unchanged == pytest.approx(2 * analysis.prediction.context_free_kl, rel=0.2)
    assert 1.5 * causal.unchanged > causal.random[0] > causal.unchanged > 10 * causal.written[0]

    deaf = empirical.Transformer(model.architecture, dict(model.weights) | {"W_U": 0 * model.weights["W_U"]})
    analysis = empirical.analyze(deaf, [0.7], sequences=1024)
    assert analysis.probes.best_r2 > 0.9
    assert analysis.causal.written[0] == analysis.causal.unchanged
    assert analysis.prediction.kl == pytest.approx(analysis.prediction.context_free_kl)
