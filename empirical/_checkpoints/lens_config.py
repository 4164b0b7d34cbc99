"""Finding and reading a state dict's TransformerLens config: in a named file, inside the checkpoint, or beside it."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import yaml

from empirical._checkpoints.files import is_step_folder, nested_mappings
from spectral import InputError
from spectral._support import Note, info, quoted, read_json, warning

LensConfig: TypeAlias = dict[str, Any]

SIZES = ("n_layers", "d_model", "n_heads", "d_head", "d_mlp", "n_ctx", "d_vocab", "d_vocab_out")
_SAME_ACTIVATION = {"gelu_fast": "gelu_new", "gelu_pytorch_tanh": "gelu_new", "swish": "silu"}
# The settings that only TransformerLens itself runs: those that are switched on, and those that are above 0.
SWITCHES = ["parallel_attn_mlp", "gated_mlp", "final_rms", "post_embedding_ln", "use_normalization_before_and_after"]
SWITCHES += ["use_local_attn", "use_qk_norm", "use_logn_attn", "use_attention_sinks"]
AMOUNTS = ("attn_scores_soft_cap", "output_logits_soft_cap", "clip_qkv", "num_experts")
_FLAGS = (*SWITCHES, "attn_only", "use_attn_scale", "scale_attn_by_inverse_layer_idx", "rotary_adjacent_pairs")
_CAPITALISED = ("normalization_type", "original_architecture")
_WORDS = (*_CAPITALISED, "act_fn", "positional_embedding_type", "attention_dir")
_NUMBERS = (*AMOUNTS, "eps", "attn_scale", "n_key_value_heads", "window_size", "rotary_dim", "rotary_base")
# These matter only beside one of the settings above, so TransformerLens alone has to understand them.
_DETAIL = re.compile(
    r"attn_types|experts_per_token|norm_topk_prob|train_seq_length|rmsnorm_uses_offset"
    r"|(\w+_)?(rope|rotary|NTK|yarn)(_\w+)?"
)
_TELLING = {*SIZES, *_FLAGS, *_WORDS, *_NUMBERS} - {"eps", "window_size"}  # An optimiser has an eps too.
_OF_GPT2 = {"n_head": "n_heads", "n_embd": "d_model", "n_layer": "n_layers", "activation_function": "act_fn"}
_OF_GPT2 |= {"layer_norm_epsilon": "eps", "scale_attn_weights": "use_attn_scale"}
_ENDINGS = (".json", ".yaml", ".yml")
_NOT_YAML = "it is neither JSON nor plain YAML, without Python tags"
_UNUSED = "A config was not used: {cause}."
_CONFIG_WORD = r"(config|cfg|hparams|args|arch)"


def find_config(
    checkpoint: Path, document: Any, named: Path | None, sizes: Mapping[str, int], notes: list[Note]
) -> LensConfig:
    """Return the named config, or else the one inside the checkpoint, completed by any beside it.

    `sizes` are those of the weights. A config that was only found, and has other sizes, is another model's.
    """
    if named is not None:
        config = _read_file(named)
        if not config:
            raise InputError(f"{str(named)!r} has none of the fields of a TransformerLens config, such as d_model")
        if mismatch := _mismatch(config, sizes):
            raise InputError(f"{str(named)!r} is the config of another model: {mismatch}")
        return config

    found, fitting = _configs_beside(checkpoint, notes) | {"the checkpoint": _config_within(document)}, {}
    for source, config in found.items():
        if mismatch := _mismatch(config, sizes):
            notes.append(warning("unused_config", _UNUSED, cause=f"in {source}, {mismatch}"))
        elif config:
            fitting[source] = config
    if fitting:
        notes.append(info("config", "The config was read from {files:list}.", files=list(fitting)))
    own = fitting.pop("the checkpoint", {})
    beside = {source: {key: config[key] for key in config if key not in own} for source, config in fitting.items()}
    return _merged(beside) | own


def read_config(fields: Mapping[Any, Any]) -> LensConfig:
    """Return the fields that describe a forward pass, out of a mapping that may hold an optimiser's too."""
    fields = {_OF_GPT2[name]: value for name, value in fields.items() if name in _OF_GPT2} | dict(fields)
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
            word = str(value).strip() if name in _CAPITALISED else str(value).strip().lower()
            config[name] = None if word.lower() in ("none", "null") else _SAME_ACTIVATION.get(word, word)
        elif value is None:
            continue
        elif name in _FLAGS:
            config[name] = _read_flag(name, value)
        elif name in _NUMBERS:
            config[name] = _read_number(name, value)
        elif isinstance(name, str) and _DETAIL.fullmatch(name) and isinstance(value, int | float | list | dict):
            config[name] = value
    return config


def _configs_beside(checkpoint: Path, notes: list[Note]) -> dict[str, LensConfig]:
    """Return the configs in the files that are named after the checkpoint, or else in those named like a config."""
    folders = [checkpoint.resolve().parent]
    while is_step_folder(folders[-1]) or re.search("checkpoint|ckpt", folders[-1].name, re.IGNORECASE):
        folders.append(folders[-1].parent)
    own_name = rf"{re.escape(checkpoint.stem)}([._-]{_CONFIG_WORD})?"
    for folder in folders:
        files = sorted(file for file in folder.glob("*") if file.suffix.lower() in _ENDINGS and file.is_file())
        own = [file for file in files if re.fullmatch(own_name, file.stem, re.IGNORECASE)]
        general = [file for file in files if re.search(rf"(^|[\W_]){_CONFIG_WORD}($|[\W_])", file.stem.lower())]
        if configs := _readable(own, notes) or _readable([file for file in general if file not in own], notes):
            return configs
    return {}


def _readable(files: list[Path], notes: list[Note]) -> dict[str, LensConfig]:
    """Return the config of each file that has one. A file that the user did not name only warns if it is faulty."""
    configs = {}
    for file in files:
        try:
            configs[file.name] = _read_file(file)
        except InputError as error:
            notes.append(warning("unused_config", _UNUSED, cause=str(error)))
    return {name: config for name, config in configs.items() if config}


def _read_file(file: Path) -> LensConfig:
    try:
        return _config_within(read_json(file) if file.suffix.lower() == ".json" else yaml.safe_load(file.read_bytes()))
    except (InputError, OSError, yaml.YAMLError) as error:
        cause = _NOT_YAML if isinstance(error, yaml.YAMLError) else getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the config {str(file)!r}: {cause}") from None


def _config_within(document: Any) -> LensConfig:
    nodes = {".".join(place) or "the top level": node for place, node in nested_mappings(document)}
    if "n_head" in nodes.get("model_args", ()):  # nanoGPT's. Its "config" may keep the script's default sizes.
        return read_config(nodes["model_args"])
    return _merged({place: read_config(node) for place, node in nodes.items()})


def _merged(configs: Mapping[str, LensConfig]) -> LensConfig:
    """Return all the settings together, unless two sources disagree on one."""
    merged: LensConfig = {}
    for source, config in configs.items():
        for name, value in config.items():
            if merged.setdefault(name, value) != value:
                first = next(other for other in configs if name in configs[other])
                clash = f"{name} is {merged[name]!r} in {first} but {value!r} in {source}"
                raise InputError(f"{clash}; give the model's own config with --config")
    return merged


def _mismatch(config: LensConfig, sizes: Mapping[str, int]) -> str:
    name = next((name for name in sizes if config.get(name, sizes[name]) != sizes[name]), None)
    return f"its {name} is {config[name]}, and the weights have {sizes[name]}" if name else ""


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
