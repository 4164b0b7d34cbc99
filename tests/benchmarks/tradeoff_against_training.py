"""The predicted drop in KL from H_min - 1 to H_min heads, beside that of trained models (best of 3 seeds).

Run: python tests/benchmarks/tradeoff_against_training.py FOLDER. It trains 216 models, and resumes.
The configurations were chosen by their predicted drop alone, before any was trained. No method was developed on them.
"""

import sys
from pathlib import Path

import conic
from empirical import Settings
from empirical._progress import ProgressLine
from empirical._settings import Configuration
from empirical._validate import validate_all
from spectral import FactoredProcess, mess3, noisy_cycle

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
            validations = validate_all(chosen, [heads - 1, heads], 3, None, out, None, ProgressLine())
            for name, validation in zip(names, validations, strict=True):
                fewer, enough = validation.head_counts
                drops[name, kind] = fewer.best - enough.best
    return drops


def predicted_drop(curve):
    return curve.budgets[curve.h_min - 1].excess_kl - curve.budgets[curve.h_min].excess_kl


def main(folder):
    curves = {name: conic.tradeoff(factors) for name, factors in PROCESSES.items()}
    assert min(map(predicted_drop, curves.values())) > 3e-5
    drops = trained_drops(folder, {name: curve.h_min for name, curve in curves.items()})
    print(f"| Process | H_min | Predicted | {' | '.join(MODELS)} |\n|---|{'---:|' * 5}")
    for name, curve in curves.items():
        cells = [f"{drops[name, kind]:.2e} ({drops[name, kind] / predicted_drop(curve):.2f}x)" for kind in MODELS]
        print(f"| {name} | {curve.h_min} | {predicted_drop(curve):.2e} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1])
