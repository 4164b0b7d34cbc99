"""The tables and the shared prefixes, against the plain forward pass."""

from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from empirical import load_model
from empirical._data.sampling import held_out
from empirical._data.source import Oracle, ProcessSource
from empirical._model import first_layer
from empirical._model.first_layer import FirstLayer
from empirical._model.transformer import Architecture, Transformer, untrained, weight_shapes
from empirical._training.scoring import _held_out_prefixes, held_out_kl, kl_by_factor
from spectral import FactoredProcess, even_ones, mess3

PROCESS = FactoredProcess([mess3(zeta=0.7), even_ones()])  # Some of its tokens are impossible at times.
SIZES = {"vocabulary": 7, "context": 6, "width": 8, "heads_by_layer": (3,), "head_width": 2, "mlp_width": 5}
KINDS = [{}, {"lag_only": True}, {"layer_norm": False, "mlp_width": 0}, {"heads_by_layer": (3, 2, 1)}, {"context": 130}]


def random_model(changes):
    sizes, generator = Architecture(**SIZES | changes), torch.Generator().manual_seed(0)
    weights = {name: torch.randn(shape, generator=generator) / 2 for name, shape in weight_shapes(sizes).items()}
    return Transformer(sizes, weights).requires_grad_(False)


@pytest.mark.parametrize("changes", KINDS, ids=str)
def test_the_tables_give_the_models_own_pattern_and_stream(changes):
    model, tokens = random_model(changes), held_out(PROCESS, 5, 40).tokens
    layer = FirstLayer(model)
    assert layer.has_tables == ("context" not in changes)
    torch.testing.assert_close(layer.pattern(tokens), model.pattern(tokens))
    torch.testing.assert_close(layer.resid_mid(tokens), model.resid_mid(tokens))


@pytest.mark.parametrize("changes", KINDS, ids=str)
def test_the_kl_over_distinct_prefixes_is_that_over_all_positions(changes, monkeypatch):
    monkeypatch.setattr(first_layer, "_CPU_CHUNK", 2000)
    model = random_model(changes)
    count = 200 if model.architecture.context < 10 else 4
    sequences = held_out(PROCESS, model.architecture.context, count)
    log_chances = model(sequences.tokens).double().log_softmax(-1)[..., :-1]
    plain = kl_by_factor(sequences.predictions, log_chances, Oracle(PROCESS)).mean((0, 1))
    found = held_out_kl(model, ProcessSource(PROCESS), count)
    assert found == pytest.approx(plain.tolist(), rel=1e-5)


def test_a_loaded_model_has_gradients_on_a_large_batch():
    model = load_model(Path(__file__).parents[2] / "data/stored/format-1/run/models/model-h1-s0.safetensors")
    model(torch.zeros(600, 2, dtype=torch.int64)).square().sum().backward()
    assert model.weights["W_in"].grad.any()


def test_each_prefix_is_listed_once_with_its_count():
    tokens, places, counts, _ = _held_out_prefixes(ProcessSource(PROCESS), 4, 300, 0, torch.device("cpu"))
    everywhere = [tuple(row[:length]) for row in tokens.tolist() for length in range(1, 5)]
    listed = {everywhere[place]: count for place, count in zip(places, counts.tolist(), strict=True)}
    assert len(listed) == len(places)
    assert listed == {prefix: everywhere.count(prefix) for prefix in set(everywhere)}


def test_in_a_cards_chunks_the_papers_model_is_scored_in_few_operations(monkeypatch):
    class Counting(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            self.count += not function.is_view
            return function(*args, **kwargs or {})

    monkeypatch.setattr(first_layer, "_CPU_CHUNK", first_layer.chunk_entries(torch.device("cuda")))
    process, model = (
        FactoredProcess([mess3(zeta=0.7), mess3(zeta=-0.5)]),
        untrained(Architecture(10, 10, 120, (2,), 60, 480)),
    )
    held_out_kl(model, ProcessSource(process))  # The first model of a run also draws the sequences.
    with Counting() as operations:
        held_out_kl(model, ProcessSource(process))
    assert 0 < operations.count < 300
