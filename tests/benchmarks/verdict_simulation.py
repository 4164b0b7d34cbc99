"""How often the verdict is right, on simulated losses whose true gains are known.

python tests/benchmarks/verdict_simulation.py runs/verdict runs/survey > tests/benchmarks/verdict_simulation.csv

Each folder holds runs of `empirical-validate`. Their models give the level of the losses and their spread over seeds.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import spectral
from empirical import Settings
from empirical._experiment.gains import Losses, measure_gains
from empirical._experiment.prediction import Prediction
from empirical._experiment.seeds import flag_stalls, seeds_that_count
from empirical._experiment.sweeps import DEFAULT_TOLERANCE as TOLERANCE
from empirical._experiment.verdict import Evidence, judge
from empirical._runs.folder import Run

LOSSES = spectral.predictor_losses(spectral.mess3(zeta="0.7"))

# The true gains as multiples of the tolerance: the range of those that are idle, and of those that pay.
CLEAR = (0.01, 1 / 3), (3, 100)
CLOSE = (1 / 3, 1), (1, 3)


def real_sweeps(folder):
    """Each trained configuration's settings, and for each head count the KLs of the seeds that did not diverge."""
    sweeps = []
    for path in sorted(folder.rglob("result.json")):
        for result in json.loads(path.read_bytes())["configurations"]:
            losses = {}
            for run in result["runs"]:
                if not run["diverged"]:
                    losses.setdefault(run["heads"], []).append(run["kl"])
            sweeps.append((Settings(**result["settings"]), list(losses.values())))
    return sweeps


def true_gains(random, ranges):
    """A prediction, the true verdict on it, and the true gain of each head up to two beyond it."""
    predicted = int(random.integers(1, 5))
    pays = [heads <= predicted for heads in range(1, predicted + 3)]
    truth = random.choice(["confirmed", "refuted"])
    if truth == "refuted":  # The predicted head is idle, or one of the later ones pays.
        wrong = random.integers(predicted - 1, predicted + 2)
        pays[wrong] = not pays[wrong]
    gains = [TOLERANCE * np.exp(random.uniform(*np.log(ranges[int(paying)]))) for paying in pays]
    return predicted, truth, gains


class Noise(NamedTuple):
    """How the seeds of one real sweep vary."""

    settings: Settings
    levels: np.ndarray
    """The mean KL of each head count's healthy seeds, from the lowest up."""
    spreads: np.ndarray
    """The standard deviation of their logarithms."""
    stall_chance: float

    @classmethod
    def of(cls, settings, kls):
        healthy = list(losses_that_count(kls, settings).values())
        by_level = sorted((np.mean(row), np.std(np.log(row), ddof=1)) for row in healthy if len(row) > 1)
        return cls(settings, *np.transpose(by_level), 1 - sum(map(len, healthy)) / sum(map(len, kls)))


def losses_that_count(kls, settings):
    """The seeds that the rule keeps, of KLs that have a row for each head count from 1 on."""
    runs = [
        Run(heads, seed, float(kl), None, Path(), shape=(heads,), loss=float(kl))
        for heads, row in enumerate(kls, start=1)
        for seed, kl in enumerate(row)
    ]
    counting = seeds_that_count(flag_stalls(runs, settings, TOLERANCE, no_heads=0))
    return {shape: [run.kl for run in kept] for shape, kept in counting.items()}


def simulated_verdict(random, noise, predicted, gains, seeds):
    """The verdict on log-normal losses that end as low as the real ones. A seed that stalls has a head fewer."""
    means = noise.levels[0] + np.append(np.cumsum(gains[::-1])[::-1], 0)  # From no heads on.
    kls = []
    for heads in range(1, len(means)):
        centres = means[heads - (random.random(seeds) < noise.stall_chance)]
        spreads = np.interp(np.log(centres), np.log(noise.levels), noise.spreads)
        kls.append(centres * np.exp(random.normal(-(spreads**2) / 2, spreads)))

    losses = losses_that_count(kls, noise.settings)
    # Every predicted head is priced high enough for an idle one to refute, and every model counts as converged.
    # The count is tested as a user's own, since a longer training would only draw the same losses again.
    prediction = Prediction(predicted, 8, predicted, LOSSES, tuple(1e-3 * np.arange(predicted, -1, -1)))
    measured = measure_gains(Losses(float(means[0]), losses), prediction, TOLERANCE)
    return judge(Evidence(measured, prediction, TOLERANCE, lowest=0, no_heads=float(means[0]))).verdict


def shares(sweeps, ranges, seeds, cases):
    """The shares of cases in which the verdict is right, wrong and unresolved."""
    random, counts = np.random.default_rng(0), Counter()
    noises = [Noise.of(*sweep) for sweep in sweeps]
    for case in range(cases):
        predicted, truth, gains = true_gains(random, ranges)
        verdict = simulated_verdict(random, noises[case % len(noises)], predicted, gains, seeds)
        counts["right" if verdict == truth else "unresolved" if verdict == "unresolved" else "wrong"] += 1
    return {outcome: counts[outcome] / cases for outcome in ("right", "wrong", "unresolved")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cases", type=int, default=1080)
    args = parser.parse_args()
    kinds = {}
    for folder in args.folders:
        for settings, real in real_sweeps(folder):
            kinds.setdefault(f"{folder.name} {'lag-only' if settings.lag_only else 'full'}", []).append(
                (settings, real)
            )
    rows = []
    for kind, sweeps in kinds.items():
        for seeds in (5, 3):
            found = [shares(sweeps, ranges, seeds, args.cases) for ranges in (CLEAR, CLOSE)]
            rows.append([kind, seeds, *(text for s in found for text in (f"{s['right']:.0%}", f"{s['wrong']:.1%}"))])
    columns = ["spread of", "seeds", "clear: right", "clear: wrong", "close: right", "close: wrong"]
    print(spectral.Table("", columns, rows).to_csv())
