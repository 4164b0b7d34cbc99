import pytest
import torch

import spectral
from empirical._data.source import Oracle
from empirical._experiment.references import current_token_kl_from_start, linear_part
from empirical._model.transformer import Architecture, untrained


def test_from_a_stationary_start_the_current_tokens_loss_is_the_long_runs():
    process = spectral.FactoredProcess([spectral.mess3(zeta="0.7"), spectral.even_ones()])
    exact = spectral.predictor_losses(process, 5).current_token_kl
    assert current_token_kl_from_start(Oracle(process), 5) == pytest.approx(exact, rel=0.03)


def test_from_a_known_state_a_cycle_needs_only_its_position():
    cycle = spectral.Process(spectral.noisy_cycle(3, noise=0, q="0.6").matrices, start=[1, 0, 0])
    assert spectral.predictor_losses(cycle, 5).current_token_kl > 0.01
    assert current_token_kl_from_start(Oracle(spectral.FactoredProcess([cycle])), 5) == pytest.approx(0, abs=1e-12)


def test_the_linear_part_of_a_constant_model_is_what_the_best_linear_predictor_gains():
    process = spectral.FactoredProcess([spectral.mess3(zeta="-0.4"), spectral.mess3(zeta="0.5")])
    model = untrained(Architecture(10, 5, 4, (1,), 4, 0), 0, "small")
    with torch.no_grad():
        model.weights["W_U"].zero_()
    losses = spectral.predictor_losses(process, 5)
    assert linear_part(model, Oracle(process)) == pytest.approx(
        losses.context_free_kl - losses.best_linear_kl, rel=0.06
    )
