import gc
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

# The arrays are small and the tests run side by side, so more threads only spin. numpy has not been loaded yet.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector from searching the loaded libraries again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_progress_lines(monkeypatch):
    """What a command prints must not depend on how busy the machine is."""
    monkeypatch.setattr("spectral._support.waiting.QUIET_SECONDS", float("inf"))


@pytest.fixture
def command(capsys):
    """Run a command's `main` in this process, and return its status and output."""

    def run(main, *words):
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def refusal(command):
    """Run a command that must refuse its input, and return its one line of explanation."""

    def run(main, *words):
        result = command(main, *words)
        assert (result.status, result.out, result.err.count("\n")) == (2, "", 1), result
        return result.err

    return run
