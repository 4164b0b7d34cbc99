"""The predicted drop in KL from H_min - 1 to H_min heads, beside that of trained models (best of 3 seeds).

Run: python tests/benchmarks/tradeoff_against_training.py FOLDER. It trains 216 models, and resumes.
The configurations were chosen by their predicted drop alone, before any was trained. No method was developed on them.
"""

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
    "lag-only": Settings(attention_only=True, lag_only=True),
    "attention-only": Settings(attention_only=True),
    "full": Settings(),
}


def trained_drops(folder, h_min):
    drops = {}
    for kind, settings in MODELS.items():
        for heads in sorted(set(h_min.values())):
            names = [name for name in PROCESSES if h_min[name] == heads]
            chosen = [Configuration.of(f"c{n}", FactoredProcess(PROCESSES[x]), settings) for n, x in enumerate(names)]
            out = Path(folder, f"{kind}-{heads}")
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
    drops = trained_drops(folder, {name: curve.h_min for name, curve in curves.items()})
    print("| Process | H_min | Estimate | Lag-only | With tokens | Attention-only | Full |")
    print(f"|---|{'---:|' * 6}")
    ratios = {"A": [], "A on attention-only": [], "B": []}
    for name, curve in curves.items():
        a, b = (
            drop([budget.excess_kl for budget in curve.budgets], curve.h_min),
            drop(curve.token_excess_kl, curve.h_min),
        )
        assert a > 3e-5
        lag_only, attention_only, full = (drops[name, kind] for kind in MODELS)
        for values, ratio in zip(
            ratios.values(), (lag_only / a, attention_only / a, attention_only / (b or 1e-30)), strict=True
        ):
            values.append(ratio)
        print(
            f"| {name} | {curve.h_min} | {a:.2e} | {lag_only:.2e} ({ratios['A'][-1]:.2f}) | {b:.2e} | "
            f"{attention_only:.2e} ({ratios['A on attention-only'][-1]:.2f}, {ratios['B'][-1]:.2f}) | {full:.2e} |"
        )
    for (name, values), factor in zip(ratios.items(), (1.5, 2, 2), strict=True):
        print(f"{name}: {sum(1 / factor <= ratio <= factor for ratio in values)} of {len(values)} within {factor}x")


if __name__ == "__main__":
    main(sys.argv[1])
