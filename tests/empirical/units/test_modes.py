"""The decays that are read from exact predictors, against their processes' eigenvalues."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles

import empirical
import spectral
from empirical._checkpoints.rows import model_rows
from empirical._model.interface import LayerActivations
from empirical._model.passes import Sample
from empirical._units.modes import find_modes, heads_needed


class Bayes(empirical.Model):
    """The exact predictor of a process, with no BOS. Its one head does nothing."""

    context, heads_by_layer = 10, (1,)

    def __init__(self, matrices):
        self.matrices = torch.tensor(np.array(matrices, float))
        self.vocabulary = len(self.matrices)
        self.start = torch.linalg.matrix_power((self.matrices.sum(0) + torch.eye(len(matrices[0]))) / 2, 999)[0]

    def beliefs(self, tokens):
        belief, beliefs = self.start.expand(len(tokens), -1), []
        for token in tokens.T:
            belief = torch.einsum("bi,bij->bj", belief, self.matrices[token]) + 1e-12
            belief = belief / belief.sum(1, keepdim=True)
            beliefs.append(belief)
        return torch.stack(beliefs, 1)

    def forward(self, tokens, edit):
        return (self.beliefs(tokens) @ self.matrices.sum(2).T).log().float()


class WithStream(Bayes):
    """Its stream holds the current token and the beliefs of two factors of three states, in random directions."""

    has_stream = True
    directions = torch.randn(15, 20, generator=torch.Generator().manual_seed(0), dtype=torch.float64)

    def run(self, tokens):
        joint = self.beliefs(tokens).unflatten(-1, (3, 3))
        stream = torch.cat([joint.sum(-1), joint.sum(-2), torch.eye(9)[tokens]], -1) @ self.directions
        return SimpleNamespace(layers=[LayerActivations(stream)])


def modes_of(matrices, kind=Bayes):
    model = kind(matrices)
    return find_modes(model, Sample(model_rows(model).draw, range(8192), 10), 8)


def pair(*rates):
    first, second = (spectral.mess3((1 - rate) / 3, 0.6).numeric().matrices for rate in rates)
    return [np.kron(one, other) for one in first for other in second]


@pytest.mark.parametrize(
    ("rates", "found", "dimensions", "h_min"),
    [((0.7, -0.5), [0.7, -0.5], [2, 2], 2), ((0.7, 0.7), [0.7], [4], 1), ((-0.5, -0.5), [-0.5], [4], 2)],
)
def test_a_pair_of_factors_gives_its_rates(rates, found, dimensions, h_min):
    result = modes_of(pair(*rates))
    assert [mode.rate for mode in result.modes] == pytest.approx(found, abs=0.02)
    assert all(abs(mode.rate - rate) < 4 * mode.error + 0.005 for mode, rate in zip(result.modes, found, strict=True))
    assert [mode.dimensions for mode in result.modes] == dimensions
    assert result.h_min == h_min


def test_a_cycle_gives_one_complex_rate():
    matrices = spectral.noisy_cycle(3, 0.35, 0.6).numeric().matrices
    result = modes_of(matrices)
    rate = max(np.linalg.eigvals(np.sum(matrices, 0)), key=np.imag)
    assert [mode.rate for mode in result.modes] == pytest.approx([rate], abs=0.02)
    assert result.h_min == 3


@pytest.mark.parametrize(("hidden_rates", "h_min"), [([], 0), ([0.7], 1)])
def test_a_markov_chains_rate_needs_no_head(hidden_rates, h_min):
    matrices = [np.array([[0.2, 0], [0.7, 0]]), np.array([[0, 0.8], [0, 0.3]])]
    for rate in hidden_rates:
        factor = spectral.mess3((1 - rate) / 3, 0.6).numeric().matrices
        matrices = [np.kron(one, other) for one in factor for other in matrices]
    result = modes_of(matrices)
    assert [mode.rate for mode in result.modes] == pytest.approx([*hidden_rates, -0.5], abs=0.02)
    assert result.h_min == h_min
    assert "decay_without_attention" in [note.kind for note in result.notes]


def test_rrxor_gives_no_rate():
    result = modes_of(spectral.rrxor().numeric().matrices)
    assert (result.modes, result.h_min, [note.kind for note in result.notes]) == ((), None, ["no_pair_statistics"])


def test_an_echo_of_one_lag_is_no_sum_of_decays():
    matrices = np.zeros((2, 16, 16))  # The state is the last four tokens, and the oldest tends to come again.
    for state in range(16):
        for token in range(2):
            matrices[token, state, (2 * state + token) % 16] = 0.7 if token == state // 8 else 0.3
    result = modes_of(matrices)
    assert (result.modes, result.h_min, [note.kind for note in result.notes]) == ((), None, ["no_decays_fit"])


def test_a_rate_of_nothing_needs_no_head_and_one_past_1_is_taken_as_1():
    assert [heads_needed(rates, 8) for rates in ([0.01 + 0j], [1.01 + 0j], [0.01 + 0j, -0.5 + 0j])] == [0, 1, 2]


def test_each_subspace_is_where_its_factor_is_written():
    modes = modes_of(pair(0.7, -0.5), WithStream).modes
    for mode, states in zip(modes, WithStream.directions[:6].numpy().reshape(2, 3, 20), strict=True):
        assert np.cos(subspace_angles(mode.subspace, (states[1:] - states[0]).T)).min() > 0.98
