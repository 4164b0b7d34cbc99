"""Batches for one's own training loop."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

import empirical
from spectral import InputError, even_ones
from spectral._shared import read_factors


def taken(count, source, **options):
    parts = zip(*itertools.islice(empirical.batches(source, **options), count), strict=True)
    return [None if tensors[0] is None else torch.cat(tensors) for tensors in parts]


@pytest.mark.parametrize("source", [[0.7, -0.5], even_ones(), "mess3(0.05, 0.85)"], ids=str)
def test_a_process_gives_bos_first_and_the_exact_predictions(source):
    process, (tokens, targets, bayes) = read_factors(source), taken(3, source, size=5, context=7)
    assert tokens.shape == targets.shape == (15, 7)
    assert (tokens[:, 0] == process.token_count).all()
    assert torch.equal(tokens[:, 1:], targets[:, :-1])
    np.testing.assert_allclose(bayes, process.numeric().predictions(tokens[:, 1:].numpy()), atol=1e-6)


def test_a_process_never_repeats_itself():
    _, targets, _ = taken(12, [0.7, -0.5], size=100, context=30)
    assert len(targets.unique(dim=0)) == 1200


@pytest.mark.parametrize("source", [[0.7], np.random.default_rng(0).integers(3, size=500)], ids=["process", "data"])
def test_the_seed_decides_the_batches(source):
    first, again, other = (taken(2, source, seed=seed)[0] for seed in (3, 3, 4))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_a_run_is_drawn_as_often_as_windows_fit_and_none_crosses_an_end_or_a_gap():
    sequences = [[10, 11, 12, 13, 14, -1, 20, 21, 22], [30, 31], [40, 41, 42, 43, 44, 700]]
    tokens, targets, bayes = taken(4, sequences, size=500, context=3)
    counts = Counter(map(tuple, targets.tolist()))
    shares = dict.fromkeys([(10, 11, 12), (11, 12, 13), (12, 13, 14)], 1 / 3) | {(20, 21, 22): 1, (30, 31, -100): 1}
    shares |= dict.fromkeys([(40, 41, 42), (41, 42, 43), (42, 43, 44), (43, 44, 700)], 2 / 4)
    assert set(counts) == set(shares)
    assert chisquare([counts[window] for window in shares], [400 * share for share in shares.values()]).pvalue > 1e-3
    assert (tokens[:, 0] == 701).all()
    assert torch.equal(tokens[:, 1:], targets[:, :-1])
    assert bayes is None


def test_a_file_gives_what_its_array_gives_and_letters_are_numbered_in_order(tmp_path):
    rows = np.random.default_rng(0).integers(4, size=(40, 8))
    np.save(tmp_path / "rows.npy", rows)
    (tmp_path / "rows.txt").write_text("\n".join("".join("ACGT"[token] for token in row) for row in rows))
    _, targets, _ = taken(2, rows, context=8)
    assert set(map(tuple, targets.tolist())) <= set(map(tuple, rows.tolist()))
    for path in (tmp_path / "rows.npy", str(tmp_path / "rows.txt")):
        assert torch.equal(taken(2, path, context=8)[1], targets)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ([0.7], {"size": 0}, "size"),
        ([0.7], {"context": 2.5}, "context"),
        ([0.7], {"seed": -1}, "seed"),
        ("mess3(p, 0.85)", {}, "symbol"),
        ("missing.npy", {}, "missing.npy"),
    ],
)
def test_bad_input_is_refused_before_the_first_batch(source, options, cause):
    with pytest.raises(InputError, match=cause):
        empirical.batches(source, **options)
