"""A count from token data, put to the test by training on them."""

import json
from dataclasses import replace

import numpy as np
import pytest

import empirical
import spectral
from empirical._command.validate import main
from empirical._configuration.configuration import Configuration
from empirical._data.opening import read_source
from empirical._experiment.prediction import predict
from empirical._experiment.sweeps import Sweep
from empirical._runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("no_figures")

TINY = ["--width", 6, "--context", 4, "--steps", 5, "--heads", 1, "--seeds", 2, "--device", "cpu"]
THEORY = empirical.Settings(attention_only=True, lag_only=True, width=32, context=5)


def independent(size, seed=0):
    return np.random.default_rng(seed).integers(4, size=size)


def spins(mean_of):
    """Rows of 0 and 1. As a spin of -1 or 1, each has a mean that is this function of the spins before it."""
    random, rows = np.random.default_rng(0), np.ones((2000, 120))
    for place in range(3, 120):
        rows[:, place] = np.where(random.uniform(-1, 1, len(rows)) < mean_of(rows[:, :place].T), 1, -1)
    return (rows[:, 20:] > 0).astype(int)


def test_a_file_and_its_array_are_one_run_and_other_tokens_are_refused(command, refusal, tmp_path):
    path, run = tmp_path / "tokens.npy", tmp_path / "run"
    np.save(path, independent(4000))
    answer = json.loads(command(main, "--data", path, *TINY, "--out", run, "--json").out)
    assert (answer["h_predicted"], answer["verdict"], answer["remedy"]) == (0, "unresolved", "data")
    assert all(run["kl"] is None and run["loss"] == pytest.approx(np.log(4), abs=0.25) for run in answer["runs"])

    settings = empirical.Settings(width=6, context=4, steps=5)
    again = empirical.validate(independent(4000), settings, heads=[1], seeds=2, out=run, progress=pytest.fail)
    assert [run.loss for run in again.runs] == [run["loss"] for run in answer["runs"]]
    assert again.reason.values["needed"] > 4000

    np.save(path, independent(4000, seed=1))
    assert "other tokens" in refusal(main, "--data", path, *TINY, "--out", run)


def test_how_the_data_were_read_is_one_paragraph(command, tmp_path):
    np.save(tmp_path / "twice.npy", np.tile(independent((40, 100)), (2, 1)))
    text = command(main, "--data", tmp_path / "twice.npy", *TINY, "--out", tmp_path / "run").out
    (note,) = [paragraph for paragraph in text.split("\n\n") if paragraph.startswith("Note:")]
    assert "8,000" in note  # All tokens.
    assert "4,000" in note  # The copies.


@pytest.mark.slow
def test_a_spare_head_on_data_is_trained_for_longer_once(tmp_path, monkeypatch):
    """The losses are planted: one head reaches the true entropy, and a second gains 0.02 at either length."""

    def planted(folder, member):
        run, loss = real(folder, member), entropy - 0.02 * (member.shape == (2,))
        return replace(run, loss=loss, training_loss=loss, block_losses=[loss] * len(run.block_losses))

    real, entropy = RunFolder.run, (0.693 + 0.5) / 2  # The first half of a window has nothing to look back on.
    monkeypatch.setattr(RunFolder, "run", planted)
    tokens, settings = spins(lambda before: 0.6 * before[-2]), empirical.Settings(width=6, context=4, steps=4)
    first = empirical.validate(tokens, settings, heads=[1, 2], seeds=2, out=tmp_path)
    assert (first.h_predicted, first.verdict, len(first.longer_runs)) == (1, "refuted", 4)
    again = empirical.validate(tokens, settings, heads=[1, 2], seeds=2, out=tmp_path, progress=pytest.fail)
    assert again.to_json() == first.to_json()


@pytest.mark.parametrize("words", [["--q", 0.7], ["--sample-size", 100], ["--counts"]])
def test_the_flags_of_a_process_are_refused(refusal, tmp_path, words):
    np.save(tmp_path / "tokens.npy", independent(4000))
    assert words[0] in refusal(main, "--data", tmp_path / "tokens.npy", *words, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_effects_of_both_signs_confirm_two_heads_and_refute_one(tmp_path):
    tokens = spins(lambda before: 0.2 * before[-2] - 0.2 * before[-3])
    validation = empirical.validate(tokens, THEORY, heads=[1, 2, 3], seeds=3, out=tmp_path)
    second = validation.gains[1]
    assert (validation.h_predicted, validation.verdict) == (2, "confirmed")
    assert 1 / 1.5 < second.gain / second.predicted < 1.5
    assert empirical.validate(tokens, THEORY, heads=[1, 2, 3], seeds=3, expect=1, out=tmp_path).verdict == "refuted"


@pytest.mark.slow
@pytest.mark.parametrize("bias", [0, 0.6])
def test_no_head_pays_for_independent_tokens_even_if_they_tell_their_position(tmp_path, bias):
    tokens = independent((15_000, 20))
    by_place = np.random.default_rng(1).random(tokens.shape) < bias
    tokens = np.where(by_place, np.arange(20) // 2 % 4, tokens)
    validation = empirical.validate(tokens, replace(THEORY, width=16, steps=400), seeds=2, out=tmp_path)
    assert (validation.h_predicted, [gain.status for gain in validation.gains]) == (0, ["idle", "idle"])


@pytest.mark.slow
def test_data_that_only_pairs_of_tokens_predict_are_beyond_the_theory(tmp_path):
    tokens = spins(lambda before: 0.5 * before[-1] * before[-2])
    settings = empirical.Settings(width=24, context=5, steps=400)
    validation = empirical.validate(tokens, settings, heads=[2], seeds=1, out=tmp_path)
    assert (validation.verdict, validation.reason.kind) == ("unresolved", "beyond_theory")


@pytest.mark.slow
def test_at_the_default_width_every_seed_of_two_heads_learns_both_decays(tmp_path):
    """At too high a learning rate, most seeds keep one head on lag 0, and end with the loss of one head."""
    slow, alternating = (spectral.mess3(zeta=z).sample(1, 10**6, seed=n)[0] for n, z in [(2, "0.7"), (3, "-0.5")])
    settings = empirical.Settings(attention_only=True, lag_only=True)
    validation = empirical.validate(3 * slow + alternating, settings, heads=[2], seeds=4, out=tmp_path)
    assert max(run.loss for run in validation.runs) < validation.prediction.best_linear_loss + validation.tolerance


def test_the_tolerance_counts_only_the_tokens_that_are_scored():
    """A row of 19 holds one window of 10, so nearly half of the held-out tokens are in none."""
    source = read_source(independent((1000, 19)))
    prediction = predict(Configuration.of("model", source, empirical.Settings()), Sweep.read(seeds=2))
    assert prediction.tolerance == pytest.approx(32 / (source.held_out_tokens * 10 / 19))
    assert "too_few_to_settle" in [note.kind for note in prediction.warnings]
