"""Each row of the rule, on losses that are written by hand."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from empirical import Settings
from empirical._experiment.assessment import find_doubts
from empirical._experiment.gains import Losses, measure_again, measure_gains, predicted_share
from empirical._experiment.prediction import Bounds, Forecast, Prediction
from empirical._experiment.references import HeldOutLosses
from empirical._experiment.seeds import flag_stalls, tabulate
from empirical._experiment.verdict import Evidence, judge
from empirical._runs.folder import Run
from spectral import mess3, predictor_losses

LOSSES = predictor_losses(mess3(zeta="0.7"))  # The best linear predictor has 3.9e-4.
NO_HEADS_KL = 5e-3
STEP = {1: 1e-4, 2: 5e-6, 3: 3e-6, 4: 4e-6}
TWO = Prediction(2, 8, None, LOSSES, (5e-3, 2e-4, 0))


def seeds(kl):
    """A list is taken as it is, and a number stands for three seeds close around it."""
    return kl if isinstance(kl, list) else [kl - 1e-7, kl, kl + 1e-7]


def losses_of(kls, layers=1):
    return Losses(
        NO_HEADS_KL, {key if isinstance(key, tuple) else (key,) * layers: seeds(kl) for key, kl in kls.items()}
    )


def gains_of(kls, prediction, tolerance=1e-5):
    return measure_gains(losses_of(kls, prediction.layers), prediction, tolerance)


def judged(kls, prediction, tolerance=1e-5, longer=None, **evidence):
    """Unless `longer` has other losses, a longer training changes nothing."""
    lowest = min((seed for kl in kls.values() for seed in seeds(kl)), default=None)
    gains = gains_of(kls, prediction, tolerance)
    while True:
        judgement = judge(Evidence(gains, prediction, tolerance, lowest, NO_HEADS_KL, **evidence))
        if judgement.reason.kind != "needs_longer":
            return judgement
        disputed = judgement.reason.values["gain"]
        again = losses_of(kls if longer is None else longer, prediction.layers)
        gains[gains.index(disputed)] = measure_again(disputed, again, prediction, tolerance)


@pytest.mark.parametrize(("before", "after"), [(2, 2), (3, 5), (8, 2)])
def test_the_interval_is_scipys(before, after):
    random = np.random.default_rng(before)
    first, second = random.normal(3e-4, 2e-5, before), random.normal(1e-5, 1e-6, after)
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    losses = Losses(1e-3, {(1,): list(first), (2,): list(second)})
    assert losses.interval((2,), (1,))[1:] == pytest.approx(tuple(welch), rel=1e-6)
    student = stats.ttest_1samp(1e-3 - second, 0).confidence_interval()
    assert losses.interval((2,), ())[1:] == pytest.approx(tuple(student), rel=1e-6)


def test_equal_seeds_give_an_interval_of_one_point():
    assert losses_of({1: [3.0, 3.0], 2: [1.0, 1.0]}).interval((2,), (1,)) == (2, 2, 2)
    assert judged({1: [1e-4] * 2, 2: [0.0] * 2, 3: [0.0] * 2}, TWO).verdict == "confirmed"


def test_each_gain_is_over_the_count_before_and_the_first_over_the_current_token():
    gains = gains_of({1: 1e-4, 2: 5e-6, 4: 4e-6}, TWO)
    assert [gain.gain for gain in gains] == pytest.approx([4.9e-3, 9.5e-5, 1e-6])
    assert [gain.predicted for gain in gains] == pytest.approx([4.8e-3, 2e-4, 0])
    assert [(gain.name, gain.status, gain.claim) for gain in gains] == [
        ("head 1", "pays", None),
        ("head 2", "pays", "pays"),
        ("heads 3 to 4", "idle", "idle"),
    ]


@pytest.mark.parametrize(
    ("kls", "changes", "verdict", "remedy", "reason"),
    [
        (STEP, {}, "confirmed", None, "as_predicted"),
        ({1: 1.2e-4, 2: 3.1e-7, 3: 1.7e-7}, {}, "confirmed", None, "as_predicted"),
        ({1: 1e-4, 2: 5e-6, 5: 5e-6}, {}, "confirmed", None, "as_predicted"),
        ({1: 7.9e-4, 2: 7.7e-4}, {"h_min": 1}, "refuted", None, "spare_head_pays"),
        ({1: 7.9e-4, 2: 7.9e-4}, {"h_min": 1}, "unresolved", "steps", "not_converged"),
        (STEP, {"expected": 1}, "refuted", None, "spare_head_pays"),
        ({3: 1e-4, 4: 5e-6}, {}, "refuted", None, "spare_head_pays"),
        ({1: 3e-4, 2: 5e-5, 3: 9e-5, 4: 5e-5}, {}, "unresolved", "steps", "only_makes_up"),
        (STEP, {"expected": 3}, "refuted", None, "expected_too_many"),
        (STEP, {"h_min": 3, "excess_kl": (1, 1, 1e-4, 0)}, "refuted", None, "needed_head_is_idle"),
        (STEP, {"h_min": 3, "excess_kl": (1, 1, 9e-5, 0)}, "unresolved", "nothing", "estimate_too_rough"),
        (STEP, {"h_min": 3, "excess_kl": (1, 1, 9e-6, 0)}, "unresolved", "nothing", "too_small_to_see"),
        (STEP, {"h_min": 3, "excess_kl": ()}, "unresolved", "nothing", "no_estimate"),
        ({1: [1e-6], 2: [1e-6]}, {"excess_kl": (1, 1e-9, 0)}, "unresolved", "nothing", "too_small_to_see"),
        (STEP, {"excess_kl": (1, 1e-9, 0)}, "confirmed", None, "as_predicted"),
        (STEP, {"h_min": 0}, "unresolved", "nothing", "no_heads"),
        ({2: 5e-6, 3: 5e-6}, {}, "unresolved", "heads", "models_missing"),
        ({1: 1e-4, 2: 5e-6}, {}, "unresolved", "heads", "models_missing"),
        ({1: 1e-4, 3: 5e-6}, {}, "unresolved", "heads", "models_missing"),
        ({2: 5e-6}, {"expected": 4}, "unresolved", "heads", "models_missing"),
        ({1: [1e-4], 2: [5e-6], 3: [5e-6]}, {}, "unresolved", "seeds", "one_seed"),
        (STEP | {2: [1e-6, 2e-5, 9e-6]}, {}, "unresolved", "seeds", "open"),
        (STEP | {1: []}, {}, "unresolved", "seeds", "no_seed_left"),
        (STEP | {2: []}, {}, "unresolved", "seeds", "no_seed_left"),
        (STEP | {4: []}, {}, "unresolved", "seeds", "no_seed_left"),
        ({1: [], 2: []}, {}, "unresolved", "seeds", "all_diverged"),
    ],
)
def test_each_row_of_the_rule(kls, changes, verdict, remedy, reason):
    outcome = judged(kls, replace(TWO, **changes))
    assert (outcome.verdict, outcome.remedy) == (verdict, remedy)
    assert outcome.reason.kind == reason


@pytest.mark.parametrize(("trained", "wanted"), [((2, 3), "1"), ((1, 2), "3"), ((1, 3), "2"), ((1,), "2 and 3")])
def test_the_missing_counts_are_named(trained, wanted):
    assert judged({heads: STEP[heads] for heads in trained}, TWO).reason.values["wanted"] == wanted


def test_the_tolerance_says_which_heads_matter():
    verdicts = [judged(STEP, TWO, tolerance).verdict for tolerance in (1e-6, 1e-5, 1e-3)]
    assert verdicts == ["refuted", "confirmed", "unresolved"]


def test_no_verdict_where_the_theory_predicts_badly():
    losses = replace(LOSSES, best_linear_kl=0.6 * LOSSES.context_free_kl)
    assert judged(STEP, replace(TWO, losses=losses)).reason.kind == "predicts_badly"


@pytest.mark.parametrize("kls", [{1: 3.8e-4, 2: 3.8e-4}, {1: 3.8e-4, 2: 3.8e-4, 3: 2.7e-4}, {2: 3.8e-4, 3: 2.7e-4}])
def test_models_that_left_a_linear_part_refute_nothing(kls):
    assert judged(kls, TWO, linear_part=lambda shape, longer: 1e-6).verdict == "refuted"
    stuck = judged(kls, TWO, linear_part=lambda shape, longer: {(2,): 1.1e-4}[shape])
    assert (stuck.verdict, stuck.remedy, stuck.reason.kind) == ("unresolved", "steps", "undertrained")


SPARE = {1: 3e-4, 2: 5e-5, 3: 2e-5, 4: 2e-5}


@pytest.mark.parametrize(
    ("first", "longer", "verdict", "reason"),
    [
        (SPARE, {2: 6e-6, 3: 5e-6}, "confirmed", "as_predicted"),
        (SPARE, {2: 3e-5, 3: 5e-6}, "refuted", "spare_head_pays"),
        (SPARE, {2: [1e-5, 2e-5], 3: 5e-6}, "unresolved", "open"),
        (SPARE, {2: [], 3: 5e-6}, "unresolved", "no_seed_left"),
        (SPARE | {4: 1e-6}, {2: 6e-6, 3: 5e-6, 4: 4e-6}, "confirmed", "as_predicted"),
        (SPARE | {4: 1e-6}, {2: 3e-5, 3: 3e-5, 4: 4e-6}, "refuted", "spare_head_pays"),
    ],
)
def test_a_spare_head_is_judged_by_the_longer_training(first, longer, verdict, reason):
    outcome = judged(first, TWO, longer=longer)
    assert (outcome.verdict, outcome.reason.kind) == (verdict, reason)


@pytest.mark.parametrize(("kls", "changes"), [(STEP, {"expected": 1}), ({1: 5e-5, 2: 5e-5, 3: 2e-5}, {})])
def test_a_users_count_and_an_idle_head_are_refuted_with_no_second_training(kls, changes):
    assert judged(kls, replace(TWO, **changes), longer={}).verdict == "refuted"


def test_the_linear_part_is_checked_again_after_the_longer_training():
    assert judged(SPARE, TWO, linear_part=lambda shape, longer: 1e-4 * longer).reason.kind == "undertrained"


def test_the_share_is_of_the_best_shapes_gain_and_from_one_length_of_training():
    first, none = losses_of({1: 3e-3, 2: 2e-3, 3: 1e-3}), losses_of({})
    assert predicted_share(first, none, TWO, 1e-5) == pytest.approx(3 / 4)
    assert predicted_share(first, none, replace(TWO, expected=1), 1e-5) == pytest.approx(2 / 4)
    assert predicted_share(first, losses_of({2: 1e-3, 3: 1e-7}), TWO, 1e-5) == pytest.approx(4 / 5, rel=1e-4)
    assert predicted_share(losses_of({1: 3e-3}), none, TWO, 1e-5) is None
    assert predicted_share(losses_of({2: NO_HEADS_KL, 3: NO_HEADS_KL}), none, TWO, 1e-5) is None


@pytest.mark.parametrize(("spare", "share"), [({}, None), ({3: []}, 1)])
def test_there_is_no_share_unless_a_spare_head_was_trained(spare, share):
    assert predicted_share(losses_of({1: 3e-3, 2: 2e-3} | spare), losses_of({}), TWO, 1e-5) == share


def test_on_data_the_interval_covers_the_true_gain_whichever_noise_is_larger():
    """Blocks of unequal size share a large error of their own, which must cancel."""
    random, sizes = np.random.default_rng(0), np.arange(20, 52)
    for seed_noise, block_noise in [(1, 0.1), (0.05, 5), (1, 5)]:
        covered = 0
        for _ in range(400):
            shared, blocks, by_seed = random.normal(0, 100, len(sizes)), {}, {}
            for shape, level in {(1,): 3, (2,): 1}.items():
                own = random.normal(0, block_noise, len(sizes)) / np.sqrt(sizes / sizes.mean())
                runs = shared + own + random.normal(level, seed_noise, (4, 1))
                blocks[shape], by_seed[shape] = runs.mean(0), list(runs @ sizes / sizes.sum())
            _, low, high = Losses(0, by_seed, blocks, sizes).interval((2,), (1,))
            covered += low < 2 < high
        assert 0.92 < covered / 400 < 0.98


DATA = {1: 1e-3, 2: 4e-4, 3: 4e-4}


@pytest.mark.parametrize(
    ("losses", "resolution", "linear", "by_heart", "remedy", "reason", "needed"),
    [
        (DATA, 1.6e-4, 4.6e-3, 0, None, "as_predicted", None),
        (DATA, 1.6e-4, 2e-3, 0, "nothing", "beyond_theory", None),
        (DATA, 2e-3, 1e-3, 9, "nothing", "beyond_theory", None),
        (DATA, 1.6e-4, 1e-2, 0, "steps", "behind_linear", None),
        (DATA, 2e-3, 4.6e-3, 0, "data", "too_few", 6e6),
        (DATA, 7e-4, 4.6e-3, 0, "data", "too_few", 4e6),
        (DATA, 1.6e-4, 4.6e-3, 2.5, "data", "memorised", 3e6),
    ],
)
def test_each_row_of_the_rule_for_data(losses, resolution, linear, by_heart, remedy, reason, needed):
    held_out = HeldOutLosses(1, NO_HEADS_KL, NO_HEADS_KL - linear, [])
    prediction = Prediction(None, 8, None, held_out, (5e-3, 6e-4, 0), tolerance=resolution, h_data=2, tokens=10**6)
    outcome = judged(losses, prediction, resolution, by_heart=by_heart)
    assert (outcome.remedy, outcome.reason.kind, outcome.reason.values.get("needed")) == (remedy, reason, needed)


def test_on_data_a_seed_stalls_only_against_its_own_shape():
    losses = {(1,): [2.0010, 2.0011, 2.0025], (2,): [2.0030, 2.0031]}
    runs = [replace(run, kl=None) for run in runs_of(losses)]
    assert [run.loss for run in flag_stalls(runs, Settings(), 1.6e-4, 2.007) if run.stalled] == [2.0025]


def test_a_linear_part_is_no_excuse_for_too_few_heads():
    assert judged(STEP, replace(TWO, expected=1), linear_part=lambda shape, longer: 1e-4).verdict == "refuted"


@pytest.mark.parametrize(
    ("bounds", "verdict", "reason"),
    [((2, 2), "confirmed", "as_predicted"), ((1, 2), "confirmed", "as_predicted"),
     ((1, 1), "refuted", "spare_head_pays"),
     ((2, 3), "unresolved", "within_bounds"), ((3, 3), "refuted", "needed_head_is_idle")],
)  # fmt: skip
def test_nothing_between_the_bounds_refutes(bounds, verdict, reason):
    outcome = judged(STEP, Prediction(5, 8, None, LOSSES, (1, 1e-1, 1e-2, 0), layers=2, bounds=Bounds(*bounds)))
    assert (outcome.verdict, outcome.reason.kind) == (verdict, reason)


FORECASTS = [((2,), False, 1e-3), ((4,), True, 0), ((1, 1), False, 2e-5), ((2, 1), True, 0), ((1, 1, 1), None, 0)]


def for_shapes(kls):
    forecasts = tuple(Forecast(*forecast) for forecast in FORECASTS if forecast[0] in kls)
    return Prediction(4, 8, None, LOSSES, layers=3, per_layer=False, bounds=Bounds(3, 3), forecasts=forecasts)


@pytest.mark.parametrize(
    ("kls", "verdict", "reason"),
    [
        ({(2,): 9e-5, (4,): 1e-5, (2, 1): 1e-5}, "confirmed", "as_predicted"),
        ({(2,): 9e-5, (4,): 5e-5, (1, 1): 2e-5, (2, 1): 1e-6}, "confirmed", "as_predicted"),
        ({(2,): 9e-5, (4,): 1e-5, (2, 1): 1e-5, (1, 1, 1): 9e-5}, "confirmed", "as_predicted"),
        ({(4,): 1e-5, (2, 1): 3e-5}, "refuted", "spare_head_pays"),
        ({(2,): 1e-5, (2, 1): 1e-5}, "refuted", "needed_head_is_idle"),
        ({(1, 1): 1e-5, (2, 1): 1e-5}, "unresolved", "estimate_too_rough"),
        ({(2,): 9e-5, (2, 1): 1e-5}, "unresolved", "models_missing"),
        ({(4,): 1e-5, (2, 1): 1e-5}, "unresolved", "models_missing"),
        ({(2,): 1e-5, (1, 1, 1): 1e-5}, "unresolved", "models_missing"),
        ({(4,): 1e-2, (2, 1): 1e-2}, "unresolved", "not_converged"),
    ],
)
def test_each_row_of_the_rule_for_shapes(kls, verdict, reason):
    outcome = judged(kls, for_shapes(kls))
    assert (outcome.verdict, outcome.reason.kind) == (verdict, reason)


def doubts(kls, runs=(), lowest=None):
    evidence = Evidence(gains_of(kls, TWO), TWO, 1e-5, lowest, NO_HEADS_KL)
    return {doubt.kind: doubt.values for doubt in find_doubts(runs, evidence, Settings())}


def runs_of(losses):
    return [
        Run(sum(shape), seed, kl, None, Path(), shape=shape, loss=kl)
        for shape, kls in losses.items()
        for seed, kl in enumerate(kls)
    ]


def test_stalled_and_diverged_seeds_are_counted():
    runs = runs_of({(1,): [4e-4, 4e-4], (2,): [4e-4, 1e-7, None], (3,): [4e-4, 9e-6]})
    runs = flag_stalls(runs, Settings(), 1e-5, NO_HEADS_KL)
    assert [(row.best, row.stalled, row.diverged) for row in tabulate(runs)] == [
        (4e-4, [], []),
        (1e-7, [0], [2]),
        (9e-6, [0], []),  # 90 times the best, but within the tolerance of it.
    ]
    assert doubts(STEP, runs)["seeds_left_out"] == {"models": 7, "stalled": 2, "diverged": 1}


def test_a_seed_stalls_only_against_a_shape_that_fits_inside_its_own():
    runs = runs_of({(3,): [1e-6], (1, 1): [4e-4], (2, 1): [1e-6], (1, 2): [4e-4], (2, 2): [4e-4]})
    assert [run.shape for run in flag_stalls(runs, Settings(), 1e-5, NO_HEADS_KL) if run.stalled] == [(2, 2)]


@pytest.mark.parametrize(("one_head", "far"), [(1e-4, False), (4e-5, True), (7e-4, True)])
def test_a_gain_far_from_its_estimate_is_a_ground_for_doubt(one_head, far):
    assert ("far_from_predicted" in doubts(STEP | {1: one_head})) == far


def test_models_that_beat_the_best_linear_predictor_are_a_ground_for_doubt():
    assert doubts(STEP, lowest=1e-5)["beyond_linear"]["by"] == pytest.approx(LOSSES.best_linear_kl - 1e-5)
    assert "beyond_linear" not in doubts(STEP, lowest=LOSSES.best_linear_kl - 5e-6)
