"""The table of docs/reproduction.md that sets the preset `fast` beside the paper's own training.

python tests/benchmarks/claims.py runs/claims

It trains what the folder lacks, which under `paper` takes hours, and resumes if stopped. With --no-training it measures
the models that are there. Each cell is the mean over seeds, with their lowest and highest.
"""

import argparse
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from empirical import Settings, measure
from empirical._configuration.configuration import Configuration
from empirical._experiment.procedure import validate_all
from empirical._experiment.sweeps import Sweep
from empirical._runs.model_files import TrainedModel
from spectral._shared import read_factors

RECIPES = {"fast": "`fast`", "no-nudge": "`fast` with no nudge", "paper": "`paper`"}


class Case(NamedTuple):
    zeta: tuple[str, str]
    heads: int
    settings: dict = {}  # noqa: RUF012


CASES = {
    "distinct-positive": Case(("0.7", "0.4"), 2),
    "same-magnitude": Case(("0.5", "-0.5"), 2),
    "same-magnitude-default": Case(("0.5", "-0.5"), 2, {"init": "default"}),
    "one-hot": Case(("0.5", "-0.5"), 2, {"one_hot": True}),
    "distinct-magnitude": Case(("0.7", "-0.5"), 2),
    "three-heads": Case(("0.7", "-0.5"), 3),
    "six-heads": Case(("0.7", "-0.5"), 6),
    "negative-small": Case(("-0.5", "-0.5"), 2),
    "negative-default": Case(("-0.5", "-0.5"), 2, {"init": "default"}),
}


class Measured:
    """One model file, with each measurement taken when it is first needed."""

    def __init__(self, path):
        self.path, file = path, TrainedModel.read(path)
        self.kl, self.subject = file.record["kl"], (file.model, file.configuration.source.oracle.process)

    @cached_property
    def attention(self):
        return measure.effective_attention(*self.subject)

    @cached_property
    def raw(self):
        return measure.raw_attention(*self.subject)

    @cached_property
    def subspaces(self):
        return measure.factor_subspaces(*self.subject)

    @cached_property
    def writes(self):
        return measure.ov_writes(*self.subject, self.subspaces)

    @cached_property
    def last_lags(self):
        return measure.lag_ablation(*self.subject).last_relevant

    @cached_property
    def energy(self):
        """(steps, heads, factors), with the head that ends with most of the second factor last."""
        energy = measure.training_dynamics([self.path]).energy[0]
        return energy[:, np.argsort(energy[-1, :, 1])]

    def leakage(self, snapshot):
        """The share of the first factor that the second factor's head writes. Snapshot 1 is at 1% of the steps."""
        return self.energy[snapshot, 1, 0] / self.energy[snapshot, :, 0].sum()

    def diagonal(self):
        """The attention at lag 0 of the head that serves the even lags."""
        profiles = self.raw.profiles
        return profiles[np.argmax(profiles[:, 2] - profiles[:, 1]), 0]


def best_head(factor, plain_decay=True):
    """The R2 of the head whose own pattern fits a factor best."""
    return lambda m: np.nanmax((m.raw.r2_all_lags if plain_decay else m.raw.r2)[:, factor])


def collaboration(m):
    return measure.coupling(m.attention).collaboration


def effective_heads(m):
    return measure.coupling(m.attention).mean_effective_heads


def geometry(m):
    """The R2 of the first factor's beliefs, as read from the head that holds them best."""
    return max(g.r2[0] for g in measure.belief_geometry(*m.subject) if g.source.startswith("L0H"))


def variance(m):
    return m.subspaces.explained_together


SAME_MAGNITUDE, BY_HEADS = ["same-magnitude", "one-hot"], ["distinct-magnitude", "three-heads", "six-heads"]
BY_INIT = ["same-magnitude", "same-magnitude-default", "negative-small", "negative-default"]
POSITIVE = ["distinct-positive"]
FIGURES = [
    ("KL, in 1e-5 nats", list(CASES), lambda m: 1e5 * m.kl),
    ("R² of alpha, for the worse factor", BY_INIT, lambda m: m.attention.r2().min()),
    ("Variance in the subspaces", [*POSITIVE, "same-magnitude", "distinct-magnitude"], variance),
    ("OV's writes inside them, by weights", POSITIVE, lambda m: 1 - m.writes.from_weights[:, -1].mean()),
    ("OV's writes inside them, on sequences", POSITIVE, lambda m: 1 - m.writes.realised[:, -1].mean()),
    ("Leakage after 1% of the steps", POSITIVE, lambda m: m.leakage(1)),
    ("Leakage at the end", POSITIVE, lambda m: m.leakage(-1)),
    ("Best head's R² for the first factor's decay", [*POSITIVE, "same-magnitude", *BY_HEADS[:2]], best_head(0)),
    ("Best head's R² for the second factor's decay", POSITIVE, best_head(1)),
    ("The same, if it may use odd or even lags alone", BY_HEADS[:2], best_head(1, plain_decay=False)),
    ("Best head's R² for the first factor's beliefs", POSITIVE, geometry),
    ("Last lag that matters for the first factor", POSITIVE, lambda m: m.last_lags[0]),
    ("Last lag that matters for the second", POSITIVE, lambda m: m.last_lags[1]),
    ("Collaboration", BY_HEADS, collaboration),
    ("Effective heads", BY_HEADS, effective_heads),
    ("Diagonal attention", SAME_MAGNITUDE, Measured.diagonal),
    ("The skip connection's share of lag 0", SAME_MAGNITUDE, lambda m: m.attention.skip.mean()),
]


def describe(case):
    settings = "".join({"one_hot": ", one-hot", "init": ", default init"}[key] for key in case.settings)
    return f"({', '.join(case.zeta)}), {case.heads} heads{settings}"


def train(recipe, case, folder, seeds):
    settings = Settings(preset="paper" if recipe == "paper" else "fast", **case.settings)
    configuration = Configuration.of("model", read_factors(case.zeta), settings)
    if recipe == "no-nudge":
        configuration = replace(configuration, recipe=replace(configuration.recipe, nudge=0))
    validate_all({configuration: Sweep.read(seeds=seeds, heads=[case.heads])}, folder)


def cell(values):
    if not values:
        return "not run"
    digits = 0 if np.mean(values) >= 10 or all(isinstance(value, int) for value in values) else 2
    mean, lowest, highest = (f"{summary(values):.{digits}f}" for summary in (np.mean, min, max))
    return mean if lowest == highest else f"{mean} ({lowest} to {highest})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-training", action="store_true")
    arguments = parser.parse_args()

    models = {}
    for recipe in arguments.recipes:
        for name, case in CASES.items():
            folder = arguments.folder / recipe / name
            if not arguments.no_training:
                train(recipe, case, folder, arguments.seeds)
            models[recipe, name] = [Measured(path) for path in sorted(folder.glob("models/*.safetensors"))]

    print("| Figure | Models |", " | ".join(RECIPES[recipe] for recipe in arguments.recipes), "|")
    print("|---|---|" + "---:|" * len(arguments.recipes))
    for title, names, figure in FIGURES:
        for name in names:
            cells = [cell([figure(model) for model in models[recipe, name]]) for recipe in arguments.recipes]
            print(f"| {title if name == names[0] else ''} | {describe(CASES[name])} |", " | ".join(cells), "|")
