"""Training on token data: what a model may be credited with, and what the run folder keeps."""

import numpy as np
import pytest
import torch

from empirical import Settings
from empirical._configuration.configuration import Configuration, Member
from empirical._data.tokens import TokenSource
from empirical._runs.folder import RunFolder
from empirical._training import pool, trainer
from empirical._training.scoring import held_out_loss
from empirical._training.sweep import complete, open_site
from spectral import InputError


def trained(out, tokens, progress=None, client=None, heads=(1,), **settings):
    configuration = Configuration.of("model", tokens, Settings(**{"width": 8, "context": 4, "steps": 6} | settings))
    with open_site("cpu", client) as site, RunFolder.locked(out) as folder:
        members = [Member(*folder.adopt([configuration]), (count,), 0) for count in heads]
        folder.add("predictions", [{"configuration": "model", "h_min": 1}])
        complete(folder, members, site, progress)
        return [folder.run(member) for member in members]


def coins(chances, rows):
    return (np.random.default_rng(0).random((rows, len(chances))) < chances).astype(int)


def entropy(chances):
    return -np.mean(chances * np.log(chances) + (1 - chances) * np.log(1 - chances))


@pytest.mark.slow
def test_no_head_is_credited_for_telling_the_position(tmp_path):
    """Given their places the tokens are independent. A model that is not told those gains by looking back."""

    chances, settings = np.repeat([0.2, 0.8], 10), {"steps": 300, "context": 5, "attention_only": True, "width": 16}
    source = TokenSource(coins(chances, 10_000))
    place_alone = held_out_loss(lambda data: torch.zeros(*data.following.shape, 2), source, 5).total
    assert place_alone == pytest.approx(entropy(chances), abs=0.008)
    assert trained(tmp_path / "told", source, **settings)[0].loss == pytest.approx(place_alone, abs=5e-4)

    source._offsets, source._windows = None, {}
    current_token_alone = (np.log(2) + 4 * entropy(np.array(0.68))) / 5  # Neighbours agree 68 times in 100.
    assert trained(tmp_path / "not told", source, **settings)[0].loss < current_token_alone - 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("tokens", "memorised"), [(1000, True), (200_000, False)])
def test_a_model_that_learns_a_small_file_by_heart_is_marked(tmp_path, tokens, memorised):
    (run,) = trained(tmp_path, np.random.default_rng(0).integers(20, size=tokens), width=32, context=6, steps=400)
    assert run.memorised == memorised


def test_an_easy_stretch_in_every_sequence_is_not_taken_for_learning_by_heart(tmp_path):
    """Random windows hold the middle of a sequence more often than the held-out ones, which lie side by side."""
    (run,) = trained(tmp_path, coins(np.repeat([0.5, 0.02, 0.5], 4), 5000))
    assert run.training_loss == pytest.approx(run.loss, abs=0.01)
    assert not run.memorised


def test_a_run_resumes_to_the_same_bits_on_its_own_tokens_alone(tmp_path, monkeypatch):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    monkeypatch.setattr(pool, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(trainer, "_PROGRESS_SECONDS", -1)
    rows, seen = coins(np.linspace(0.2, 0.8, 30), 3000), []
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "run", rows, interrupt)
    assert (tmp_path / "run/run.json").stat().st_size < 2000 < rows.size / 8
    with pytest.raises(InputError, match="other tokens"):
        trained(tmp_path / "run", rows[1:])

    np.save(tmp_path / "renamed.npy", rows)
    (resumed,) = trained(tmp_path / "run", tmp_path / "renamed.npy", lambda done, total: seen.append(done))
    assert seen[0] == 1
    assert resumed.block_losses == trained(tmp_path / "whole", rows)[0].block_losses


@pytest.mark.slow
def test_workers_and_a_cluster_give_the_losses_of_this_process(tmp_path, monkeypatch):
    from distributed import Client

    def losses(folder, client=None):
        return [(run.block_losses, run.training_loss) for run in trained(tmp_path / folder, rows, None, client, (1, 2))]

    rows = coins(np.linspace(0.2, 0.8, 30), 1000)
    here = losses("here")
    monkeypatch.setattr("empirical._training.cluster.TASK_SECONDS", -1)  # Each step passes through a checkpoint.
    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=1, set_as_default=False, **loopback) as client:
        assert losses("cluster", client) == here
    monkeypatch.setattr("empirical._training.execution.available_cores", lambda: 2)
    assert losses("pool") == here
