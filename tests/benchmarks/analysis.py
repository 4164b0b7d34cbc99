"""One model's full analysis beside its training, on one thread. Run: python tests/benchmarks/analysis.py"""

import tempfile
import time
from pathlib import Path

import torch
from measure import machine

import empirical
from empirical._configuration.configuration import Configuration, Member
from empirical._runs.groups import Group
from empirical._training.execution import choose_execution
from empirical._training.pool import CHECKPOINT_SECONDS
from empirical._training.trainer import train
from spectral._input.spectrum import read_factors


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def main():
    torch.set_num_threads(1)
    member = Member(Configuration.of("model", read_factors([0.7, -0.5]), empirical.Settings()), (2,), 0)
    analyze, write_report = empirical.analyze, empirical.write_report  # Loaded before the clock starts.
    messages, training = timed(list, train(Group((member,), choose_execution("cpu")), None, CHECKPOINT_SECONDS))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        path.write_bytes(messages[-1].data)
        analysis, measuring = timed(analyze, path)
        _, writing = timed(write_report, analysis, folder)
    print(f"{machine()}\n\n| One model | Seconds | Share of the training |\n|---|---:|---:|")
    rows = {"Training under `fast`": training, "Every measurement": measuring, "With the report": measuring + writing}
    for name, seconds in rows.items():
        print(f"| {name} | {seconds:.1f} | {seconds / training:.2f} |")


if __name__ == "__main__":
    main()
