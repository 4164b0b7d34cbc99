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


def closed_form(zeta, q, lags):
    """R and c* of one Mess3 factor, for lags 0 to `lags`, such that the excess is (c - c*) R (c - c*)."""
    kappa, k = (3 * q - 1) / 2, np.arange(lags + 1)
    share = zeta**2 * kappa**4 * (lags + 1 - k) / (lags + 2)
    covariance = share[np.maximum.outer(k, k)] * np.where(k == k[:, None], 1, kappa**2 * zeta ** abs(k - k[:, None]))
    return covariance, np.linalg.solve(covariance, share * zeta**k)


def closed_form_excess(zeta, q, attention):
    """With the best writes, and lag 0 free."""
    total, profiles = 0, np.vstack([np.eye(1, len(attention) + 1), np.pad(attention.T, ((0, 0), (1, 0)))])
    profiles = np.linalg.qr(profiles.T)[0].T  # Near copies would otherwise ruin the normal equations.
    for covariance, best in (closed_form(z, q, len(attention)) for z in zeta):
        fitted = np.linalg.lstsq(profiles @ covariance @ profiles.T, profiles @ covariance @ best)[0] @ profiles
        total += (fitted - best) @ covariance @ (fitted - best)
    return total


@settings(max_examples=15)
@given(st.lists(zetas, min_size=1, max_size=3), fidelities)
def test_the_curve_falls_to_0_at_h_min_and_stays_above_its_bound(zeta, q):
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
def test_one_head_on_three_lags_matches_brute_force(zeta):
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


def test_rays_times_attention_are_the_wiener_weights():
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


def test_the_command(command, tmp_path):
    answer = json.loads(command(main, "--zeta", 0.7, 0.6, "--tradeoff", "--tolerance", "1e-4", "--json").out)
    assert (answer["first_lag"], answer["max_lag"], answer["h_min"], answer["h_tolerance"]) == (1, 8, 2, 1)
    assert [row["heads"] for row in answer["tradeoff"]] == [0, 1, 2]
    out = command(main, "--process", "noisy_cycle", "--tradeoff", "--plot", tmp_path / "curve.png").out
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
