"""State dicts of GPT-2 and nanoGPT. Their block is ours, so they are read under TransformerLens 4's keys."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from empirical._checkpoints.lens_config import LensConfig
from spectral import InputError
from spectral._support import Note, info

_RENAMED = {"wte": "embed", "wpe": "pos_embed", "ln_f": "ln_final", "lm_head": "unembed"}
_RENAMED |= {"ln_1": "ln1", "ln_2": "ln2", "attn.c_proj": "attn.o", "mlp.c_fc": "mlp.in", "mlp.c_proj": "mlp.out"}
_KEY = re.compile(r"(?:h\.(\d+)\.)?(.+)\.(weight|bias)")
_FIRST = "h.0.attn.c_attn.weight"
_RELEASED_VOCABULARY, _RELEASED_WIDTHS, _RELEASED_HEAD_WIDTH = 50257, (768, 1024, 1280, 1600), 64


def is_gpt2(state: Mapping[str, Any]) -> bool:
    """Return whether a state dict has the keys of GPT-2."""
    return isinstance(state.get(_FIRST), Tensor) and state[_FIRST].ndim == 2


def as_bridge(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return the weights under the other keys. Those that it may lack, the biases and a tied unembedding, are added."""
    renamed, transposed = {}, _is_hugging_face(state)
    for key, weight in state.items():
        parts = _KEY.fullmatch(key)
        if key.endswith((".attn.bias", ".attn.masked_bias")):  # The causal mask.
            continue
        if not parts or not isinstance(weight, Tensor) or not weight.ndim:
            renamed[key] = weight
            continue
        layer, module, kind = parts.groups()
        weight = weight.transpose(0, -1) if transposed and layer else weight
        names = [f"attn.{part}" for part in "qkv"] if module == "attn.c_attn" else [_RENAMED.get(module, module)]
        for name, part in zip(names, weight.chunk(len(names)), strict=False):
            renamed[f"blocks.{layer}.{name}.{kind}" if layer else f"{name}.{kind}"] = part
    if "embed.weight" not in renamed or "pos_embed.weight" not in renamed:
        raise InputError("it has the blocks of GPT-2, but lacks wte.weight or wpe.weight")
    renamed.setdefault("unembed.weight", renamed["embed.weight"])
    maps = [key.removesuffix("weight") for key in renamed if re.fullmatch(r"(?!(pos_)?embed\.).*\.weight", key)]
    return {f"{name}bias": renamed[f"{name}weight"].new_zeros(len(renamed[f"{name}weight"])) for name in maps} | renamed


def usual_config(state: Mapping[str, Any], given: LensConfig, notes: list[Note]) -> LensConfig:
    """Return the settings that GPT-2 or nanoGPT would have, of those that were not given."""
    usual: LensConfig = {}
    if "act_fn" not in given:
        usual["act_fn"] = "gelu_new" if _is_hugging_face(state) else "gelu"
    width = min(state[_FIRST].shape)
    if "n_heads" not in given and len(state["wte.weight"]) >= _RELEASED_VOCABULARY and width in _RELEASED_WIDTHS:
        usual["n_heads"] = width // _RELEASED_HEAD_WIDTH
    if usual:
        wording = "The weights are laid out as {kind}'s, so we assume {settings:list} (see --config)."
        kind, settings = "GPT-2" if _is_hugging_face(state) else "nanoGPT", [f"{key}={usual[key]}" for key in usual]
        notes.append(info("gpt2_layout", wording, kind=kind, settings=settings))
    return usual


def _is_hugging_face(state: Mapping[str, Any]) -> bool:
    """Return whether its linear maps are stored as (inputs, outputs). nanoGPT's are the other way round."""
    return state[_FIRST].shape[0] < state[_FIRST].shape[1]
