"""Judge cases of the study "survey", and put each one's row into survey.csv beside this script.

python tests/benchmarks/survey.py FOLDER [CASE ...]

Each case, such as draw-4-full, has a run folder of its own under FOLDER, and trains what that lacks. By default all 48
are judged. `later` is the next head's gain in the first training, and `longer` that after three times the steps.
"""

import argparse
import csv
from pathlib import Path

from empirical._experiment.procedure import validate_all
from empirical._experiment.studies import study_plan, study_settings
from empirical._experiment.sweeps import Sweep

TABLE = Path(__file__).with_suffix(".csv")
COLUMNS = ["case", "heads", "predicted", "gain", "later", "longer", "low", "high", "share", "verdict", "reason"]


def row(validation):
    last, spare = validation.gains[-2:]
    gains = [last.predicted, last.gain, spare.gain, None, None, None]
    if spare.first_gain is not None:
        gains[2:] = spare.first_gain, spare.gain, spare.low, spare.high
    cells = [validation.name, validation.h_predicted, *("" if gain is None else f"{gain:.1e}" for gain in gains)]
    return [*cells, f"{validation.share:.5f}", validation.verdict, validation.reason.kind]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*")
    args = parser.parse_args()
    for configuration, sweep in study_plan("survey", study_settings("survey"), None, Sweep(seeds=4)).items():
        if configuration.name in args.cases or not args.cases:
            (validation,) = validate_all({configuration: sweep}, args.folder / configuration.name)
            rows = {cells[0]: cells for cells in csv.reader(TABLE.read_text().splitlines()[1:])}
            rows[validation.name] = row(validation)
            with TABLE.open("w", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows.values()])
