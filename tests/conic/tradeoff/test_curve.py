import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import conic
import spectral
from conic._command.hmin import main
from spectral import FactoredProcess, mess3, predictor_losses

zetas = st.integers(-10, 18).map(lambda n: n / 20)
fidelities = st.sampled_from([0.5, 0.6, 0.8])


@settings(max_examples=15)
@given(st.lists(zetas, min_size=1, max_size=3), fidelities)
def test_the_curve_falls_to_0_at_h_min_and_stays_above_its_bound(closed_form_excess, zeta, q):
    curve = conic.tradeoff(zeta, q=q)
    excess = [budget.excess_kl for budget in curve.budgets]
    assert excess == sorted(excess, reverse=True)
    assert len(excess) == curve.h_min + 1
    assert excess[-1] < 1e-10
    for budget in curve.budgets:
        assert budget.lower_bound <= budget.excess_kl * (1 + 1e-6) + 1e-14
        assert budget.attention.min(initial=0) >= 0
        rebuilt = closed_form_excess([z for z in zeta if z], q, budget.attention)
        assert rebuilt == pytest.approx(budget.excess_kl, rel=1e-5, abs=1e-12)


@pytest.mark.parametrize("zeta", [(0.7, -0.5), (0.9, 0.3), (-0.5, -0.2)])
def test_one_head_on_three_lags_matches_brute_force(closed_form_excess, zeta):
    grid = [np.array([[a, b, 40 - a - b]]).T for a, b in itertools.product(range(41), repeat=2) if a + b <= 40]
    coarse = min(grid, key=lambda attention: closed_form_excess(zeta, 0.6, attention))
    fine = [
        (coarse + np.array([step]).T / 10).clip(0) for step in itertools.product(range(-10, 11), [0], range(-10, 11))
    ]
    brute = min(closed_form_excess(zeta, 0.6, attention) for attention in fine)
    assert 0.99 * brute < conic.tradeoff(zeta, max_lag=3).budgets[1].excess_kl <= brute * (1 + 1e-9)


def test_the_cost_of_the_second_head_vanishes_as_eigenvalues_merge():
    costs = [conic.tradeoff([0.7, other]).budgets[1].excess_kl for other in (0.6, 0.69, 0.6999)]
    assert costs[0] > 50 * costs[1] > 1e5 * costs[2] > 0


@pytest.mark.parametrize("zeta", [(0.7, 0.4), (0.7, 0.7), (0.5, -0.5), (0.7, -0.5), (-0.5, -0.5)])
def test_no_heads_cost_what_enumeration_gives(zeta):
    losses = predictor_losses(FactoredProcess(mess3(zeta=z) for z in zeta))
    enumerated = losses.current_token_kl - losses.best_linear_kl
    assert conic.tradeoff(zeta).budgets[0].excess_kl == pytest.approx(enumerated, rel=0.1)


def test_factors_of_one_zeta_but_two_fidelities_go_on_past_h_min():
    curve = conic.tradeoff([mess3(zeta=0.9, q=0.5), mess3(zeta=0.9, q=0.8)])
    assert (curve.h_min, curve.h_tolerance) == (1, 2)
    assert curve.budgets[1].excess_kl == pytest.approx(5.9e-4, rel=0.01)


def test_rays_times_attention_are_the_wiener_weights(closed_form):
    budget = conic.tradeoff([0.7, -0.5]).budgets[2]
    for n, zeta in enumerate([0.7, -0.5]):
        weights = spectral.wiener_weights(mess3(zeta=zeta))
        np.testing.assert_allclose(weights, closed_form(zeta, 0.6, 8)[1], atol=1e-12)
        np.testing.assert_allclose(budget.attention @ budget.rays[:, n], weights[1:], atol=1e-6)


@pytest.mark.parametrize("first_lag", [0, 1])
@pytest.mark.parametrize("name", ["noisy_cycle", "even_ones", "zero_one_random", "rrxor", "coin"])
def test_any_process_has_a_falling_curve_above_its_bound(name, first_lag):
    budgets = conic.tradeoff(getattr(spectral, name)(), first_lag=first_lag, max_lag=4).budgets
    assert all(b.lower_bound <= b.excess_kl * (1 + 1e-6) + 1e-14 for b in budgets)
    assert all(after.excess_kl <= before.excess_kl for before, after in itertools.pairwise(budgets))


def test_notes_say_where_the_estimate_is_rough():
    assert conic.tradeoff([0.7, -0.5]).notes == []
    assert any("rough" in note for note in conic.tradeoff([-0.5], q=0.9).notes)
    assert any("cancel" in note for note in conic.tradeoff(spectral.noisy_cycle(4, "0.4", "0.55")).notes)


@pytest.mark.parametrize(
    ("spectrum", "excess", "bounds"),
    [
        ([0.9, 0.45, -0.5], [2.15565e-02, 9.56747e-04, 6.13633e-05], [2.15565e-02, 5.38558e-04, 4.48010e-05]),
        ([mess3(zeta=-0.4), spectral.even_ones()], [3.44819e-02, 1.73645e-02], [3.44819e-02, 6.95972e-05]),
    ],
)
def test_the_released_figures_hold(spectrum, excess, bounds):
    budgets = conic.tradeoff(spectrum).budgets[: len(excess)]
    assert [budget.excess_kl for budget in budgets] == pytest.approx(excess, rel=1e-4)
    assert [budget.lower_bound for budget in budgets] == pytest.approx(bounds, rel=1e-4)


def test_the_released_heads_hold():
    np.testing.assert_allclose(
        conic.tradeoff([0.7, -0.5]).budgets[2].rays, [[0.5825, 0.3065], [-0.0347, -0.7146]], atol=1e-4
    )


@pytest.mark.parametrize("spectrum", [[-0.5], [-0.5, -0.2], spectral.even_ones(), spectral.noisy_cycle()])
def test_a_budget_with_no_excess_needs_no_cancelling_writes(spectrum):
    last = conic.tradeoff(spectrum).budgets[-1]
    assert last.excess_kl == 0
    assert np.abs(last.rays).max() < 20


def test_many_tokens_cost_what_their_few_kinds_do():
    three = mess3(zeta=-0.5)
    split = spectral.Process([matrix / 12 for matrix in three.matrices for _ in range(12)])
    few, many = (conic.tradeoff(process, max_lag=6).budgets for process in (three, split))
    assert [budget.excess_kl for budget in many] == pytest.approx([budget.excess_kl for budget in few], rel=1e-6)


def test_the_command(command, tmp_path):
    answer = json.loads(command(main, "--zeta", 0.7, 0.6, "--tradeoff", "--tolerance", "1e-4", "--json").out)
    assert (answer["window"], answer["h_window"], answer["h_tolerance"]) == ({"first_lag": 1, "max_lag": 8}, 2, 1)
    assert [row["heads"] for row in answer["tradeoff"]] == [0, 1, 2]
    out = command(main, "--process", "noisy_cycle", "--tradeoff", "--explain", "--plot", tmp_path / "curve.png").out
    assert "It assumes that attention depends on lag alone" in " ".join(out.split())
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["-0.9", "--tradeoff"], "range of Mess3"), (["0.3+0.4j", "--tradeoff"], "complex"),
     (["0.7", "--q", 0.8], "--q goes"),
     (["0.7", "--tolerance", 0], "below 1e-12"), (["0.7", "--tolerance", "nan"], "finite"),
     (["0.7", "--tradeoff", "--max-lag", 99], "up to 32"), (["0.7", "--tradeoff", "--q", "1/3"], "say nothing")],
)  # fmt: skip
def test_bad_input_is_named(refusal, words, cause):
    assert cause in refusal(main, "--zeta", *words)


@pytest.mark.parametrize("zeta", [[-0.45], [-0.4, -0.4], [-0.5, -0.3]])
def test_rounding_does_not_choose_a_head_that_only_supplies_a_sign(zeta):
    first, *others = (conic.tradeoff(zeta, q=f"0.80000000{digit}").budgets[-1] for digit in range(4))
    assert first.heads == len(set(zeta)) + 1
    for other in others:
        assert other.attention == pytest.approx(first.attention, abs=1e-5)
