"""The whole training, end to end: the default recipe on the CPU, and the trainer on another device."""

import pytest
import torch

import empirical
from empirical._configuration.configuration import Configuration, Execution, Group, Member
from empirical._runs.model_files import Checkpoint, unpack
from empirical._training.trainer import Finished, train
from spectral._shared import read_factors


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
    ("shapes", "settings"),
    [([(1,), (3,)], {"width": 64}), ([(2, 1), (1, 0)], {"width": 12, "lag_only": True, "preset": "paper"})],
)
def test_the_trainer_resumes_and_scores_on_another_device_as_on_the_cpu(other_device, shapes, settings):
    configuration = Configuration.of("model", read_factors([0.7]), empirical.Settings(context=4, steps=3, **settings))
    members = tuple(Member(configuration, shape, seed) for seed, shape in enumerate(shapes))

    def losses(device):
        group = Group(members, Execution(device, 1, "float32"))
        checkpoint = next(message for message in train(group, None, -1) if isinstance(message, Checkpoint))
        files = [message.data for message in train(group, checkpoint, 60) if isinstance(message, Finished)]
        records = [unpack("model", data, "a model")[1] for data in files]
        return [point["kl"] for record in records for point in [*record["curve"], record]]

    on_cpu = losses("cpu")
    assert len(set(on_cpu)) == 10
    assert losses(str(other_device)) == pytest.approx(on_cpu, rel=1e-3)
