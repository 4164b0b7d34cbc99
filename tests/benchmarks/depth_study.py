"""Each shape's best loss in the study `depth`, from its run folder, as depth_study.csv has them.

empirical-validate --study depth --seeds 3 --out FOLDER
python tests/benchmarks/depth_study.py FOLDER > tests/benchmarks/depth_study.csv
"""

import argparse
from pathlib import Path

import empirical
from conic._surface import excess_by_shape
from empirical._experiment.references import linear_part
from empirical._experiment.studies import DEPTH_CASES, KINDS_OF_MODEL
from empirical._runs.folder import RunFolder
from spectral import Table

SEQUENCES = 20_000
ROLES = ["predicted", "one fewer", "as many in one layer", "plateau"]


def rows(folder, name, ending):
    """The best seed of each of a case's four shapes. Lag-only ones also get their linear part and its estimate."""
    configuration, shapes = folder.configurations[name + ending], DEPTH_CASES[name].shapes
    oracle, settings = configuration.source.oracle, configuration.settings
    runs = [folder.run(member) for member in folder.finished() if member.configuration == configuration]
    estimates = excess_by_shape(oracle.process, shapes, settings.context - 2)
    for role, shape, estimate in zip(ROLES, shapes, estimates, strict=True):
        best = min((run for run in runs if run.shape == shape), key=lambda run: run.kl)
        linear = [None, None]
        if settings.lag_only:
            part = linear_part(empirical.load_model(best.path), oracle, SEQUENCES)
            linear = [f"{part:.1e}", f"{estimate:.1e}" if estimate > 1e-10 else None]
        yield [name, ending.removeprefix("-"), role, f"{best.kl:.2e}", *linear]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = RunFolder(parser.parse_args().folder)
    cells = [row for ending in KINDS_OF_MODEL for name in DEPTH_CASES for row in rows(folder, name, ending)]
    print(Table("", ["case", "models", "shape", "best_kl", "linear_part", "estimate"], cells).to_csv())
