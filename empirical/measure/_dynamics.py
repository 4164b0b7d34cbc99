"""How each factor's loss and each head's writes develop in training (Figures 3 and 11)."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from empirical._model.first_layer import FirstLayer
from empirical._model.interface import OwnModel
from empirical._model.transformer import Transformer
from empirical._runs.model_files import TrainedModel
from empirical.measure._figures import MAX_NAMED_HEADS, factor_colour, panels
from empirical.measure._measurement import Measured, Measurement, Subject, nudge, one_layer, oracle
from empirical.measure._one_layer import OneLayer, centred
from empirical.measure._regression import to_numpy
from empirical.measure._results import Plotted, factor_columns, table_of
from empirical.measure._subspaces import principal_subspaces
from spectral import InputError
from spectral._support import Block, Document, Floats, Picture, Section, counted, user_path

_SEQUENCES = 128


@dataclass(frozen=True, repr=False)
class TrainingDynamics(Plotted):
    """The course of training of one or more seeds."""

    steps: list[int]
    """The steps of training at which the weights were kept."""
    factor_kl: Floats
    """(models, steps, factors): the KL of each factor's own tokens."""
    energy: Floats
    """(models, steps, heads, factors): the variance that a head writes into a factor's final subspace.

    It is a share of what all heads write into that factor at the end, so the last step sums to 1 over heads.
    """
    head_order: list[list[int]]
    """For each model, which of its heads stands at each place of `energy`."""

    def _blocks(self) -> list[Block]:
        title = f"Each factor's KL in training, averaged over {counted(len(self.energy), 'seed')}"
        return [table_of(title, {"step": self.steps, **factor_columns(self.factor_kl.mean(0))})]

    def _draw(self, axes: Axes) -> None:
        curves = {f"factor {n + 1}": (kl.T, factor_colour(n)) for n, kl in enumerate(self.factor_kl.T)}
        _draw_course(axes, self.steps, curves)
        axes.set(ylabel="KL to Bayes", yscale="log")


def _draw_course(axes: Axes, steps: list[int], curves: dict[str, tuple[Floats, str]]) -> None:
    """Draw the mean and the range over seeds of each named curve, which is an array (seeds, steps) with a colour."""
    for label, (values, colour) in curves.items():
        axes.plot(steps, values.mean(0), ".-", color=colour, label=label)
        axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.2, linewidth=0)
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(steps[1])), linscale=0.3)
    axes.set(xlabel="step", xlim=(0, steps[-1]))
    axes.legend(fontsize=8)


def training_dynamics(paths: Iterable[str | os.PathLike[str]]) -> TrainingDynamics:
    """Return the course of training, from `paths` in a run's `models` folder that differ in their seed alone.

    Heads are aligned across seeds: the first model's by their final share of the first factor, and each other
    model's by the matching whose final shares come closest to those.
    """
    listed = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    files = [TrainedModel.read(user_path(path)) for path in listed]
    if len({(str(file.record["configuration"]), file.model.architecture) for file in files}) != 1:
        raise InputError("training dynamics need one or more models of one configuration and head count")
    if any(point["kl"] is None for file in files for point in file.record["curve"]):
        raise InputError("a model that diverged has no training dynamics")
    energies = [_energy(file) for file in files]
    first_final = energies[0][-1]
    reference = first_final[np.argsort(-first_final[:, 0])]
    orders = [linear_sum_assignment(cdist(reference, energy[-1], "sqeuclidean"))[1].tolist() for energy in energies]
    return TrainingDynamics(
        steps=list(files[0].snapshots),
        factor_kl=np.array([[point["factor_kl"] for point in file.record["curve"]] for file in files]),
        energy=np.array([energy[:, order] for energy, order in zip(energies, orders, strict=True)]),
        head_order=orders,
    )


def _energy(file: TrainedModel) -> Floats:
    """Return (steps, heads, factors): what each head writes into each factor, as a share of all heads' final writes."""
    if not (known := file.configuration.source.oracle):
        raise InputError("training dynamics need a model that was trained on a process")
    subject = OneLayer.of(file.model, known.process)
    bases, _ = principal_subspaces(subject)
    tokens = subject.scoring.tokens[:_SEQUENCES]
    energy = []
    for snapshot in file.snapshots.values():
        model = OwnModel(Transformer(file.model.architecture, dict(file.model.weights) | snapshot)).transformer
        mixed = to_numpy(centred(FirstLayer(model).pattern(tokens) @ model.values(tokens)))
        into_factors = [to_numpy(model.weights["W_O"]) @ basis for basis in bases]
        by_factor = [((mixed @ into) ** 2).sum((0, 2, 3)) for into in into_factors]
        energy.append(np.stack(by_factor, 1))
    totals = energy[-1].sum(0)
    return np.array(energy) / np.where(totals > 0, totals, 1)


def _our_run(subject: Subject) -> str:
    """The need of a model file of one of our runs."""
    return "" if subject.is_own_source else "it needs a model file of one of our runs, on its own process"


def _take(subject: Subject) -> TrainingDynamics:
    assert subject.opened.path
    return training_dynamics([subject.opened.path, *subject.other_seeds])


def _describe(dynamics: TrainingDynamics, found: Measured) -> Document:
    picture = Picture(
        "dynamics",
        lambda: _figure(dynamics),
        caption="Each factor's loss in training, and the variance that each head writes for it, as a share of what all "
        f"write at the end. Lines are means and bands are ranges, over {counted(len(dynamics.energy), 'seed')}. Heads "
        "are matched across seeds by their final shares, and so are lettered.",
        look_for="Whether the loss has levelled off, which factor is learnt first, and whether the bands are narrow, "
        "which means that the seeds divide the writing alike.",
        source="Figures 3 and 11",
    )
    return Document([], details=[Section("The course of training", [picture, nudge(found)])])


def _figure(dynamics: TrainingDynamics) -> Figure:
    """Draw each factor's KL and each head's write energy against the step."""
    heads, factors = dynamics.energy.shape[2:]
    figure, ((losses, *by_factor),) = panels(1, 1 + factors, 3.8, 3.2)
    dynamics.plot(losses)
    # A legend skips a label that starts with an underscore.
    labels = [f"head {chr(ord('A') + h)}" if h < MAX_NAMED_HEADS else f"_{h}" for h in range(heads)]
    for n, axes in enumerate(by_factor):
        curves = {label: (dynamics.energy[:, :, h, n], f"C{h}") for h, label in enumerate(labels)}
        _draw_course(axes, dynamics.steps, curves)
        axes.set(ylabel=f"variance written for factor {n + 1}", ylim=(0, None))
    return figure


DYNAMICS = Measurement("dynamics", [oracle, one_layer, _our_run], _take, {"dynamics": ""}, _describe)
