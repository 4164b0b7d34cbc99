"""How each factor's loss and each head's writes develop in training (Figures 3 and 11)."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import linear_sum_assignment

from empirical._model.first_layer import FirstLayer
from empirical._model.interface import OwnModel
from empirical._model.transformer import Transformer
from empirical._runs.model_files import TrainedModel
from empirical.measure._axes import factor_colour
from empirical.measure._data import OneLayer, centred
from empirical.measure._results import Plotted, to_numpy
from empirical.measure._subspaces import principal_subspaces
from spectral import InputError
from spectral._support import Block, Column, Floats, Table, counted, user_path

_SEQUENCES = 128


@dataclass(frozen=True, repr=False)
class TrainingDynamics(Plotted):
    """The course of training of one or more seeds."""

    steps: list[int]
    """The steps of training at which the weights were kept."""
    factor_kl: Floats
    """(models, steps, factors)"""
    energy: Floats
    """(models, steps, heads, factors): the variance that a head writes into a factor's final subspace.

    It is a share of what all heads write into that factor at the end, so the last step sums to 1 over heads.
    """
    head_order: list[list[int]]
    """For each model, which of its heads stands at each place of `energy`."""

    def _display(self) -> list[Block]:
        means = self.factor_kl.mean(0)
        columns: list[Column | str] = ["step", *(Column(f"factor {n + 1}", ".1e") for n in range(means.shape[1]))]
        rows = [[step, *kl] for step, kl in zip(self.steps, means, strict=True)]
        return [
            Table(f"Each factor's KL in training, averaged over {counted(len(self.energy), 'seed')}", columns, rows)
        ]

    def _draw(self, axes: Axes) -> None:
        curves = {
            f"factor {n + 1}": (self.factor_kl[..., n], factor_colour(n)) for n in range(self.factor_kl.shape[-1])
        }
        draw_course(axes, self.steps, curves)
        axes.set(ylabel="KL to Bayes", yscale="log")


def draw_course(axes: Axes, steps: list[int], curves: dict[str, tuple[Floats, str]]) -> None:
    """Draw the mean and the range over seeds of each named curve, which is an array (seeds, steps) with a colour."""
    for label, (values, colour) in curves.items():
        axes.plot(steps, values.mean(0), ".-", color=colour, label=label)
        axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.2, linewidth=0)
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(steps[1])), linscale=0.3)
    axes.set(xlabel="step", xlim=(0, steps[-1]))
    axes.legend(fontsize=8)


def training_dynamics(paths: Iterable[str | os.PathLike[str]]) -> TrainingDynamics:
    """Measure the course of training, from model files of one configuration and head count.

    Heads are aligned across seeds: the first model's by their final share of the first factor, and each other
    model's by the matching whose final shares come closest to those.

    Args:
        paths: Files in the `models` folder of a run, of one-layer models that differ in their seed alone.

    Returns:
        Each factor's KL and each head's write energy, at the steps that the files recorded.

    Raises:
        InputError: If there is no file, the models differ in more than their seed, or one diverged.

    >>> dynamics = training_dynamics(["tests/data/stored/format-1/run/models/model-h1-s0.safetensors"])
    >>> dynamics.energy[0, -1].sum(0).round(6).tolist()  # At the end, each factor's shares sum to 1.
    [1.0, 1.0]
    """
    files = [TrainedModel.read(user_path(path)) for path in paths]
    if len({(str(file.record["configuration"]), file.model.architecture) for file in files}) != 1:
        raise InputError("training dynamics need one or more models of one configuration and head count")
    if any(point["kl"] is None for file in files for point in file.record["curve"]):
        raise InputError("a model that diverged has no training dynamics")
    energies = [_energy(file) for file in files]
    first_final = energies[0][-1]
    reference = first_final[np.argsort(-first_final[:, 0])]
    orders = [_matching(reference, energy[-1]) for energy in energies]
    return TrainingDynamics(
        steps=list(files[0].snapshots),
        factor_kl=np.array([[point["factor_kl"] for point in file.record["curve"]] for file in files]),
        energy=np.array([energy[:, order] for energy, order in zip(energies, orders, strict=True)]),
        head_order=orders,
    )


def _energy(file: TrainedModel) -> Floats:
    """Return (steps, heads, factors): what each head writes into each factor, as a share of all heads' final writes."""
    subject = OneLayer.of(file.model, file.configuration.process)
    bases, _ = principal_subspaces(subject)
    tokens = subject.scoring.tokens[:_SEQUENCES]
    energy = []
    for snapshot in file.snapshots.values():
        model = OwnModel(Transformer(file.model.architecture, dict(file.model.weights) | snapshot)).transformer
        mixed = to_numpy(centred(FirstLayer(model).pattern(tokens) @ model.values(tokens)))
        into_factors = [to_numpy(model.weights["W_O"]) @ basis for basis in bases]
        energy.append(np.stack([((mixed @ into) ** 2).sum((0, 2, 3)) for into in into_factors], 1))
    totals = energy[-1].sum(0)
    return np.array(energy) / np.where(totals > 0, totals, 1)


def _matching(reference: Floats, shares: Floats) -> list[int]:
    """Return the order of the heads in which their shares, (heads, factors), come closest to the reference."""
    distances = ((reference[:, None] - shares) ** 2).sum(-1)
    return linear_sum_assignment(distances)[1].tolist()
