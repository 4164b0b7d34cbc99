"""The figures behind "Against the paper" in docs/analysis.md, which set the preset `fast` beside the paper's training.

python tests/benchmarks/claims.py runs/claims

It trains what the folder lacks, and resumes if stopped. Three seeds of one case under `paper` take from half an hour to
over an hour on one core. With --no-training it measures the models that are there. It then rewrites the rows of
claims.csv for which it has models, each with the mean over seeds, the lowest and the highest.
"""

import argparse
import csv
import itertools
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

RECIPES = ("fast", "no-nudge", "paper")
TABLE = Path(__file__).with_suffix(".csv")
MASKINGS = {
    "": {},
    ", rows renormalised": {"renormalise": True},
    ", BOS masked too": {"mask_bos": True},
    ", BOS masked too and rows renormalised": {"renormalise": True, "mask_bos": True},
}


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
        return {name: measure.lag_ablation(*self.subject, **way).last_relevant for name, way in MASKINGS.items()}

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
    *(
        (f"Last lag that matters for factor {n + 1}{way}", POSITIVE, lambda m, way=way, n=n: m.last_lags[way][n])
        for way in MASKINGS
        for n in range(2)
    ),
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-training", action="store_true")
    arguments = parser.parse_args()

    models = {}
    for recipe in arguments.recipes:
        for name in arguments.cases:
            folder = arguments.folder / recipe / name
            if not arguments.no_training:
                train(recipe, CASES[name], folder, arguments.seeds)
            models[recipe, name] = [Measured(path) for path in sorted(folder.glob("models/*.safetensors"))]

    header, *rows = csv.reader(TABLE.read_text("utf-8").splitlines())
    stored, table = {tuple(row[:3]): row for row in rows}, [header]
    for title, names, figure in FIGURES:
        for name, recipe in itertools.product(names, RECIPES):
            key = (title, describe(CASES[name]), recipe)
            if values := [figure(model) for model in models.get((recipe, name), [])]:
                summaries = [f"{summary(values):.3g}" for summary in (np.mean, min, max)]
                table.append([*key, len(values), *summaries, ""])
            elif key in stored:
                table.append(stored[key])
    with TABLE.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(table)
