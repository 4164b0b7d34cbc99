"""The settings of TransformerLens that change a forward pass, and which of them our transformer has."""

import math
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from torch import Tensor

from empirical._checkpoints.lens_layouts import has_norm_weights, is_bridge
from empirical._model.transformer import ACTIVATIONS
from spectral import InputError
from spectral._support import quoted

LensConfig: TypeAlias = dict[str, Any]

SIZES = ("n_layers", "d_model", "n_heads", "d_head", "d_mlp", "n_ctx", "d_vocab", "d_vocab_out")
SAME_ACTIVATION = {"gelu_fast": "gelu_new", "gelu_pytorch_tanh": "gelu_new", "swish": "silu"}
_SWITCHES = {
    "parallel_attn_mlp": "a parallel MLP",
    "gated_mlp": "a gated MLP",
    "final_rms": "a final RMSNorm",
    "use_local_attn": "local attention",
    "use_qk_norm": "normalised queries and keys",
    "use_logn_attn": "attention scaled by log n",
    "use_attention_sinks": "attention sinks",
    "post_embedding_ln": "a norm after the embedding",
    "use_normalization_before_and_after": "norms after the attention and the MLP",
}
_AMOUNTS = {
    "attn_scores_soft_cap": "a soft cap on attention scores",
    "output_logits_soft_cap": "a soft cap on the logits",
    "clip_qkv": "clipped queries, keys and values",
    "num_experts": "a mixture of experts",
}
_FLAGS = (*_SWITCHES, "attn_only", "use_attn_scale", "scale_attn_by_inverse_layer_idx", "rotary_adjacent_pairs")
_WORDS = ("act_fn", "normalization_type", "positional_embedding_type", "attention_dir", "original_architecture")
_NUMBERS = (*_AMOUNTS, "eps", "attn_scale", "n_key_value_heads", "window_size", "rotary_dim", "rotary_base")
# These matter only beside one of the settings above, so TransformerLens alone has to understand them.
_DETAIL = re.compile(
    r"attn_types|experts_per_token|norm_topk_prob|train_seq_length|rmsnorm_uses_offset"
    r"|(\w+_)?(rope|rotary|NTK|yarn)(_\w+)?"
)
_TELLING = {*SIZES, *_FLAGS, *_WORDS, *_NUMBERS} - {"eps", "window_size"}  # An optimiser has an eps too.


def read_config(fields: Mapping[Any, Any]) -> LensConfig:
    """Return the fields that describe a forward pass, out of a mapping that may hold an optimiser's too."""
    if _TELLING.isdisjoint(fields):
        return {}
    config: LensConfig = {}
    for name, given in fields.items():
        value = given["value"] if isinstance(given, Mapping) and "value" in given else given  # As wandb writes it.
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, str) and value.startswith(("${", "???")):  # Hydra had yet to fill it in.
            continue
        if name in SIZES:
            if whole := re.fullmatch(r"([1-9]\d*)(\.0*)?", str(value).strip()):  # Others are placeholders, such as -1.
                config[name] = int(whole[1])
        elif name in _WORDS:
            config[name] = None if str(value).lower() in ("none", "null") else _read_word(name, value)
        elif value is None:
            continue
        elif name in _FLAGS:
            config[name] = _read_flag(name, value)
        elif name in _NUMBERS:
            config[name] = _read_number(name, value)
        elif isinstance(name, str) and _DETAIL.fullmatch(name) and isinstance(value, int | float | list | dict):
            config[name] = value
    return config


def shown_by_weights(state: Mapping[str, Any]) -> LensConfig:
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


def require_recorded(state: Mapping[str, Any], config: LensConfig) -> None:
    """Refuse weights that show a feature whose settings neither they nor the config record."""
    needs = []
    if not any(key.startswith("pos_embed.") for key in state) and _positions(config) == "standard":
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


def beyond_our_transformer(state: Mapping[str, Any], config: LensConfig) -> list[str]:
    """Return each feature that only TransformerLens itself runs, with the setting that asks for it."""
    features = {name: feature for name, feature in _SWITCHES.items() if config.get(name)}
    features |= {name: feature for name, feature in _AMOUNTS.items() if config.get(name, 0) > 0}
    if _positions(config) != "standard":
        features["positional_embedding_type"] = f"{_positions(config)} positions"
    if (norm := config.get("normalization_type")) not in ("LN", "LNPre", None):
        features["normalization_type"] = "RMSNorm" if norm in ("RMS", "RMSPre") else "another norm"
    if not config["attn_only"] and activation(config) not in ACTIVATIONS:
        features["act_fn"] = "another activation"
    if config.get("n_key_value_heads", config["n_heads"]) != config["n_heads"] or "blocks.0.attn._W_K" in state:
        features["n_key_value_heads"] = "grouped queries"
    if config.get("d_vocab_out", config["d_vocab"]) != config["d_vocab"]:
        features["d_vocab_out"] = "other outputs than inputs"
    if config.get("original_architecture") not in (None, "GPT2LMHeadModel", "TransformerLensNative"):
        features["original_architecture"] = "the blocks of another architecture"
    if is_bridge(state):  # Version 4 does not treat these as 2 and 3 do, so it is left to speak for itself.
        scalings = ("use_attn_scale", "attn_scale", "scale_attn_by_inverse_layer_idx")
        for name in scalings:
            alone = {key: value for key, value in config.items() if key == name or key not in scalings}
            if not math.isclose(score_factor(alone, layer=1), 1):
                features[name] = "another scale of attention"
    return [f"{feature} ({name}={config[name]!r})" for name, feature in features.items()]


def activation(config: LensConfig) -> str:
    """Return the activation, under our name if we have it."""
    name = config.get("act_fn") or "relu"
    return SAME_ACTIVATION.get(name, name)


def score_factor(config: LensConfig, layer: int) -> float:
    """Return a HookedTransformer's attention scores as a multiple of ours, which are divided by sqrt(d_head)."""
    usual = math.sqrt(config["d_head"])
    divisor = config["attn_scale"] if config.get("attn_scale", -1) > 0 else usual
    if not config.get("use_attn_scale", True):
        divisor = 1
    if config.get("scale_attn_by_inverse_layer_idx"):
        divisor *= layer + 1
    return usual / divisor


def _positions(config: LensConfig) -> str:
    return config.get("positional_embedding_type") or "standard"


def _read_word(name: str, value: Any) -> str:
    return str(value) if name in ("normalization_type", "original_architecture") else str(value).strip().lower()


def _read_flag(name: str, value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "false", "1", "0"):
        raise InputError(f"the config's {name} must be true or false, not {quoted(value)}")
    return word in ("true", "1")


def _read_number(name: str, value: Any) -> float:
    try:
        number = float(value)  # YAML reads 1e-5 as text.
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or (name == "eps" and number < 0):
        raise InputError(f"the config's {name} must be a number, not {quoted(value)}")
    return int(number) if number.is_integer() and name not in ("eps", "attn_scale") else number
