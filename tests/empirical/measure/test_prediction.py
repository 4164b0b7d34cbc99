from dataclasses import replace

import numpy as np
import pytest
import torch

from empirical._data.source import ProcessSource
from empirical._model.interface import OwnModel
from empirical._model.transformer import Architecture, Transformer, untrained
from empirical._model.vocabulary import Vocabulary, find_vocabulary
from empirical._training.scoring import held_out_kl
from empirical.measure._measurement import run_tallies
from empirical.measure._prediction import PredictionTally, measure_prediction, predicted_by_factor, untrained_positions
from empirical.measure._trial import Batch, Trial
from spectral import FactoredProcess, InputError, mess3, no_consecutive_ones


def trial_of(model, process, **choices):
    own = OwnModel(model)
    return Trial.of(own, ProcessSource(process), find_vocabulary(own, process.token_count), **choices)


@pytest.mark.parametrize("order", ["paper", "simplexity"])
def test_the_kl_is_the_one_that_training_reports(order):
    process = FactoredProcess([mess3(zeta=0.7), no_consecutive_ones()], order)
    model = untrained(Architecture(7, 5, 8, (1, 2), 4, 6), init="default")
    prediction, reported = (
        measure_prediction(trial_of(model, process), 300),
        held_out_kl(model, ProcessSource(process), 300),
    )
    assert [prediction.kl, *prediction.factor_kl] == pytest.approx(reported)


def test_a_uniform_guess_has_its_closed_form_at_each_position():
    model = untrained(Architecture(4, 4, 8, (1,), 4, 0))
    uniform = Transformer(model.architecture, dict(model.weights) | {"W_U": 0 * model.weights["W_U"]})
    prediction = measure_prediction(trial_of(uniform, FactoredProcess([mess3(zeta=0.4, q=1)])), 10)
    informed = 0.6 * np.log(0.6 * 3) + 0.4 * np.log(0.2 * 3)  # The chain stays with probability 0.6.
    np.testing.assert_allclose(prediction.by_position, np.log(4 / 3) + np.array([0, 1, 1, 1]) * informed)
    assert (prediction.context_free_kl, prediction.alphabet_mass) == pytest.approx((0.75 * informed, 0.75))
    assert prediction.trained_kl == pytest.approx(prediction.kl)


@pytest.mark.parametrize(
    ("kl", "context_free", "untrained"),
    [
        ([6e-4, 3e-4, 5e-4, 7e-4, 3e-2], [1] * 5, [4]),
        ([1e-5, 1e-5, 1e-5, 1e-2, 2e-5, 1e-1], [1] * 6, [3, 5]),
        ([1e-3, 1e-3, 1e-3, 9e-3], [1] * 4, []),
        ([1e-8, 1e-6, 1e-3, 2e-3, 3e-3], [1] * 5, []),  # The first positions are easy.
        ([1e-7, 1e-7, 1e-7, 5e-5], [1] * 4, []),  # Too small to matter.
        ([1e-4, 1e-4, 1e-4, 1e-1, 1e-1], [0, 0, 0, 10, 10], []),  # The process gets harder there.
        ([1e-4, 1e-4, 1e-4, 7e-4], [1, 1, 1, 0.5], []),
        ([1e-4, 1e-4, 1e-4, 1.2e-3], [0, 1, 1, 1], [3]),
        ([1e-4, 1e-4, 1e-4, 1.2e-3], [1, 1, 1, 1.5], []),
        ([1e-4, 1e-4, 1e-4, 1.5e-3], [1, 1, 1, 2], []),
        ([1e-4, 1e-4, 1e-4, 2.5e-3], [1, 1, 1, 2], [3]),
        ([1e-5, 2e-5, 4e-5, 5e-4, 2e-3, 4e-3], [15] * 6, []),  # A good model's climb, on the Bloch walk.
        ([5e-5] * 5 + [2e-3], [30] * 6, [5]),
    ],
)
def test_which_positions_look_untrained(kl, context_free, untrained):
    assert untrained_positions(np.array(kl), np.array(context_free) / 100) == untrained


@pytest.mark.parametrize(("context", "sequences"), [(10, 4096), (256, 512)])
def test_long_sequences_are_fewer(context, sequences):
    model = untrained(Architecture(3, context, 4, (1,), 4, 0))
    assert trial_of(model, FactoredProcess([mess3(zeta=0.7)])).sequences == sequences


@pytest.mark.parametrize(
    ("context", "choices", "cause"),
    [
        (2, {}, "no lag"),
        (300, {"context": 257}, "256"),
        (5, {"context": 6}, "context"),
        (5, {"sequences": 3}, "sequences"),
    ],
)
def test_what_is_past_a_limit_is_refused(context, choices, cause):
    with pytest.raises(InputError, match=cause):
        trial_of(untrained(Architecture(3, context, 4, (1,), 4, 0)), FactoredProcess([mess3(zeta=0.7)]), **choices)


def test_an_untrained_position_is_found_and_left_out_of_the_trained_kl():
    process = FactoredProcess([mess3(zeta=0.4, q=1)])
    model = untrained(Architecture(3, 5, 3, (1,), 1, 0, layer_norm=False))
    weights = {name: 0 * weight for name, weight in model.weights.items()}
    weights |= {"W_E": torch.eye(3), "W_U": torch.tensor(process.factors[0].numeric().transition).log()}
    weights["W_pos"][4, 0] = 1
    prediction = measure_prediction(trial_of(Transformer(model.architecture, weights), process), 20)
    assert (prediction.untrained_positions, prediction.trained_kl) == ([4], pytest.approx(0, abs=1e-7))
    assert prediction.kl == pytest.approx(prediction.by_position[4] / 5)

    trial = trial_of(Transformer(model.architecture, weights), process)
    in_context = replace(trial, vocabulary=replace(trial.vocabulary, in_context=True))
    assert measure_prediction(in_context, 20).untrained_positions == []

    weights["W_pos"][4, 0] = torch.inf
    with pytest.raises(InputError, match="not finite"):
        measure_prediction(trial_of(Transformer(model.architecture, weights), process), 20)


def test_a_model_may_have_no_output_for_bos_but_needs_one_for_each_token():
    trial = trial_of(untrained(Architecture(4, 4, 4, (1,), 4, 0)), FactoredProcess([mess3(zeta=0.7)]))
    trial, logits = (
        replace(trial, vocabulary=find_vocabulary(trial.model, 3, bos=0)),
        torch.tensor([1.0, 2, 5, 2]).log(),
    )
    np.testing.assert_allclose(predicted_by_factor(trial, logits[:3])[0], [1 / 8, 2 / 8, 5 / 8], rtol=1e-6)
    np.testing.assert_allclose(predicted_by_factor(trial, logits)[0], [2 / 9, 5 / 9, 2 / 9], rtol=1e-6)
    with pytest.raises(InputError, match="only 2 outputs"):
        predicted_by_factor(replace(trial, vocabulary=find_vocabulary(trial.model, 3)), logits[:2])


@pytest.mark.parametrize(
    ("available", "context", "expected"),
    [(2048, None, (1000, 400, 16, 32)), (100, None, (100, 40, 160, 32)), (9000, 8000, (8000, 3200, 4, 64))],
)
def test_the_positions_sequences_and_lags_of_a_pretrained_model(available, context, expected):
    model, process = OwnModel(untrained(Architecture(9, available, 2, (1,), 1, 0))), FactoredProcess([mess3(zeta=0.7)])
    trial = Trial.of(model, ProcessSource(process), Vocabulary((4, 5, 6), None, in_context=True), context)
    assert (trial.positions, trial.first_scored, trial.sequences, trial.lags) == expected


def test_more_sequences_for_the_kl_continue_the_same_stream_and_the_unrelated_ones_are_none_of_them():
    model = untrained(Architecture(3, 30, 4, (1,), 2, 0), init="default")
    trial = trial_of(model, FactoredProcess([mess3(zeta=0.1)]), sequences=200)
    tally = PredictionTally(trial)
    run_tallies(trial, [tally])
    tally.extend(250)
    assert tally.result().kl == pytest.approx(measure_prediction(trial, 250).kl)
    batch = Batch(trial, range(200))
    assert len(np.unique(np.vstack([batch.targets.words, batch.unrelated.words]), axis=0)) == 400
