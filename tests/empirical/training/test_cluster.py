"""Real Dask processes on loopback, and a cluster inside this process wherever a worker has to be faked."""

import contextlib
import itertools
import json
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, Status, get_worker
from matplotlib.figure import Figure

import empirical
from empirical._command.validate import main
from empirical._configuration.configuration import Execution
from empirical._runs.folder import RunFolder
from empirical._training import cluster, connection, tasks
from empirical._training.trainer import Advanced
from spectral import InputError

pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TINY = empirical.Settings(width=12, context=4, steps=6)
GIB = 2**30


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("empirical._report.writing.write_report", lambda results, folder: folder / "report.html")
    monkeypatch.setattr("empirical._experiment.procedure.loss_figure", lambda _: Figure())
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.05)


@contextlib.contextmanager
def dask(folder, *words):
    folder.mkdir()
    with subprocess.Popen([sys.executable, "-m", "dask", *map(str, words), *LOOPBACK], cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def real_scheduler(tmp_path):
    file = tmp_path / "scheduler.json"
    with (
        dask(tmp_path / "scheduler", "scheduler", "--port", 0, "--scheduler-file", file) as process,
        Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client,
    ):
        yield process, client


@contextlib.contextmanager
def in_process(workers, threads=1):
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options |= {"n_workers": workers, "threads_per_worker": threads}
    with Client(scheduler_port=0, set_as_default=False, **options) as client:
        yield client


def sweep(out, settings=TINY, **options):
    return empirical.validate([0.7, -0.5], settings, out=out, **{"heads": [1, 2], "seeds": 2} | options)


def losses(validation):
    return [run.kl for run in validation.runs]


def test_two_real_workers_match_a_local_run_also_when_one_is_killed(command, tmp_path, monkeypatch, caplog):
    settings = empirical.Settings(width=24, context=6, steps=200)
    words = ["--zeta", 0.7, -0.5, "--width", 24, "--context", 6, "--steps", 200, "--heads", 1, 2, "--seeds", 2]
    with contextlib.ExitStack() as stack:
        _, client = stack.enter_context(real_scheduler(tmp_path))
        address = client.scheduler.address
        victim, _ = (stack.enter_context(dask(tmp_path / name, "worker", address, "--no-nanny")) for name in "ab")
        local = losses(sweep(tmp_path / "local", settings, device="cpu"))
        client.wait_for_workers(2, timeout=60)

        result = command(main, *words, "--scheduler", address, "--device", "cpu", "--out", tmp_path / "run", "--json")
        assert [run["kl"] for run in json.loads(result.out)["runs"]] == pytest.approx(local, rel=0.2)

        def kill_part_way(done, total):
            seen.append(done)
            if len(list(tmp_path.glob("killed/checkpoints/*.safetensors"))) == 2 and victim.poll() is None:
                assert not list(tmp_path.glob("killed/models/*"))
                victim.kill()
                victim.wait()

        seen = []
        monkeypatch.setattr(cluster, "TASK_SECONDS", 0.1)
        survived = sweep(tmp_path / "killed", settings, client=client, device="cpu", progress=kill_part_way)
        assert losses(survived) == pytest.approx(local, rel=0.2)
        assert "Lost the worker" in caplog.text
        assert seen == sorted(seen)  # The lost group went on from its checkpoint.
        assert client.status == "running"
    assert not [path for name in "ab" for path in (tmp_path / name).iterdir()]


def test_a_frozen_worker_does_not_hold_up_the_others(tmp_path):
    with contextlib.ExitStack() as stack:
        _, client = stack.enter_context(real_scheduler(tmp_path))
        address = client.scheduler.address
        frozen, _ = (stack.enter_context(dask(tmp_path / name, "worker", address, "--no-nanny")) for name in "ab")
        client.wait_for_workers(2, timeout=60)
        frozen.send_signal(signal.SIGSTOP)
        rescue = threading.Timer(120, frozen.kill)  # So that a client that waits for it fails instead of hanging.
        rescue.start()
        stack.callback(rescue.cancel)
        assert None not in losses(sweep(tmp_path / "run", client=client, device="cpu"))
        assert not rescue.finished.is_set()


def test_a_run_moves_between_a_cluster_and_this_machine_and_nothing_is_trained_twice(tmp_path, monkeypatch):
    def stop_at(steps):
        def progress(done, total):
            if done >= steps:
                raise KeyboardInterrupt

        return progress

    monkeypatch.setattr(cluster, "TASK_SECONDS", -1)  # One step a task.
    whole, run, seen = sweep(tmp_path / "whole", device="cpu"), tmp_path / "run", []
    with in_process(1) as client:
        with pytest.raises(KeyboardInterrupt):
            sweep(run, client=client, device="cpu", progress=stop_at(2 * 6 + 2 * 2))
        finished = {path: path.stat().st_mtime_ns for path in run.glob("models/*")}
        assert len(finished) == 2
        with pytest.raises(KeyboardInterrupt):
            sweep(run, client=client, device="cpu", progress=stop_at(2 * 4))
    resumed = sweep(run, device="cpu", progress=lambda *steps: seen.append(steps))
    assert seen[0] == (2 * 4, 2 * 6)
    assert losses(resumed) == losses(whole)
    assert {path: path.stat().st_mtime_ns for path in finished} == finished


def test_deep_models_train_on_a_cluster_to_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "TASK_SECONDS", -1)  # One step a task, so each passes through a checkpoint.
    options = {"heads": None, "shapes": ["2,1", "1,0,1"], "seeds": 1, "device": "cpu"}
    with in_process(1) as client:
        remote = sweep(tmp_path / "remote", client=client, **options)
    assert losses(remote) == losses(sweep(tmp_path / "local", **options))


def test_a_study_waits_for_its_first_worker(tmp_path, caplog):
    def join_once_awaited():
        while "Waiting for a running worker" not in caplog.text and client.status == "running":
            time.sleep(0.01)
        client.cluster.scale(1)

    with in_process(0) as client:
        threading.Thread(target=join_once_awaited, daemon=True).start()
        study = empirical.run_study("one-hot", TINY, heads=[1], seeds=1, out=tmp_path, client=client)
    assert [(v.settings.one_hot, len(v.runs)) for v in study] == [(False, 1), (True, 1)]


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    """Gives workers made-up cards and memory, and returns where each group of the paper's 240 models then goes."""
    hardware, placed, real_survey, real_choice = [], [], tasks.survey, tasks.choose_execution

    def mine():
        return hardware[get_worker().name]

    def survey(use_card):
        release, found = real_survey(use_card)
        found, memory = pickle.loads(found), mine().get("memory", 16 * GIB)
        found.cpu, found.card = (part and replace(part, host_memory=memory) for part in (found.cpu, found.card))
        return release, pickle.dumps(found)

    def train_for(seconds, pickled_group, step, checkpoint):
        group = pickle.loads(pickled_group).record()
        placed.append((get_worker().name, group["device"], len(group["members"])))
        time.sleep(0.01 if group["device"] == "cpu" else 0.5)
        return [Advanced(0)]

    def free_card_memory(device):
        if not (memory := list(mine()["cards"].values())[int(device[-1])]):
            raise InputError(f"{device} is too old")
        return memory

    def place(client, workers, device=None):
        hardware[:], placed[:] = workers, []
        settings = empirical.Settings(preset="paper")
        empirical.run_study("paper", settings, out=tmp_path / "run", client=client, device=device)
        assert sum(size for *_, size in placed) == 240
        return list(placed)

    fakes = {
        "survey": survey,
        "train_for": train_for,
        "_claims": {},
        "card_names": lambda: list(mine().get("cards", {})),
        "choose_execution": lambda name: real_choice(name) if name == "cpu" else Execution(name, 1, "bfloat16"),
        "free_card_memory": free_card_memory,
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(tasks, name, fake)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("empirical._experiment.procedure.assess", lambda *_: None)
    monkeypatch.setattr("empirical._experiment.procedure.awaited_members", lambda _: [])
    monkeypatch.setattr("empirical._experiment.procedure._save_summary", lambda *_: None)
    return place


def largest(placed):
    return {worker: max(size for w, _, size in placed if w == worker) for worker, *_ in placed}


def test_workers_that_see_the_same_cards_each_take_their_own_and_keep_it(pretend):
    with in_process(3) as client:
        first, second = (pretend(client, [{"cards": {"x": 80 * GIB, "y": 80 * GIB}}] * 3) for _ in range(2))
    held = {(worker, device) for worker, device, _ in first + second}
    assert sorted(device for _, device in held) == ["cuda:0", "cuda:1"]
    assert len(dict(held)) == 2


def test_each_group_is_sized_to_its_workers_card_and_memory(pretend):
    hardware = [{"cards": {"x": 80 * GIB}}, {"cards": {"y": 3 * GIB}}, {"cards": {"z": 80 * GIB}, "memory": GIB}, {}]
    with in_process(4) as client:
        sizes = largest(pretend(client, hardware, "cuda"))
    assert set(sizes) == {0, 1, 2}
    assert sizes[0] > 30
    assert 12 < sizes[1] <= 25  # Half a GiB is left for models of 21 MB.
    assert 10 < sizes[2] <= 18  # 64 MiB are left for checkpoints of 3.6 MB a model.


@pytest.mark.parametrize(("cards", "used"), [({"old": 0, "new": 80 * GIB}, "cuda:1"), ({"old": 0}, "cpu")])
def test_a_card_that_fails_is_passed_over(pretend, caplog, cards, used):
    with in_process(1) as client:
        assert {device for _, device, _ in pretend(client, [{"cards": cards}])} == {used}
    assert ("uses no card, because cuda:0 is too old" in caplog.text) == (used == "cpu")


def test_a_worker_keeps_to_the_cores_of_its_job(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    with in_process(1, threads=2) as client:
        sweep(tmp_path, heads=[1], client=client, device="cpu")
    assert [group["threads"] for group in json.loads((tmp_path / "run.json").read_text())["groups"]] == [1]


def test_a_cpu_worker_with_little_memory_takes_fewer_seeds(pretend):
    with in_process(2) as client:
        placed = pretend(client, [{"memory": GIB // 4}, {"cards": {"x": 80 * GIB}}], "cpu")
    assert largest(placed)[0] == 3 < largest(placed)[1] <= 5  # A quarter of its memory holds three models of 21 MB.
    assert {device for _, device, _ in placed} == {"cpu"}


def interrupt(done, total):
    if done:
        raise KeyboardInterrupt


def test_a_group_keeps_its_precision_on_another_worker(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "TASK_SECONDS", -1)
    with in_process(1) as client:
        whole = sweep(tmp_path / "whole", heads=[1], client=client, device="cpu")
        with pytest.raises(KeyboardInterrupt):
            sweep(tmp_path / "run", heads=[1], client=client, device="cpu", progress=interrupt)
        other = {"float32": "bfloat16", "bfloat16": "float32"}[tasks.choose_execution("cpu").mlp_precision]
        monkeypatch.setattr(tasks, "choose_execution", lambda name: Execution(name, 1, other))
        assert losses(sweep(tmp_path / "run", heads=[1], client=client, device="cpu")) == losses(whole)


def test_a_worker_that_dask_pauses_hands_its_models_on(tmp_path, monkeypatch, caplog):
    def pause_one(done, total):
        if done and not paused:
            paused.append(client.cluster.workers[0])
            paused[0].memory_manager.memory_pause_fraction = False  # Or its own monitor would wake it.
            client.loop.add_callback(setattr, paused[0], "status", Status.paused)

    paused = []
    monkeypatch.setattr(cluster, "TASK_SECONDS", -1)
    monkeypatch.setattr("empirical._training.cluster._PAUSE_SECONDS", 0.1)
    with in_process(2) as client:
        assert None not in losses(sweep(tmp_path, client=client, device="cpu", progress=pause_one))
    assert "higher --memory-limit" in caplog.text


@pytest.fixture
def never_waits_for_ever(monkeypatch):
    def refresh(roster):
        assert time.monotonic() < deadline, "the client is still waiting"
        return real(roster)

    real, deadline = cluster.Roster.refresh, time.monotonic() + 120
    monkeypatch.setattr(cluster.Roster, "refresh", refresh)


@pytest.mark.parametrize("paused_from_the_start", [True, False])
def test_a_run_stops_when_every_worker_is_paused(never_waits_for_ever, tmp_path, monkeypatch, paused_from_the_start):
    def survey(use_card):
        fill_memory(get_worker())  # As loading torch does.
        return real_survey(use_card)

    def fill_memory(worker):
        worker.monitor.get_process_memory = lambda: int(0.85 * worker.memory_manager.memory_limit)
        while worker.status != Status.paused:
            time.sleep(0.01)

    real_survey = tasks.survey
    monkeypatch.setattr(tasks, "survey", survey)
    monkeypatch.setattr("empirical._training.cluster._PAUSE_SECONDS", 0.1)
    with in_process(1) as client:
        if paused_from_the_start:
            fill_memory(client.cluster.workers[0])
        with pytest.raises(InputError, match=r"paused every worker .* 2GB"):
            sweep(tmp_path, client=client, device="cpu")


def test_a_run_stops_when_workers_keep_dying_as_they_load_torch(never_waits_for_ever, tmp_path, monkeypatch):
    restarts = itertools.count(1)  # A worker's nanny starts it again, under a new address.
    monkeypatch.setattr(connection.Connection, "workers", lambda _: {f"worker {next(restarts)}": (1, True)})
    monkeypatch.setattr(connection.Connection, "submit", lambda *_: cluster.futures.Future())
    with in_process(0) as client, pytest.raises(InputError, match="lost while they loaded torch"):
        sweep(tmp_path, client=client)


def test_models_half_trained_on_a_gpu_are_not_forced_onto_a_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "TASK_SECONDS", -1)
    with in_process(1) as client:
        with pytest.raises(KeyboardInterrupt):
            sweep(tmp_path, heads=[1], client=client, device="cpu", progress=interrupt)
        folder = RunFolder(tmp_path)
        folder.begin([group._replace(execution=Execution("cuda:3", 1, "bfloat16")) for group in folder._groups()], {})
        for site in (None, client):
            with pytest.raises(InputError, match="half trained on cuda"):
                sweep(tmp_path, heads=[1], client=site, device="cpu")
        monkeypatch.setattr(tasks, "card_names", list)
        monkeypatch.setattr(cluster.log, "warning", lambda text, *values: pytest.fail(text % values))
        with pytest.raises(pytest.fail.Exception, match="Waiting for a worker with a free GPU"):
            sweep(tmp_path, heads=[1], client=client)


def test_a_group_that_keeps_killing_its_workers_stops_the_run(tmp_path, monkeypatch):
    def workers(self):  # Each worker vanishes as soon as it has been given models.
        return {address: (1, True) for address in real(self) if address not in doomed}

    def submit(self, worker, task, *arguments):
        if task == "survey":
            return real_submit(self, worker, task, *arguments)
        doomed.add(worker)
        return cluster.futures.Future()

    real, real_submit, doomed = connection.Connection.workers, connection.Connection.submit, set()
    monkeypatch.setattr(connection.Connection, "workers", workers)
    monkeypatch.setattr(connection.Connection, "submit", submit)
    with in_process(3) as client, pytest.raises(InputError, match="3 workers in a row were lost"):
        sweep(tmp_path, heads=[1], seeds=1, client=client)


def test_a_lost_scheduler_is_named(tmp_path, monkeypatch):
    with real_scheduler(tmp_path) as (scheduler, client):
        monkeypatch.setattr(connection, "_CONNECT_SECONDS", 1)
        monkeypatch.setattr(cluster.log, "warning", lambda *_: scheduler.kill())
        address = client.scheduler.address
        client.close()
        with pytest.raises(InputError, match=f"lost the scheduler at {address}"):
            sweep(tmp_path / "run", client=address)


def test_a_worker_that_differs_is_refused_before_it_trains(tmp_path, monkeypatch):
    def missing(use_card):
        raise ModuleNotFoundError(name="torch")

    def other(name):
        return {"packages": client.get_versions()["client"]["packages"] | {name: "3.1.4"}}

    with in_process(1) as client:
        scheduler, reports = client.cluster.scheduler, (other("distributed"), other("python"))
        handlers = scheduler.handlers | {"versions": lambda: reports[0]}
        for patch, cause in [
            ((tasks, "survey", lambda _: ("0.0.1", None)), r"worker tcp://\S+ has conic-heads 0.0.1"),
            ((tasks, "survey", lambda _: (f"{tasks.version()} (source abc)", None)), "source abc"),
            ((tasks, "survey", missing), r"cannot import torch; install conic-heads\[cluster\]"),
            ((tasks, "card_names", list), "no worker of .* has a CUDA device"),
            ((scheduler, "handlers", handlers), "the scheduler has distributed 3.1.4"),
            ((*scheduler.workers.values(), "versions", reports[1]), r"the worker \S+ has Python 3.1,"),
        ]:
            with monkeypatch.context() as patched:
                patched.setattr(*patch)
                with pytest.raises(InputError, match=cause):
                    sweep(tmp_path, client=client, device="cuda")
        with monkeypatch.context() as patched:  # An old `identity` takes no argument, and new clients pass one.
            patched.setattr(scheduler, "handlers", handlers | {"identity": lambda: {"type": "Scheduler"}})
            with pytest.raises(InputError, match=r"^the scheduler has distributed 3\.1\.4"):
                sweep(tmp_path, client=scheduler.address)
        with pytest.raises(InputError, match="it is a worker"):
            sweep(tmp_path, client=next(iter(client.nthreads())))
        with pytest.raises(InputError, match="a card of its own"):
            sweep(tmp_path, client=client, device="cuda:1")
    for bad, cause in ((client, "is closed"), (8786, "not int")):
        with pytest.raises(InputError, match=cause):
            sweep(tmp_path, client=bad)
    assert [path.name for path in tmp_path.iterdir()] in ([], [".lock"])


def test_an_unreachable_scheduler_is_refused_before_a_folder_is_made(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        ports = [server.getsockname()[1] for server in (refusing, silent)]
        cases = [(f"{scheme}127.0.0.1:{p}", "cannot reach") for scheme, p in itertools.product(("", "tcp://"), ports)]
        cases += [("", "write it like"), ("127.0.0.1", "write it like"), ("127.0.0.1:99999", "write it like")]
        for address, cause in [*cases, (f"http://127.0.0.1:{ports[0]}/status", "web page")]:
            assert cause in refusal(main, "--zeta", 0.7, "--scheduler", address, "--out", tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_without_dask_the_extra_is_named(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "conic-heads[cluster]" in refusal(main, "--zeta", 0.7, "--scheduler", "127.0.0.1:1")


@pytest.mark.slow
def test_token_data_train_on_a_cluster_as_they_do_here(tmp_path):
    tokens = np.random.default_rng(0).integers(4, size=4000)
    here = empirical.validate(tokens, TINY, heads=[1], seeds=2, out=tmp_path / "here")
    with in_process(1) as client:
        there = empirical.validate(tokens, TINY, heads=[1], seeds=2, out=tmp_path / "there", client=client)
    assert [run.loss for run in there.runs] == pytest.approx([run.loss for run in here.runs], rel=1e-6)
