"""Generalised processes: the named ones against their closed forms, floats, and what is refused."""

import itertools
import json
import math
import pickle

import numpy as np
import pytest
import sympy as sp
from matplotlib.figure import Figure

import spectral
from spectral import ImpossibleWordError, InputError, Process, fanizza, mess3, mixture, post_quantum, tom_quantum

WALK = tom_quantum(1, 3)
TWO_WALKS = mixture([WALK, tom_quantum(3, 1)], ["1/4", "3/4"])


def words(process, length):
    return list(itertools.product(range(process.token_count), repeat=length))


def too_strong_a_walk(pull):
    """The Bloch walk with a pull that takes the state out of its disc."""
    matrices = np.array([matrix.tolist() for matrix in WALK.matrices])
    return np.where(abs(matrices) == sp.Rational(3, 20), matrices / sp.Rational(3, 20) * sp.Rational(pull), matrices)


@pytest.mark.parametrize(("alpha", "beta"), [(1, 3), (1, 1), (2, -1)])
def test_the_bloch_walk_is_a_measured_qubit(alpha, beta):
    z, x = np.diag([1, -1]), np.array([[0, 1], [1, 0]])
    kraus = [(alpha * np.eye(2) + beta * axis) / (2 * math.hypot(alpha, beta)) for axis in (z, -z, x, -x)]
    walk = tom_quantum(alpha, beta)
    for word in words(walk, 3):
        density = np.eye(2) / 2
        for token in word:
            density = kraus[token] @ density @ kraus[token].T
        assert float(walk.word_probability(word)) == pytest.approx(density.trace(), abs=1e-15)
        if density.trace() > 1e-12:
            bloch = np.array([density.trace(), (density @ x).trace(), (density @ z).trace()]) / density.trace()
            assert np.allclose(walk.numeric().beliefs(word)[-1], bloch)
            assert np.allclose(np.array(walk.belief(word), dtype=float), bloch)


def test_the_bloch_walk_has_one_mode_in_symbols():
    a, b = sp.symbols("a b", real=True)
    assert tom_quantum(a, b).lag_curve().eigenvalues == (a**2 / (a**2 + b**2),)


def test_fanizza_has_its_run_lengths():
    process = fanizza(2000, "0.49")
    for ones in range(1, 9):
        run = process.word_probability([0, *[1] * ones, 0]) / process.word_probability([0])
        assert float(run) == pytest.approx(0.49**ones * math.sin(1000 * ones) ** 2, abs=1e-11)


def test_post_quantum_has_its_weights():
    process, ratios = post_quantum(1, "1/2"), []
    step = float(process.matrices[1][1, 1])
    for ones, twos in [(1, 0), (0, 1), (2, 3), (1, 4)]:
        y, word = math.e**ones / 2**twos, [0, *[1] * ones, *[2] * twos, 0]
        ratios.append(float(process.word_probability(word) / process.word_probability([0])) / (y - 1 - math.log(y)))
        assert ratios[-1] == pytest.approx(step ** (ones + twos + 1), rel=1e-8)


@pytest.mark.parametrize("process", [fanizza(), post_quantum(), post_quantum("0.3", "0.8")], ids=str)
def test_a_named_process_passes_the_check_of_its_words(process):
    assert Process(process.matrices, generalised=True) == process
    assert sum(map(process.word_probability, words(process, 3))) == 1


def test_an_impossible_word_is_so_in_floats_too():
    basis = sp.Matrix([[3, 1, 0], [1, 7, 2], [5, 1, 11]])
    process = Process([basis.inv() * matrix * basis for matrix in tom_quantum(1, 1).matrices], generalised=True)
    assert process.word_probability([2, 0, 1]) == 0
    assert process.numeric().predictions([2, 0])[-1, 1] == 0
    for belief in (process.belief, process.numeric().beliefs):
        with pytest.raises(ImpossibleWordError, match=r"token 1 cannot follow \[2, 0\]"):
            belief([2, 0, 1])
    assert (0, 1) not in spectral.mixed_state_tree(process, 2)
    assert spectral.myopic_entropy(process, 3)[2] == pytest.approx(1.5 * math.log(2))


@pytest.mark.parametrize(
    "process", [WALK, tom_quantum(7, 3), tom_quantum(1, "7.14"), fanizza(1, "0.3"), post_quantum()]
)
@pytest.mark.parametrize("stored", [np.asarray, np.ndarray.tolist], ids=["array", "list"])
def test_single_precision_gives_the_exact_process(process, stored):
    assert Process(stored(process.numeric().matrices.astype(np.float32)), generalised=True) == process


def test_floats_that_were_printed_as_text_are_snapped_too():
    assert Process((WALK.numeric().matrices * (1 + 2e-16)).astype(str).tolist(), generalised=True) == WALK


def test_a_stationary_start_in_single_precision_counts_as_none():
    arrays = fanizza().numeric()
    assert Process(arrays.matrices.astype(np.float32), arrays.start.astype(np.float32), True).starts_stationary


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_with_no_short_fractions_keep_the_mode(dtype):
    matrices = tom_quantum(1, sp.sqrt(51)).numeric().matrices
    process = Process((0.9 * matrices + 0.1 * matrices.mean(axis=0)).astype(dtype), generalised=True)
    assert process.lag_curve().eigenvalues == (sp.Rational(1, 52),)
    assert process.notes[0].severity == "warning"


def test_floats_in_a_random_basis_are_rounded_to_a_process():
    basis = np.random.default_rng(0).normal(size=(3, 3))
    process = Process(np.linalg.inv(basis) @ WALK.numeric().matrices @ basis, generalised=True)
    assert process.transition * process.normaliser == process.normaliser
    assert float(process.word_probability([0, 1, 1, 0])) == pytest.approx(1 / 625, rel=1e-9)


def test_the_start_and_the_normaliser_are_scaled_to_each_other():
    by_start = Process(WALK.matrices, [2, 0, 1], True)
    by_normaliser = Process(WALK.matrices, [2, 0, 1], True, [1, 0, 0])
    assert (by_start.start, by_start.normaliser) == (sp.Matrix([[2, 0, 1]]), sp.Matrix(["1/2", 0, 0]))
    assert by_normaliser.start == sp.Matrix([[1, 0, "1/2"]])
    assert by_start.word_probability([0]) == by_normaliser.word_probability([0]) == sp.Rational(13, 40)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((WALK.matrices,), "generalised=True"),
        ((WALK.matrices, None, False, [1, 0, 0]), "only a generalised process"),
        ((WALK.matrices, None, "no"), "true or false"),
        ((WALK.matrices, None, True, [1, 1, 1]), "does not fix the normaliser"),
        ((WALK.matrices, None, True, [0, 0, 0]), "all 0"),
        ((WALK.matrices, [0, 1, 0], True), "times the normaliser is 0"),
        ((WALK.matrices, [1, 0, 2], True), r"the word \[1\] has the negative probability -0.05"),
        ((too_strong_a_walk("3/10"), None, True), r"the word \[0, 1\] has the negative probability -0.0275"),
        (([2 * matrix for matrix in WALK.matrices], None, True), "its largest is 2"),
        (([[[1, 1], [0, 1]]], None, True), "defective"),
        (([[[1, 0], [0, -2]]], None, True), "grow without bound"),
        ((TWO_WALKS.matrices, TWO_WALKS.start, True), "give a normaliser"),
        ((TWO_WALKS.matrices, None, True, TWO_WALKS.normaliser), "give a start"),
    ],
)
def test_a_refusal_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Process(*arguments)


def test_a_negative_word_past_the_checked_length_is_refused_where_it_is_met():
    # This is a mixture of coins in which the one that never gives a 1 has a slightly negative weight.
    coins = [[[1, 0], [0, "1/2"]], [[0, 0], [0, "1/2"]]]
    process = Process(coins, [sp.Rational(-1, 10**9), 1], True, [1, 1])
    (checked,) = [note.values["length"] for note in process.notes if note.kind == "words_checked"]
    assert 8 <= checked < 30
    for belief in (process.word_probability, process.numeric().beliefs):
        with pytest.raises(InputError, match="negative probability"):
            belief([0] * 40)
    with pytest.raises(InputError, match=r"the word \[0(, 0){7}\] has the negative"):
        Process(coins, ["-1/200", 1], True, [1, 1])


def test_the_margin_for_rounding_does_not_hide_a_long_negative_word():
    # Of two coins, the one that gives more 0s has a negative weight. That shows after 13 of them, at -4e-7.
    root = sp.sqrt(2) / 1000
    coins = [sp.diag(0.45 + root, 0.4), sp.diag(0.55 - root, 0.6)]
    with pytest.raises(InputError, match=r"the word \[0(, 0){12}\] has the negative probability -"):
        Process(coins, ["-0.28", "1.28"], True, [1, 1])


def test_a_long_denominator_that_fits_by_chance_does_not_displace_the_family():
    process = Process(fanizza(2 * sp.pi / 3, "0.4").numeric().matrices.astype(np.float32), generalised=True)
    assert float(process.word_probability([0, 1, 1, 1, 0])) == pytest.approx(0, abs=1e-9)


def test_a_file_may_use_the_names_of_simplexitys_attributes(tmp_path):
    arrays = {"transition_matrices": WALK.numeric().matrices.astype(np.float32), "initial_state": [1, 0, 0]}
    np.savez(tmp_path / "p.npz", normalizing_eigenvector=[3, 0, 0], **arrays)
    process = spectral.load_process(tmp_path / "p.npz", generalised=True)
    assert (process.matrices, list(process.normaliser)) == (WALK.matrices, [3, 0, 0])


def test_a_mixture_of_hmms_needs_no_normaliser_when_declared_generalised():
    coins = mixture([spectral.coin("0.1"), spectral.coin("0.7")], ["1/4", "3/4"])
    assert Process(coins.matrices, coins.start, True).word_probability([0, 1]) == coins.word_probability([0, 1])


@pytest.mark.parametrize("process", [WALK, TWO_WALKS, fanizza(), mixture([mess3("0.1"), mess3("0.2")])], ids=str)
def test_a_process_comes_back_from_a_file_and_a_pickle(process, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(process.to_json()))
    assert spectral.load_process(tmp_path / "p.json") == process == pickle.loads(pickle.dumps(process))


def test_beliefs_are_drawn_in_their_own_coordinates_or_principal_components():
    disc = WALK.plot(Figure().add_subplot())
    assert disc.get_xlabel() == "coordinate 1"
    assert 0.99 < np.hypot(*disc.collections[0].get_offsets().T).max() <= 1
    assert "principal component 2" in spectral.rrxor().plot(Figure().add_subplot()).get_ylabel()
