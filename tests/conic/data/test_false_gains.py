"""Markers, padding, copies and position pay for no head, and hide none."""

import numpy as np
import pytest

import conic
import spectral


def count(tokens):
    return conic.from_data(tokens, max_lag=3)


def drawn(random, chances, sequences):
    """Independent tokens, with a row of chances for each position."""
    return (random.random((sequences, len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=2)


def flipping(random, sequences, length):
    """Four tokens, whose first bit shows a hidden one that tends to flip. That takes two heads."""
    shape = (sequences, length)
    hidden = (np.cumsum(random.random(shape) < 0.9, axis=1) + random.integers(2, size=(sequences, 1))) % 2
    return 2 * (hidden ^ (random.random(shape) < 0.2)) + random.integers(2, size=shape)


def with_position(random, rows):
    """Some positions, or more and more along a sequence, favour a token."""
    length = rows.shape[1]
    start = random.integers(length - 6)
    motif = 0.7 * ((np.arange(length) >= start) & (np.arange(length) < start + 6))
    share, token = (
        (motif, random.choice(rows[0], length)) if random.random() < 0.5 else (np.linspace(0, 0.3, length), 0)
    )
    return np.where(random.random(rows.shape) < share, token, rows)


def with_gaps(random, rows):
    return np.where(
        random.random(rows.shape) < random.uniform(0, 0.1) * (random.random((len(rows), 1)) < 0.5), -1, rows
    )


def with_padding(random, rows):
    places = np.arange(rows.shape[1])[:: random.choice([1, -1])]
    lengths = random.integers(len(places) // 2, len(places) + 1, size=(len(rows), 1))
    return np.where(places < lengths, rows, random.choice([-100, 99]))


def with_copies(random, rows):
    """A few sequences very often, or all of them a few times."""
    copied = random.integers(random.choice([1, 10, len(rows)]), size=int(len(rows) * random.uniform(0.1, 4)))
    return random.permutation(np.vstack([rows, rows[copied]]))


def spoiled(random, rows):
    for spoil in (with_position, with_gaps, with_padding, with_copies):
        rows = spoil(random, rows) if random.random() < 0.7 else rows
    return rows


def share_without_heads(seeds):
    counts = []
    for random in map(np.random.default_rng, seeds):
        chances = np.tile(random.dirichlet(np.full(random.integers(2, 12), 5)), (random.integers(16, 100), 1))
        counts.append(count(spoiled(random, drawn(random, chances, random.integers(300, 1500)))).h_data)
    return np.mean(np.array(counts) == 0)


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 104), marks=pytest.mark.slow)], ids=["few", "many"])
def test_independent_tokens_pay_for_no_head_however_they_are_spoiled(seeds):
    assert share_without_heads(seeds) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("remedy", "nothing"),
    [
        ("spectral._tokens.data.without_markers", lambda data, *_: data),
        ("spectral._tokens.data.without_copies", lambda pieces, _: pieces),
        ("conic._data.count.find_positions", lambda data: (data, None)),
    ],
    ids=["markers", "copies", "position"],
)
def test_that_property_fails_without_any_one_remedy(monkeypatch, remedy, nothing):
    monkeypatch.setattr(remedy, nothing)
    assert share_without_heads(range(12)) < 0.95


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 33), marks=pytest.mark.slow)], ids=["few", "many"])
def test_two_real_heads_stay_two_however_the_data_are_spoiled(seeds):
    for random in map(np.random.default_rng, seeds):
        rows = flipping(random, 1500, 100)
        assert count(rows).h_data == count(spoiled(random, rows)).h_data == 2


@pytest.mark.parametrize(
    "rows",
    [flipping(np.random.default_rng(0), 20_000, 6) // 2, spectral.mess3(0.005, 0.9).sample(10_000, 10, seed=0)],
    ids=["few kinds", "sticky"],
)
def test_short_sequences_that_repeat_by_chance_are_no_copies(rows):
    found = count(rows)
    assert len(np.unique(rows, axis=0)) < len(rows) / 4
    assert found.h_data > 0
    assert found.copied_tokens < rows.size / 1000


@pytest.mark.parametrize(("kinds", "shape"), [(20, (800, 10)), (4, (2000, 6)), (4, (1500, 8))])
def test_copies_of_short_sequences_pay_for_no_head(kinds, shape):
    random = np.random.default_rng(0)
    found = count(random.permutation(np.tile(random.integers(kinds, size=shape), (8, 1))))
    assert (found.h_data, found.tokens) == (0, 8 * np.prod(shape))
    assert 0.9 < (found.tokens - found.copied_tokens) / np.prod(shape) < 2


def test_copies_within_one_sequence_are_found_across_pieces(monkeypatch):
    monkeypatch.setattr("spectral._tokens.store.PIECE", 3000)
    found = count(np.tile(np.random.default_rng(0).integers(4, size=5000), 20))
    assert (found.h_data, found.copied_tokens) == (0, pytest.approx(95_000, rel=0.01))


def test_overlapping_reads_pay_for_no_head():
    random = np.random.default_rng(0)
    genome = random.integers(4, size=5000)
    found = count([genome[start : start + 80] for start in random.integers(4920, size=2000)])
    assert found.h_data == 0
    assert len(genome) < found.tokens - found.copied_tokens < 2 * len(genome)


@pytest.mark.parametrize(("width", "stride"), [(12, 1), (32, 1), (32, 4)])
def test_short_sliding_windows_pay_for_no_head_in_order_and_are_refused_once_shuffled(width, stride):
    random = np.random.default_rng(0)
    windows = np.lib.stride_tricks.sliding_window_view(random.integers(4, size=4000), width)[::stride]
    assert count(windows).h_data == 0
    with pytest.raises(spectral.InputError, match="overlapping windows"):
        count(random.permutation(windows))


def test_a_token_that_grows_common_is_no_padding():
    chances = np.linspace([0.1, 0.9], [0.9, 0.1], 2000)
    assert count(drawn(np.random.default_rng(0), chances, 60)).tokens == 120_000


def test_a_stretch_that_echoes_within_a_heads_reach_is_no_copy():
    found = count(np.tile(np.random.default_rng(0).integers(20, size=(500, 4)), 12))
    assert found.h_data > 0
    assert found.copied_tokens < found.tokens / 100


def test_the_gains_stay_when_another_part_of_the_token_follows_the_position():
    random = np.random.default_rng(0)
    bits = flipping(random, 3000, 40) // 2
    plain, placed = (count(2 * bits + (random.random(bits.shape) < p)) for p in (0.5, np.linspace(0.1, 0.9, 40)))
    assert [note.kind for note in placed.notes] == ["position"]
    for one, other in zip(plain.gains[:2], placed.gains, strict=False):
        assert other.gain == pytest.approx(one.gain, rel=0.15)


def test_a_state_that_fills_the_ends_stays_only_if_its_neighbours_predict_it():
    random = np.random.default_rng(0)
    health = random.choice(["well", "ill"], size=(600, 40))
    for risk, is_state in ((0.08 * (health == "ill"), True), (0.04, False)):
        has_died = np.cumsum(random.random(health.shape) < risk, axis=1) > 0
        rows = np.column_stack([health[:, 0], np.where(has_died[:, :-1], "dead", health[:, 1:])])
        assert ("dead" in count(rows).vocabulary) == is_state
