"""Counts and certificates for generalised processes, mixtures and dependent factors."""

import json

import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import conic
import spectral
from conic._command.hmin import main
from spectral import FactoredProcess, Process, chain, coin, from_hmm, mess3, mixture, noisy, tom_quantum

STICKY = from_hmm([["0.9", "0.1"], ["0.2", "0.8"]], [["0.9", "0.1"], ["0.2", "0.8"]])  # Its mode is 0.7.
FLIPPING = from_hmm([["0.2", "0.8"], ["0.7", "0.3"]], [["0.6", "0.4"], ["0.1", "0.9"]])  # Its mode is -0.5.
PAIR = FactoredProcess([STICKY, FLIPPING])

WITH_MODES = [
    (tom_quantum(1, 3), ["1/10"]),
    (tom_quantum(1, 1), ["1/2"]),
    (mess3("0.5"), ["-1/2"]),
    (noisy(mess3("0.1"), "0.2"), ["0.7"]),
    (mixture([STICKY, FLIPPING]), [1, "0.7", "-0.5"]),
    (mixture([FLIPPING, coin()], ["1/4", "3/4"]), [1, "-0.5"]),
    (mixture([FLIPPING, STICKY], [1, 0]), ["-0.5"]),
    (mixture([mess3("0.1"), mess3("0.2")]), ["0.7", "0.4"]),
    (mixture([tom_quantum(3, 1), mess3("0.5")]), [1, "0.9", "-0.5"]),
    (chain(FLIPPING, [coin("0.1"), coin("0.8")]), ["-0.5"]),
    (noisy(PAIR, "0.2"), ["0.7", "-0.5", "-0.35"]),
]


@pytest.mark.parametrize(("process", "modes"), WITH_MODES, ids=range(len(WITH_MODES)))
def test_a_source_counts_as_its_modes_do(process, modes):
    for lags in ({}, {"first_lag": 1, "max_lag": 8}):
        cover = conic.solve(process, **lags)
        assert cover.h_min == conic.solve(modes, **lags).h_min
        assert conic.verify(cover.certificate())
    deep, expected = conic.depth(process, 2), conic.depth(modes, 2)
    assert (deep.at_least, deep.at_most) == (expected.at_least, expected.at_most)
    assert conic.verify(deep.certificate())


@settings(max_examples=20)
@given(st.sampled_from([process for process, _ in WITH_MODES] + [spectral.rrxor(), spectral.noisy_cycle()]), st.data())
@pytest.mark.slow
def test_a_change_of_basis_changes_no_probability_and_no_count(process, data):
    size = process.state_count
    basis = sp.Matrix(size, size, data.draw(st.lists(st.integers(-3, 3), min_size=size**2, max_size=size**2)))
    basis += 7 * sp.eye(size)
    assume(basis.det())
    inverse = basis.inv()
    matrices = [inverse * matrix * basis for matrix in process.matrices]
    moved = Process(matrices, process.start * basis, True, inverse * process.normaliser)

    word = data.draw(st.lists(st.integers(0, process.token_count - 1), max_size=5))
    assert moved.word_probability(word) == process.word_probability(word)
    for target in ("belief", "predictive"):
        cover = conic.solve(moved, target=target)
        assert cover.h_min == conic.solve(process, target=target).h_min
        assert conic.verify(cover.certificate())
        assert not any(note.severity == "warning" for note in cover.notes)
    losses = [spectral.predictor_losses(source, 4).to_json() for source in (moved, process)]
    assert losses[0] == pytest.approx(losses[1], abs=1e-9)


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ([mess3("0.1"), mess3("0.2")], "no linear update can tell them apart"),
        ([tom_quantum(1, 2), tom_quantum(2, 1)], "no linear update can tell them apart"),
        ([STICKY, coin()], "1 is a mode"),
        ([coin("0.1"), coin("0.5"), coin("0.7")], "only 1 of 2 directions"),
    ],
)
def test_the_answer_says_what_tokens_tell_of_the_part(parts, said):
    stored = mixture(parts).to_json()
    process = Process(stored["matrices"], stored["start"], parts[0].generalised, stored.get("normaliser"))
    assert any(said in note for note in conic.solve(process).notes)


def test_the_trade_off_of_two_coins_is_that_of_exchangeable_tokens():
    correlation = 0.15**2 / (0.45 * 0.55)  # Of any two tokens, however far apart.
    reach = (9 - np.arange(9)) / 10  # The share of positions that have each lag.
    together = np.minimum.outer(reach, reach) * np.where(np.eye(9), 1, correlation)
    all_lags = (correlation * reach) @ np.linalg.solve(together, correlation * reach) / 2
    curve = conic.tradeoff(mixture([coin("0.3"), coin("0.6")])).to_json()["tradeoff"]
    assert [point["excess_kl"] for point in curve] == pytest.approx([all_lags - reach[0] * correlation**2 / 2, 0])


def test_the_trade_off_of_the_bloch_walk_is_that_of_its_two_axes():
    by_distance = np.array([1, *(0.6**2 / 2 * 0.9 ** np.arange(9))])  # The correlation of the outcomes along one axis.
    lags = np.arange(9)
    reach = (9 - lags) / 10
    together = np.minimum.outer(reach, reach) * by_distance[abs(lags[:, None] - lags)]
    with_next = by_distance[1:] * reach
    beyond_lag_0 = with_next @ np.linalg.solve(together, with_next) - reach[0] * by_distance[1] ** 2
    budgets = conic.tradeoff(tom_quantum(3, 1)).budgets
    assert [budget.excess_kl for budget in budgets] == pytest.approx([beyond_lag_0, 0])


def test_a_dependence_is_priced_against_the_joint_process(command):
    (priced,) = conic.solve(noisy(PAIR, "1/2")).to_json()["dependence"]
    assert (priced["dependent"]["h_min"], priced["independent"]["h_min"], priced["h_apart"]) == (3, 3, 2)

    # The child repeats a fair parent nine times in ten, and without the dependence it is a fair coin itself.
    echo = "chain(coin, [coin(0.9), coin(0.1)])"
    (priced,) = json.loads(command(main, "--json", "--process", echo).out)["dependence"]
    entropies = [priced[key]["predictors"]["bayes_cross_entropy"] for key in ("dependent", "independent")]
    assert entropies == pytest.approx([np.log(2) - 0.9 * np.log(0.9) - 0.1 * np.log(0.1), np.log(4)])
    assert "1.0182" in command(main, "--process", echo, "--explain").out


def test_the_factored_world_needs_two_heads(command, tmp_path):
    factors = ["mess3(0.15, 0.6)"] * 3 + ["tom_quantum(1, 3)"] * 2
    assert command(main, "--process", *factors, "--certificate", tmp_path / "c.json").out.startswith("H_min = 2")
    verified = command(main, "--verify", tmp_path / "c.json")
    assert (verified.status, verified.out.count("Normaliser")) == (0, 2)
