"""Each setting of TransformerLens is honoured or refused by name. The logits are those of real version 2."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml

import empirical
from empirical._checkpoints.opening import open_model
from spectral import InputError

CASES = torch.load(Path(__file__).parents[2] / "data" / "transformer_lens" / "settings-v2.pt")
HONOURED = list(CASES)[: list(CASES).index("shortformer")]
BEYOND = [name for name in CASES if name not in HONOURED]
UNSCALED = CASES["unscaled"]


def saved(tmp_path, document, name="model.pt"):
    torch.save(document, tmp_path / name)
    return tmp_path / name


def has_logits_of(case, model):
    return torch.allclose(model(case["tokens"]), case["logits"], atol=1e-5)


@pytest.mark.parametrize("name", HONOURED)
def test_a_setting_is_honoured(tmp_path, name):
    case = CASES[name]
    assert has_logits_of(case, empirical.load_model(saved(tmp_path, case)))
    if name not in ("plain", "attention-only", "folded"):  # The weights alone do not show it.
        assert not has_logits_of(case, empirical.load_model(saved(tmp_path, case["state_dict"])))


@pytest.mark.parametrize("name", BEYOND)
def test_a_setting_that_only_transformer_lens_runs_is_named(tmp_path, monkeypatch, name):
    changed = [key for key, value in CASES[name]["config"].items() if CASES["plain"]["config"].get(key) != value]
    setting = f"({'|'.join(changed)})"
    path = saved(tmp_path, CASES[name])
    with pytest.raises(InputError, match=f"{setting}=.*empirical.as_model"):
        empirical.load_model(path)
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [SimpleNamespace(version="4.5.0")])
    with pytest.raises(InputError, match=f"{setting}=.*pip install 'transformer_lens>=2,<4'"):
        empirical.analyze(path, [0.7])


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        ("rotary", "rotary positions"),
        ("local", "local attention"),
        ("rms", "normalization_type='RMS'"),
        ("final-rms", "final_rms"),
        ("gated", "gated_mlp"),
        ("grouped", "n_key_value_heads"),
        ("solu-ln", "solu_ln"),
        ("fewer-outputs", "d_vocab_out"),
    ],
)
def test_a_feature_that_the_weights_show_is_named_without_a_config(tmp_path, name, feature):
    with pytest.raises(InputError, match=feature):
        empirical.load_model(saved(tmp_path, CASES[name]["state_dict"]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"attention_dir": "bidirectional"}, "attention_dir is 'bidirectional'"),
        ({"normalization_type": None}, "weights are those of normalization_type='LN'"),
        ({"use_attn_scale": "maybe"}, "use_attn_scale must be true or false"),
        ({"eps": "small"}, "eps must be a number"),
        ({"use_qk_norm": True}, "use_qk_norm"),
        ({"d_model": 64}, "d_model is 64, and the weights have 8"),
        ({"n_heads": "3.0"}, "n_heads is 3, and the weights have 2"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(tmp_path, change, cause):
    (tmp_path / "mine.json").write_text(json.dumps(CASES["plain"]["config"] | change))
    with pytest.raises(InputError, match=cause):
        empirical.load_model(saved(tmp_path, CASES["plain"]["state_dict"]), config=tmp_path / "mine.json")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("config.json", json.dumps),
        ("model.json", json.dumps),
        ("train_config.json", lambda config: json.dumps(config | {"lr": 0.1, "d_vocab": -1, "seed": 3})),
        ("hooked_model_config.json", lambda config: "\ufeff" + json.dumps(config, indent=2).replace("\n", "\r\n")),
        ("run_config.yaml", lambda config: yaml.dump({"model": config, "optimizer": {"eps": 0.5}})),
        ("config.yaml", lambda config: yaml.dump({key: {"value": value} for key, value in config.items()})),
        ("hparams.yaml", lambda config: yaml.dump(config | {"act_fn": "ReLU", "attention_dir": "${direction}"})),
        ("cfg.yml", lambda config: "use_attn_scale: 'False'\neps: 1e-5\n"),
    ],
)
def test_a_config_is_found_beside_the_file(tmp_path, name, write):
    (tmp_path / name).write_bytes(write(UNSCALED["config"]).encode())
    (tmp_path / "wandb_config.yaml").write_text("betas: !!python/tuple [0.9, 0.99]")
    (tmp_path / "losses.json").write_text("not JSON")
    assert has_logits_of(UNSCALED, empirical.load_model(saved(tmp_path, UNSCALED["state_dict"])))


def test_a_config_is_found_above_a_folder_of_checkpoints(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(UNSCALED["config"]))
    (tmp_path / "checkpoints").mkdir()
    assert has_logits_of(UNSCALED, empirical.load_model(saved(tmp_path / "checkpoints", UNSCALED["state_dict"])))


def test_configs_that_disagree_are_not_chosen_between(tmp_path):
    path = saved(tmp_path, UNSCALED["state_dict"])
    (tmp_path / "a_config.json").write_text('{"use_attn_scale": true}')
    (tmp_path / "b_config.json").write_text('{"use_attn_scale": false}')
    with pytest.raises(InputError, match=r"True in a_config\.json but False in b_config\.json"):
        empirical.load_model(path)
    assert has_logits_of(UNSCALED, empirical.load_model(path, config=tmp_path / "b_config.json"))
    assert has_logits_of(UNSCALED, empirical.load_model(saved(tmp_path, UNSCALED["state_dict"], "b.pt")))
    assert has_logits_of(UNSCALED, empirical.load_model(saved(tmp_path, UNSCALED)))


def test_another_models_config_is_passed_over_with_a_warning(tmp_path):
    (tmp_path / "config.json").write_text('{"n_layers": 7, "use_attn_scale": false}')
    opened = open_model(saved(tmp_path, CASES["plain"]["state_dict"]))
    assert has_logits_of(CASES["plain"], opened.model.transformer)
    assert [(note.kind, note.severity) for note in opened.notes] == [
        ("unused_config", "warning"),
        ("no_config", "info"),
    ]


@pytest.mark.parametrize("version", [2, 4])
@pytest.mark.parametrize("name", ["plain", "no-norm", "epsilon", "attention-only"])
def test_a_deep_model_is_exported_and_read_again(tmp_path, name, version):
    config, state = empirical.to_transformer_lens(empirical.load_model(saved(tmp_path, CASES[name])), version)
    assert has_logits_of(CASES[name], empirical.load_model(saved(tmp_path, {"cfg": config, "model": state})))
