"""A default sweep on this machine and on Dask workers on its cores. Run: python tests/benchmarks/cluster.py [H ...]"""

import os
import sys
import tempfile
import time

from distributed import Client
from measure import machine

import empirical


def timed(**options):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        validation = empirical.validate([0.7, -0.5], heads=map(int, sys.argv[1:] or "1234"), out=folder, **options)
        return time.perf_counter() - start, [run.kl for run in validation.runs]


def main():
    local, expected = timed(device="cpu")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=os.cpu_count(), threads_per_worker=1, **loopback) as client:
        seconds, losses = timed(device="cpu", client=client)
    gap = max(abs(ours / theirs - 1) for ours, theirs in zip(losses, expected, strict=True))
    print(f"{machine()}\n")
    print(f"| {len(losses)} models | Seconds | Ratio | Largest relative gap in KL |\n|---|---:|---:|---:|")
    print(f"| Local | {local:.0f} | 1.00 | |\n| Dask on loopback | {seconds:.0f} | {seconds / local:.2f} | {gap:.1g} |")


if __name__ == "__main__":
    main()
