"""Judge cases of the study "survey", and put each one's row into survey.csv beside this script.

python tests/benchmarks/survey.py FOLDER [CASE ...] [--longer]

Each case, such as draw-4-full, has a run folder of its own under FOLDER, and trains what that lacks. By default all 48
are judged. `gain` is the predicted head's, `later` the next head's, and `longer` that after three times the steps, with
its 95% interval. With `--longer`, a case whose next head is known to pay at first gets only the longer training.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

from empirical._experiment.procedure import validate_all
from empirical._experiment.studies import study_plan, study_settings
from empirical._experiment.sweeps import Sweep

TABLE = Path(__file__).with_suffix(".csv")


def whole_rule(configuration, sweep, folder):
    (validation,) = validate_all({configuration: sweep}, folder)
    last, spare = validation.gains[-2:]
    cells = {"heads": validation.h_predicted, "predicted": f"{last.predicted:.1e}", "gain": f"{last.gain:.1e}"}
    if spare.first_gain is None:
        return cells | {"later": f"{spare.gain:.1e}", "verdict": validation.verdict}
    return cells | {"later": f"{spare.first_gain:.1e}"} | longer_cells(validation)


def longer_only(configuration, sweep, folder, heads):
    both_counts = replace(sweep, shapes=((heads,), (heads + 1,)), expect=heads)
    (validation,) = validate_all({configuration.longer(): both_counts}, folder.with_name(f"{folder.name}-longer"))
    cells = longer_cells(validation)
    if cells["status"] == "idle" and heads > 1:  # To confirm, it takes the first training's head fewer.
        cells["verdict"] = ""
    return cells


def longer_cells(validation):
    spare = validation.gains[-1]
    gains = {"longer": spare.gain, "low": spare.low, "high": spare.high}
    cells = {name: "" if gain is None else f"{gain:.1e}" for name, gain in gains.items()}
    return cells | {"status": spare.status, "share": f"{validation.share:.5f}", "verdict": validation.verdict}


def read_rows():
    return {row["case"]: row for row in csv.DictReader(TABLE.read_text().splitlines())}


def save(case, cells):
    rows = read_rows()
    rows[case] |= cells
    with TABLE.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[case], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--longer", action="store_true")
    args = parser.parse_args()
    plan = study_plan("survey", study_settings("survey"), None, Sweep(seeds=4))
    cases = {configuration.name: (configuration, sweep) for configuration, sweep in plan.items()}
    for name in args.cases or cases:
        if args.longer:
            save(name, longer_only(*cases[name], args.folder / name, int(read_rows()[name]["heads"])))
        else:
            save(name, whole_rule(*cases[name], args.folder / name))
