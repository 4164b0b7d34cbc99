"""State dicts in the layouts of TransformerLens 2 and 3 (HookedTransformer) and 4 (TransformerBridge)."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from empirical._model.transformer import (
    EPSILON,
    Architecture,
    Transformer,
    as_tensors,
    blank_weights,
    layer_shapes,
    weight_name,
    weight_shapes,
)
from spectral import InputError

_HOOKED_ENDS = {"W_E": "embed.W_E", "W_pos": "pos_embed.W_pos", "W_U": "unembed.W_U", "b_U": "unembed.b_U"}
_HOOKED_ENDS |= {"ln_final_w": "ln_final.w", "ln_final_b": "ln_final.b"}
_BRIDGE_ENDS = {"W_E": "embed.weight", "W_pos": "pos_embed.weight", "W_U": "unembed.weight", "b_U": "unembed.bias"}
_BRIDGE_ENDS |= {"ln_final_w": "ln_final.weight", "ln_final_b": "ln_final.bias"}
_BUFFER = re.compile(r"\.attn\.(mask|IGNORE|rotary_sin|rotary_cos)$")
_MOST_NAMED = 6


def is_bridge(state: Mapping[str, Any]) -> bool:
    """Return whether a state dict has the layout of TransformerLens 4."""
    return sum(key in state for key in _BRIDGE_ENDS.values()) > sum(key in state for key in _HOOKED_ENDS.values())


def without_buffers(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return the weights alone. The buffers follow from the config."""
    return {key: value for key, value in state.items() if not _BUFFER.search(key)}


def stored_sizes(state: Mapping[str, Any]) -> dict[str, int]:
    """Return the sizes that the weights' shapes show, under the names of TransformerLens's config."""
    bridge = is_bridge(state)
    axes: dict[str, tuple[str | None, ...]] = {
        "W_E": ("d_vocab", "d_model"),
        "W_pos": ("n_ctx", None),
        "W_Q": (None, None) if bridge else ("n_heads", None, "d_head"),
        "W_in": ("d_mlp", None) if bridge else (None, "d_mlp"),
        "b_U": ("d_vocab_out",),
    }
    sizes = {"n_layers": len({match[1] for key in state if (match := re.match(r"blocks\.(\d+)\.", key))})}
    for name, meanings in axes.items():
        key = (_BRIDGE_ENDS if bridge else _HOOKED_ENDS).get(name) or _layer_key(name, 0, bridge)
        if isinstance(weight := state.get(key), Tensor):
            if weight.ndim != len(meanings) or not weight.numel():
                raise InputError(f"{key} has shape {tuple(weight.shape)}, where {len(meanings)} axes are needed")
            sizes |= {meaning: size for meaning, size in zip(meanings, weight.shape, strict=True) if meaning}
    return sizes


def has_norm_weights(state: Mapping[str, Any]) -> bool:
    """Return whether a state dict has any gain or bias of a LayerNorm."""
    return any(re.match(r"ln_final\.|blocks\.\d+\.ln[12]\.", key) for key in state)


def require_weights(state: Mapping[str, Any], expected: Mapping[str, Tensor]) -> None:
    """Refuse a state dict that differs from the expected one in its keys or shapes, and name what differs."""
    present = [key for key in expected if key in state]
    problems = {
        "missing": [key for key in expected if key not in state],
        "unexpected": [key for key in state if key not in expected],
        "not finite floating-point weights:": [key for key in present if not _is_weight(state[key])],
    }
    if any(problems.values()):
        raise InputError("; ".join(f"{kind} {_some(keys)}" for kind, keys in problems.items() if keys))
    misshapen = [
        f"{key} has shape {tuple(state[key].shape)}, not {tuple(expected[key].shape)}"
        for key in present
        if state[key].shape != expected[key].shape
    ]
    if misshapen:
        advice = "; a bridge around a Hugging Face model opens only live, or from `save_pretrained`"
        raise InputError(_some(misshapen) + (advice if is_bridge(state) else ""))


def read_weights(state: Mapping[str, Any], architecture: Architecture) -> dict[str, Tensor]:
    """Return a state dict's weights under our names. Without LayerNorm's, its gains are 1 and its biases 0."""
    bridge, weights = is_bridge(state), as_tensors(blank_weights(architecture))
    keys = _keys(architecture, bridge, has_norm_weights(state))
    require_weights(without_buffers(state), _state_dict(weights, keys, bridge))
    for name, key in keys.items():
        stored = state[key].detach().float().cpu()
        weights[name] = _from_bridge(name, stored, weights[name].shape) if bridge else stored
    return weights


def to_transformer_lens(model: Transformer, version: int = 4) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the config's arguments and the state dict of the same model in TransformerLens.

    For version 4, pass the arguments to `TransformerBridgeConfig` and that to `TransformerBridge.boot_native`. For 2
    and 3, pass them to `HookedTransformerConfig`. Then call `load_state_dict`.

    The weights are copies. Layers with fewer heads than the widest are filled up with heads that write nothing.

    >>> import conic, empirical
    >>> config, state_dict = to_transformer_lens(empirical.compile_cover(conic.solve([0.7, -0.5])), version=3)
    >>> config["n_heads"], len(state_dict["blocks.0.attn.W_Q"])
    (2, 2)
    """
    if not isinstance(model, Transformer):
        raise InputError(
            f"only our own Transformer, as `load_model` gives it, is exported, not a {type(model).__name__}"
        )
    if version not in (2, 3, 4):
        raise InputError(f"the TransformerLens version must be 2, 3 or 4, not {version!r}")
    if model.architecture.lag_only:
        raise InputError("TransformerLens has no model whose queries and keys see positions alone")
    heads = max(model.architecture.heads_by_layer)
    sizes = replace(model.architecture, heads_by_layer=(heads,) * model.architecture.layers)
    weights = {}
    for name, shape in weight_shapes(sizes).items():
        weight = model.weights[name].detach()
        weights[name] = torch.cat([weight, weight.new_zeros(shape[0] - len(weight), *shape[1:])])
    state = _state_dict(weights, _keys(sizes, version == 4, sizes.layer_norm), version == 4)
    for layer in range(sizes.layers) if version < 4 else ():
        state[f"blocks.{layer}.attn.mask"] = torch.ones(sizes.context, sizes.context, dtype=torch.bool).tril()
        state[f"blocks.{layer}.attn.IGNORE"] = torch.tensor(-torch.inf)
    config = {
        "n_layers": sizes.layers,
        "d_model": sizes.width,
        "n_heads": heads,
        "d_head": sizes.head_width,
        "n_ctx": sizes.context,
        "d_vocab": sizes.vocabulary,
        "d_mlp": sizes.mlp_width or None,
        "attn_only": not sizes.mlp_width,
        "act_fn": sizes.activation,
        "normalization_type": "LN" if sizes.layer_norm else None,
    }
    return config | ({} if sizes.epsilon == EPSILON else {"eps": sizes.epsilon}), state


def with_heads(model: Transformer, heads: int) -> Transformer:
    """Return the same matrices cut into another number of heads in each layer."""
    old = model.architecture
    head_width = old.heads * old.head_width // heads
    new = replace(old, heads_by_layer=(heads,) * old.layers, head_width=head_width)
    weights = {
        name: _from_bridge(name, _to_bridge(name, model.weights[name].detach()), shape)
        for name, shape in weight_shapes(new).items()
    }
    return Transformer(new, weights)


def _keys(architecture: Architecture, bridge: bool, with_norms: bool) -> dict[str, str]:
    """Return TransformerLens's key for each of our weights."""
    keys = dict(_BRIDGE_ENDS if bridge else _HOOKED_ENDS)
    for layer in range(architecture.layers):
        keys |= {
            weight_name(name, layer): _layer_key(name, layer, bridge) for name in layer_shapes(architecture, layer)
        }
    return {name: key for name, key in keys.items() if with_norms or not has_norm_weights({key: None})}


def _layer_key(name: str, layer: int, bridge: bool) -> str:
    """Return the key of a layer's weight, such as "blocks.0.attn.W_Q" or "blocks.0.attn.q.weight" for "W_Q"."""
    first, second = name.split("_")
    if first.startswith("ln"):
        return f"blocks.{layer}.{first}.{ ({'w': 'weight', 'b': 'bias'}[second] if bridge else second) }"
    module = f"blocks.{layer}.{'mlp' if second in ('in', 'out') else 'attn'}"
    return f"{module}.{second.lower()}.{'weight' if first == 'W' else 'bias'}" if bridge else f"{module}.{name}"


def _state_dict(weights: Mapping[str, Tensor], keys: dict[str, str], bridge: bool) -> dict[str, Tensor]:
    state = {key: _to_bridge(name, weights[name]) if bridge else weights[name] for name, key in keys.items()}
    return {key: weight.contiguous() for key, weight in state.items()}


def _to_bridge(name: str, weight: Tensor) -> Tensor:
    """Put the heads side by side, and store a linear map as `nn.Linear` does: (outputs, inputs)."""
    if name.endswith(("W_Q", "W_K", "W_V")):
        return weight.mT.flatten(0, 1)
    if name.endswith(("b_Q", "b_K", "b_V")):
        return weight.flatten()
    if name.endswith(("W_O", "W_in", "W_out", "W_U")):
        return weight.flatten(0, -2).T
    return weight


def _from_bridge(name: str, stored: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Undo `_to_bridge`, for a weight that is to have this shape."""
    if name.endswith(("W_Q", "W_K", "W_V")):
        return stored.unflatten(0, (shape[0], -1)).mT.contiguous()
    transposed = name.endswith(("W_O", "W_in", "W_out", "W_U"))
    return (stored.T if transposed else stored).reshape(shape).contiguous()


def _is_weight(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and bool(value.float().isfinite().all())


def _some(items: list[str]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
