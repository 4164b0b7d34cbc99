"""Worker processes: what they inherit, and how they end."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import empirical
from empirical._training import pool
from spectral import InputError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_figures")]

ENDLESS = """
import signal, sys
import empirical
from empirical._training import execution
execution.available_cores = lambda: 2
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with it ignored.
print("began", flush=True)  # With no guard on __main__, a worker that ran this script would print it again.
settings, progress = empirical.Settings(width=8, context=3, steps=10**7), lambda *_: print("step", flush=True)
try:
    empirical.validate([0.7], settings, heads=[1, 2], seeds=1, out=sys.argv[1], device="cpu", progress=progress)
except KeyboardInterrupt:
    sys.exit(130)
"""


def workers_of(process):
    return [child for child in process.children() if "--process-name" in child.cmdline()]


def test_a_worker_keeps_to_its_threads(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "7")
    assert pool.call_in_worker(os.getenv, "OPENBLAS_NUM_THREADS") == "1"


def test_a_worker_that_the_system_kills_is_named_and_the_others_end(tmp_path, monkeypatch):
    def kill_one(done, total):
        if not workers:
            workers.extend(workers_of(psutil.Process()))
            workers[0].kill()

    workers, settings = [], empirical.Settings(width=8, context=3, steps=10**7)
    monkeypatch.setattr("empirical._training.execution.available_cores", lambda: 2)
    with pytest.raises(InputError, match="run out of memory"):
        empirical.validate([0.7], settings, heads=[1, 2], seeds=1, out=tmp_path, device="cpu", progress=kill_one)
    assert [worker.is_running() for worker in workers] == [False, False]


@pytest.mark.parametrize("while_they_load", [True, False])
def test_ctrl_c_ends_the_workers_in_silence(tmp_path, while_they_load):
    (tmp_path / "script.py").write_text(ENDLESS)
    words, pipes = [sys.executable, tmp_path / "script.py", tmp_path / "run"], subprocess.PIPE
    with subprocess.Popen(words, stdout=pipes, stderr=pipes, start_new_session=True) as victim:
        assert victim.stdout.readline() == b"began\n"
        while victim.poll() is None and len(workers_of(psutil.Process(victim.pid))) < 2:
            time.sleep(0.05)
        if not while_they_load:
            assert victim.stdout.readline() == b"step\n"
        os.killpg(victim.pid, signal.SIGINT)  # As a terminal does.
        try:
            _, errors = victim.communicate(timeout=120)  # The workers hold these pipes open too.
        finally:
            victim.kill()
    assert (victim.returncode, errors) == (130, b"")
