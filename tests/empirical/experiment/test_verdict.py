from dataclasses import replace
from pathlib import Path

import pytest

from empirical import Settings
from empirical._experiment.outcome import flag_stalls, tabulate
from empirical._experiment.prediction import Bounds, Forecast, Prediction
from empirical._experiment.verdict import judge, judge_shapes, plateau_factor
from empirical._runs.folder import Run
from spectral import mess3, predictor_losses

LOSSES = predictor_losses(mess3(zeta="0.7"))  # The best linear predictor has 3.9e-4.
STEP = {1: 1e-4, 2: 5e-6, 3: 3e-6, 4: 4e-6}


@pytest.mark.parametrize(
    ("best", "h_min", "expected", "plateau", "verdict", "reason"),
    [
        (STEP, 2, None, 2, "confirmed", "as predicted"),
        ({1: 5e-6, 2: 4e-6}, 1, None, 1, "confirmed", "as predicted"),
        ({1: 7.9e-4, 2: 7.7e-4}, 1, None, 1, "confirmed", "as predicted"),
        ({1: 7.9e-4, 2: 7.9e-4}, 1, None, 1, "unresolved", "did not converge"),
        (STEP, 2, 1, 2, "refuted", "not 1"),
        (STEP, 1, None, 2, "refuted", "not 1"),
        ({1: 1.01e-4, 2: 2.1e-5, 3: 1e-6}, 2, None, 3, "refuted", "head 2 brings 80.0%"),
        (STEP, 2, 3, 2, "refuted", "below the 3 expected"),
        (STEP, 3, None, 2, "unresolved", "trade-off curve"),
        (STEP, 3, 4, 2, "unresolved", "trade-off curve"),
        (STEP, 0, None, 2, "unresolved", "0 heads"),
        ({2: 5e-6, 3: 5e-6}, 2, None, 2, "unresolved", "train 1 too"),
        ({1: 1e-4, 2: 5e-6}, 2, None, 2, "unresolved", "train 3 too"),
        ({1: 1e-4, 3: 5e-6}, 2, None, 3, "unresolved", "train 2 too"),
        ({2: 5e-6}, 2, 4, 2, "unresolved", "train 3 and 4 and 5 too"),
        ({1: 5e-5}, 2, None, 1, "unresolved", "train 2 and 3 too"),
        ({}, 2, None, None, "unresolved", "diverged"),
    ],
)
def test_each_row_of_the_rule(best, h_min, expected, plateau, verdict, reason):
    outcome = judge(best, Prediction(h_min, 8, expected, LOSSES), 2)
    assert outcome[:2] == (plateau, verdict)
    assert reason in outcome[2]


@pytest.mark.parametrize(("cost", "verdict"), [(4e-6, "refuted"), (2e-6, "unresolved")])
def test_an_early_plateau_refutes_only_if_the_missing_head_should_have_shown(cost, verdict):
    assert judge(STEP, Prediction(3, 8, None, LOSSES, (1e-2, 1e-4, cost, 0)), 2)[:2] == (2, verdict)


def test_no_verdict_where_the_theory_predicts_badly():
    losses = replace(LOSSES, best_linear_kl=0.6 * LOSSES.context_free_kl)
    assert judge(STEP, Prediction(2, 8, None, losses), 2)[1] == "unresolved"


def test_the_theorys_own_models_are_level_within_5_percent():
    best, prediction = {1: 5e-4, 2: 4.1e-4, 3: 4e-4}, Prediction(2, 8, None, LOSSES)
    assert judge(best, prediction, plateau_factor(Settings(attention_only=True, lag_only=True)))[0] == 2
    assert judge(best, prediction, plateau_factor(Settings(attention_only=True)))[0] == 1


def test_stalled_and_diverged_seeds_are_counted_but_do_not_score():
    losses = {1: [4e-4, 4e-4, 4e-4], 2: [4e-4, 2e-6, None], 3: [4e-4, 4e-4, 4e-4]}
    runs = [
        Run(heads, seed, kl, None, Path(), shape=(heads,))
        for heads, kls in losses.items()
        for seed, kl in enumerate(kls)
    ]
    rows = tabulate(flag_stalls(runs, Settings()))
    assert [(row.best, row.stalled, row.diverged) for row in rows] == [
        (4e-4, [], []),
        (2e-6, [0], [2]),
        (4e-4, [0, 1, 2], []),
    ]


def test_a_seed_stalls_only_against_a_shape_that_fits_inside_its_own():
    losses = {(3,): 1e-6, (1, 1): 4e-4, (2, 1): 1e-6, (1, 2): 4e-4, (2, 2): 4e-4}
    runs = [Run(sum(shape), 0, kl, None, Path(), shape=shape) for shape, kl in losses.items()]
    assert [run.shape for run in flag_stalls(runs, Settings()) if run.stalled] == [(2, 2)]


@pytest.mark.parametrize(
    ("bounds", "verdict", "reason"),
    [((2, 2), "confirmed", "2 heads a layer"), ((1, 2), "confirmed", "as predicted"),
     ((1, 1), "refuted", "one layer of 5"),
     ((2, 3), "unresolved", "the bounds allow"), ((3, 3), "refuted", "would lose")],
)  # fmt: skip
def test_nothing_between_the_bounds_refutes(bounds, verdict, reason):
    outcome = judge(STEP, Prediction(5, 8, None, LOSSES, (1, 1e-1, 1e-2, 0), layers=2, bounds=Bounds(*bounds)), 2)
    assert (outcome.verdict, reason in outcome.reason) == (verdict, True)


def test_a_gain_below_the_samples_noise_refutes_nothing():
    prediction = Prediction(3, 8, None, LOSSES, tolerance=2e-4, h_tolerance=1)
    assert judge(STEP, prediction, 2)[:2] == (1, "confirmed")
    assert judge(STEP, replace(prediction, tolerance=2e-5), 2)[:2] == (2, "refuted")


FORECASTS = [((2,), False, 1e-3), ((4,), True, 0), ((1, 1), False, 1e-6), ((2, 1), True, 0), ((1, 1, 1), None, 0)]


@pytest.mark.parametrize(
    ("best", "plateau", "verdict", "reason"),
    [
        ({(2,): 9e-5, (4,): 1e-5, (2, 1): 1e-5}, 3, "confirmed", "9.00e-05 with 2"),
        ({(2,): 9e-5, (4,): 1e-5, (1, 1): 1e-5, (2, 1): 1e-6}, 3, "confirmed", "1.00e-05 with 1+1"),
        ({(2,): 9e-5, (4,): 1e-5, (2, 1): 1e-5, (1, 1, 1): 9e-5}, 3, "confirmed", "suffice do"),
        ({(4,): 1e-5, (2, 1): 3e-5}, 4, "refuted", "3.00e-05 with 2+1, against 1.00e-05 with 4"),
        ({(2,): 1e-5, (2, 1): 1e-5}, 2, "refuted", "would lose 1.0e-03"),
        ({(1, 1): 1e-5, (2, 1): 1e-5}, 2, "unresolved", "gap of 1.0e-06"),
        ({(2,): 9e-5, (2, 1): 1e-5}, 3, "unresolved", "a second shape that suffices"),
        ({(4,): 1e-5, (2, 1): 1e-5}, 3, "unresolved", "a shape that falls short"),
        ({(2,): 1e-5, (1, 1, 1): 1e-5}, 2, "unresolved", "train one layer of 4"),
        ({(4,): 1e-2, (2, 1): 1e-2}, 3, "unresolved", "did not converge"),
        ({}, None, "unresolved", "diverged"),
    ],
)
def test_each_row_of_the_rule_for_shapes(best, plateau, verdict, reason):
    forecasts = tuple(Forecast(*forecast) for forecast in FORECASTS)
    outcome = judge_shapes(best, Prediction(4, 8, None, LOSSES, layers=3, bounds=Bounds(3, 3), forecasts=forecasts), 2)
    assert outcome[:2] == (plateau, verdict)
    assert reason in outcome.reason
