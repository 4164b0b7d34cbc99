"""A good predictor of one process, said to be a model of another. It must get a warning, and no endorsement."""

import pytest
import torch

import empirical
from empirical.measure._diagnosis import nearest_mess3, refit
from spectral import leaky_rrxor, mess3, rrxor, sns, tom_quantum


def predictions_on(stated, true):
    words = stated.sample(128, 7, seed=0)
    return words, true.numeric().predictions(words)


@pytest.mark.parametrize("stated", [mess3(0.01, 0.85), mess3(0.45, 0.6)], ids=["slow", "negative"])
@pytest.mark.parametrize("true", [mess3(0.05, 0.85), mess3(0.5, 0.6), mess3(0.002, 0.5), mess3(0.1, 0.1)], ids=str)
def test_the_search_finds_any_mess3_from_any_other(stated, true):
    assert nearest_mess3(*predictions_on(stated, true)).name == true.name


@pytest.mark.parametrize(
    ("stated", "true"),
    [(sns(0.5, 0.5), sns(0.3, 0.4)), (tom_quantum(1, 2), tom_quantum(1, 3)), (rrxor(), leaky_rrxor(epsilon=0.05))],
    ids=["no family", "generalised", "zeros"],
)
def test_a_free_fit_explains_what_no_search_of_a_family_could(stated, true):
    before, after = refit(stated.numeric(), *predictions_on(stated, true))
    assert after < before / 10


def test_a_free_fit_does_not_explain_noise():
    words, exact = predictions_on(sns(), sns())
    noise = torch.randn(exact.shape, generator=torch.Generator().manual_seed(0))
    before, after = refit(sns().numeric(), words, (torch.tensor(exact + 1e-6).log() + 0.2 * noise).softmax(-1).numpy())
    assert after > 0.9 * before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("true", "wrong", "named"),
    [
        (mess3(0.05, 0.85), [mess3(0.01, 0.85), mess3(0.08, 0.85), mess3(0.05, 0.9)], "mess3(p=0.05, q=0.85)"),
        (sns(0.3, 0.3), [sns(0.4, 0.3)], "other probabilities"),
    ],
    ids=["mess3", "no family"],
)
def test_a_trained_model_is_endorsed_on_its_own_process_alone(tmp_path, true, wrong, named):
    settings = empirical.Settings(width=32, context=6, steps=400)
    (run,) = empirical.validate(true, settings, shapes=[(1, 1)], seeds=1, out=tmp_path).runs
    model = empirical.load_model(run.path)
    right = empirical.analyze(model, true, sequences=512)
    assert (right.warnings, right.probe_is_evidence) == ([], True)
    for process in wrong:
        analysis = empirical.analyze(model, process, sequences=512)
        (warning,) = analysis.warnings
        assert (warning.kind, analysis.probe_is_evidence) == ("poor-prediction", False)
        assert named in warning.values["cause"]
