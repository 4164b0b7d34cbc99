"""The tables of docs/width-and-depth.md for the study `depth`, from its run folder.

empirical-validate --study depth --seeds 3 --out FOLDER
python tests/benchmarks/depth_study.py FOLDER
"""

import argparse
from pathlib import Path

import empirical
from conic._surface import excess_by_shape
from empirical._experiment.references import linear_part
from empirical._experiment.studies import DEPTH_CASES, KINDS_OF_MODEL, REACH
from empirical._runs.folder import RunFolder

SEQUENCES = 20_000


def best_runs(folder, name, case):
    """The best finished seed of each of a case's four shapes, or None if a shape has none."""
    runs = [folder.run(member) for member in folder.finished() if member.configuration.name == name]
    best = [min((r for r in runs if r.shape == shape), key=lambda r: r.kl, default=None) for shape in case.shapes]
    return None if None in best else best


def row(*cells):
    print("|", " | ".join(f"{cell:.2e}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def main(folder):
    shapes = ["Predicted", "One fewer", "As many in one layer", "H_min in one layer"]
    for ending in KINDS_OF_MODEL:
        finished = {
            name: runs for name, case in DEPTH_CASES.items() if (runs := best_runs(folder, name + ending, case))
        }
        print(f"\nThe best KL of the models {ending.removeprefix('-')}\n")
        row("Case", *shapes, "Gap", "Reaches the plateau")
        for name, runs in finished.items():
            gap = runs[0].kl - runs[-1].kl
            row(name, *(run.kl for run in runs), f"{gap:+.1e}", "yes" if gap <= REACH else "no")

        print("\nIts linear part, with the estimate in brackets\n")
        row("Case", *shapes)
        for name, runs in finished.items():
            configuration = folder.configurations[name + ending]
            oracle = configuration.source.oracle
            max_lag = configuration.settings.context - 2
            estimates = excess_by_shape(oracle.process, DEPTH_CASES[name].shapes, max_lag)
            parts = [linear_part(empirical.load_model(run.path), oracle, SEQUENCES) for run in runs]
            row(name, *(f"{part:.1e} ({estimate:.1e})" for part, estimate in zip(parts, estimates, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(RunFolder(parser.parse_args().folder))
