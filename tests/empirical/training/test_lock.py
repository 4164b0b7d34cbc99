"""A run folder on a file system whose `flock` fails, as Lustre's, NFS's and SMB's can."""

import errno
import os
import signal
import socket
import subprocess
import sys
import time
from unittest import mock

import pytest

from empirical._runs import lock
from empirical._runs.folder import RunFolder
from spectral import InputError

fcntl = pytest.importorskip("fcntl")

LEASE_SECONDS = 2.0
HOLDER = f"""
import errno, fcntl, pathlib, sys
from empirical._runs import lock
def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock = flock
lock._LEASE_SECONDS, lock._RENEWAL_SECONDS = {LEASE_SECONDS}, 0.05
held = lock.take_lock(pathlib.Path(sys.argv[1], ".lock"))
print(flush=True)
input()
"""


@pytest.fixture(autouse=True)
def no_flock(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", mock.Mock(side_effect=OSError(errno.ENOSYS, "Function not implemented")))
    monkeypatch.setattr(lock, "_LEASE_SECONDS", LEASE_SECONDS)
    monkeypatch.setattr(lock, "_RENEWAL_SECONDS", 0.05)


@pytest.fixture
def holder(tmp_path):
    """Another process, which holds the folder."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], **pipes) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def use(path):
    with RunFolder.locked(path) as folder:
        folder.write(path / "note", b"written")
    return (path / "note").read_bytes()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524])
def test_the_folder_works_and_is_for_one_user_at_a_time(tmp_path, code):
    fcntl.flock.side_effect = OSError(code, os.strerror(code))
    with RunFolder.locked(tmp_path), pytest.raises(InputError, match="another process"):
        use(tmp_path)
    assert use(tmp_path) == b"written"
    assert {path.name for path in tmp_path.iterdir()} <= {".lock", "note"}


def test_another_failure_is_not_taken_for_a_missing_flock(tmp_path):
    fcntl.flock.side_effect = OSError(errno.EIO, "Input/output error")
    with pytest.raises(InputError, match="Input/output error"):
        use(tmp_path)


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.slow
def test_a_second_process_is_refused_until_the_first_is_killed(holder, tmp_path, elsewhere):
    if elsewhere:  # Then its process id proves nothing.
        lease = tmp_path / ".lock.lease"
        assert socket.gethostname() in lease.read_text()
        lease.write_text(lease.read_text().replace(socket.gethostname(), "another-node"))
    with pytest.raises(InputError, match="another process"):
        use(tmp_path)
    holder.send_signal(signal.SIGKILL)
    holder.wait()
    assert use(tmp_path) == b"written"


def test_a_process_that_was_superseded_writes_no_more(tmp_path):
    with RunFolder.locked(tmp_path) as folder:
        (tmp_path / "rival").write_text("the lease of a process that took over")
        (tmp_path / "rival").replace(tmp_path / ".lock.lease")
        with pytest.raises(InputError, match="lost its lock"):  # noqa: PT012
            for _ in range(1000):
                folder.write(tmp_path / "note", b"")
                time.sleep(0.02)
    assert (tmp_path / ".lock.lease").exists()
