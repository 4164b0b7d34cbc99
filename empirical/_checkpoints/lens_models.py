"""From a TransformerLens state dict and its config to a model: ours if it can be, or else TransformerLens's own."""

import importlib.metadata
import inspect
from collections.abc import Mapping
from typing import Any

from empirical._checkpoints import lens_config
from empirical._checkpoints.lens_config import LensConfig
from empirical._checkpoints.lens_layouts import (
    has_norm_weights,
    is_bridge,
    read_weights,
    require_weights,
    stored_sizes,
    without_buffers,
)
from empirical._model.libraries import LensModel, require_causal
from empirical._model.torch_model import fixed_seed
from empirical._model.transformer import EPSILON, Architecture, Transformer, weight_name
from spectral import InputError


def complete_config(state: Mapping[str, Any], config: LensConfig, heads: int | None) -> LensConfig:
    """Return the config with all that the weights show, or refuse a model that neither describes."""
    require_causal(config.get("attention_dir") or "causal")
    lens_config.require_recorded(state, config)
    shown = lens_config.shown_by_weights(state) | stored_sizes(state)
    norm = config.get("normalization_type", "LN")
    if "normalization_type" in config and shown.get("normalization_type", norm) != norm:
        raise InputError(f"its weights are those of normalization_type={shown['normalization_type']!r}, not {norm!r}")
    if not has_norm_weights(state) and norm in ("LN", "RMS"):
        shown["normalization_type"] = f"{norm}Pre"  # The gains and biases have been folded into other weights.
    config = config | shown
    for size, weight in {"d_model": "the embedding", "n_layers": "the blocks"}.items():
        if not config.get(size):
            raise InputError(f"the weights of {weight} are missing")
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
        activation="relu" if config["attn_only"] else lens_config.activation(config),
        layer_norm=config["normalization_type"] is not None,
        epsilon=config.get("eps", EPSILON),
    )
    weights = read_weights(state, architecture)
    for layer in range(architecture.layers):
        for name in (weight_name("W_Q", layer), weight_name("b_Q", layer)):
            weights[name] = weights[name] * lens_config.score_factor(config, layer)
    return Transformer(architecture, weights)


def lens_own_model(state: Mapping[str, Any], config: LensConfig, features: list[str]) -> LensModel:
    """Return the model as the version of TransformerLens that saved it runs it."""
    bridge, described = is_bridge(state), " and ".join(features)
    if _installed_version() not in ((4,) if bridge else (2, 3)):
        versions, package = ("4", "transformer_lens>=4,<5") if bridge else ("2 or 3", "transformer_lens>=2,<4")
        raise InputError(
            f"it has {described}, so TransformerLens {versions}, which saved it, has to run it: pip install '{package}'"
        )
    try:
        with fixed_seed():
            module = _boot(config if config["attn_only"] else {"act_fn": "relu"} | config, bridge)
    except (AssertionError, KeyError, NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"TransformerLens cannot build a model with {described}: {error}") from None
    weights = without_buffers(state)
    require_weights(weights, without_buffers(module.state_dict()))
    module.load_state_dict(weights, strict=False)
    return LensModel(module)


def _head_sizes(state: Mapping[str, Any], config: LensConfig, heads: int | None) -> LensConfig:
    """Return the number of heads and their width. Version 4 stores the heads side by side, and records neither."""
    if not is_bridge(state):
        if "n_heads" not in config or "d_head" not in config:
            raise InputError("missing blocks.0.attn.W_Q")
        if heads not in (None, config["n_heads"]):
            raise InputError(f"it has {config['n_heads']} heads, not {heads}")
        return {}
    if "blocks.0.attn.q.weight" not in state:
        raise InputError("missing blocks.0.attn.q.weight")
    width = len(state["blocks.0.attn.q.weight"])
    heads = heads or config.get("n_heads") or width // config.get("d_head", width + 1)
    if not heads:
        raise InputError(
            "a TransformerLens 4 file does not record its number of heads; give it with --heads or --config"
        )
    if width % heads:
        raise InputError(f"{heads} heads do not divide its attention width of {width}")
    return {"n_heads": heads, "d_head": width // heads}


def _installed_version() -> int | None:
    try:
        return int(importlib.metadata.version("transformer-lens").split(".")[0])
    except importlib.metadata.PackageNotFoundError:
        return None


def _boot(config: LensConfig, bridge: bool) -> Any:
    """Return a TransformerLens model with this config and random weights."""
    import transformer_lens

    make_config = (
        transformer_lens.config.TransformerBridgeConfig if bridge else transformer_lens.HookedTransformerConfig
    )
    known = inspect.signature(make_config).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        # A later version writes all its settings into a config, also those that are switched off.
        switched_on = [name for name in config if name not in known and config[name] is True and "yarn_" not in name]
        if switched_on:
            raise ValueError(f"this version has no {switched_on[0]}")
        config = {name: value for name, value in config.items() if name in known}
    if bridge:
        return transformer_lens.model_bridge.TransformerBridge.boot_native(make_config(**config), device="cpu")
    return transformer_lens.HookedTransformer(make_config(**config, device="cpu"))
