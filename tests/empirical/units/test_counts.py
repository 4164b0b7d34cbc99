"""Counts of units against planted ones, and each reported KL against one that is computed by hand."""

import copy
import itertools

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import empirical
from empirical._model.transformer import Architecture, untrained
from empirical._units import proposals
from spectral import InputError

VOCABULARY, CONTEXT, HEAD_WIDTH = 7, 8, 4


def hugging_face(family, heads, **more):
    sizes = {"vocab_size": VOCABULARY, "hidden_size": heads * HEAD_WIDTH, "max_position_embeddings": CONTEXT}
    shape = {"num_hidden_layers": 2, "num_attention_heads": heads, "intermediate_size": 8, "initializer_range": 0.4}
    no_ids = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(family, **sizes, **shape, **no_ids, **more)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


class Encoder(nn.Module):
    def __init__(self, heads):
        super().__init__()
        width = heads * HEAD_WIDTH
        self.tokens, self.positions = nn.Embedding(VOCABULARY, width), nn.Embedding(CONTEXT, width)
        block = nn.TransformerEncoderLayer(width, heads, 8, 0.0, batch_first=True)
        self.layers = nn.TransformerEncoder(block, 2, enable_nested_tensor=False)
        self.out = nn.Linear(width, VOCABULARY)
        for layer in self.layers.layers:
            nn.init.normal_(layer.self_attn.in_proj_weight, std=0.4)

    def forward(self, ids):
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1])
        return self.out(self.layers(self.tokens(ids) + self.positions.weight[: ids.shape[1]], mask))


# Each returns a model, and views of its second layer's queries and keys with the heads on the first axis.
def gpt2(heads):
    model = hugging_face("gpt2", heads, n_inner=8)
    return model, model.transformer.h[1].attn.c_attn.weight.data.T.unflatten(0, (3, heads, -1))[:2]


def neox(heads):
    model = hugging_face("gpt_neox", heads, rotary_pct=0.5)
    weight = model.gpt_neox.layers[1].attention.query_key_value.weight.data.unflatten(0, (heads, 3, -1))
    return model, [weight[:, :2]]


def llama_with_one_key(heads):
    model = hugging_face("llama", heads, num_key_value_heads=1)
    return model, [model.model.layers[1].self_attn.q_proj.weight.data.unflatten(0, (heads, -1))]


def encoder(heads):
    model = Encoder(heads)
    return model, model.layers.layers[1].self_attn.in_proj_weight.data.unflatten(0, (3, heads, -1))[:2]


def tied(family, leaders, seed=0):
    """A random model in whose second layer head h has the queries and keys of head `leaders[h]`."""
    torch.manual_seed(seed)
    model, weights = family(len(leaders))
    for weight in weights:
        weight.copy_(weight[list(leaders)])
    return model


def rows(count=60):
    return np.random.default_rng(0).integers(VOCABULARY, size=(count, CONTEXT))


def units_of(model, **options):
    return empirical.find_units(model, rows(), **{"context": CONTEXT, "layers": [1], "modes": False} | options)


@pytest.mark.parametrize("family", [gpt2, neox, llama_with_one_key, encoder])
@settings(max_examples=5)
@given(leaders=st.lists(st.integers(0, 2), min_size=3, max_size=6), seed=st.integers(0, 999))
def test_tied_heads_are_one_unit(family, leaders, seed):
    (layer,) = units_of(tied(family, leaders, seed)).layers
    groups = {tuple(np.flatnonzero(np.equal(leaders, leader))) for leader in leaders}
    assert layer.units == len(groups)
    assert {unit.heads for unit in layer.basis} == groups
    assert [unit.is_one_head for unit in layer.basis] == [len(unit.heads) == 1 for unit in layer.basis]
    assert layer.kl < 1e-7 < layer.tolerance < layer.curve[layer.units - 1].kl


def test_a_wide_layer_is_measured_where_its_counts_lie_and_estimated_elsewhere():
    (layer,) = units_of(tied(gpt2, [0, 1, 2] * 5)).layers
    measured = {point.count for point in layer.curve if point.measured}
    assert layer.units == 3
    assert [point.count for point in layer.curve] == list(range(16))
    for count in (layer.units, layer.pruned_heads, layer.units_90, layer.units_99):
        assert {count, max(count - 1, 0)} <= measured
    assert len(measured) < 12
    assert all((point.kl_error is not None) == point.measured for point in layer.curve)


@pytest.mark.parametrize("heads", [24, pytest.param(64, marks=pytest.mark.slow)])
def test_ties_are_found_from_fewer_tokens_than_the_mixing_matrix_has_entries(heads):
    assert units_of(tied(gpt2, [head % 7 for head in range(heads)])).layers[0].units == 7


def test_the_joint_kl_is_that_of_the_returned_model_on_sequences_that_were_not_fitted(monkeypatch):
    model, seen = tied(gpt2, range(4)), {True: set(), False: set()}
    model.register_forward_pre_hook(
        lambda _, args, kwargs: seen[torch.is_grad_enabled()].update(
            map(tuple, (args[0] if args else kwargs["input_ids"]).tolist())
        ),
        with_kwargs=True,
    )
    units = units_of(model, layers=None, count=2)
    held_out = torch.tensor(sorted(seen[False] & set(map(tuple, rows().tolist()))))
    assert len(held_out) == units.held_out
    assert len(seen[True] & set(map(tuple, rows().tolist())) - seen[False]) == units.sequences - units.held_out

    whole, cut = (logits[:, :-1].double().log_softmax(-1) for logits in (model(held_out).logits, units.model(held_out)))
    by_sequence = (whole.exp() * (whole - cut)).sum(-1).mean(1).detach().numpy()
    assert units.kl == pytest.approx(by_sequence.mean(), rel=1e-3)
    assert units.kl_error == pytest.approx(by_sequence.std(ddof=1) / len(held_out) ** 0.5, rel=1e-2)
    assert [np.linalg.matrix_rank(layer.matrix[:, :-1], 1e-8) for layer in units.layers] == [2, 2]


@pytest.mark.parametrize("seed", range(3))
def test_sharing_never_costs_more_than_pruning(seed):
    for layer in units_of(tied(gpt2, range(4), seed), layers=None).layers:
        assert all(point.kl <= point.pruned_kl for point in layer.curve)


def test_heads_that_write_nothing_are_no_units():
    model = tied(gpt2, range(3))
    model.transformer.h[1].attn.c_proj.weight.data.zero_()
    (layer,) = units_of(model).layers
    assert (layer.units, layer.pruned_heads, layer.worth) == (0, 0, pytest.approx(0, abs=1e-9))


def test_a_head_acts_as_one_with_no_head_whose_pattern_is_unlike_its_own():
    model = empirical.remove_heads(tied(gpt2, [0, 0, 2, 0]), [(1, 3)])
    (unit,) = units_of(model, count=1).layers[0].basis
    assert unit.heads in {(0, 1), (2,)}
    assert np.flatnonzero(unit.shares > 0.9).tolist() == list(unit.heads)
    assert unit.shares[3] == pytest.approx(0, abs=1e-3)


def test_heads_are_said_to_act_as_a_count_only_if_it_is_the_fewest():
    model = tied(gpt2, [0, 1, 0, 1])
    assert ["They act as" in units_of(model, count=count)._repr_html_() for count in (1, 2, 3)] == [False, True, False]


@pytest.mark.parametrize(("data", "warned"), [(rows(5), True), (np.tile(rows(3), (20, 1)), True), (rows(16), False)])
def test_few_different_sequences_are_a_doubt(data, warned):
    notes = empirical.find_units(tied(gpt2, range(2)), data, context=CONTEXT, modes=False).notes
    assert ("few_sequences" in [note.kind for note in notes]) == warned


def test_a_count_is_in_doubt_only_near_the_tolerance():
    model = tied(gpt2, [0, 1, 2] * 2)
    units = units_of(model, sequences=4)
    near = units_of(model, sequences=4, tolerance=1.1 * units.layers[0].curve[2].kl)
    assert ["count_is_close" in [note.kind for note in found.notes] for found in (units, near)] == [False, True]


def test_pruning_proposes_the_best_of_all_subsets():
    scores = np.random.default_rng(0).normal(size=(60, 30)) @ np.random.default_rng(1).normal(size=(30, 30))
    cost = proposals.Cost((scores.T @ scores).reshape(5, 6, 5, 6))
    target = scores @ cost.unchanged.ravel()

    def least(kept):
        free = scores[:, [7 * head for head in kept] + [6 * head + 5 for head in range(5)]]
        return np.sum((target - free @ np.linalg.lstsq(free, target)[0]) ** 2) / 2

    best = [min(map(least, itertools.combinations(range(5), count))) for count in range(6)]
    assert list(map(cost, proposals.pruned(cost))) == pytest.approx(best, rel=1e-4, abs=1e-9)


def test_sharing_reaches_the_truncated_svd_where_that_is_best():
    roots = np.random.default_rng(0).normal(size=(5, 5))
    cost = proposals.Cost(np.einsum("hg,jk->hjgk", roots @ roots.T, np.eye(6)))
    tails = np.cumsum(np.r_[0, np.linalg.eigvalsh(roots @ roots.T)])[::-1] / 2
    assert list(map(cost, proposals.shared(cost))) == pytest.approx(tails, rel=1e-2, abs=1e-9)


def test_bfloat16_gives_the_planted_count():
    model = tied(gpt2, [0, 1, 0, 1]).bfloat16()
    assert units_of(model).layers[0].units == 2
    assert model.dtype == torch.bfloat16


@pytest.mark.slow
def test_it_runs_on_the_models_device(other_device):
    def json_on(device):
        model = untrained(Architecture(VOCABULARY, CONTEXT, 8, (2, 2), HEAD_WIDTH, 8), init="default")
        return units_of(model.to(device), count=1, sequences=8, modes=True).to_json()

    assert json_on(other_device) == json_on("cpu")


def test_the_callers_model_is_left_as_it_was():
    model = tied(gpt2, [0, 0, 1]).train()
    before = copy.deepcopy(model.state_dict())
    with torch.no_grad():
        assert units_of(model).layers[0].units == 2
    assert model.training
    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tolerance": 0}, "tolerance"),
        ({"tolerance": 0.1, "count": 1}, "not both"),
        ({"tolerance": 1e-10}, "rounding"),
        ({"layers": 0}, "as a list"),
        ({"count": 4}, "count"),
        ({"layers": [2]}, "layer"),
        ({"layers": []}, "no layer"),
        ({"sequences": 2}, "sequences"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        units_of(tied(gpt2, range(3)), **options)


def test_too_many_heads_are_refused_before_the_data_are_read():
    with pytest.raises(InputError, match="at most 64 heads"):
        empirical.find_units(hugging_face("gpt2", 65), "missing.txt")
