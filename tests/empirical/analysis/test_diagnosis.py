"""A good model, described wrongly in one way at a time. The warning must name that way."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import conic
import empirical
from empirical import Transformer
from empirical._checkpoints.lens_layouts import with_heads
from empirical._data.source import source_of
from empirical._model.interface import OwnModel
from empirical._model.transformer import untrained
from empirical._model.vocabulary import find_vocabulary
from empirical.measure._diagnosis import diagnose
from empirical.measure._prediction import measure_prediction
from empirical.measure._trial import Trial
from spectral import InputError
from spectral._shared import read_factors

TRAINED = empirical.load_model(Path(__file__).parents[2] / "data" / "transformer_lens" / "trained.pt")
EVERYTHING = {"process", "BOS", "activation", "heads", "LayerNorm", "scale"}


def changed(model=TRAINED, weights=None, **sizes):
    return Transformer(replace(model.architecture, **sizes), dict(model.weights) | (weights or {}))


def renumbered(order):
    """The trained model with new ids: `order` lists the old id of each."""
    old = TRAINED.weights
    weights = {"W_E": old["W_E"][order], "W_U": old["W_U"][:, order], "b_U": old["b_U"][order]}
    return changed(weights=weights, vocabulary=len(order))


def warnings(model, zeta=(0.7, -0.5), order="simplexity", assumed=EVERYTHING):
    own, process = OwnModel(model), source_of(read_factors(zeta).factors, order)
    trial = Trial.of(own, process, find_vocabulary(own, process.token_count))
    prediction = measure_prediction(trial, 512)
    return diagnose(trial, prediction, assumed)


def test_a_good_model_gets_no_warning():
    assert warnings(TRAINED) == []


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (TRAINED, {"order": "paper"}, "token order (try --token-order simplexity):"),
        (changed(activation="gelu"), {}, "cause is the activation (try --activation relu)"),
        (changed(activation="gelu"), {"order": "paper"}, "simplexity) with the activation (try --activation relu)"),
        (TRAINED, {"zeta": [0.4, -0.5]}, '"mess3(p=0.1, q=0.6)" "mess3(p=0.5, q=0.6)"'),
        (with_heads(TRAINED, 4), {}, "--heads 2"),
        (
            changed(weights={"W_U": 0 * TRAINED.weights["W_U"], "b_U": -30.0 * (torch.arange(10) == 9)}),
            {},
            "too little",
        ),
        (untrained(TRAINED.architecture), {}, "without LayerNorm, another process or zeta, too little training"),
        (TRAINED, {"order": "paper", "assumed": set()}, "The likely cause is too little training or too few heads"),
    ],
)
@pytest.mark.slow
def test_a_wrong_assumption_is_named(model, options, cause):
    (warning,) = warnings(model, **options)
    assert warning.kind == "poor-prediction"
    assert cause in warning


def test_unscaled_attention_is_named():
    root = math.sqrt(TRAINED.architecture.head_width)
    model = changed(weights={name: TRAINED.weights[name] / root for name in ("W_Q", "b_Q")})
    assert '"use_attn_scale": false' in warnings(model)[0]


def test_a_model_without_layer_norm_is_named():
    model = untrained(replace(TRAINED.architecture, vocabulary=3, context=4, mlp_width=0))
    exact = read_factors([0.7], q=1).factors[0].numeric().transition  # The process is this Markov chain.
    weights = {name: 0 * weight for name, weight in model.weights.items() if "W_" in name}
    weights["W_E"][:, :3], weights["W_U"][:3] = torch.eye(3), torch.tensor(np.log(exact))
    assert '"normalization_type": null' in warnings(changed(model, weights), read_factors([0.7], q=1))[0]


def test_untrained_late_positions_are_named_and_do_not_count_against_the_model(monkeypatch):
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", 64)
    noise = torch.randn(3, TRAINED.architecture.width, generator=torch.Generator().manual_seed(0))
    longer = changed(weights={"W_pos": torch.cat([TRAINED.weights["W_pos"], noise])}, context=13)
    (warning,) = empirical.analyze(longer, [0.7, -0.5], token_order="simplexity", sequences=64).warnings
    assert (warning.kind, warning.values["first"]) == ("untrained-positions", 10)


@pytest.mark.parametrize(
    ("order", "bos", "found"),
    [
        ([9, *range(9)], 0, (0, None)),
        ([0, 1, 2, 9, *range(3, 9)], "3", (3, None)),
        ([*range(10), 9], "auto", (9, 10)),
    ],
)
def test_bos_may_have_any_id_and_be_followed_by_eos(monkeypatch, order, bos, found):
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", 64)
    options = {"source": [0.7, -0.5], "token_order": "simplexity", "sequences": 64}
    usual, analysis = empirical.analyze(TRAINED, **options), empirical.analyze(renumbered(order), bos=bos, **options)
    assert (analysis.bos, analysis.eos) == found
    assert analysis.prediction.kl == pytest.approx(usual.prediction.kl, abs=1e-4)
    np.testing.assert_allclose(analysis.attention.alpha, usual.attention.alpha, atol=1e-5)
    np.testing.assert_allclose(analysis.kernels.head, usual.kernels.head, atol=1e-5)
    assert bool(analysis.notes) == (bos == "auto")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": [0.7, -0.5], "bos": 10}, "bos"),
        ({"source": [0.7, 0.5, 0.3]}, "has 10 tokens, but the process needs 28 with BOS, 27 without"),
        ({"source": [0.7], "alphabet": ["A", "B", "C"]}, "must be ids"),
    ],
)
def test_a_vocabulary_that_does_not_fit_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        empirical.analyze(TRAINED, **options)


def test_the_id_that_an_alphabet_leaves_over_is_bos():
    assert find_vocabulary(OwnModel(TRAINED), 9, alphabet=range(1, 10)).bos == 0


def test_a_diverged_model_is_refused():
    with pytest.raises(InputError, match="not finite"):
        empirical.analyze(changed(weights={"b_O": torch.inf * TRAINED.weights["b_O"]}), [0.7, -0.5], sequences=8)


@pytest.mark.parametrize(("zeta", "suffices", "h_min"), [([0.7, 0.7], True, 1), ([0.7, -0.5], False, 2)])
def test_the_analysis_says_whether_the_shape_suffices(monkeypatch, zeta, suffices, h_min):
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", 64)
    one_head = empirical.compile_cover(conic.solve([0.7, 0.7], first_lag=1), context=6)
    shape = empirical.analyze(one_head, zeta, sequences=16).to_json()["shape"]
    assert (shape["suffices"], shape["h_min"]) == (suffices, h_min)
