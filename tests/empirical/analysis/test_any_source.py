"""The measurements that need no process, on a plain PyTorch model, against what one would compute by hand."""

import copy
import csv
import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import conic
import empirical
import spectral
from empirical._command.analyze import main
from empirical._model.transformer import Architecture, untrained
from empirical.measure._loss import _frequency_loss
from spectral import InputError

VOCABULARY, CONTEXT, HEADS, WIDTH = 7, 6, 3, 12
TOKENS = torch.randint(VOCABULARY, (40, CONTEXT), generator=torch.Generator().manual_seed(0))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, stream):
        q, k, v = self.qkv(stream).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        self.pattern = (q @ k.mT + q.new_full(2 * stream.shape[1:2], -torch.inf).triu(1)).softmax(-1)
        return stream + self.out((self.pattern @ v).transpose(1, 2).flatten(2))


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.layers, self.head = nn.Sequential(Layer(), Layer()), nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens):
        return self.head(self.layers(self.tokens(tokens) + self.places(torch.arange(tokens.shape[1]))))


@pytest.fixture(scope="module")
def model():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Plain().requires_grad_(False)


@pytest.fixture(scope="module")
def analysis(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("empirical._model.passes._BATCH_TOKENS", 100)  # Several batches, and the last one short.
        return empirical.analyze(model, TOKENS.numpy())


def test_the_loss_is_the_cross_entropy(model, analysis):
    losses = F.cross_entropy(model(TOKENS)[:, :-1].mT, TOKENS[:, 1:], reduction="none")
    numbers = json.loads(json.dumps(analysis.to_json(), allow_nan=False))
    assert numbers["loss"] == pytest.approx(losses.mean().item())
    assert numbers["loss_error"] == pytest.approx(losses.mean(1).std().item() / 40**0.5, rel=1e-4)
    assert numbers["loss_by_position"] == pytest.approx([*losses.mean(0).tolist(), None])
    assert [warning.kind for warning in analysis.warnings] == ["poor-loss"]


def test_removing_a_head_costs_what_zeroing_its_output_weights_does(model, analysis):
    whole = model(TOKENS)[:, :-1].log_softmax(-1)
    for layer, head in np.ndindex(2, HEADS):
        edited = copy.deepcopy(model)
        edited.layers[layer].out.weight[:, 4 * head : 4 * head + 4] = 0
        kl = (whole.exp() * (whole - edited(TOKENS)[:, :-1].log_softmax(-1))).sum(-1)
        assert analysis.to_json()["head_removal_kl"][layer][head] == pytest.approx(kl.mean().item(), rel=1e-3)
        assert analysis.head_removal.error[layer][head] == pytest.approx(kl.mean(1).std().item() / 40**0.5, rel=1e-3)


def test_attention_by_lag_is_the_mean_of_each_diagonal(model, analysis):
    model(TOKENS)
    for n, layer in enumerate(model.layers):
        scored = layer.pattern[:, :, 1:-1]
        by_lag = [scored[..., 1:].diagonal(-lag, 2, 3).mean((0, 2)) for lag in range(CONTEXT - 2)]
        np.testing.assert_allclose(analysis.attention_by_lag.by_lag[n][:, :-1].T, by_lag, atol=1e-6)
        np.testing.assert_allclose(analysis.attention_by_lag.on_first[n], scored[..., 0].mean((0, 2)), atol=1e-6)


def test_the_table_names_a_heads_lag_however_long():
    class FourBack(empirical.Model):
        vocabulary, context, heads_by_layer = VOCABULARY, 8, (1,)

        def forward(self, tokens, edit):
            places = torch.arange(tokens.shape[1])
            pattern = F.one_hot((places - 4).clamp(min=0), len(places)).float().expand(len(tokens), 1, -1, -1)
            return edit(0, pattern)[:, 0] @ F.one_hot(tokens, VOCABULARY).float()

    *_, table = empirical.analyze(FourBack(), sequences=8)._document().answer
    (row,) = csv.DictReader(table.to_csv().splitlines())
    assert (row["strongest lag"], row["attention there"]) == ("4", "1.0")


def test_what_needs_a_process_is_skipped_and_null(analysis):
    assert list(analysis.results) == ["loss", "attention_by_lag", "head_removal"]
    assert "process" in analysis.skipped["probes"]
    assert analysis.to_json()["probes"] is analysis.to_json()["kl"] is analysis.process is None


def test_a_head_that_writes_much_and_is_never_read_costs_nothing_even_in_half_precision(model):
    deaf = copy.deepcopy(model)
    deaf.head.weight[:, 0] = 0
    deaf.layers[1].out.weight[:, :4] = 0
    deaf.layers[1].out.weight[0, :4] = 50
    for dtype in (torch.float32, torch.bfloat16):
        first, *others = empirical.analyze(deaf.to(dtype), TOKENS[:8]).head_removal.kl[1]
        assert first < 1e-8 < 1e-3 < min(others)


def test_on_its_own_samples_a_models_loss_is_its_entropy():
    model = untrained(Architecture(3, 4, 4, (1,), 2, 0))
    chances = torch.tensor([0.5, 0.3, 0.2])
    weights = dict(model.weights) | {"W_U": 0 * model.weights["W_U"], "b_U": chances.log()}
    analysis = empirical.analyze(empirical.Transformer(model.architecture, weights), sequences=2000)
    assert analysis.loss.mean == pytest.approx(-(chances @ chances.log()).item(), abs=3 * analysis.loss.error)
    assert (analysis.warnings, analysis.head_removal.kl[0].tolist()) == ([], [0])


def test_a_model_that_hides_its_stream_is_still_measured_on_a_process():
    inner = empirical.as_model(empirical.compile_cover(conic.solve([0.7], first_lag=1), context=5))

    class Hidden(empirical.Model):
        vocabulary, context, heads_by_layer = 4, 5, (1,)

        def forward(self, tokens, edit):
            return inner.forward(tokens, edit)

    hidden, shown = (empirical.analyze(model, [0.7], sequences=64) for model in (Hidden(), inner))
    assert {"probes", "kernels", "attention"} <= set(hidden.skipped)
    assert hidden.prediction.kl == pytest.approx(shown.prediction.kl)
    assert hidden.head_removal.kl[0] == pytest.approx(shown.head_removal.kl[0])


def test_a_long_table_of_positions_is_a_cap_and_not_the_length_to_measure(model):
    capped = copy.deepcopy(model)
    capped.places = nn.Embedding.from_pretrained(model.places.weight.repeat(100, 1))
    analysis = empirical.analyze(capped, [0.7], alphabet=[0, 1, 2], sequences=8)
    assert len(analysis.prediction.by_position) == 10
    assert {"count": 10} in [note.values for note in analysis.notes if note.kind == "positions"]


def test_the_control_is_skipped_where_no_untrained_model_can_be_built(model):
    analysis = empirical.analyze(lambda tokens: model(tokens), [0.7], alphabet=[0, 1, 2], sequences=16)
    assert analysis.probes.controls.untrained is None
    assert "probes.controls.untrained" in analysis.skipped


def test_the_loss_of_frequencies_leaves_each_token_out():
    assert _frequency_loss(np.array([3, 1, 0, 0])) == pytest.approx(-(3 * np.log(2.5 / 5) + np.log(0.5 / 5)) / 4)
    assert _frequency_loss(np.array([6000, 4000])) == pytest.approx(-0.6 * np.log(0.6) - 0.4 * np.log(0.4), abs=1e-3)


@pytest.mark.parametrize("options", [{"q": 0.6}, {"token_order": "paper"}, {"alphabet": [0, 1]}])
def test_an_option_of_processes_is_refused_with_data(model, options):
    with pytest.raises(InputError, match="goes with"):
        empirical.analyze(model, TOKENS, **options)


@pytest.mark.parametrize("source", [[], ["--data", "tokens.npy"]])
def test_the_command_refuses_a_token_order_without_a_process(refusal, source):
    assert "--token-order goes with" in refusal(main, "model.pt", *source, "--token-order", "paper")


@pytest.mark.slow
def test_the_command_follows_checkpoints_on_a_file_of_tokens(command, tmp_path):
    config, weights = empirical.to_transformer_lens(untrained(Architecture(7, 6, 8, (2, 2), 4, 0)), version=3)
    (tmp_path / "run").mkdir()
    for step in (0, 10):
        torch.save({"cfg": config, "model": weights}, tmp_path / "run" / f"step_{step}.pt")
    np.save(tmp_path / "tokens.npy", TOKENS.numpy())
    text = command(main, tmp_path / "run", "--data", tmp_path / "tokens.npy", "--out", tmp_path / "report").out
    numbers = json.loads((tmp_path / "report" / "measurements.json").read_text())
    assert [point["loss"] for point in numbers["checkpoints"]] == [numbers["loss"]] * 2
    assert len(text.splitlines()) < 25
    figures = {path.stem for path in (tmp_path / "report" / "figures").iterdir()}
    assert figures == {"loss-by-position", "attention-by-lag", "head-removal", "checkpoints"}


@pytest.mark.slow
def test_a_model_trained_on_data_is_measured_on_the_part_that_was_held_out(tmp_path):
    data = spectral.mess3(0.05, 0.85).sample(1, 20_000, seed=0)[0]
    settings = empirical.Settings(width=8, steps=5)
    path = empirical.validate(data, settings, heads=[1], seeds=1, out=tmp_path).runs[0].path
    assert empirical.analyze(path, data).loss.tokens == pytest.approx(len(data) / 5, rel=0.1)
    assert empirical.analyze(path, data[:100]).loss.tokens == pytest.approx(100, abs=10)
