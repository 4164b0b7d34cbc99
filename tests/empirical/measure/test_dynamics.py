"""Training dynamics, of model files whose course is made up."""

from dataclasses import asdict

import numpy as np
import pytest

from empirical import Settings, measure
from empirical._configuration.configuration import Configuration
from empirical._model.compiler import compile_layers
from empirical._runs.model_files import pack
from spectral import InputError
from spectral._shared import read_factors

ZETA = [0.7, 0.4]


@pytest.fixture(autouse=True)
def few_sequences(monkeypatch):
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", 64)


def model_file(path, rays, kl=0.5):
    """Heads of one pattern that write `rays` in the end. At step 0 they write half as much, and at step 1 nothing."""
    process = read_factors(ZETA)
    model = compile_layers(process, np.array(rays, dtype=float), [np.full((len(rays), 2), 0.3)])
    tensors = {name: weight.detach() for name, weight in model.weights.items()}
    tensors |= {f"step.{step}.W_O": scale * tensors["W_O"] for step, scale in enumerate([0.5, 0, 1])}
    tensors["b_V"] += 1  # What is written for every sequence alike is no energy.
    curve = [{"step": step, "kl": kl if step else 1, "factor_kl": [step, rays[0][0]]} for step in range(3)]
    record = {"architecture": asdict(model.architecture), "curve": curve}
    record["configuration"] = Configuration.of("model", process, Settings(context=4)).record()
    path.write_bytes(pack("model", tensors, record))
    return path


def test_each_heads_share_of_each_factor_is_followed_and_aligned_across_seeds(tmp_path):
    first = model_file(tmp_path / "a", [[1, 2], [0, 1], [2, 0]])
    second = model_file(tmp_path / "b", [[2, 0], [1, 2], [0, 1]])
    dynamics = measure.training_dynamics([first, str(second)])
    assert (dynamics.steps, dynamics.head_order) == ([0, 1, 2], [[2, 0, 1], [0, 1, 2]])
    final = np.array([[0.8, 0], [0.2, 0.8], [0, 0.2]])  # The squares of the rays, as shares.
    np.testing.assert_allclose(dynamics.energy, [[final / 4, 0 * final, final]] * 2, atol=0.01)
    assert dynamics.factor_kl.tolist() == [[[step, ray] for step in range(3)] for ray in (1, 2)]


def test_models_that_do_not_go_together_are_refused(tmp_path):
    sound = model_file(tmp_path / "a", [[1, 1]])
    for paths in ([], [sound, model_file(tmp_path / "b", [[1, 0], [0, 1]])]):
        with pytest.raises(InputError, match="one configuration and head count"):
            measure.training_dynamics(paths)
    with pytest.raises(InputError, match="diverged"):
        measure.training_dynamics([sound, model_file(tmp_path / "c", [[1, 1]], kl=None)])
