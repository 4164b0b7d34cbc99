"""The whole training, end to end: the default recipe on the CPU, and the trainer on another device."""

import numpy as np
import pytest
import torch

import empirical
from empirical._configuration.configuration import Configuration, Execution, Group, Member
from empirical._runs.model_files import Checkpoint, unpack
from empirical._training.trainer import Finished, train

RANDOM = np.random.default_rng(0)
UNEVEN_ROWS = [RANDOM.random(length) < np.linspace(0.1, 0.9, length) for length in RANDOM.integers(2, 8, 2000)]
"""Their windows have masks and offsets."""


@pytest.mark.slow
def test_the_default_model_converges_and_is_confirmed(no_figures, tmp_path):
    validation = empirical.validate([0.7, -0.5], heads=[1, 2, 3], seeds=3, out=tmp_path, device="cpu")
    assert empirical.load_model(validation.runs[0].path).architecture.mlp_width == 480
    assert (validation.h_predicted, validation.verdict) == (2, "confirmed")
    one, two, three = validation.head_counts
    assert max(two.median, three.median) < 3e-5 < 1e-4 < one.best


def test_the_other_device_keeps_values_and_refuses_to_mix(other_device):
    there = torch.tensor([1.0, 2.0], device=other_device)
    assert ((there * 2).device, (there * 2).tolist()) == (other_device, [2, 4])
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(2)
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2)[there.long() - 1]
    with pytest.raises((RuntimeError, TypeError)):
        there.numpy()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "shapes", "settings"),
    [
        ([0.7], [(1,), (3,)], {"width": 64}),
        ([0.7], [(2, 1), (1, 0)], {"width": 12, "lag_only": True, "preset": "paper"}),
        (UNEVEN_ROWS, [(1,), (2,)], {"width": 12}),
    ],
    ids=["fast", "paper", "data"],
)
def test_the_trainer_resumes_and_scores_on_another_device_as_on_the_cpu(other_device, source, shapes, settings):
    configuration = Configuration.of("model", source, empirical.Settings(context=4, steps=3, **settings))
    members = tuple(Member(configuration, shape, seed) for seed, shape in enumerate(shapes))

    def losses(device):
        group = Group(members, Execution(device, 1, "float32"))
        checkpoint = next(message for message in train(group, None, -1) if isinstance(message, Checkpoint))
        files = [message.data for message in train(group, checkpoint, 60) if isinstance(message, Finished)]
        records = [unpack("model", data, "a model")[1] for data in files]
        return [point.get("kl") or point["loss"] for record in records for point in [*record["curve"], record]]

    on_cpu = losses("cpu")
    assert len(set(on_cpu)) >= 8  # Each step of each model changed it.
    assert losses(str(other_device)) == pytest.approx(on_cpu, rel=1e-3)
