"""Lag kernels, on models whose kernels are known."""

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

import conic
from empirical import Transformer, compile_cover, measure
from empirical._model.transformer import Architecture, as_tensors, blank_weights, weight_name
from empirical.measure._coupling import collaboration, effective_heads, polysemy
from spectral import FactoredProcess, even_ones, mess3

ZETA = -0.5


def two_layers(unembedding=None):
    """Layer 1 fetches the token at lag 1. Layer 2 fetches, from lag 2, both the token there and what layer 1 put there.

    The stream has four slots of three coordinates, which end up holding lags 0 to 3, and then the position.
    """
    sizes = Architecture(4, 5, 17, (1, 1), 6, 0, layer_norm=False)
    weights = blank_weights(sizes)
    weights["W_E"][:3, :3] = np.eye(3) - 1 / 3
    weights["W_pos"][:, 12:] = np.eye(5)
    for layer, lag in enumerate([1, 2]):
        copied = 3 * lag
        weights[weight_name("W_Q", layer)][0, 12:, :5] = 100 * np.eye(5)[np.maximum(np.arange(5) - lag, 0)]
        weights[weight_name("W_K", layer)][0, 12:, :5] = np.eye(5)
        weights[weight_name("W_V", layer)][0, :copied, :copied] = np.eye(copied)
        weights[weight_name("W_O", layer)][0, :copied, copied : 2 * copied] = np.eye(copied)
    if unembedding is not None:
        weights["W_U"][:12, :3] = np.kron(np.array(unembedding)[:, None], np.eye(3))
    return Transformer(sizes, as_tensors(weights))


def test_the_kernel_of_a_head_that_reads_another_heads_output():
    kernels = measure.lag_kernels(two_layers(), [ZETA])
    np.testing.assert_allclose(kernels.head[1][0, 0], [0, 0, ZETA**2, ZETA**3], atol=1e-3)
    np.testing.assert_allclose(kernels.stream[1, 0], ZETA ** np.arange(4), atol=1e-3)
    np.testing.assert_allclose(kernels.theory[0], ZETA ** np.arange(4))
    # Layer 1 holds two lags, so its read-out also leans on them for the lags that it lacks.
    np.testing.assert_allclose(kernels.head[0][0, 0], [0, ZETA, 0, 0], atol=0.03)
    np.testing.assert_allclose(kernels.stream[0, 0], [1, ZETA, 0, 0], atol=0.03)
    np.testing.assert_allclose(kernels.coupling[1], [(ZETA**4 + ZETA**6) / 3], rtol=0.01)
    share = kernels.coupling[0, 0] / kernels.coupling.sum()
    entropy = -share * np.log2(share) - (1 - share) * np.log2(1 - share)
    assert (kernels.polysemy, kernels.collaboration) == pytest.approx((0, entropy))


def test_the_output_kernel_is_the_slope_of_the_softmax():
    logit_weights = np.array([0.03, -0.06, 0, 0.015])
    kernels = measure.lag_kernels(two_layers(logit_weights), [ZETA])
    np.testing.assert_allclose(kernels.output[0], logit_weights / 3, rtol=0.02, atol=1e-5)  # To first order.


def test_the_bayes_kernel_of_a_markov_chain_is_its_eigenvalue_at_lag_0_alone():
    kernels = measure.lag_kernels(two_layers(), mess3(zeta=0.4, q=1))
    np.testing.assert_allclose([kernels.bayes[0], kernels.belief[0]], [[0.4, 0, 0, 0], [1, 0, 0, 0]], atol=1e-8)
    np.testing.assert_allclose(kernels.wiener[0], [1, 0, 0, 0], atol=1e-6)


def test_in_one_layer_the_kernels_are_eq_6s_alpha():
    process = FactoredProcess([mess3(zeta=0.7, q=0.9), even_ones(), mess3(0.2, "1/3")], "simplexity")
    model = compile_cover(conic.solve(process, first_lag=1), process, context=6)
    kernels, attention = measure.lag_kernels(model, process), measure.effective_attention(model, process)
    np.testing.assert_allclose(kernels.head[0], attention.per_head, atol=0.02)
    np.testing.assert_allclose(kernels.stream[0], attention.theory, atol=0.01)
    assert np.isnan(kernels.stream[0, 2]).all()
    assert kernels.to_json()["stream_kernel"][0][2] == [None] * 5
    assert kernels.polysemy == pytest.approx(measure.coupling(attention).polysemy, abs=0.01)


def test_the_shares_of_a_coupling_matrix():
    matrix = np.array([[3.0, 3, 0], [2, 0, 0], [0, 0, 0]])
    first_factor = -0.6 * np.log(0.6) - 0.4 * np.log(0.4)
    assert polysemy(matrix) == pytest.approx(6 / 8 * np.log(2) / np.log(3))
    assert collaboration(matrix) == pytest.approx(5 / 8 * first_factor / np.log(3))
    np.testing.assert_allclose(effective_heads(matrix), [np.exp(first_factor), 1, 0])


def test_the_batch_size_changes_nothing(monkeypatch):
    monkeypatch.setattr("empirical.measure._trial.SEQUENCES", 50)
    whole = measure.lag_kernels(two_layers([1, 1, 1, 1]), [ZETA]).to_json()
    monkeypatch.setattr("empirical.measure._trial._BATCH_ENTRIES", 2000)
    torch.testing.assert_close(
        measure.lag_kernels(two_layers([1, 1, 1, 1]), [ZETA]).to_json(), whole, atol=1e-6, rtol=0
    )


def test_the_plot_and_the_json_hold_the_kernels(monkeypatch):
    monkeypatch.setattr("empirical.measure._trial.SEQUENCES", 50)
    kernels = measure.lag_kernels(two_layers([1, 1, 1, 1]), [ZETA])
    drawn = {line.get_label(): line.get_ydata() for line in kernels.plot(Figure().subplots()).lines}
    for label, kernel in {
        "layer 0": kernels.stream[0],
        "layer 1": kernels.stream[1],
        "theory": kernels.theory,
        "best linear (Wiener)": kernels.wiener,
        "Bayes belief": kernels.belief,
    }.items():
        np.testing.assert_array_equal(drawn[label], kernel[0])
    numbers = kernels.to_json()
    for name in ("head", "stream", "output", "bayes", "theory", "wiener", "belief"):
        np.testing.assert_array_equal(numbers[f"{name}_kernel"], getattr(kernels, name))
    assert numbers["kernel_collaboration"] == kernels.collaboration
