"""State dicts as TransformerLens 2 and 3 (HookedTransformer), 4 (TransformerBridge), GPT-2 and nanoGPT have them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from empirical._model.transformer import EPSILON, Architecture, Transformer, as_tensors, blank_weights, weight_shapes
from spectral import InputError
from spectral._support import listing

_ENDS = {"E": "embed", "pos": "pos_embed", "U": "unembed"}
_LINEAR_MAPS = ("W_O", "W_in", "W_out", "W_U")
_BUFFER = re.compile(r"\.attn\.(mask|IGNORE|rotary_sin|rotary_cos)$")  # These follow from the config.
_OF_GPT2 = {"wte": "embed", "wpe": "pos_embed", "ln_f": "ln_final", "lm_head": "unembed", "ln_1": "ln1", "ln_2": "ln2"}
_OF_GPT2 |= {"attn.c_proj": "attn.o", "mlp.c_fc": "mlp.in", "mlp.c_proj": "mlp.out"}


def is_bridge(state: Mapping[str, Any]) -> bool:
    """Return whether a state dict has the layout of TransformerLens 4."""
    return any(_key(name, bridge=True) in state for name in ("W_E", "W_Q", "W_U"))


def gpt2_kind(state: Mapping[str, Any]) -> str:
    """Return "GPT-2", whose linear maps are (inputs, outputs), or "nanoGPT", whose are the other way round, or ""."""
    shape: Any = getattr(state.get("h.0.attn.c_attn.weight"), "shape", ())
    return "" if len(shape) != 2 else "GPT-2" if shape[0] < shape[1] else "nanoGPT"


def gpt2_as_bridge(state: Mapping[str, Any], transposed: bool) -> dict[str, Any]:
    """Return GPT-2's weights under version 4's keys, with any biases and the tied unembedding that it lacks."""
    renamed = {}
    for key, weight in state.items():
        parts = re.fullmatch(r"(?:h\.(\d+)\.)?(.+)\.(weight|bias)", key)
        if key.endswith((".attn.bias", ".attn.masked_bias")):  # The causal mask.
            continue
        if not parts or not isinstance(weight, Tensor) or not weight.ndim:
            renamed[key] = weight
            continue
        layer, module, kind = parts.groups()
        weight = weight.transpose(0, -1) if transposed and layer else weight
        names = [f"attn.{part}" for part in "qkv"] if module == "attn.c_attn" else [_OF_GPT2.get(module, module)]
        for name, part in zip(names, weight.chunk(len(names)), strict=False):
            renamed[f"blocks.{layer}.{name}.{kind}" if layer else f"{name}.{kind}"] = part
    if "embed.weight" not in renamed or "pos_embed.weight" not in renamed:
        raise InputError("it has the blocks of GPT-2, but lacks wte.weight or wpe.weight")
    renamed.setdefault("unembed.weight", renamed["embed.weight"])
    maps = [key.removesuffix("weight") for key in renamed if re.fullmatch(r"(?!(pos_)?embed\.).*\.weight", key)]
    return {f"{name}bias": renamed[f"{name}weight"].new_zeros(len(renamed[f"{name}weight"])) for name in maps} | renamed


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
    numbers = {match[1] for key in state if (match := re.match(r"blocks\.(\d+)\.", key))}
    sizes = {"n_layers": len(numbers)}
    for name, meanings in axes.items():
        key = _key(name, bridge)
        if isinstance(weight := state.get(key), Tensor):
            if weight.ndim != len(meanings) or not weight.numel():
                raise InputError(f"{key} has shape {tuple(weight.shape)}, where {len(meanings)} axes are needed")
            sizes |= {meaning: size for meaning, size in zip(meanings, weight.shape, strict=True) if meaning}
        elif name in ("W_E", "W_Q"):
            raise InputError(f"missing {key}")
    return sizes


def has_norm_weights(state: Mapping[str, Any]) -> bool:
    return any(re.match(r"ln_final\.|blocks\.\d+\.ln[12]\.", key) for key in state)


def checked_weights(state: Mapping[str, Any], expected: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    """Return a state dict's weights. Refuse it if their keys or shapes are not those expected, and name them."""
    state = {key: state[key] for key in state if not _BUFFER.search(key)}
    expected = {key: expected[key] for key in expected if not _BUFFER.search(key)}
    present = [key for key in expected if key in state]
    floats = [key for key in present if isinstance(state[key], Tensor) and state[key].is_floating_point()]
    finite = [key for key in floats if state[key].float().isfinite().all()]
    problems = {
        "missing": [key for key in expected if key not in state],
        "unexpected": [key for key in state if key not in expected],
        "not finite floating-point weights:": [key for key in present if key not in finite],
    }
    if any(problems.values()):
        raise InputError("; ".join(f"{kind} {listing(keys, 6)}" for kind, keys in problems.items() if keys))
    if misshapen := [key for key in present if state[key].shape != expected[key].shape]:
        shapes = [f"{key} has shape {tuple(state[key].shape)}, not {tuple(expected[key].shape)}" for key in misshapen]
        advice = "; a bridge around a Hugging Face model opens only live, or from `save_pretrained`"
        raise InputError(listing(shapes, 6) + (advice if is_bridge(state) else ""))
    return state


def read_weights(state: Mapping[str, Any], architecture: Architecture) -> dict[str, Tensor]:
    """Return a state dict's weights under our names. Without LayerNorm's, its gains are 1 and its biases 0."""
    bridge, weights = is_bridge(state), as_tensors(blank_weights(architecture))
    stored = checked_weights(state, _state_dict(weights, bridge, has_norm_weights(state)))
    for name, blank in weights.items():
        if (key := _key(name, bridge)) in stored:
            weight = stored[key].detach().float().cpu()
            weights[name] = _from_bridge(name, weight, blank.shape) if bridge else weight
    return weights


def to_transformer_lens(model: Transformer, version: int = 4) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Return the config's arguments and the state dict of the same model in TransformerLens.

    For version 4, pass the arguments to `TransformerBridgeConfig` and that to `TransformerBridge.boot_native`. For 2
    and 3, pass them to `HookedTransformerConfig`. Then call `load_state_dict`.

    The weights are copies. Layers with fewer heads than the widest are filled up with heads that write nothing.
    """
    if not isinstance(model, Transformer):
        raise InputError(f"only a Transformer, as `load_model` gives it, is exported, not a {type(model).__name__}")
    if version not in (2, 3, 4):
        raise InputError(f"the TransformerLens version must be 2, 3 or 4, not {version!r}")
    if model.architecture.lag_only:
        raise InputError("TransformerLens has no model whose queries and keys see positions alone")
    heads = max(model.architecture.heads_by_layer)
    sizes = replace(model.architecture, heads_by_layer=(heads,) * model.architecture.layers)
    weights = {}
    for name, shape in weight_shapes(sizes).items():
        weight = model.weights[name].detach()
        padding = weight.new_zeros(shape[0] - len(weight), *shape[1:])
        weights[name] = torch.cat([weight, padding])
    state = _state_dict(weights, version == 4, sizes.layer_norm)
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


def _key(name: str, bridge: bool) -> str:
    """Return the key of a weight, such as "blocks.0.attn.W_Q" or "blocks.0.attn.q.weight" for "W_Q"."""
    layer, _, plain = name.removeprefix("layer").partition("_") if name.startswith("layer") else (0, "", name)
    first, second = plain.rsplit("_", 1)
    kind = "bias" if "b" in (first, second) else "weight"
    if first.startswith("ln"):
        return ("" if first == "ln_final" else f"blocks.{layer}.") + f"{first}.{kind if bridge else second}"
    if second in _ENDS:
        return f"{_ENDS[second]}.{kind if bridge else plain}"
    module = f"blocks.{layer}.{'mlp' if second in ('in', 'out') else 'attn'}"
    return f"{module}.{second.lower()}.{kind}" if bridge else f"{module}.{plain}"


def _state_dict(weights: Mapping[str, Tensor], bridge: bool, with_norms: bool) -> dict[str, Tensor]:
    kept = {name: weight for name, weight in weights.items() if with_norms or "ln" not in name}
    state = {}
    for name, weight in kept.items():
        key = _key(name, bridge)
        laid_out = _to_bridge(name, weight) if bridge else weight
        state[key] = laid_out.contiguous()
    return state


def _to_bridge(name: str, weight: Tensor) -> Tensor:
    """Put the heads side by side, and store a linear map as `nn.Linear` does: (outputs, inputs)."""
    if name.endswith(("W_Q", "W_K", "W_V")):
        return weight.mT.flatten(0, 1)
    if name.endswith(("b_Q", "b_K", "b_V")):
        return weight.flatten()
    return weight.flatten(0, -2).T if name.endswith(_LINEAR_MAPS) else weight


def _from_bridge(name: str, stored: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Undo `_to_bridge`, for a weight that is to have this shape."""
    if name.endswith(("W_Q", "W_K", "W_V")):
        return stored.unflatten(0, (shape[0], -1)).mT.contiguous()
    return (stored.T if name.endswith(_LINEAR_MAPS) else stored).reshape(shape).contiguous()
