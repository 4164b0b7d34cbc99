"""Files saved by real TransformerLens, made by record_transformer_lens.py and one training run."""

import argparse
import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import empirical
from empirical._checkpoints.files import checkpoints_by_step
from empirical._checkpoints.opening import as_model
from empirical._command.analyze import main
from empirical._model.vocabulary import find_vocabulary
from spectral import InputError

DATA = Path(__file__).parents[2] / "data" / "transformer_lens"
TRAINED, RECORD = DATA / "trained.pt", json.loads((DATA / "trained.json").read_text())
PLAIN = torch.load(DATA / "v3-plain.pt")
STATE = PLAIN["state_dict"]


def saved(tmp_path, document):
    torch.save(document, tmp_path / "model.pt")
    return tmp_path / "model.pt"


@pytest.mark.parametrize("path", sorted(DATA.glob("v*.pt")), ids=lambda path: path.stem)
def test_real_files_load_with_their_logits_and_export_as_they_were(path):
    recorded, gelu = torch.load(path), "gelu" in path.name
    model = empirical.load_model(path, heads=2 if gelu else 3, activation="gelu" if gelu else None)
    torch.testing.assert_close(model(recorded["tokens"]), recorded["logits"])
    _, exported = empirical.to_transformer_lens(model, int(path.name[1]))
    weights = {key: weight for key, weight in recorded["state_dict"].items() if not key.endswith("mask")}
    torch.testing.assert_close({key: exported[key] for key in weights}, weights, rtol=0, atol=0)
    assert "folded" in path.name or set(exported) == set(recorded["state_dict"])


@pytest.mark.parametrize(
    "document",
    [
        {"epoch": 3, "model_state_dict": STATE, "optimizer_state_dict": {"state": {0: {"step": torch.ones(())}}}},
        {"run": {"weights": {f"module._orig_mod.{key}": weight for key, weight in STATE.items()}}},
        {"model": STATE, "args": argparse.Namespace(lr=0.1), "losses": np.ones(3), "best": np.float64(1)},
        {"model": STATE, "torch": torch.__version__, "args": {"data": Path("data")}},
        {"state_dict": {f"net.{key}": weight for key, weight in STATE.items()} | {"loss.weight": torch.ones(1)}},
        {"state_dict": STATE, "ema": {key: 2 * weight for key, weight in STATE.items()}},
        {key: weight.double() if weight.is_floating_point() else weight for key, weight in STATE.items()},
    ],
)
def test_wrapped_state_dicts_read_the_same(tmp_path, document):
    torch.testing.assert_close(empirical.load_model(saved(tmp_path, document))(PLAIN["tokens"]), PLAIN["logits"])


@pytest.mark.parametrize("prefix", ["", "_orig_mod."])
@pytest.mark.parametrize("options", [{}, {"bias": False, "fused": False}], ids=str)
def test_a_checkpoint_of_nano_gpt(nano_gpt, tmp_path, prefix, options):
    module, tokens = nano_gpt(**options).eval(), PLAIN["tokens"][:, :9].contiguous()
    state = {prefix + key: weight for key, weight in module.state_dict().items()}
    optimiser = torch.optim.AdamW(module.parameters()).state_dict()
    config = {"n_layer": 12, "n_head": 12, "n_embd": 768, "out_dir": "out"}  # The script's, and not the model's.
    document = {"model": state, "optimizer": optimiser, "model_args": module.arguments, "config": config}
    torch.save(document | {"iter_num": 5, "best_val_loss": torch.tensor(1.0)}, tmp_path / "ckpt.pt")
    for given in (tmp_path / "ckpt.pt", tmp_path):
        torch.testing.assert_close(as_model(given)(tokens), module(tokens, tokens)[0])
    torch.testing.assert_close(empirical.load_model(saved(tmp_path, state), heads=3)(tokens), module(tokens, tokens)[0])
    with pytest.raises(InputError, match="--heads"):
        as_model(saved(tmp_path, state))
    with pytest.raises(InputError, match=r"unexpected .*blocks\.0\.attn\.gate\.weight"):
        empirical.load_model(saved(tmp_path, state | {"transformer.h.0.attn.gate.weight": torch.ones(2)}), heads=3)


def test_folders_named_by_step_with_the_config_above_them(tmp_path):
    recorded = torch.load(DATA / "v4-gelu.pt")
    (tmp_path / "config.yaml").write_text("predictive_model: {instance: {cfg: {n_heads: 2, act_fn: gelu}}}")
    for step, scale in {0: 0, 900: 2, 1000: 1}.items():
        (folder := tmp_path / "checkpoints" / str(step)).mkdir(parents=True)
        torch.save({key: scale * weight for key, weight in recorded["state_dict"].items()}, folder / "model.pt")
        torch.save({}, folder / "optimizer.pt")
    assert list(checkpoints_by_step(tmp_path, [])) == [0, 900, 1000]
    torch.testing.assert_close(as_model(tmp_path)(recorded["tokens"]), recorded["logits"])


def test_a_run_folder_opens_as_its_featured_model():
    run = DATA.parent / "stored" / "format-2" / "run"
    model = as_model(run)
    assert model([[0, 1]]).equal(as_model(run / "models" / "model-h1-s0.safetensors")([[0, 1]]))
    assert model.bos == model.vocabulary - 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_safetensors_in_half_precision(tmp_path, dtype):
    safetensors.torch.save_file({key: weight.to(dtype) for key, weight in STATE.items()}, tmp_path / "m.safetensors")
    logits = empirical.load_model(tmp_path / "m.safetensors")(PLAIN["tokens"])
    torch.testing.assert_close(logits, PLAIN["logits"], atol=0.2, rtol=0)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({k: w for k, w in STATE.items() if k != "blocks.0.ln1.b"}, "missing blocks.0.ln1.b"),
        ({k: w for k, w in STATE.items() if ".mlp." not in k}, "missing blocks.0.mlp.W_in"),
        (STATE | {"blocks.0.mlp.W_gate": torch.ones(2)}, "gated_mlp=True"),
        (STATE | {"blocks.0.mlp.W_up": torch.ones(2)}, "unexpected blocks.0.mlp.W_up"),
        (STATE | {"unembed.W_U": STATE["unembed.W_U"].T}, "unembed.W_U has shape (10, 24), not (24, 10)"),
        (STATE | {"embed.W_E": torch.ones(3)}, "embed.W_E has shape (3,)"),
        (STATE | {"unembed.b_U": torch.full((10,), torch.nan)}, "not finite floating-point weights: unembed.b_U"),
        (STATE | {"blocks.1.attn.W_Q": torch.ones(1)}, "missing blocks.1.ln1.w"),
        ({"a": STATE, "b": STATE}, "several state dicts (a, b)"),
        ({"model": STATE, "args": Fraction(1, 2)}, "fractions.Fraction"),
        (torch.load(DATA / "v4-plain.pt"), "--heads"),
        ({"loss": torch.ones(3)}, "no state dict"),
        (torch.nn.LSTM(3, 4).state_dict(), "LSTM, and no transformer; give its activations to empirical.probe"),
        (torch.nn.ModuleDict({"gru": torch.nn.GRU(3, 4), "unembed": torch.nn.Linear(4, 3)}).state_dict(), "recurrent"),
        ({"model": torch.nn.Conv1d(3, 4, 2).state_dict()}, "no transformer"),
        (torch.nn.TransformerEncoderLayer(4, 2, 4).state_dict(), "Build the model in Python"),
        (torch.ones(3), "no state dict"),
    ],
)
def test_what_is_wrong_with_a_file_is_named(refusal, tmp_path, document, cause):
    assert cause in refusal(main, saved(tmp_path, document), "--zeta", 0.7, -0.5)


@pytest.mark.parametrize("name", ["cut.pt", "cut.safetensors"])
@pytest.mark.parametrize("length", [0, 5, 2000, -40])
def test_a_truncated_file_exits_2(refusal, tmp_path, name, length):
    data = TRAINED.read_bytes() if name.endswith(".pt") else safetensors.torch.save(STATE)
    (tmp_path / name).write_bytes(data[:length])
    assert "cut short" in refusal(main, tmp_path / name, "--zeta", 0.7, -0.5)


def test_code_in_a_file_is_never_run(tmp_path):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(InputError, match="not safe to load"):
        empirical.load_model(saved(tmp_path, {"model": STATE, "extra": Touching()}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_newer_pickle_protocol_is_not_called_corrupt(refusal, tmp_path, protocol):
    torch.save(STATE, tmp_path / "model.pt", pickle_protocol=protocol)
    assert "pickle_protocol=4 or 5" in refusal(main, tmp_path / "model.pt", "--zeta", 0.7, -0.5)


def test_the_process_must_fit_the_vocabulary(refusal, tmp_path):
    assert "the process needs 4" in refusal(main, TRAINED, "--zeta", 0.7)
    assert "not a run folder" in refusal(main, tmp_path)
    with pytest.raises(InputError, match="it has 2 heads, not 3"):
        empirical.load_model(TRAINED, heads=3)


@pytest.mark.slow
def test_a_trained_model_gives_its_recorded_logits_kl_and_alpha(command, tmp_path):
    logits = empirical.load_model(TRAINED)(torch.tensor([RECORD["tokens"]]))[0, -1]
    np.testing.assert_allclose(logits.detach(), RECORD["last_logits"], atol=1e-4)
    result = command(main, TRAINED, "--zeta", 0.7, -0.5, "--token-order", "simplexity", "--out", tmp_path, "--json")
    answer = json.loads(result.out, parse_constant=pytest.fail)
    assert (answer["heads"], answer["warnings"], result.err) == (2, [], "")
    assert answer["kl"] == pytest.approx(RECORD["kl"], rel=0.2)
    np.testing.assert_allclose(np.array(answer["alpha"])[:, 1:7], RECORD["alpha_lags_1_to_6"], atol=0.04)
    np.testing.assert_allclose(np.array(answer["alpha"])[:, 0] + answer["skip"], 1, atol=0.02)
    assert min(answer["alpha_r2"]) > 0.9 > 0.5 > max(answer["control"]["alpha_r2"])
    assert answer["subspace_overlap"] < 0.01 < answer["collaboration"] < answer["polysemy"]
    assert (answer["layers"], answer["bos"], answer["untrained_positions"]) == (1, 9, [])
    np.testing.assert_allclose(answer["head_kernel"][0], answer["alpha_per_head"], atol=0.02)
    assert answer["kernel_polysemy"] == pytest.approx(answer["polysemy"], abs=0.02)
    assert answer["kernel_collaboration"] == pytest.approx(answer["collaboration"], abs=0.02)
    assert json.loads((tmp_path / "measurements.json").read_text())["alpha"] == answer["alpha"]


@pytest.mark.parametrize(("order", "bos", "eos"), [([9, *range(9)], 0, None), ([9, 9, *range(9)], 0, 1)])
def test_bos_is_the_id_that_the_model_never_predicts(order, bos, eos):
    model = empirical.load_model(TRAINED)
    old = model.weights
    weights = dict(old) | {"W_E": old["W_E"][order], "W_U": old["W_U"][:, order], "b_U": old["b_U"][order]}
    renumbered = empirical.Transformer(replace(model.architecture, vocabulary=len(order)), weights)
    found = find_vocabulary(as_model(renumbered), 9)
    assert ([order[token] for token in found.ids], found.bos, found.eos) == (list(range(9)), bos, eos)
