"""The tables of docs/reproduction.md for the study `depth`, from its run folder.

empirical-validate --study depth --seeds 3 --out FOLDER
python tests/benchmarks/depth_study.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import empirical
from conic._tradeoff import excess_by_shape
from empirical._configuration.shapes import shape_text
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
    """The best seed of each of a case's four shapes, or None while any is unfinished."""
    runs = [folder.run(member) for member in folder.finished() if member.configuration.name == name]
    best = [min((r for r in runs if r.shape == shape), key=lambda r: r.kl, default=None) for shape in case.shapes]
    return None if None in best else best


def row(*cells):
    print("|", " | ".join(f"{cell:.2e}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def main(folder):
    shapes = ["Predicted", "One fewer", "As many in one layer", "H_min in one layer"]
    for ending in DEPTH_VARIANTS:
        print(f"\nThe best KL{ending}\n")
        row("Case", "Shape", "H_min", *shapes, "Reaches the plateau")
        for name, case in DEPTH_CASES.items():
            if runs := best_runs(folder, name + ending, case):
                reached = "yes" if runs[0].kl <= runs[-1].kl + REACH else "no"
                row(name, shape_text(case.predicted), case.h_min, *(run.kl for run in runs), reached)

    print("\nThe linear part of the lag-only models' KL, with the estimate in brackets\n")
    row("Case", *shapes)
    for name, case in DEPTH_CASES.items():
        if runs := best_runs(folder, f"{name}-lag-only", case):
            configuration = folder.configurations[f"{name}-lag-only"]
            estimates = excess_by_shape(configuration.process, case.shapes, configuration.settings.context - 2)
            parts = [linear_part(empirical.load_model(run.path), configuration.process) for run in runs]
            row(name, *(f"{part:.1e} ({estimate:.1e})" for part, estimate in zip(parts, estimates, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(RunFolder(parser.parse_args().folder))
