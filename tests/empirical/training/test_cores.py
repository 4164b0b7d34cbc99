"""A machine of 64 cores is pretended, with its control groups in a temporary folder."""

import json
import os

import pytest
import threadpoolctl
import torch
from matplotlib.figure import Figure

import empirical
from empirical._command import analyze, validate
from empirical._configuration import cores
from empirical._training import execution, pool

TINY = ["--zeta", 0.7, "--width", 4, "--context", 3, "--steps", 1, "--heads", 1, "--device", "cpu"]


@pytest.fixture(autouse=True)
def large_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "_OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(cores, "_GROUP_TREE", tmp_path / "tree")
    monkeypatch.setattr(execution, "available_cores", cores.available_cores)
    for variable in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(variable, raising=False)


def cores_in_training():
    chosen = execution.choose_execution("cpu")
    return chosen.threads * execution.worker_count(chosen)


def threads_now():
    blas = [one["num_threads"] for one in threadpoolctl.threadpool_info() if one["user_api"] == "blas"]
    return {torch.get_num_threads(), max(blas, default=torch.get_num_threads())}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),  # docker run --cpus 2
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "12800000 100000"}, 64),
        ("0::/user.slice/a:b", {"user.slice/cpu.max": "250000 100000", "user.slice/a:b/cpu.max": "max 1"}, 3),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/1f", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("1:cpu:/job\n0::/", {"cpu/job/cpu.cfs_quota_us": "500", "cpu/job/cpu.cfs_period_us": "100"}, 5),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_training_keeps_to_a_cpu_quota(tmp_path, groups, files, expected):
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    for name, text in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(f"{text}\n")
    assert cores_in_training() == expected


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        *[({"OMP_NUM_THREADS": text}, 4) for text in ("4", " 4 ", "4,2", "04")],
        *[({"OMP_NUM_THREADS": text}, 64) for text in ("", "0", "-1", "all", "128")],
        ({"SLURM_CPUS_PER_TASK": "3", "SLURM_CPUS_ON_NODE": "6"}, 3),
        ({"SLURM_CPUS_ON_NODE": "6", "OMP_NUM_THREADS": "8"}, 6),
    ],
)
def test_training_keeps_to_the_environment(monkeypatch, variables, expected):
    for name, text in variables.items():
        monkeypatch.setenv(name, text)
    assert cores_in_training() == expected


def test_threads_overrule_the_environment_but_not_the_system(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    for asked, expected in [(2, 2), ("5", 3)]:
        with cores.using_cores(asked), cores.using_cores(None):
            assert cores_in_training() == torch.get_num_threads() == expected
    assert cores_in_training() == torch.get_num_threads() == 1


@pytest.fixture
def three_threads():
    """The libraries as they start on a machine of three cores."""
    torch.set_num_threads(3)
    with threadpoolctl.threadpool_limits(3, "blas"):
        yield
    torch.set_num_threads(1)


@pytest.mark.parametrize(("flag", "quota"), [(["--threads", 2], "64"), ([], "2")])
def test_both_commands_keep_to_the_bound_throughout(command, three_threads, tmp_path, monkeypatch, flag, quota):
    def spy(stage, then):
        def watched(*arguments):
            seen.append((stage, threads_now(), cores_in_training()))
            return then(*arguments)

        return watched

    def in_this_process(groups, resume):
        return (message for group in groups for message in real([group], resume))

    seen, real = [], pool.train_in_pool
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", quota)
    monkeypatch.setattr(pool, "train_in_pool", spy("train", in_this_process))
    monkeypatch.setattr("empirical._experiment.procedure.loss_figure", lambda _: Figure())
    monkeypatch.setattr("empirical._report.writing.write_report", spy("report", lambda *_: "page"))
    monkeypatch.setattr("empirical._analysis.pipeline.analyze_all", spy("analyse", lambda *_: []))
    assert command(validate.main, *TINY, "--seeds", 4, "--out", tmp_path / "run", *flag).status == 0
    assert command(analyze.main, tmp_path / "run", *flag).status == 0
    assert seen == [(stage, {2}, 2) for stage in ("train", "report", "analyse", "report")]
    assert [len(group["members"]) for group in json.loads((tmp_path / "run/run.json").read_text())["groups"]] == [2, 2]
    assert threads_now() == {3}


def test_analyze_takes_threads(three_threads, monkeypatch):
    monkeypatch.setattr("empirical._analysis.pipeline.analyze_all", lambda *_: [threads_now()])
    assert empirical.analyze("model.pt", threads=2) == {2}


@pytest.mark.parametrize(("text", "cause"), [(0, "below 1"), (-1, "negative"), (1.5, "whole"), ("all", "'all'")])
def test_a_bad_number_of_threads_is_refused(refusal, tmp_path, text, cause):
    assert cause in refusal(validate.main, *TINY, "--out", tmp_path / "run", "--threads", text)
    assert cause in refusal(analyze.main, tmp_path, "--threads", text)
    assert not list(tmp_path.iterdir())
