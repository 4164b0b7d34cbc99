import itertools
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import empirical
from empirical._command.validate import main
from empirical._runs.folder import RunFolder
from empirical._runs.model_files import TrainedModel
from empirical._training import pool, trainer

SMALL = ["--zeta", "0.7", "-0.5", "--width", "12", "--context", "4", "--device", "cpu"]


pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def tiny(tmp_path):
    return [*SMALL, "--steps", "10", "--heads", "1", "--seeds", "1", "--out", tmp_path / "run"]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def models(folder):
    """When each finished model under a folder was written."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("models/*.safetensors")}


def interrupt(done, total):
    if done:
        raise KeyboardInterrupt


def test_ten_steps_are_unresolved(command, tmp_path):
    result = command(main, *SMALL, "--steps", 10, "--seeds", 2, "--out", tmp_path, "--json")
    answer = json.loads(result.out)
    assert (result.status, answer["h_predicted"], answer["verdict"], answer["preset"]) == (0, 2, "unresolved", "fast")
    assert [(run["heads"], run["seed"]) for run in answer["runs"]] == [(h, s) for h in (1, 2, 3, 4) for s in (0, 1)]
    assert json.loads((tmp_path / "result.json").read_text())["configurations"][0].items() <= answer.items()
    assert empirical.load_model(answer["runs"][-1]["path"]).architecture.heads == 4


@pytest.mark.slow
def test_the_theorys_own_model_confirms_two_heads_and_refutes_one(command, tmp_path):
    words = ["--zeta", 0.5, -0.5, "--attention-only", "--lag-only", "--width", 24, "--heads", "1,2,3", "--seeds", 3]
    words += ["--steps", 600, "--context", 6]
    answer = json.loads(command(main, *words, "--out", tmp_path, "--json").out)
    assert (answer["verdict"], answer["units"]["shape"]) == ("confirmed", [3])
    assert answer["units"]["units"][0] >= 2  # One pattern cannot supply both decays.
    assert answer["units"]["kl"] <= answer["tolerance"]
    before = models(tmp_path)
    again = command(main, *words, "--out", tmp_path, "--expect", 1)
    assert (again.status, models(tmp_path)) == (0, before)
    assert "Verdict: refuted" in again.out
    assert [p["h_predicted"] for p in json.loads((tmp_path / "run.json").read_text())["predictions"]] == [2, 1]


def test_a_spare_head_is_trained_for_longer_once_and_only_if_it_would_refute(command, tmp_path, monkeypatch):
    """The losses are planted: the second head gains 1e-4 after 4 steps, and nothing after 12."""

    def planted(folder, member):
        run = real(folder, member)
        behind = 1e-4 * (member.shape == (1,) and member.configuration.recipe.steps == 4)
        return replace(run, kl=1e-6 + behind, loss=1e-6 + behind)

    real = RunFolder.run
    monkeypatch.setattr(RunFolder, "run", planted)
    words = ["--zeta", 0.7, "--width", 6, "--context", 4, "--steps", 4, "--seeds", 2, "--out", tmp_path, "--json"]
    assert json.loads(command(main, *words, "--expect", 1).out)["verdict"] == "refuted"
    assert not (tmp_path / "longer").exists()

    answer = json.loads(command(main, *words).out)
    assert (answer["verdict"], answer["share"]) == ("confirmed", 1)
    assert [gain["first_gain"] for gain in answer["gains"]] == [None, pytest.approx(1e-4), None]
    assert [(run["heads"], run["seed"]) for run in answer["longer_runs"]] == [(1, 0), (1, 1), (2, 0), (2, 1)]
    assert TrainedModel.read(Path(answer["longer_runs"][0]["path"])).record["curve"][-1]["step"] == 12

    before = models(tmp_path)
    assert json.loads(command(main, *words).out) == answer
    assert models(tmp_path) == before
    Path(answer["longer_runs"][0]["path"]).unlink()
    command(main, *words)
    assert len(models(tmp_path).items() - before.items()) == 1


def test_any_process_trains_and_rrxor_gets_no_verdict(command, tmp_path):
    words = ["--process", "rrxor", "coin(0.3)", "--width", 12, "--steps", 100, "--seeds", 1, "--heads", 1]
    answer = json.loads(command(main, *words, "--out", tmp_path, "--json").out)
    assert (answer["h_predicted"], answer["verdict"]) == (0, "unresolved")
    assert "predicts this process badly" in answer["reason"]


def test_one_head_finds_the_odd_lags(tmp_path):
    settings = empirical.Settings(attention_only=True, lag_only=True, width=48, steps=600)
    validation = empirical.validate([-0.45, -0.45], settings, q=0.75, heads=[1], seeds=3, out=tmp_path)
    for run in validation.runs:
        model = empirical.load_model(run.path)
        by_lag = model.pattern(torch.zeros(1, 10, dtype=int))[0, 0, -1].flip(0)
        assert by_lag[1] > 10 * by_lag[2]
        assert run.kl < 3e-3  # On the even lags it is 6.6e-3.


def test_more_seeds_and_heads_reuse_finished_models(command, tiny, tmp_path):
    command(main, *tiny)
    first = tmp_path / "run" / "models" / "model-h1-s0.safetensors"
    written = first.stat().st_mtime_ns
    command(main, *tiny, "--seeds", 2, "--heads", 2)
    assert len(models(tmp_path)) == 4
    assert first.stat().st_mtime_ns == written


def test_the_default_folder_is_the_same_however_the_request_is_spelt(command, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command(main, *tiny[:-2])
    before = models(tmp_path)
    command(main, "--process", "mess3(0.1)", "mess3(1/2, 0.6)", *tiny[3:-2])
    assert models(tmp_path) == before
    command(main, *tiny[:-2], "--q", 0.7)
    assert len(models(tmp_path)) == 2


def launch(cores, *words):
    """The command as a process of its own, with a checkpoint every 20 ms of training in that process."""
    script = f"""
import sys
from empirical._command import validate as _validate_cli
from empirical._training import execution, pool
execution.available_cores, pool.CHECKPOINT_SECONDS = lambda: {cores}, 0.02
sys.exit(_validate_cli.main())
"""
    return subprocess.Popen([sys.executable, "-c", script, *map(str, words)], stderr=subprocess.PIPE)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_bits_of_an_unbroken_one_in_workers(command, tmp_path, monkeypatch):
    words = [*SMALL, "--steps", 300, "--heads", 1, 2, "--seeds", 1, "--json", "--out"]
    with launch(1, *words, tmp_path / "killed") as victim:
        while victim.poll() is None and not list(tmp_path.glob("killed/checkpoints/*.safetensors")):
            time.sleep(0.005)
        victim.kill()
    assert victim.returncode == -signal.SIGKILL
    assert not list(tmp_path.glob("killed/models/*"))
    resumed = command(main, *words, tmp_path / "killed")
    monkeypatch.setattr("empirical._training.execution.available_cores", lambda: 2)
    whole = command(main, *words, tmp_path / "whole")
    assert len({str([run["kl"] for run in json.loads(result.out)["runs"]]) for result in (resumed, whole)}) == 1


@pytest.mark.slow
def test_a_killed_deep_run_resumes_to_the_same_bits(command, tmp_path):
    words = [*SMALL, "--steps", 150, "--shape", "2,1,1", "--seeds", 2, "--out"]
    with launch(1, *words, tmp_path / "killed") as victim:
        while victim.poll() is None and not list(tmp_path.glob("killed/checkpoints/*.safetensors")):
            time.sleep(0.005)
        victim.kill()
    assert not list(tmp_path.glob("killed/models/*"))
    command(main, *words, tmp_path / "whole")
    command(main, *words, tmp_path / "killed")
    for seed in (0, 1):
        resumed, whole = (
            empirical.load_model(tmp_path / run / f"models/model-h2+1+1-s{seed}.safetensors")
            for run in ("killed", "whole")
        )
        torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


@pytest.mark.slow
def test_layers_count_the_heads_of_each_and_shapes_reuse_those_models(command, tmp_path):
    words = ["--zeta", 0.9, 0.45, -0.5, "--width", 8, "--steps", 2, "--seeds", 1, "--lag-only", "--out", tmp_path]
    answer = json.loads(command(main, *words, "--layers", 2, "--json").out)
    assert (answer["layers"], answer["h_predicted"], answer["prediction"]["h_min"]) == (2, 1, 3)
    assert [(run["heads"], run["shape"]) for run in answer["runs"]] == [(h, [h, h]) for h in (1, 2, 3)]
    model, tokens = empirical.load_model(answer["runs"][0]["path"]), torch.tensor([[27, 0, 1], [27, 5, 9]])
    assert torch.equal(*model.pattern(tokens, layer=1))

    before = models(tmp_path)
    again = command(main, *words, "--shape", "2+2", "1,", "1", "--json")
    answer = json.loads(again.out)
    assert models(tmp_path) == before
    assert [(run["heads"], run["shape"]) for run in answer["runs"]] == [(2, [1, 1]), (4, [2, 2])]
    assert (answer["h_predicted"], [f["suffices"] for f in answer["prediction"]["forecasts"]]) == (2, [True, True])


@pytest.mark.parametrize(("tokens", "heads"), [("1000", 0), ("10000", 1), ("1e6", 2)])
def test_a_sample_size_predicts_the_heads_that_it_can_resolve(command, tmp_path, tokens, heads):
    """The heads bring 5.5e-3 and 5.8e-4 nats, and 24 parameters gain 12 / N from noise."""
    words = ["--zeta", 0.7, -0.5, "--width", 4, "--steps", 1, "--seeds", 1, "--sample-size", tokens, "--json"]
    answer = json.loads(command(main, *words, "--out", tmp_path).out)
    assert (answer["h_predicted"], answer["prediction"]["h_min"]) == (heads, 2)
    assert answer["prediction"]["tolerance"] == pytest.approx(12 / float(tokens))
    assert answer["tolerance"] == answer["prediction"]["tolerance"]
    assert len(answer["runs"]) == heads + 2


def test_a_gain_too_small_to_see_is_announced_before_training(command, tiny):
    """On two lags the second head of (0.7, -0.5) brings less than 1e-3 nats."""
    result = command(main, *tiny, "--tolerance", "1e-3", "--json")
    assert "too small to see" in result.err
    answer = json.loads(result.out)
    (first,) = answer["gains"]
    assert (answer["tolerance"], first["heads"], first["low"], first["high"]) == (1e-3, 1, None, None)
    assert first["gain"] == answer["prediction"]["losses"]["current_token_kl"] - answer["runs"][0]["kl"]
    again = command(main, *tiny)
    assert "too small" not in again.err + again.out


def test_counts_and_a_start_are_kept_with_the_run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def words(**keys):
        Path("chain.json").write_text(json.dumps({"transition": [[30, 10], [5, 15]], **keys}))
        return ["--process", "chain.json", "--counts", *SMALL[3:], "--steps", 1, "--heads", 1, "--seeds", 1, "--json"]

    plain, stationary, started = (
        json.loads(command(main, *words(**keys)).out) for keys in ({}, {"start": ["1/2", "1/2"]}, {"start": [1, 0]})
    )
    assert plain["folder"] == stationary["folder"] != started["folder"]
    (factor,) = RunFolder(Path(started["folder"])).configurations["model"].source.oracle.factors
    assert (list(factor.start), factor.transition[0, 0] * 4) == ([1, 0], 3)
    assert "another start" in command(main, *words(start=[0, 1]), "--out", started["folder"]).err


@pytest.mark.slow
def test_workers_end_with_their_parent(tmp_path):
    with launch(2, *SMALL, "--steps", 10**6, "--heads", 1, 2, "--seeds", 1, "--out", tmp_path) as victim:
        while victim.poll() is None and not list(tmp_path.glob("checkpoints/*.safetensors")):
            time.sleep(0.05)
        assert victim.poll() is None
        victim.kill()
        assert b"Traceback" not in victim.communicate(timeout=120)[1]  # The workers hold this pipe open too.


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """A run that Ctrl-C stopped after one step, and the call that resumes it."""
    monkeypatch.setattr(pool, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(trainer, "_PROGRESS_SECONDS", -1)

    def run(out=tmp_path / "run", **options):
        settings = empirical.Settings(width=12, context=4, steps=10)
        return empirical.validate([0.7, -0.5], settings, heads=[1], out=out, device="cpu", **{"seeds": 2} | options)

    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    return run


def test_a_resumed_run_keeps_its_step_grouping_and_precision(interrupted, tmp_path, monkeypatch):
    assert json.loads((tmp_path / "run" / "run.json").read_text())["predictions"][0]["h_predicted"] == 2
    whole = interrupted(tmp_path / "whole")
    monkeypatch.setattr("empirical._training.execution._CPU_GROUP", 1)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True}, raising=False)
    seen = []
    resumed = interrupted(progress=lambda done, total: seen.append(done))
    assert seen[0] == 2
    assert [run.kl for run in resumed.runs] == [run.kl for run in whole.runs]
    assert not list(tmp_path.glob("run/checkpoints/*"))


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + bytes([data[-1] ^ 1])])
def test_a_corrupt_checkpoint_is_named_and_nothing_is_touched(interrupted, refusal, tiny, tmp_path, damage):
    (checkpoint,) = tmp_path.glob("run/checkpoints/*")
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    before = files(tmp_path)
    assert f"{checkpoint.name}' is corrupt" in refusal(main, *tiny)
    assert files(tmp_path) == before
    checkpoint.unlink()
    assert len(interrupted().runs) == 2


def test_a_full_disk_loses_nothing(interrupted, command, tiny, tmp_path, monkeypatch):
    before, allowed = files(tmp_path), [None]  # Room for run.json alone.

    def fsync(_):
        if not allowed:
            raise OSError(28, "No space left on device")
        allowed.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    result = command(main, *tiny)
    assert result.status == 2
    assert "No space left on device" in result.err
    assert files(tmp_path) == before


def test_other_settings_and_a_second_process_are_refused(command, refusal, tiny, tmp_path):
    command(main, *tiny)
    before = files(tmp_path)
    assert "steps 10, not 20" in refusal(main, *tiny, "--steps", 20)
    assert "the process mess3(zeta=0.7, q=0.6)" in refusal(main, *tiny, "--q", 0.7)
    with RunFolder.locked(tmp_path / "run"):
        assert "another process" in refusal(main, *tiny)
    assert files(tmp_path) == before


def test_a_model_from_another_run_and_a_folder_of_other_files_are_refused(command, refusal, tiny, tmp_path):
    command(main, *tiny)
    command(main, *tiny, "--q", 0.7, "--out", tmp_path / "other")
    (tmp_path / "other/models/model-h1-s0.safetensors").replace(tmp_path / "run/models/model-h1-s0.safetensors")
    assert "from another run" in refusal(main, *tiny)
    (tmp_path / "figures").mkdir()
    assert "figures' is not part of" in refusal(main, *tiny, "--out", tmp_path)


@pytest.mark.parametrize("name", ["result.json", "report.html", "measurements.json"])
@pytest.mark.parametrize("in_a_run_folder", [False, True])
def test_no_output_replaces_another_file(command, refusal, tiny, tmp_path, name, in_a_run_folder):
    (tmp_path / "run").mkdir()
    if in_a_run_folder:
        command(main, *tiny)
    (tmp_path / "run" / name).write_text('{"transition": [[0.9, 0.1], [0.2, 0.8]]}')
    before = files(tmp_path)
    assert name in refusal(main, *tiny, "--seeds", 2)
    assert files(tmp_path) == before


def test_the_default_text_fits_a_screen_and_explain_adds_the_rule(command, tiny):
    words = [*tiny, "--heads", 2, 3, 4, "--seeds", 2]
    short, long = command(main, *words).out, command(main, *words, "--explain").out
    assert len(short.splitlines()) <= 20
    assert ("The rule" in short, "The rule" in long) == (False, True)


def test_slow_saves_do_not_starve_the_training(tmp_path, monkeypatch):
    def write(path, data):
        saves.extend([path] * (path.parent.name == "checkpoints"))  # Each takes 5 s, and a step 0.1 s.
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)

    clock, saves = itertools.count(), []
    monkeypatch.setattr(trainer, "time", SimpleNamespace(monotonic=lambda: next(clock) / 10 + 5 * len(saves)))
    monkeypatch.setattr(RunFolder, "write", lambda _, path, data: write(path, data))
    empirical.validate(
        [0.7], empirical.Settings(width=4, context=3, steps=100), heads=[1], seeds=1, out=tmp_path, device="cpu"
    )
    assert len(saves) == 2


def test_a_diverged_model_is_reported(command, tiny, monkeypatch):
    def poisoned(member):
        model = healthy(member)
        model.weights["W_U"].data *= torch.nan if member.seed else 1
        return model

    healthy = trainer.initial_model
    monkeypatch.setattr(trainer, "initial_model", poisoned)
    answer = json.loads(command(main, *tiny, "--seeds", 2, "--json").out, parse_constant=pytest.fail)
    assert [run["kl"] is None for run in answer["runs"]] == [False, True]
    assert answer["head_counts"][0]["diverged"] == [1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--zeta", -0.9], "range of Mess3"), (["--zeta", "0,7"], "decimal comma"), (["--q", 2], "not a probability"),
     (["--heads", 0], "below 1"), (["--heads", 13], "do not fit"), (["--seeds", 0], "seeds"),
     (["--steps", -1], "negative"), (["--context", 2], "below 3"), (["--width", 9, "--one-hot"], "one-hot"),
     (["--zeta", *[0.5] * 6], "4,096"), (["--device", "cuda:99"], "not available"),
     (["--device", "tpu"], "not cpu"), (["--layers", 0], "layers"), (["--layers", 9], "8"),
     (["--shape", "1,1"], "leave out heads"), (["--head-width", 7, "--heads", 2], "2 heads of width 7 do not fit"),
     (["--sample-size", 0], "sample size"), (["--tolerance", 0], "tolerance 0 is not"),
     (["--tolerance=-1e-5"], "tolerance"), (["--tolerance", "nan"], "tolerance"), (["--tolerance", 2], "1e-12")],
)  # fmt: skip
def test_bad_input_is_refused_before_a_folder_is_made(refusal, tiny, tmp_path, words, cause):
    assert cause in refusal(main, *tiny, *words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--zeta", 0.7, "--shape", "0,0"], "no heads"), (["--zeta", 0.7, "--shape", "2,x"], "'x'"),
     (["--zeta", 0.7, "--shape", "1,121"], "do not fit"), (["--study", "depth", "--heads", 1], "its own shapes"),
     (["--study", "depth", "--lag-only"], "compares both"), (["--study", "paper", "--layers", 2], "with --study")],
)  # fmt: skip
def test_bad_shapes_are_refused(refusal, tmp_path, words, cause):
    assert cause in refusal(main, *words, "--out", tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_too_many_tokens_are_refused_before_torch_is_needed():
    script = "import sys; sys.modules['torch'] = None; import empirical._command.validate as c; sys.exit(c.main())"
    result = subprocess.run([sys.executable, "-c", script, "--zeta", *["0.5"] * 8], capture_output=True, text=True)
    assert "6,561 joint tokens is past the limit" in result.stderr


def test_without_torch_the_extra_is_named():
    script = "import sys; sys.modules['torch'] = None; import empirical._command.validate as c; sys.exit(c.main())"
    result = subprocess.run([sys.executable, "-c", script, "--zeta", "0.7"], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "conic-heads[empirical]" in result.stderr
