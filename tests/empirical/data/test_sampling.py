import itertools
from functools import reduce

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from empirical._data.sampling import Sampler, held_out
from empirical._data.source import ProcessSource
from empirical._model.transformer import Architecture, untrained
from empirical._training.scoring import held_out_kl
from spectral import FactoredProcess, Process, coin, even_ones, fanizza, mess3, mixture, predictor_losses, tom_quantum
from spectral._input.spectrum import read_factors

# Not unifilar, and it never emits two 1s in a row.
SOURCE = Process([[["1/2", "1/2"], [0, "1/3"]], [[0, 0], ["2/3", 0]]])


@pytest.mark.parametrize("order", ["paper", "simplexity"])
def test_word_frequencies_and_targets_are_exact(order):
    process = FactoredProcess([mess3(zeta="-0.5", q="0.8"), SOURCE], order)
    joint, data = process.numeric(), held_out(process, 4, 100_000)
    counts = np.bincount(data.following[:, :3].numpy() @ [36, 6, 1], minlength=216)
    words = itertools.product(range(6), repeat=3)
    exact = np.array([reduce(np.matmul, joint.matrices[list(word)], joint.stationary).sum() for word in words])
    assert not counts[exact == 0].any()
    assert chisquare(counts[exact > 0], 100_000 * exact[exact > 0]).pvalue > 1e-3
    assert (data.tokens[:, 0] == 6).all()
    np.testing.assert_allclose(data.predictions[:99], joint.predictions(data.tokens[:99, 1:].numpy()), atol=1e-12)


@pytest.mark.parametrize(
    ("zeta", "entropy"),
    [((0.7, 0.4), 2.177051777), ((0.7, 0.7), 2.164957646), ((0.5, -0.5), 2.183226676), ((0.7, -0.5), 2.173818336),
     ((-0.5, -0.5), 2.182679026)],
)  # fmt: skip
def test_the_sampled_targets_have_the_bayes_cross_entropy(zeta, entropy):
    predictions = held_out(read_factors(zeta), 10, 10_240).predictions
    by_sequence = -torch.xlogy(predictions, predictions).sum(-1).mean(-1)
    assert abs(by_sequence.mean() - entropy) < 4 * by_sequence.std() / 10_240**0.5


def test_a_stream_depends_on_its_seed_and_index_alone():
    ours, other, cpu = read_factors([0.7, -0.5]), read_factors([0.1, 0.2]), torch.device("cpu")
    alone = Sampler([ours], 10, cpu).sample([3], 40, 10).following[0]
    together = Sampler([other, ours, ours], 10, cpu).sample([3, 3, 4], 0, 50).following[:, 40:]
    assert torch.equal(together[1], alone)
    assert not torch.equal(together[2], alone)


def test_the_kl_of_a_uniform_model_is_the_context_free_one_factor_by_factor():
    process = read_factors([0.7, 0.3])
    model = untrained(Architecture(10, 10, 4, (1,), 4, 0))
    model.weights["W_U"].data.zero_()
    model.weights["b_U"].data[9] = -50
    total, *factors = held_out_kl(model, ProcessSource(process))
    assert factors == pytest.approx([predictor_losses(f).context_free_kl for f in process.factors], rel=0.02)
    assert total == pytest.approx(sum(factors))


def test_sequences_and_targets_begin_at_the_start():
    process = FactoredProcess([Process(SOURCE.matrices, start=[0, 1])])
    data = held_out(process, 3, 20_000)
    assert data.following[:, 0].double().mean() == pytest.approx(2 / 3, abs=0.015)
    np.testing.assert_allclose(data.predictions[:, 0], np.tile([1 / 3, 2 / 3], (20_000, 1)))
    # A first 1 leads to state 0, which emits 0. A first 0 leaves the state where it began.
    np.testing.assert_allclose(data.predictions[:, 1, 1], np.where(data.tokens[:, 1], 0, 2 / 3), atol=1e-12)


@pytest.mark.parametrize(
    "source", [tom_quantum(1, 1), fanizza(), mixture([even_ones(), coin("0.9")], ["1/4", "3/4"])], ids=lambda p: p.name
)
def test_generalised_processes_and_mixtures_are_sampled_with_their_word_probabilities(source):
    data, tokens = held_out(FactoredProcess([source]), 4, 20_000), source.token_count
    counts = np.bincount(data.following[:, :3].numpy() @ [tokens**2, tokens, 1], minlength=tokens**3)
    exact = np.array([float(source.word_probability(word)) for word in itertools.product(range(tokens), repeat=3)])
    assert not counts[exact == 0].any()
    assert chisquare(counts[exact > 0], 20_000 * exact[exact > 0]).pvalue > 1e-3
    assert data.predictions.min() >= 0
    np.testing.assert_allclose(data.predictions, source.numeric().predictions(data.tokens[:, 1:].numpy()), atol=1e-9)
