"""Each public function measures what it is given, or says why it cannot."""

import pytest
import torch
from torch import nn

import empirical
from empirical import measure
from empirical._model.transformer import Architecture, untrained
from spectral import InputError

OURS = untrained(Architecture(4, 4, 4, (2,), 2, 0))
NO_TRANSFORMERS = {
    "nothing": None,
    "a number": 3,
    "a class": nn.Linear,
    "a state dict": OURS.state_dict(),
    "a tensor": torch.zeros(2, 3),
    "a recurrent model": nn.Sequential(nn.Embedding(4, 4), nn.GRU(4, 4, batch_first=True)),
    "a function without logits": lambda tokens: None,
    "a missing file": "missing.pt",
}
OF_ONE_ARGUMENT = {"coupling", "training_dynamics"}
OF_ANY_MODEL = {"lag_ablation", "lag_kernels"}


@pytest.mark.parametrize("model", NO_TRANSFORMERS.values(), ids=NO_TRANSFORMERS)
def test_what_is_no_transformer_is_refused(model, tmp_path):
    calls = [(getattr(measure, name), *[[0.7]] * (name not in OF_ONE_ARGUMENT)) for name in measure.__all__]
    calls += [(empirical.analyze,), (empirical.probe, [[0, 1]] * 4, [0.7]), (empirical.write_report, tmp_path)]
    for function, *others in calls:
        with pytest.raises(InputError):
            function(model, *others)


@pytest.mark.parametrize("name", sorted(set(measure.__all__) - OF_ANY_MODEL))
def test_an_edited_model_is_refused_where_the_weights_are_read(name):
    with pytest.raises(InputError):
        getattr(measure, name)(empirical.remove_heads(OURS, [(0, 0)]), *[[0.7]] * (name not in OF_ONE_ARGUMENT))
