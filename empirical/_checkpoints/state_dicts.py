"""Opening a file with a TransformerLens state dict, and saying what had to be assumed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from empirical._checkpoints import lens_config
from empirical._checkpoints.config_files import find_config
from empirical._checkpoints.lens_layouts import has_norm_weights, is_bridge, stored_sizes
from empirical._checkpoints.lens_models import complete_config, lens_own_model, our_transformer
from empirical._checkpoints.opened import Assumption, Opened, Overrides
from empirical._checkpoints.state_files import find_state_dict, read_document
from empirical._model.interface import OwnModel
from spectral import InputError

_ADAM_EPSILON = 1e-8


def open_state_dict(path: Path, overrides: Overrides, as_ours: bool) -> Opened:
    """Return the model in a file. With `as_ours`, refuse one that only TransformerLens runs."""
    notes: list[str] = []
    document = read_document(path)
    state = find_state_dict(document, notes)
    recorded = find_config(path, document, overrides.config, stored_sizes(state), notes)
    given = recorded | ({"act_fn": overrides.activation} if overrides.activation else {})
    config = complete_config(state, given, overrides.heads)
    notes += _assumptions(state, recorded, config)

    if features := lens_config.beyond_our_transformer(state, config):
        if as_ours:
            raise InputError(f"it has {' and '.join(features)}, which only TransformerLens runs; use empirical.analyze")
        notes.append(f"TransformerLens runs this model, since it has {' and '.join(features)}.")
        return Opened(path.name, lens_own_model(state, config, features), notes)
    open_questions: dict[Assumption, bool] = {
        "activation": "act_fn" not in recorded or bool(overrides.activation),
        "heads": is_bridge(state) and ("n_heads" not in recorded or bool(overrides.heads)),
        "LayerNorm": not has_norm_weights(state) and "normalization_type" not in recorded,
        "scale": not is_bridge(state) and "use_attn_scale" not in recorded,
    }
    assumed = frozenset(name for name, is_open in open_questions.items() if is_open)
    return Opened(path.name, OwnModel(our_transformer(state, config)), notes, assumed)


def _assumptions(state: Mapping[str, Any], recorded: Mapping[str, Any], config: Mapping[str, Any]) -> list[str]:
    """Return a note for each thing that the user should know was taken for granted."""
    notes = []
    if not recorded:
        activation = "" if config["attn_only"] else f"the activation {lens_config.activation(dict(config))}, "
        notes.append(
            f"No config was found, so we assume {activation}causal attention scaled by sqrt(d_head), standard "
            "positions, no soft caps and no parallel MLP (see --config)."
        )
    elif "act_fn" not in config and not config["attn_only"]:
        notes.append("The config has no act_fn, so we assume relu (see --activation).")
    if recorded.get("eps") == _ADAM_EPSILON:
        notes.append("The config's eps of 1e-8 is taken as LayerNorm's. If it is Adam's, give a --config without it.")
    if not has_norm_weights(state) and recorded.get("normalization_type", "LN") == "LN":
        notes.append(
            "The file has no LayerNorm weights, so they are taken to be folded into the others. For a model with no "
            "norm or with RMSPre, give its normalization_type with --config."
        )
    if any(
        isinstance(w, torch.Tensor) and w.is_floating_point() and w.ndim and w.element_size() < 4
        for w in state.values()
    ):
        notes.append("The weights are in half precision. Their rounding alone can raise the KL.")
    return notes
