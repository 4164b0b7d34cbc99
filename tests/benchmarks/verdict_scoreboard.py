"""The verdicts on nine processes at the default settings, and whether two disjoint sets of seeds agree.

python tests/benchmarks/verdict_scoreboard.py FOLDER [--survey FOLDER] > tests/benchmarks/verdict_scoreboard.csv

It trains six seeds of each process, in a run folder of its own under FOLDER, and reuses what is there. With
--survey it also compares seeds 0 and 1 with seeds 2 and 3 on that study's 24 processes.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import empirical
import spectral
from empirical._experiment.assessment import assess
from empirical._experiment.studies import TABLE_1
from empirical._runs.folder import RunFolder

WEATHER = spectral.Process([[["0.16", "0.24"], ["0.56", "0.09"]], [["0.04", "0.56"], ["0.14", "0.21"]]])
PROCESSES = {name: list(spectrum) for name, spectrum in TABLE_1.items()} | {
    "weather": WEATHER,
    "noisy_cycle": "noisy_cycle",
    "zero_one_random": "zero_one_random",
    "mixed": ["mess3(zeta=0.7)", "even_ones"],
}


def of_seeds(validation, seeds):
    """The validation that some of the seeds give by themselves, in their first training."""
    folder = RunFolder(validation.folder)
    members = [m for m in folder.finished() if m.configuration.name == validation.name and m.seed in seeds]
    return assess(
        folder, members, replace(validation.prediction, expected=validation.h_predicted), validation.tolerance
    )


def row(name, validation):
    default = of_seeds(validation, range(5))
    (predicted,) = [gain for gain in default.gains if gain.claim == "pays"]
    later = max((gain for gain in default.gains if gain.claim == "idle"), key=lambda gain: gain.high or 0)
    halves = [of_seeds(validation, seeds).verdict for seeds in (range(3), range(3, 6))]
    return [
        name,
        default.h_predicted,
        f"{predicted.predicted:.1e}",
        interval(predicted),
        interval(later),
        default.verdict,
        *halves,
    ]


def interval(gain):
    return None if gain.low is None else f"{gain.gain:.1e} ± {gain.high - gain.gain:.1e}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--survey", type=Path)
    args = parser.parse_args()
    root, rows = args.folder, []
    for name, process in PROCESSES.items():
        if name == "distinct-magnitude":
            rows.append(row(f"{name}, --expect 1", empirical.validate(process, seeds=6, expect=1, out=root / name)))
        rows.append(row(name, empirical.validate(process, seeds=6, out=root / name)))
    columns = ["process", "heads", "predicted", "gain", "highest later gain", "verdict", "seeds 0 to 2", "seeds 3 to 5"]
    print(spectral.Table("", columns, rows).to_csv())

    if args.survey:
        pairs = Counter(
            " and ".join(sorted(of_seeds(validation, seeds).verdict for seeds in (range(2), range(2, 4))))
            for validation in empirical.run_study("survey", seeds=4, out=args.survey)
        )
        print(spectral.Table("", ["The two halves of the survey", "Cases"], pairs.items(), left=1), file=sys.stderr)
