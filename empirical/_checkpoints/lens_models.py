"""TransformerLens models: live, or from a state dict and its config. Our transformer runs them where it can."""

import copy
import importlib.metadata
import inspect
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from empirical._checkpoints.lens_config import AMOUNTS, SWITCHES, LensConfig
from empirical._checkpoints.lens_layouts import checked_weights, has_norm_weights, is_bridge, read_weights, stored_sizes
from empirical._checkpoints.pretrained import HuggingFaceModel, special_ids_in
from empirical._model.interface import Model
from empirical._model.torch_model import TorchModel, fixed_seed
from empirical._model.transformer import ACTIVATIONS, EPSILON, Architecture, Transformer, weight_name
from spectral import InputError
from spectral._support import Note, info

_ADAM_EPSILON = 1e-8
_SCALINGS = ("use_attn_scale", "attn_scale", "scale_attn_by_inverse_layer_idx")
_GPT2_VOCABULARY, _GPT2_WIDTHS, _GPT2_HEAD_WIDTH = 50257, (768, 1024, 1280, 1600), 64


class LensModel(TorchModel):
    """A HookedTransformer of TransformerLens 2 or 3, or a TransformerBridge of 4."""

    def __init__(self, module: Any) -> None:
        config = module.cfg
        self._module, self.tokenizer = module, getattr(module, "tokenizer", None)
        self.is_language_model = self.tokenizer is not None
        super().__init__(module, [module], config.d_vocab, config.n_ctx)
        self.with_patterns()
        self.special_ids = special_ids_in(self.tokenizer, self.vocabulary)
        mlp_width = 0 if config.attn_only else config.d_mlp or 4 * config.d_model
        self.architecture = replace(self.architecture, head_width=config.d_head, mlp_width=mlp_width)

    def _fresh(self) -> Model:
        wrapped: Any = getattr(self._module, "original_model", None)
        if hasattr(wrapped, "config_class"):  # A bridge around a Hugging Face model.
            return HuggingFaceModel(type(wrapped)(copy.deepcopy(wrapped.config)))
        config = copy.copy(self._module.cfg)
        config.seed, config.tokenizer_name, config.init_weights, config.device = None, None, True, "cpu"
        build = type(self._module) if wrapped is None else type(self._module).boot_native
        return LensModel(build(config))


def complete_config(state: Mapping[str, Any], config: LensConfig, heads: int | None) -> LensConfig:
    """Return the config with all that the weights show, or refuse a model that neither describes."""
    if (direction := config.get("attention_dir")) not in (None, "causal"):
        raise InputError(f"its attention_dir is {direction!r}: it sees the later tokens that it is to predict")
    _require_recorded(state, config)
    shown = _shown_by_weights(state) | stored_sizes(state)
    norm = config.get("normalization_type", "LN")
    if "normalization_type" in config and shown.get("normalization_type", norm) != norm:
        raise InputError(f"its weights are those of normalization_type={shown['normalization_type']!r}, not {norm!r}")
    if not has_norm_weights(state) and norm in ("LN", "RMS"):
        shown["normalization_type"] = f"{norm}Pre"  # The gains and biases have been folded into other weights.
    config = config | shown | {"act_fn": config.get("act_fn") or "relu"}
    if "n_ctx" not in config:
        raise InputError("it does not record its number of positions; give n_ctx with --config")
    return config | _head_sizes(state, config, heads)


def our_transformer(state: Mapping[str, Any], config: LensConfig) -> Transformer:
    """Return the model as our transformer, for a complete config with no feature beyond it."""
    architecture = Architecture(
        vocabulary=config["d_vocab"],
        context=config["n_ctx"],
        width=config["d_model"],
        heads_by_layer=(config["n_heads"],) * config["n_layers"],
        head_width=config["d_head"],
        mlp_width=0 if config["attn_only"] else config.get("d_mlp", 4 * config["d_model"]),
        activation="relu" if config["attn_only"] else config["act_fn"],
        layer_norm=config["normalization_type"] is not None,
        epsilon=config.get("eps", EPSILON),
    )
    weights = read_weights(state, architecture)
    for layer in range(architecture.layers):
        for name in (weight_name("W_Q", layer), weight_name("b_Q", layer)):
            weights[name] = weights[name] * _score_factor(config, layer)
    return Transformer(architecture, weights)


def lens_own_model(state: Mapping[str, Any], config: LensConfig, features: list[str]) -> LensModel:
    """Return the model as the version of TransformerLens that saved it runs it."""
    bridge, described = is_bridge(state), " and ".join(features)
    installed = [found.version for found in importlib.metadata.distributions(name="transformer-lens")]
    if not installed or not installed[0].startswith("4." if bridge else ("2.", "3.")):
        package = "transformer_lens>=4,<5" if bridge else "transformer_lens>=2,<4"
        raise InputError(f"it has {described}, so the library that saved it has to run it: pip install '{package}'")
    try:
        with fixed_seed():
            module = _boot(config, bridge)
    except (AssertionError, KeyError, NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"TransformerLens cannot build a model with {described}: {error}") from None
    module.load_state_dict(checked_weights(state, module.state_dict()), strict=False)
    return LensModel(module)


def usual_for_gpt2(kind: str, sizes: Mapping[str, int], given: LensConfig, notes: list[Note]) -> LensConfig:
    """Return the settings that GPT-2 or nanoGPT would have, of those that were not given."""
    usual: LensConfig = {"act_fn": "gelu_new" if kind == "GPT-2" else "gelu"}
    if sizes.get("d_vocab", 0) >= _GPT2_VOCABULARY and sizes["d_model"] in _GPT2_WIDTHS:
        usual["n_heads"] = sizes["d_model"] // _GPT2_HEAD_WIDTH
    if usual := {key: usual[key] for key in usual if key not in given}:
        wording = "The weights are laid out as {kind}'s, so we assume {settings:list} (see --config)."
        notes.append(info("gpt2_layout", wording, kind=kind, settings=[f"{key}={usual[key]}" for key in usual]))
    return usual


def assumptions(state: Mapping[str, Any], recorded: LensConfig, given: LensConfig, config: LensConfig) -> list[Note]:
    """Return a note for each thing that the user should know was taken for granted."""
    notes = []
    if not recorded:
        wording = (
            "No config was found, so we assume {activation}causal attention scaled by sqrt(d_head), standard "
            "positions, no soft caps and no parallel MLP (see --config)."
        )
        named = "" if config["attn_only"] else f"the activation {config['act_fn']}, "
        notes.append(info("no_config", wording, activation=named))
    elif "act_fn" not in given and not config["attn_only"]:
        notes.append(info("no_activation", "The config has no act_fn, so we assume relu (see --activation)."))
    if recorded.get("eps") == _ADAM_EPSILON:
        wording = "The config's eps of 1e-8 is taken as LayerNorm's. If it is Adam's, give a --config without it."
        notes.append(info("adam_epsilon", wording))
    if not has_norm_weights(state) and recorded.get("normalization_type", "LN") == "LN":
        wording = (
            "The file has no LayerNorm weights, so they are taken to be folded into the others. For a model with no "
            "norm or with RMSPre, give its normalization_type with --config."
        )
        notes.append(info("folded_norms", wording))
    weights = [weight for weight in state.values() if isinstance(weight, Tensor) and weight.is_floating_point()]
    if any(weight.ndim and weight.element_size() < 4 for weight in weights):
        notes.append(info("half_precision", "The weights are in half precision, which alone can raise the KL."))
    return notes


def _shown_by_weights(state: Mapping[str, Any]) -> LensConfig:
    """Return the settings that a state dict's keys and shapes give away."""

    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, key) for key in state)

    shown: LensConfig = {"attn_only": not has(r"blocks\.\d+\.(mlp|ln2)\..*")}
    if has_norm_weights(state):
        has_biases = has(r"blocks\.\d+\.ln[12]\.(b|bias)") or has(r"ln_final\.(b|bias)")
        shown["normalization_type"] = "LN" if has_biases else "RMS"
        if has_biases and has(r"ln_final\.(w|weight)") and not has(r"ln_final\.(b|bias)"):
            shown["final_rms"] = True
    if has(r"blocks\.0\.mlp\.(W_gate|gate\.weight)"):
        shown["gated_mlp"] = True
    if isinstance(keys := state.get("blocks.0.attn._W_K"), Tensor):
        shown["n_key_value_heads"] = len(keys)
    return shown


def _require_recorded(state: Mapping[str, Any], config: LensConfig) -> None:
    """Refuse weights that show a feature whose settings neither they nor the config record."""
    needs = []
    is_standard = config.get("positional_embedding_type") in (None, "standard")
    if is_standard and not any(key.startswith("pos_embed.") for key in state):
        needs.append("rotary positions, or others that are not learned (positional_embedding_type)")
    masks = [mask for key, mask in state.items() if key.endswith("attn.mask") and isinstance(mask, Tensor)]
    hides_early_tokens = any(mask.ndim == 2 and mask.numel() and not mask[-1].all() for mask in masks)
    if hides_early_tokens and not config.get("use_local_attn"):
        needs.append("local attention (use_local_attn)")
    queries, keys = state.get("blocks.0.attn.q.weight"), state.get("blocks.0.attn.k.weight")
    shares_keys = isinstance(queries, Tensor) and isinstance(keys, Tensor) and len(keys) < len(queries)
    if shares_keys and "n_key_value_heads" not in config:
        needs.append("grouped queries (n_key_value_heads)")
    if any(".mlp.ln." in key for key in state) and config.get("act_fn") != "solu_ln":
        needs.append("a norm inside its MLP (act_fn='solu_ln')")
    if needs:
        raise InputError(f"it has {' and '.join(needs)}; give its TransformerLens config with --config")


def beyond_our_transformer(state: Mapping[str, Any], config: LensConfig, of_version_4: bool) -> list[str]:
    """Return each setting that only TransformerLens itself runs, with its value."""
    ours = {
        "positional_embedding_type": ("standard",),
        "normalization_type": ("LN", "LNPre"),
        "n_key_value_heads": () if "blocks.0.attn._W_K" in state else (config["n_heads"],),
        "d_vocab_out": (config["d_vocab"],),
        "original_architecture": ("GPT2LMHeadModel", "TransformerLensNative"),
    }
    names = [name for name in (*SWITCHES, *AMOUNTS) if config.get(name, 0) > 0]
    names += [name for name, values in ours.items() if config.get(name) not in (None, *values)]
    if not config["attn_only"] and config["act_fn"] not in ACTIVATIONS:
        names.append("act_fn")
    for name in _SCALINGS if of_version_4 else ():  # It does not treat these as 2 and 3 do, so it speaks for itself.
        alone = {key: value for key, value in config.items() if key == name or key not in _SCALINGS}
        if not math.isclose(_score_factor(alone, layer=1), 1):
            names.append(name)
    return [f"{name}={config[name]!r}" for name in names]


def _score_factor(config: LensConfig, layer: int) -> float:
    """Return a HookedTransformer's attention scores as a multiple of ours, which are divided by sqrt(d_head)."""
    usual = math.sqrt(config["d_head"])
    divisor = config["attn_scale"] if config.get("attn_scale", -1) > 0 else usual
    if not config.get("use_attn_scale", True):
        divisor = 1
    if config.get("scale_attn_by_inverse_layer_idx"):
        divisor *= layer + 1
    return usual / divisor


def _head_sizes(state: Mapping[str, Any], config: LensConfig, heads: int | None) -> LensConfig:
    """Return the number of heads and their width. Version 4 stores the heads side by side, and records neither."""
    if not is_bridge(state):
        if heads not in (None, config["n_heads"]):
            raise InputError(f"it has {config['n_heads']} heads, not {heads}")
        return {}
    width = len(state["blocks.0.attn.q.weight"])
    heads = heads or config.get("n_heads") or width // config.get("d_head", width + 1)
    if not heads:
        raise InputError("it does not record its number of heads; give that with --heads or --config")
    if width % heads:
        raise InputError(f"{heads} heads do not divide its attention width of {width}")
    return {"n_heads": heads, "d_head": width // heads}


def _boot(config: LensConfig, bridge: bool) -> Any:
    """Return a TransformerLens model with this config and random weights."""
    import transformer_lens as lens

    make_config = lens.config.TransformerBridgeConfig if bridge else lens.HookedTransformerConfig
    known = inspect.signature(make_config).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        # A later version writes all its settings into a config, also those that are switched off.
        if unknown := [name for name in config if name not in known and config[name] is True and "yarn_" not in name]:
            raise ValueError(f"this version has no {unknown[0]}")
        config = {name: value for name, value in config.items() if name in known}
    if bridge:
        return lens.model_bridge.TransformerBridge.boot_native(make_config(**config), device="cpu")
    return lens.HookedTransformer(make_config(**config, device="cpu"))
