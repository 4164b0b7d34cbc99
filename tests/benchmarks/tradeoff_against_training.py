"""The predicted drop in KL from H_min - 1 to H_min heads, beside that of trained models (best of 3 seeds).

Run: python tests/benchmarks/tradeoff_against_training.py FOLDER. It trains 216 models, and resumes.
The configurations were chosen by their predicted drop alone, before any was trained. No method was developed on them.
It writes each process's gains, in nats a token, to the CSV beside it. Three of those miss:

- lag_only, (-0.45): the two-head models have not converged, so this figure varies between machines. With 3,600 steps
  and 2 seeds it is 0.93 times the estimate.
- lag_only, (0.8, 0.3): these models are far from linear, and reach a third of the best linear predictor's KL. Their
  scores also see both positions, not the lag alone.
- estimate_with_tokens, (-0.4, -0.4): one real head does more than the reduced model allows, a KL of 8.7e-4 against
  2.0e-3 with 3,600 steps and 6 seeds.
"""

import csv
import sys
from pathlib import Path

import conic
from empirical import Settings
from empirical._configuration.configuration import Configuration
from empirical._experiment.procedure import validate_all
from empirical._experiment.sweeps import Sweep
from spectral import FactoredProcess, mess3, noisy_cycle
from spectral._support import showing_progress

SPECTRA = [
    ("0.5", ["0.8", "-0.5"]),
    ("0.55", ["0.6", "-0.45"]),
    ("0.6", ["0.7", "-0.4"]),
    ("0.65", ["0.8", "0.3"]),
    ("0.7", ["0.4", "-0.4"]),
    ("0.7", ["-0.45"]),
    ("0.75", ["0.75", "0.35"]),
    ("0.8", ["0.35", "-0.4"]),
    ("0.8", ["-0.4", "-0.4"]),
    ("0.65", ["0.9", "0.4", "-0.45"]),
]
PROCESSES = {f"({', '.join(zeta)}), q = {q}": [mess3(zeta=z, q=q) for z in zeta] for q, zeta in SPECTRA} | {
    process.name: [process] for process in (noisy_cycle(3, "0.35", "0.6"), noisy_cycle(2, "0.3", "0.7"))
}
MODELS = {
    "lag_only": Settings(attention_only=True, lag_only=True),
    "attention_only": Settings(attention_only=True),
    "full": Settings(),
}
COMPARISONS = [
    ("lag_only", "estimate", 1.5),
    ("attention_only", "estimate", 2),
    ("attention_only", "estimate_with_tokens", 2),
    ("full", "estimate", 2),
]


def trained_drops(folder, h_min):
    drops = {}
    for kind, settings in MODELS.items():
        for heads in sorted(set(h_min.values())):
            names = [name for name in PROCESSES if h_min[name] == heads]
            chosen = [Configuration.of(f"c{n}", FactoredProcess(PROCESSES[x]), settings) for n, x in enumerate(names)]
            out = Path(folder, f"{kind.replace('_', '-')}-{heads}")
            with showing_progress():
                plan = dict.fromkeys(chosen, Sweep.read(seeds=3, heads=[heads - 1, heads]))
                validations = validate_all(plan, out)
            for name, validation in zip(names, validations, strict=True):
                fewer, enough = validation.head_counts
                drops[name, kind] = fewer.best - enough.best
    return drops


def drop(excess, h_min):
    return excess[h_min - 1] - excess[h_min]


def main(folder):
    curves = {name: conic.tradeoff(factors, token_attention=True) for name, factors in PROCESSES.items()}
    drops = trained_drops(folder, {name: curve.h_window for name, curve in curves.items()})
    gains = {
        name: {
            "estimate": drop([budget.excess_kl for budget in curve.budgets], curve.h_window),
            "estimate_with_tokens": drop(curve.token_excess_kl, curve.h_window),
            **{kind: drops[name, kind] for kind in MODELS},
        }
        for name, curve in curves.items()
    }
    with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
        sheet = csv.writer(file, lineterminator="\n")
        sheet.writerow(["process", "heads", "estimate", "estimate_with_tokens", *MODELS])
        for name, row in gains.items():
            sheet.writerow([name, curves[name].h_window, *(f"{gain:.2e}" for gain in row.values())])
    for kind, estimate, factor in COMPARISONS:
        ratios = [row[kind] / (row[estimate] or 1e-30) for row in gains.values()]
        close = sum(1 / factor <= ratio <= factor for ratio in ratios)
        print(
            f"{kind} over {estimate}: {min(ratios):.2f} to {max(ratios):.2f}, {close} of {len(ratios)} within {factor}x"
        )


if __name__ == "__main__":
    main(sys.argv[1])
