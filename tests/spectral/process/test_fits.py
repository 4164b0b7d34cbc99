"""Processes that were fitted, counted or typed to a few digits."""

import json
import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import conic
import spectral
from spectral import InputError, Process, from_hmm, load_process, mess3
from spectral._shared import other_layouts, why_inexact, why_no_modes

STICKY = 0.6 * np.eye(3) + 0.4 / 3
NOISY = 0.7 * np.eye(3) + 0.1


@pytest.fixture(scope="module")
def hmm():
    return pytest.importorskip("hmmlearn.hmm")


@pytest.fixture(scope="module")
def fitted(hmm):
    tokens = from_hmm(STICKY, NOISY).sample(1, 2000, seed=0).T
    return hmm.CategoricalHMM(3, n_iter=10, random_state=0).fit(tokens)


def test_word_probabilities_are_those_of_hmmlearn(hmm, fitted):
    process, word = from_hmm(fitted), [0, 2, 2, 1, 0]
    peer = hmm.CategoricalHMM(3)
    peer.transmat_, peer.emissionprob_ = fitted.transmat_, fitted.emissionprob_
    peer.startprob_ = fitted.get_stationary_distribution()
    assert float(process.word_probability(word)) == pytest.approx(np.exp(peer.score(np.c_[word])), rel=1e-10)
    assert process.notes[-1].kind == "startprob_unused"
    assert why_inexact(process)

    peer.startprob_ = fitted.transmat_[1]  # Our start is one step earlier.
    belief = from_hmm(fitted, start=[0, 1, 0]).numeric().beliefs(word)[-1]
    np.testing.assert_allclose(belief, peer.predict_proba(np.c_[word])[-1], rtol=1e-9)


def test_a_fitted_model_goes_wherever_a_process_does(fitted):
    process = from_hmm(fitted.transmat_, fitted.emissionprob_)
    assert Process(fitted) == spectral.FactoredProcess([fitted]).factors[0] == process
    assert conic.solve(fitted).h_min == conic.solve([fitted]).h_min == conic.solve(process).h_min
    assert spectral.predictor_losses(fitted, 3) == spectral.predictor_losses(process, 3)
    assert spectral.mixed_state_tree(fitted, 1) == spectral.mixed_state_tree(process, 1)
    for function in (spectral.wiener_weights, spectral.myopic_entropy):
        np.testing.assert_array_equal(function(fitted, 3), function(process, 3))


def test_a_model_without_tokens_or_a_fit_is_refused(hmm, fitted):
    gaussian, several = hmm.GaussianHMM(3), hmm.MultinomialHMM(3, n_trials=5)
    gaussian.transmat_ = several.transmat_ = STICKY
    several.emissionprob_ = NOISY
    for model, cause in [(hmm.CategoricalHMM(3), "call its fit"), (gaussian, "one token"), (several, "one token")]:
        with pytest.raises(InputError, match=cause):
            conic.solve(model)
    with pytest.raises(InputError, match="the model alone"):
        from_hmm(fitted, NOISY)


def test_a_multinomial_model_is_read_if_it_has_one_trial_a_step(hmm):
    one_hot = np.eye(3, dtype=int)[from_hmm(STICKY, NOISY).sample(1, 300, seed=0)[0]]
    model = hmm.MultinomialHMM(2, n_iter=2, random_state=0).fit(one_hot)
    assert from_hmm(model) == from_hmm(model.transmat_, model.emissionprob_)
    one_hot[5] += 1
    with pytest.raises(InputError, match="one token"):
        from_hmm(hmm.MultinomialHMM(2, n_iter=2, random_state=0).fit(one_hot))


def test_the_state_that_is_entered_emits():
    assert from_hmm(0.7 * np.eye(3) + 0.1, 0.4 * np.eye(3) + 0.2) == mess3("0.1", "0.6")
    assert from_hmm([["1/2", "1/2"], [1, 0]]) == spectral.no_consecutive_ones()


@given(st.integers(0, 10**6), st.sampled_from([".2f", ".3f", ".4f", ".3g", ".2e"]), st.sampled_from([float, str]))
def test_a_table_printed_to_any_digits_is_read(seed, form, kind):
    truth = np.random.default_rng(seed).dirichlet(np.ones(4) / 2, 4)
    typed = [[kind(format(entry, form)) for entry in row] for row in truth]
    rounded = np.array(typed, dtype=float)
    process = from_hmm([[0.25] * 4] * 4, typed)
    expected = rounded / rounded.sum(1, keepdims=True)
    np.testing.assert_allclose(4 * process.numeric().matrices[:, 0].T, expected, rtol=1e-3)
    assert bool(why_inexact(process)) == (np.abs(rounded.sum(1) - 1).max() > 1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_three_typed_decimals_give_the_count_of_the_fractions(dtype):
    exact = from_hmm([[5, 1, 1], [1, 1, 1], [1, 3, 5]], counts=True)
    typed = Process(exact.numeric().matrices.round(3).astype(dtype))
    assert why_inexact(pickle.loads(pickle.dumps(typed))) == "the rows were typed to 3 decimals"
    np.testing.assert_allclose(typed.numeric().stationary, exact.numeric().stationary, atol=1e-3)
    assert conic.solve(typed).h_min == conic.solve(exact).h_min


@pytest.mark.parametrize(
    "row",
    [[0.333, 0.333, 0.331], [0.3, 0.3, 0.3], [0.51, 0.51, 0], ["1/3", "1/3", "0.330"], [3, 1, 0], [70.5, 29.5, 0]],
)
def test_a_miss_that_the_digits_do_not_explain_needs_counts(row):
    table = [row, [0, 0, 1], [1, 0, 0]]
    with pytest.raises(InputError, match=r"state 0 sum to .*--counts"):
        from_hmm(table)
    numbers = [sp.Rational(str(entry)) for entry in row]
    process = from_hmm(table, counts=True)
    assert list(process.transition[0, :]) == [number / sum(numbers) for number in numbers]
    assert why_inexact(process) == "the numbers are counts"


def test_counts_may_be_floats_of_any_scale():
    assert from_hmm(STICKY * np.pi * np.c_[[1e-30, 1, 1e30]], counts=True) == from_hmm(STICKY)
    with pytest.raises(InputError, match="state 1 are all 0; remove"):
        from_hmm([[1, 2], [0, 0]], counts=True)


def test_floats_printed_as_text_are_read_as_the_floats():
    array = np.einsum("ij,jx->xij", 0.55 * np.eye(3) + 0.15, 0.4 * np.eye(3) + 0.2)
    assert Process(np.char.mod("%.17g", array).tolist()) == mess3("0.15", "0.6")


def test_tensors_are_read_with_or_without_a_gradient():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(mess3("0.1").numeric().matrices, dtype=torch.float32, requires_grad=True)
    assert Process(tensor) == Process(list(tensor)) == mess3("0.1")
    assert conic.solve(tensor).h_min == 1
    assert conic.solve(torch.tensor([0.3, -0.5], requires_grad=True)).h_min == 3
    assert from_hmm(torch.tensor([[0.5, 0.5], [1, 0]], dtype=torch.bfloat16)) == spectral.no_consecutive_ones()


def test_roots_are_exact_entries():
    root = sp.sqrt(5)
    golden = spectral.no_consecutive_ones((3 - root) / 2)
    assert golden.stationary == sp.Matrix([[5 + root, 5 - root]]) / 10
    assert golden.lag_curve().eigenvalues == tuple(golden.eigenvalues())[1:] == ((root - 3) / 2,)
    assert sum(golden.projectors().values(), sp.zeros(2)).expand() == sp.eye(2)
    assert sp.expand(golden.word_probability([0, 1]) - (5 - root) / 10) == 0
    assert spectral.myopic_entropy(golden, 2)[1] == pytest.approx(np.log((1 + 5**0.5) / 2))  # The greatest possible.
    assert from_hmm([[2 / (1 + root), (3 - root) / 2], [1, 0]]).stationary == golden.stationary


@pytest.mark.parametrize("t", [sp.Symbol("t", real=True), sp.Integer(1), sp.pi / 5])
def test_rows_may_sum_to_one_by_an_identity(t):
    stay, leave = sp.cos(t) ** 2, sp.sin(t) ** 2
    process = from_hmm([[stay, leave], [leave, stay]])
    assert process.stationary == sp.Matrix([[1, 1]]) / 2
    assert sp.simplify(process.lag_curve().eigenvalues[0] - sp.cos(2 * t)) == 0
    doubled = from_hmm([[stay, (1 - sp.cos(2 * t)) / 2], [1, 0]])
    assert sp.simplify(doubled.stationary[0] - 1 / (1 + leave)) == 0


def test_another_order_of_the_axes_is_found_only_where_it_was_in_doubt():
    meant = mess3(zeta="-0.5")
    layouts = dict(other_layouts(Process(meant.numeric().matrices.transpose(1, 2, 0))))
    assert layouts["[from, to, token]"] == meant
    assert other_layouts(meant) == other_layouts(from_hmm(STICKY, NOISY)) == []
    assert other_layouts(Process(spectral.rrxor().matrices)) == []


def test_an_absorbing_state_is_named_as_the_cause_of_no_heads():
    left_to_right = from_hmm([[0.6, 0.4, 0], [0, 0.5, 0.5], [0, 0, 1]], NOISY)
    assert conic.solve(left_to_right).h_min == 0
    assert why_no_modes(left_to_right).startswith("state 2 absorbs")
    assert why_no_modes(mess3("0.1", "1/3")) is None


def test_to_json_is_a_process_file(tmp_path):
    rare = from_hmm([[1 - np.pi * 1e-120, np.pi * 1e-120], [1 / np.e, 1 - 1 / np.e]], start=[0, 1])
    for process in (rare, mess3("1/7")):
        (tmp_path / "p.json").write_text(json.dumps(process.to_json()))
        again = load_process(tmp_path / "p.json")
        assert (again, why_inexact(again)) == (process, why_inexact(process) or "they were read from a file")
        assert "unused_keys" not in {note.kind for note in again.notes}
    (tmp_path / "p.json").write_text(json.dumps(rare.to_json() | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade"):
        load_process(tmp_path / "p.json")
