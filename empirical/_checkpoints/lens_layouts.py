"""State dicts in the layouts of TransformerLens 2 and 3 (HookedTransformer) and 4 (TransformerBridge)."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from empirical._model.transformer import Architecture, Transformer, as_tensors, blank_weights
from spectral import InputError

_NORMS = {"ln1": "blocks.0.ln1", "ln2": "blocks.0.ln2", "ln_final": "ln_final"}
_HOOKED = {
    "W_E": "embed.W_E",
    "W_pos": "pos_embed.W_pos",
    **{f"{norm}_{part}": f"{key}.{part}" for norm, key in _NORMS.items() for part in "wb"},
    **{f"{part}_{kind}": f"blocks.0.attn.{part}_{kind}" for kind in "QKVO" for part in "Wb"},
    **{f"{part}_{kind}": f"blocks.0.mlp.{part}_{kind}" for kind in ("in", "out") for part in "Wb"},
    "W_U": "unembed.W_U",
    "b_U": "unembed.b_U",
}
_LINEAR = {**{k: f"blocks.0.attn.{k.lower()}" for k in "QKVO"}, "in": "blocks.0.mlp.in", "out": "blocks.0.mlp.out"}
_BRIDGE = {
    "W_E": "embed.weight",
    "W_pos": "pos_embed.weight",
    **{f"{norm}_{part[0]}": f"{key}.{part}" for norm, key in _NORMS.items() for part in ("weight", "bias")},
    **{f"W_{kind}": f"{key}.weight" for kind, key in (_LINEAR | {"U": "unembed"}).items()},
    **{f"b_{kind}": f"{key}.bias" for kind, key in (_LINEAR | {"U": "unembed"}).items()},
}
_BUFFERS = ("blocks.0.attn.mask", "blocks.0.attn.IGNORE")


def is_transformer_lens(keys: Mapping[str, Any]) -> bool:
    return any(key in keys for key in (*_HOOKED.values(), *_BRIDGE.values()))


def from_transformer_lens(
    state: Mapping[str, Any], heads: int | None, activation: str, notes: list[str]
) -> tuple[Transformer, set[str]]:
    """The model of a state dict, and what the file leaves to be assumed. Every faulty weight is named."""
    layers = {match[1] for key in state if (match := re.match(r"blocks\.(\d+)\.", key))}
    if len(layers) > 1:
        raise InputError(f"it has {len(layers)} layers, and the theory and the measurements are for one")
    bridge = sum(key in state for key in _BRIDGE.values()) > sum(key in state for key in _HOOKED.values())
    keys = dict(_BRIDGE if bridge else _HOOKED)
    if not any(key.startswith(("blocks.0.mlp.", "blocks.0.ln2.")) for key in state):
        keys = {name: key for name, key in keys.items() if ".mlp." not in key and ".ln2." not in key}
    if not any(key.startswith(tuple(_NORMS.values())) for key in state):
        keys = {name: key for name, key in keys.items() if not name.startswith("ln")}
        notes.append("The file has no LayerNorm weights, so they are taken to be folded into the others.")
    problems = {
        "missing": [key for key in keys.values() if key not in state],
        "unexpected": [key for key in state if key not in keys.values() and key not in _BUFFERS],
        "not finite floating-point weights:": [k for k in keys.values() if k in state and not _is_weight(state[k])],
    }
    if any(problems.values()):
        raise InputError("; ".join(f"{kind} {', '.join(found)}" for kind, found in problems.items() if found))
    if any(state[key].element_size() < 4 for key in keys.values()):
        notes.append("The weights are in half precision. Their rounding alone can raise the KL.")

    stored = {name: state[key].detach().float() for name, key in keys.items()}
    architecture = replace(_architecture(stored, keys, bridge, heads), activation=activation)
    weights = as_tensors(blank_weights(architecture))
    expected = _to_bridge(weights) if bridge else weights
    wrong = [
        f"{keys[name]} has shape {tuple(weight.shape)}, not {tuple(expected[name].shape)}"
        for name, weight in stored.items()
        if weight.shape != expected[name].shape
    ]
    if wrong:
        raise InputError("; ".join(wrong))
    unknown = {"process": True, "activation": True, "heads": bridge, "LayerNorm": "ln1_w" not in keys}
    model = Transformer(architecture, weights | (_from_bridge(stored, architecture) if bridge else stored))
    return model, {key for key, applies in unknown.items() if applies}


def to_transformer_lens(model: Transformer, version: int = 4) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The configuration's arguments and the state dict of the same model in TransformerLens 2, 3 or 4.

    For 4, pass the arguments to `TransformerBridgeConfig` and that to `TransformerBridge.boot_native`. For 2 and 3,
    pass them to `HookedTransformerConfig`. Then call `load_state_dict`.
    """
    a = model.architecture
    if version not in (2, 3, 4):
        raise InputError(f"the TransformerLens version must be 2, 3 or 4, not {version!r}")
    if a.lag_only:
        raise InputError("TransformerLens has no model whose queries and keys see positions alone")
    config = {"n_layers": 1, "d_model": a.width, "n_heads": a.heads, "d_head": a.head_width, "n_ctx": a.context}
    options = {"d_vocab": a.vocabulary, "d_mlp": a.mlp_width or None, "attn_only": not a.mlp_width}
    weights = {name: weight.detach() for name, weight in model.weights.items()}
    if version == 4:
        state = {_BRIDGE[name]: weight for name, weight in _to_bridge(weights).items()}
    else:
        state = {_HOOKED[name]: weight for name, weight in weights.items()}
        causal = torch.ones(a.context, a.context, dtype=torch.bool).tril()
        state |= dict(zip(_BUFFERS, (causal, torch.tensor(-torch.inf)), strict=True))
    state = {key: weight.clone(memory_format=torch.contiguous_format) for key, weight in state.items()}
    return config | options | {"act_fn": a.activation, "normalization_type": "LN"}, state


def with_heads(model: Transformer, heads: int) -> Transformer:
    """The same matrices cut into another number of heads."""
    a = model.architecture
    regrouped = replace(a, heads=heads, head_width=a.heads * a.head_width // heads)
    return Transformer(regrouped, _from_bridge(_to_bridge(dict(model.weights)), regrouped))


def _is_weight(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and bool(value.float().isfinite().all())


def _architecture(stored: dict[str, Tensor], keys: dict[str, str], bridge: bool, heads: int | None) -> Architecture:
    for name, axes in {"W_E": 2, "W_pos": 2, "W_V": 2 if bridge else 3, "W_in": 2}.items():
        if name in stored and (stored[name].ndim != axes or not stored[name].numel()):
            raise InputError(f"{keys[name]} has shape {tuple(stored[name].shape)}, where {axes} axes are needed")
    vocabulary, width = stored["W_E"].shape
    if not bridge:
        count, _, head_width = stored["W_V"].shape
        if heads not in (None, count):
            raise InputError(f"it has {count} heads, not {heads}")
    elif heads is None:
        raise InputError("a TransformerLens 4 file does not record its number of heads; give it with --heads")
    elif len(stored["W_V"]) % heads:
        raise InputError(f"{heads} heads do not divide its attention width of {len(stored['W_V'])}")
    else:
        count, head_width = heads, len(stored["W_V"]) // heads
    mlp_width = stored["W_in"].shape[0 if bridge else 1] if "W_in" in stored else 0
    return Architecture(vocabulary, len(stored["W_pos"]), width, count, head_width, mlp_width)


def _to_bridge(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Heads side by side, and every linear map as `nn.Linear` stores it."""
    w = weights | {"W_O": weights["W_O"].flatten(0, 1)}
    for kind in "QKV":
        w[f"W_{kind}"], w[f"b_{kind}"] = w[f"W_{kind}"].transpose(0, 1).flatten(1), w[f"b_{kind}"].flatten()
    return _transposed(w)


def _from_bridge(weights: dict[str, Tensor], architecture: Architecture) -> dict[str, Tensor]:
    w, heads = _transposed(weights), (architecture.heads, architecture.head_width)
    for kind in "QKV":
        w[f"W_{kind}"], w[f"b_{kind}"] = w[f"W_{kind}"].unflatten(1, heads).transpose(0, 1), w[f"b_{kind}"].view(heads)
    return {name: weight.contiguous() for name, weight in (w | {"W_O": w["W_O"].unflatten(0, heads)}).items()}


def _transposed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    linear = {f"W_{kind}" for kind in (*_LINEAR, "U")}
    return {name: weight.T if name in linear else weight for name, weight in weights.items()}
