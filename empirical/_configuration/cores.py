"""How many cores a run may use, holding the numeric libraries to that number, and how it frees memory."""

import argparse
import contextlib
import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from spectral._shared import read_integer

MAX_THREADS = 10_000

_MALLOC_OPTIONS = {-1: 2**26, -3: 2**25}  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, as high as glibc itself goes.
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUP_TREE = Path("/sys/fs/cgroup")

_asked: ContextVar[int | None] = ContextVar("threads", default=None)


def granted_cores() -> int:
    """Return the cores that the system grants this process: the least of its affinity, its quotas and Slurm's share."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    slurm = _count_in("SLURM_CPUS_PER_TASK") or _count_in("SLURM_CPUS_ON_NODE")
    return min(affinity, slurm or affinity, *_quotas())


def available_cores() -> int:
    """Return the granted cores, or fewer if `using_cores` or else OMP_NUM_THREADS asks for fewer."""
    return min(granted_cores(), _asked.get() or _count_in("OMP_NUM_THREADS") or MAX_THREADS)


@contextlib.contextmanager
def using_cores(threads: int | str | None) -> Iterator[None]:
    """Keep torch, BLAS and our workers to `threads` cores for a while, or by default to the available ones."""
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which can be limited only once it is loaded)
    import torch
    from threadpoolctl import ThreadpoolController

    token, torch_threads = _asked.set(read_threads(threads) or _asked.get()), torch.get_num_threads()
    try:
        cores = available_cores()
        torch.set_num_threads(cores if _asked.get() else min(cores, torch_threads))
        blas = ThreadpoolController().select(user_api="blas")
        too_many = [library["num_threads"] for library in blas.info() if library["num_threads"] > cores]
        with blas.select(num_threads=too_many).limit(limits=cores):
            yield
    finally:
        torch.set_num_threads(torch_threads)
        _asked.reset(token)


def keep_freed_memory() -> None:
    """Stop glibc from handing back each batch's memory and faulting it in again, as it does most of all under Dask."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)


def read_threads(threads: int | str | None) -> int | None:
    return None if threads is None else read_integer(threads, "threads", 1, MAX_THREADS)


def add_threads_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", metavar="N", help="use at most N cores (default: OMP_NUM_THREADS, or else all)")


def _count_in(variable: str) -> int:
    """Return the count in an environment variable, or 0. Of OpenMP's lists, the first entry is the outermost."""
    first = os.environ.get(variable, "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else 0


def _quotas() -> Iterator[int]:
    """Yield the CPU quota of each Linux control group that holds this process, rounded up to whole cores.

    Every enclosing group counts: Docker sets its quota on the outermost that we can see, and systemd on an inner one.
    joblib and Dask each read one group only.
    """
    with contextlib.suppress(OSError):  # Other systems have no such groups.
        for line in _OWN_GROUPS.read_text("utf-8").splitlines():
            _, controllers, own = line.split(":", 2)
            if not controllers:  # Version 2
                tree, names = _GROUP_TREE, ["cpu.max"]
            elif "cpu" in controllers.split(","):  # Version 1
                tree, names = _GROUP_TREE / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            inner = Path(own.lstrip("/"))
            for group in (inner, *inner.parents):
                with contextlib.suppress(OSError, ValueError):  # No limit is written as "max", as -1, or not at all.
                    time, period = (int(word) for name in names for word in (tree / group / name).read_bytes().split())
                    if time > 0:
                        yield math.ceil(time / period)
