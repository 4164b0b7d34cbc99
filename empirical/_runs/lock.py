"""Keeping a second process off a folder or a card, also on a file system without `flock`."""

import errno
import os
from pathlib import Path

import filelock

from spectral._support import progress

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, 524)  # The last is Linux's own ENOTSUPP.
_LEASE_SECONDS = 30.0  # Never change it: filelock refuses to share a lease between two durations.
_RENEWAL_SECONDS = 1.0


def take_lock(path: Path) -> filelock.BaseFileLock:
    """Return a lock that this process now holds, and that its death frees. Raise `filelock.Timeout` if another has it.

    Without `flock` it is a lease: a file that its holder keeps touching. filelock's own fallback is not enough, since
    it never frees the lock of a job that was killed on another machine.
    """
    lock: filelock.BaseFileLock = filelock.FileLock(path, timeout=0, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire()
    except (OSError, NotImplementedError) as error:
        if isinstance(error, OSError) and error.errno not in _NO_FLOCK:
            raise
        return _take_lease(path.with_name(f"{path.name}.lease"))
    return lock


def _take_lease(path: Path) -> filelock.SoftFileLease:
    """Wait until a lease is free or has lapsed, but give up at its holder's first sign of life."""
    lease = filelock.SoftFileLease(
        path, lease_duration=_LEASE_SECONDS, heartbeat_interval=_RENEWAL_SECONDS, thread_local=False
    )
    first = _last_renewal(path)
    with progress("Waiting for the lock of an earlier run to lapse"):
        lease.acquire(timeout=2 * _LEASE_SECONDS, cancel_check=lambda: _last_renewal(path) not in (first, None))
    return lease


def _last_renewal(path: Path) -> int | None:
    try:
        with path.open("rb") as file:  # NFS answers from a cache unless the file is opened.
            return os.fstat(file.fileno()).st_mtime_ns
    except FileNotFoundError:
        return None
