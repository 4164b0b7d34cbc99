"""A process that does not start from its stationary distribution."""

import itertools
import json
import pickle

import numpy as np
import pytest
import sympy as sp

from spectral import FactoredProcess, ImpossibleWordError, InputError, Process, from_hmm, myopic_entropy
from spectral._derive.command import main

TRANSITION = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.3, 0.1, 0.6]])
EMISSION = np.array([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])
START = [0.25, 0, 0.75]


def summed_over_paths(word):
    """The weight of each last state, by brute force."""
    weights = np.zeros(3)
    for path in itertools.product(range(3), repeat=len(word) + 1):
        steps = [TRANSITION[i, j] * EMISSION[j, x] for i, j, x in zip(path, path[1:], word, strict=False)]
        weights[path[-1]] += START[path[0]] * np.prod(steps)
    return weights


@pytest.mark.parametrize("word", [[], [0], [1, 0, 1]])
def test_the_start_sets_probabilities_and_beliefs(word):
    process, weights = from_hmm(TRANSITION, EMISSION, START), summed_over_paths(word)
    assert float(process.word_probability(word)) == pytest.approx(weights.sum())
    np.testing.assert_allclose(np.array(process.belief(word), dtype=float)[0], weights / weights.sum())
    for source in (process, FactoredProcess([process])):
        np.testing.assert_allclose(source.numeric().beliefs(word)[-1], weights / weights.sum())


def test_the_start_sets_samples_and_the_first_entropy():
    process, first = from_hmm(TRANSITION, EMISSION, START), np.array(START) @ TRANSITION @ EMISSION
    assert process.sample(20_000, 1, seed=0).mean() == pytest.approx(first[1], abs=0.012)
    assert myopic_entropy(process, 1)[0] == pytest.approx(-first @ np.log(first))


def test_the_long_run_ignores_the_start_and_a_note_says_so():
    started, plain = from_hmm(TRANSITION, EMISSION, START), from_hmm(TRANSITION, EMISSION)
    assert (started.lag_curve(), started.stationary) == (plain.lag_curve(), plain.stationary)
    assert started.constrained_belief([0, 1]) == plain.constrained_belief([0, 1])
    assert FactoredProcess([started]).stationary == plain.stationary
    assert started.notes[0].kind == "not_stationary"
    assert plain != started == pickle.loads(pickle.dumps(started))


def test_a_stationary_start_is_no_start():
    plain = from_hmm(TRANSITION, EMISSION)
    floats = plain.numeric().stationary
    for start in (plain.stationary, floats, floats.astype(np.float32), floats[:, None]):
        assert Process(plain.matrices, start) == plain


def test_a_token_that_only_the_start_allows_has_a_belief_and_moves_nothing(command, tmp_path):
    matrices = [[[0, 1], [0, 0]], [[0, 0], [0, 1]], [[0, 0], [0, 0]]]
    process = Process(matrices, [1, 0])
    assert process.belief([0, 1]) == process.constrained_belief([0, 1]) == sp.Matrix([[0, 1]])
    assert process.numeric().constrained_beliefs([0, 1])[-1].tolist() == [0, 1]
    with pytest.raises(ImpossibleWordError):
        process.constrained_belief([2])
    (tmp_path / "p.json").write_text(json.dumps({"matrices": matrices, "start": [1, 0]}))
    derived = json.loads(command(main, "--process", tmp_path / "p.json", "--format", "json").out)["factors"][0]
    assert (derived["start"], derived["word"]) == (["1", "0"], [0, 1])


def test_a_start_may_have_symbols():
    s = sp.Symbol("s")
    process = from_hmm([[0, 1], [1, 0]], start=[s, 1 - s])
    assert (process.word_probability([1]), process.free_symbols) == (s, {s})


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ([1, 0], "list of 3 numbers"),
        ([0.5, 0.2, 0.1], "start sum to '0.8'"),
        ([2, -1, 0], "negative"),
        (0, "list"),
    ],
)
def test_a_bad_start_is_named(start, cause):
    with pytest.raises(InputError, match=cause):
        from_hmm(TRANSITION, EMISSION, start)
