"""Wall time and peak memory of whole commands, start-up included."""

import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path


def script(name):
    return str(Path(sys.executable).with_name(name))


def measure(command, repeats=3, expected_status=0):
    """The median seconds and the peak MiB of a command that must end with the expected exit status."""
    seconds, peak = [], 0
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        if os.waitstatus_to_exitcode(status) != expected_status:
            sys.exit(f"failed: {' '.join(command)[:200]}")
        peak = max(peak, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
    return statistics.median(seconds), peak


def machine():
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
