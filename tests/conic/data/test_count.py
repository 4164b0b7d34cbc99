"""Counts from sampled tokens, against the exact trade-off curve of their source."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure

import conic
import spectral
from conic._data.gains import summarise


def two_factors(count, length, seed=0):
    """Joint tokens of two Mess3 factors with eigenvalues 0.7 and -0.5, and q = 0.6."""
    slow, alternating = spectral.mess3(0.1, 0.6), spectral.mess3(0.5, 0.6)
    return 3 * slow.sample(count, length, seed=2 * seed) + alternating.sample(count, length, seed=2 * seed + 1)


def kinds(count):
    return [note.kind for note in count.notes]


@pytest.fixture(scope="module")
def count():
    return conic.from_data(two_factors(100, 10_000))


@pytest.fixture(scope="module")
def true_gains():
    return -np.diff([budget.excess_kl for budget in conic.tradeoff([0.7, -0.5], q=0.6).budgets])


def test_the_gains_are_those_of_the_source(count, true_gains):
    assert (count.h_data, count.tokens, count.too_few, count.notes) == (2, 1_000_000, False, [])
    assert [gain.heads for gain in count.gains] == [1, 2, 3, 4, 5, 6, 7, 8]
    for gain, true in zip(count.gains, true_gains, strict=False):
        assert gain.gain == pytest.approx(true, rel=0.2)
        assert 0 < gain.error < true / 10


def test_the_profiles_span_the_two_decays(count):
    assert count.attention.shape == (8, 2)
    assert count.attention.min() >= 0
    # A head's lags alternate for -0.5 and fall smoothly for 0.7. Nothing in the data peaks at lag 5.
    lags = np.arange(8)
    targets = np.column_stack([0.6**lags, (-0.5) ** lags, lags == 4])
    missed = np.linalg.lstsq(count.attention, targets)[1] / (targets**2).sum(axis=0)
    assert missed[:2].max() < 0.1 < 0.8 < missed[2]
    assert np.linalg.lstsq(count.attention, count.patterns)[1] == pytest.approx([0, 0], abs=1e-9)
    assert count.patterns.max(axis=0).tolist() == [1, 1]


@pytest.mark.slow
def test_short_sequences_give_the_same_gains(true_gains):
    count = conic.from_data(two_factors(100_000, 10))
    assert (count.h_data, count.notes) == (2, [])
    assert [gain.gain for gain in count.gains[:2]] == pytest.approx(true_gains, rel=0.25)


def test_a_head_below_the_tolerance_is_not_counted():
    tokens = two_factors(100, 4_000)
    assert [conic.from_data(tokens, max_lag=3, tolerance=level).h_data for level in (0, "1e-3", 0.1)] == [2, 1, 0]


@pytest.mark.parametrize(("vocabulary", "shape"), [(2, 300), (4, 100_000), (3, (20_000, 5)), (60, 50_000)])
def test_independent_tokens_pay_for_no_head(vocabulary, shape):
    tokens = np.random.default_rng(0).zipf(1.5, shape) % vocabulary
    count = conic.from_data(tokens, max_lag=3, tolerance=0)
    assert (count.h_data, count.attention.shape) == (0, (3, 0))


def test_a_markov_chain_needs_only_the_skip_connection():
    flips = np.random.default_rng(0).random(100_000) < 0.3
    count = conic.from_data(flips.cumsum() % 2, max_lag=3)
    assert count.h_data == 0
    # Half the squared correlation, at the four of five positions that have a current token.
    assert count.current_token_gain == pytest.approx(0.4**2 / 2 * 4 / 5, rel=0.05)


def test_no_pair_crosses_two_sequences():
    rows = np.random.default_rng(0).integers(2, size=(20_000, 4))
    rows[1:, 1] = rows[:-1, 3]
    assert conic.from_data(rows, max_lag=2).h_data == 0
    assert conic.from_data(rows.ravel(), max_lag=2).h_data == 1


def test_more_heads_are_tried_while_they_pay(monkeypatch):
    """Each of three bits echoes itself at a lag of its own."""
    monkeypatch.setattr("conic._data.count._FIRST_HEADS", 2)
    random, tokens = np.random.default_rng(0), 0
    for lag in (1, 2, 3):
        flips = random.random((24_000 // (lag + 1), lag + 1)) < 0.3
        tokens = 2 * tokens + flips.cumsum(axis=0).ravel() % 2
    count = conic.from_data(tokens, max_lag=5)
    assert (count.h_data, len(count.gains)) == (3, 5)


def test_few_data_are_said_to_be_too_few(count, true_gains):
    few = conic.from_data(two_factors(1, 3_000), max_lag=4)
    assert few.too_few
    assert "too_few" in kinds(few)
    assert few.h_data < 2
    assert few.resolution > true_gains[1] > count.resolution


def test_the_lags_are_cut_to_the_sequences():
    count = conic.from_data(two_factors(2_000, 5))
    assert (count.max_lag, len(count.gains)) == (3, 3)
    assert "lags_cut" in kinds(count)


def test_blocks_without_distant_pairs_do_not_bias_the_gains():
    long, short = two_factors(100, 2_000), two_factors(50_000, 2, seed=1)
    alone, mixed = (conic.from_data(tokens, max_lag=2).gains[0] for tokens in (long, [*long, *short]))
    assert mixed.gain == pytest.approx(alone.gain, abs=2 * alone.error)


def test_a_fixed_first_token_is_no_correlation():
    tokens = np.random.default_rng(0).integers(3, size=(20_000, 5))
    tokens[:, 0] = 0
    assert conic.from_data(tokens, max_lag=3).h_data == 0


def test_a_large_vocabulary_needs_more_data():
    """Four more factors of pure noise hide the head that the first alone shows."""
    first = spectral.mess3(0.1, 0.6).sample(1, 20_000)
    alone = conic.from_data(first, max_lag=2)
    among_many = conic.from_data(81 * first + np.random.default_rng(0).integers(81, size=20_000), max_lag=2)
    assert (alone.h_data, among_many.h_data, among_many.too_few) == (1, 0, True)
    assert alone.resolution < alone.gains[0].gain < among_many.resolution


def test_sequences_that_run_down_the_columns_get_a_warning():
    assert "short_rows" in kinds(conic.from_data(two_factors(3, 1000).T))
    with pytest.raises(spectral.InputError, match="transpose"):
        conic.from_data(two_factors(2, 1000).T)


def test_a_noisy_cycle_is_not_taken_for_copies():
    cycle = spectral.from_hmm(0.96 * np.roll(np.eye(4), 1, axis=1) + 0.01, [[0.97, 0.03]] * 2 + [[0.03, 0.97]] * 2)
    count = conic.from_data(cycle.sample(100, 2000), max_lag=2)
    assert count.h_data > 0
    assert count.copied_tokens == 0


@pytest.mark.parametrize(("tokens", "remark"), [([7] * 500, "one_token"), ([0, 1, 2] * 500, "strong")])
def test_data_without_noise_pay_for_no_head(tokens, remark):
    count = conic.from_data(tokens)
    assert count.h_data == 0
    assert remark in kinds(count)
    json.dumps(count.to_json(), allow_nan=False)


def test_rounding_is_no_gain():
    """With two tokens the weights are one number a lag, so two heads reach every predictor."""
    count = conic.from_data(np.random.default_rng(0).integers(2, size=10_000), tolerance=0)
    assert [(gain.gain, gain.error) for gain in count.gains[2:]] == [(0, 1e-4)] * 6


def test_the_error_widens_when_neighbouring_blocks_score_alike():
    noise = np.random.default_rng(0).normal(size=(64, 1000))
    for block in range(1, 64):
        noise[block] += 0.7 * noise[block - 1]
    scores = summarise(noise, noise, 10_000)
    assert scores.drifts
    assert np.mean(np.abs(scores.gain) < 2 * scores.error) > 0.85
    assert np.mean(np.abs(scores.gain) < 2 * noise.std(axis=0) / 8) < 0.65


@pytest.mark.slow
def test_the_errors_cover_as_often_as_they_should():
    sticky = spectral.mess3(0.01, 0.8)
    counts = [conic.from_data(sticky.sample(1, 30_000, seed=seed), max_lag=4) for seed in range(100)]
    gains, errors = np.array([[(gain.gain, gain.error) for gain in count.gains] for count in counts]).T
    misses = np.abs(gains - gains.mean(axis=1, keepdims=True)) / errors
    assert 0.58 < np.mean(misses < 1) < 0.8
    assert 0.9 < np.mean(misses < 2) < 0.99


@pytest.mark.parametrize(
    ("tokens", "options", "cause"),
    [
        ([], {}, "too few to tell: 0 tokens"),
        ([0, 1] * 20, {}, "too few to tell: 40 tokens"),
        (np.random.default_rng(0).integers(2, size=(200, 2)), {}, "too short.*a sequence a row.*--ignore"),
        ([0, 1] * 100, {"max_lag": 0}, "below 1"),
        ([0, 1] * 100, {"max_lag": 33}, "limit of 32"),
        ([0, 1] * 100, {"tolerance": -1}, "tolerance"),
        ([0, 1] * 100, {"split": "words"}, "plain text"),
        ("tokens.txt", {"split": "bytes"}, "split must be"),
    ],
)
def test_bad_input_is_refused(tokens, options, cause):
    with pytest.raises(spectral.InputError, match=cause):
        conic.from_data(tokens, **options)


def test_the_plot_shows_each_gain(count):
    axes = Figure().add_subplot()
    assert count.plot(axes) is axes
    drawn = np.concatenate([bars.lines[0].get_ydata() for bars in axes.containers])
    assert drawn.tolist() == [gain.gain for gain in count.gains]
