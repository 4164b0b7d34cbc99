"""The tables of docs/width-and-depth.md for the study `depth`, from its run folder.

empirical-validate --study depth --seeds 3 --out FOLDER
python tests/benchmarks/depth_study.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import empirical
from conic._tradeoff import excess_by_shape
from empirical._data.divergence import marginals
from empirical._data.sampling import held_out
from empirical._experiment.depth_study import DEPTH_CASES, DEPTH_VARIANTS, REACH
from empirical._runs.folder import RunFolder

SEQUENCES = 20_000


@torch.no_grad()
def linear_part(model, process):
    """The part of a model's KL, to second order, that a linear predictor of each factor's own tokens would remove.

    Heads that depend on lag alone are short of exactly this part, while LayerNorm and MLPs also work on the rest. The
    error is regressed on the earlier tokens in each half of the sequences. The product of the two fits has no bias.
    """
    context = model.architecture.context
    data = held_out(process, context, SEQUENCES)
    predicted = torch.cat([model(tokens)[..., :-1].softmax(-1) for tokens in data.tokens.split(1000)])
    errors = marginals(predicted.double() - data.predictions, process)
    total = 0
    for factor, error, subtokens in zip(
        process.factors, errors, process.split(data.tokens[:, 1:].numpy()), strict=True
    ):
        scaled = error.numpy() / np.sqrt(factor.numeric().marginal)
        codes = np.eye(factor.token_count)[subtokens][..., 1:]
        for position in range(context):
            inputs = np.column_stack([np.ones(SEQUENCES), codes[:, :position].reshape(SEQUENCES, -1)])
            first, second = (inputs @ np.linalg.lstsq(inputs[half::2], scaled[half::2, position])[0] for half in (0, 1))
            total += (first * second).sum(1).mean() / 2
    return total / context


def best_runs(folder, name, case):
    """The best finished seed of each of a case's four shapes, or None if a shape has none."""
    runs = [folder.run(member) for member in folder.finished() if member.configuration.name == name]
    best = [min((r for r in runs if r.shape == shape), key=lambda r: r.kl, default=None) for shape in case.shapes]
    return None if None in best else best


def row(*cells):
    print("|", " | ".join(f"{cell:.2e}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def main(folder):
    shapes = ["Predicted", "One fewer", "As many in one layer", "H_min in one layer"]
    for ending in DEPTH_VARIANTS:
        finished = {
            name: runs for name, case in DEPTH_CASES.items() if (runs := best_runs(folder, name + ending, case))
        }
        print(f"\nThe best KL of the models {ending.removeprefix('-')}\n")
        row("Case", *shapes, "Gap", "Reaches the plateau")
        for name, runs in finished.items():
            gap = runs[0].kl - runs[-1].kl
            row(name, *(run.kl for run in runs), f"{gap:+.1e}", "yes" if gap <= REACH else "no")

        print("\nIts linear part, with the estimate in brackets\n")
        row("Case", *shapes)
        for name, runs in finished.items():
            configuration = folder.configurations[name + ending]
            max_lag = configuration.settings.context - 2
            estimates = excess_by_shape(configuration.process, DEPTH_CASES[name].shapes, max_lag)
            parts = [linear_part(empirical.load_model(run.path), configuration.process) for run in runs]
            row(name, *(f"{part:.1e} ({estimate:.1e})" for part, estimate in zip(parts, estimates, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(RunFolder(parser.parse_args().folder))
