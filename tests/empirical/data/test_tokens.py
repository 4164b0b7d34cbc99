"""Token data as a source. Long windows of random tokens are unique, so each shows where in the data it came from."""

import pickle
import tracemalloc

import numpy as np
import pytest
import torch

import spectral
from empirical._data.opening import read_source
from empirical._data.source import recorded_source
from empirical._data.tokens import TokenSource

CONTEXT = 12


def noise(*shape):
    return np.random.default_rng(0).integers(30, size=shape)


def spelt(source, sequences):
    return np.array(source.record()["tokens"]["names"], int)[sequences.following]


def training(source, count, context=CONTEXT, seed=0, first=0):
    return source.sampler([source], context, None)([seed], first, count)


def origins(source, sequences, rows):
    """The (row, place) at which each window starts. A window that the rows do not hold is a `KeyError`."""
    windows = np.lib.stride_tricks.sliding_window_view(rows, CONTEXT, axis=1)
    places = {windows[place].tobytes(): place for place in np.ndindex(windows.shape[:2])}
    return [places[window.tobytes()] for window in spelt(source, sequences).reshape(-1, CONTEXT)]


def held_out(source, context=CONTEXT):
    return source.held_out(context, source.held_out_count(context))


@pytest.mark.parametrize("shape", [(1, 30_000), (3, 10_000), (64, 400), (1000, 30)])
def test_held_out_windows_are_disjoint_and_unseen_and_cross_no_gap(shape):
    rows = np.where(np.random.default_rng(1).random(shape) < 0.005, -1, noise(*shape))
    source = read_source(rows)
    scored, trained = np.zeros((2, *shape), int)
    for uses, sequences in ((scored, held_out(source)), (trained, training(source, 20_000))):
        for row, place in origins(source, sequences, rows):
            uses[row, place : place + CONTEXT] += 1
    assert scored.max() == 1
    assert not (scored * trained).any()
    assert 0.15 < source.held_out_tokens / source.tokens < 0.25
    assert scored.sum() > 0.7 * source.held_out_tokens
    assert np.count_nonzero(trained) > 0.9 * source.training_tokens
    if shape[0] > 50:
        assert not (scored.any(axis=1) & trained.any(axis=1)).any()


def test_a_sequence_and_its_copies_lie_in_one_block():
    rows = noise(300, 36)
    source = TokenSource(np.random.default_rng(0).permutation(np.tile(rows, (4, 1))))
    scored = held_out(source)
    scored_rows = [row for row, _ in origins(source, scored, rows)]
    assert not set(scored_rows) & {row for row, _ in origins(source, training(source, 5000), rows)}
    assert len(set(zip(scored_rows, scored.blocks.tolist(), strict=True))) == len(set(scored_rows))
    assert 10 < len(scored.blocks.unique()) <= 64


def test_the_count_sees_only_the_training_part():
    rows = noise(200, 60) % 6
    source = TokenSource(rows)
    scored = spelt(source, held_out(source, 60))
    trained = np.array([row for row in rows if not (row == scored).all(axis=1).any()])
    (count, pairs), names = source.count(1), source.record()["tokens"]["names"]
    assert count.tokens == source.training_tokens == trained.size
    assert pairs.tokens.tolist() == [(trained == int(name)).sum() for name in names]


def test_a_window_depends_only_on_its_seed_and_index_and_survives_pickling():
    source = TokenSource(noise(50, 100))
    whole, copied = training(source, 40, seed=3).following[0], pickle.loads(pickle.dumps(source))
    assert torch.equal(training(copied, 15, seed=3, first=25).following[0], whole[25:])
    other, same = source.sampler([source] * 2, CONTEXT, None)([4, 3], 0, 40).following
    assert (torch.equal(other, whole), torch.equal(same, whole)) == (False, True)


def test_short_sequences_are_windows_with_a_mask():
    rows = [row[: 5 + n % 10].tolist() for n, row in enumerate(noise(1000, 14))]
    source = TokenSource(rows)
    for sequences in (held_out(source, 20), training(source, 100, 20)):
        windows, masks = spelt(source, sequences).reshape(-1, 20), sequences.real.numpy().reshape(-1, 20)
        for window, real in zip(windows, masks, strict=True):
            assert window[real].tolist() in rows
    assert training(source, 10, 5).real is None


def test_the_offsets_give_each_windows_own_frequencies():
    chances = np.where(np.arange(40) % 8 < 4, 0.2, 0.8)
    source = TokenSource(np.random.default_rng(0).random((4000, 40)) < chances)
    for sequences in (held_out(source), training(source, 2000)):
        loss = torch.nn.functional.cross_entropy(sequences.offsets.flatten(0, -2), sequences.following.flatten())
        assert loss.item() == pytest.approx(-0.2 * np.log(0.2) - 0.8 * np.log(0.8), abs=0.015)
    assert held_out(TokenSource(noise(400, 40))).offsets is None


def test_the_record_tells_the_tokens_and_not_their_file(tmp_path):
    rows = noise(50, 100)
    np.savetxt(tmp_path / "rows.csv", rows, "%d", ",")
    source = TokenSource(rows)
    assert source == read_source(tmp_path / "rows.csv") == recorded_source(source.record())
    assert source != TokenSource(rows.reshape(100, 50))
    assert TokenSource(rows % 4) != TokenSource(rows % 4 + 1)
    rows[7, 7:9] = rows[7, 8:6:-1]
    assert source != TokenSource(rows)


def test_of_a_large_file_an_even_sample_is_kept(monkeypatch):
    monkeypatch.setattr("empirical._data.tokens.MOST_TOKENS", 10_000)
    rows = noise(1, 50_000)
    source = TokenSource(rows)
    assert source.training_tokens + source.held_out_tokens == pytest.approx(10_000, rel=0.02)
    assert len(pickle.dumps(source)) < 25_000
    places = [place for _, place in origins(source, training(source, 2000), rows)]
    assert np.histogram(places, 5, (0, 50_000))[0].min() > 300


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    def peak(tokens):
        noise(tokens).astype(np.uint16).tofile(tmp_path / "train.bin")
        tracemalloc.start()
        try:
            TokenSource(tmp_path / "train.bin").count(2)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr("empirical._data.tokens.MOST_TOKENS", 200_000)
    monkeypatch.setattr("spectral._tokens.store._IN_MEMORY", 1)
    peak(1000)  # It loads the libraries.
    assert peak(10_000_000) - peak(2_000_000) < 2_000_000  # A byte for each further token would be four times this.


@pytest.mark.parametrize(("tokens", "q"), [(noise(50), None), (noise(5000), 0.6)])
def test_too_few_tokens_and_a_fidelity_are_refused(tokens, q):
    with pytest.raises(spectral.InputError):
        read_source(tokens, q)
