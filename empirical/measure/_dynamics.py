"""How each factor's loss and each head's writes develop in training (Figures 3 and 11)."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from empirical._model.transformer import Transformer
from empirical._runs.model_files import TrainedModel
from empirical.measure import _data
from empirical.measure._subspaces import factor_subspaces
from spectral import InputError
from spectral._support import Floats, user_path

_SEQUENCES = 128


@dataclass(frozen=True)
class TrainingDynamics:
    steps: list[int]
    factor_kl: Floats
    """(models, steps, factors)"""
    energy: Floats
    """(models, steps, heads, factors): the variance that a head writes into a factor's final subspace.

    It is a share of what all heads write into that factor at the end, so the last step sums to 1 over heads.
    """
    head_order: list[list[int]]
    """For each model, which of its heads stands at each place of `energy`."""


def training_dynamics(paths: Iterable[str | os.PathLike[str]]) -> TrainingDynamics:
    """The course of training, from model files of one configuration and head count.

    Heads are aligned across seeds: the first model's by their final share of the first factor, and each other
    model's by the matching whose final shares come closest to those.
    """
    files = [TrainedModel.read(user_path(path)) for path in paths]
    if len({(str(file.record["configuration"]), file.model.architecture) for file in files}) != 1:
        raise InputError("training dynamics need one or more models of one configuration and head count")
    if any(point["kl"] is None for file in files for point in file.record["curve"]):
        raise InputError("a model that diverged has no training dynamics")
    energies = [_energy(file) for file in files]
    reference = energies[0][-1][np.argsort(-energies[0][-1, :, 0])]
    orders = [linear_sum_assignment(((reference[:, None] - e[-1]) ** 2).sum(-1))[1].tolist() for e in energies]
    return TrainingDynamics(
        steps=list(files[0].snapshots),
        factor_kl=np.array([[point["factor_kl"] for point in file.record["curve"]] for file in files]),
        energy=np.array([energy[:, order] for energy, order in zip(energies, orders, strict=True)]),
        head_order=orders,
    )


@torch.no_grad()
def _energy(file: TrainedModel) -> Floats:
    final, process = file.model, file.configuration.process
    bases, tokens = factor_subspaces(final, process).bases, _data.fit_and_test(final, process)[1][:_SEQUENCES]
    energy = []
    for snapshot in file.snapshots.values():
        model = Transformer(final.architecture, dict(final.weights) | {k: w.float() for k, w in snapshot.items()})
        outputs = _data.to_numpy(_data.centred(_data.head_outputs(model, tokens)))
        energy.append(np.stack([((outputs @ basis) ** 2).sum((0, 2, 3)) for basis in bases], 1))
    totals = energy[-1].sum(0)
    return np.array(energy) / np.where(totals > 0, totals, 1)
