"""Finding a state dict's TransformerLens config: in a file that the user names, inside the checkpoint, or beside it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from empirical._checkpoints.lens_config import LensConfig, read_config
from empirical._checkpoints.state_files import nested_mappings
from spectral import InputError
from spectral._support import Note, read_json

_ENDINGS = (".json", ".yaml", ".yml")
_CONFIG_WORD = r"(config|cfg|hparams|args|arch)"


def find_config(
    checkpoint: Path, document: Any, named: Path | None, sizes: Mapping[str, int], notes: list[str]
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

    found = _configs_beside(checkpoint, notes)
    inside = {"the checkpoint": _config_within(document)}
    fitting = {}
    for source, config in (found | inside).items():
        if mismatch := _mismatch(config, sizes):
            notes.append(Note(f"The config in {source} was not used: {mismatch}.", "warning"))
        elif config:
            fitting[source] = config
    if fitting:
        notes.append(f"The config was read from {' and '.join(fitting)}.")
    own = fitting.pop("the checkpoint", {})
    beside = {source: {key: config[key] for key in config if key not in own} for source, config in fitting.items()}
    return _merged(beside) | own


def _configs_beside(checkpoint: Path, notes: list[str]) -> dict[str, LensConfig]:
    """Return the configs in the files that are named after the checkpoint, or else in those named like a config."""
    folders = [checkpoint.resolve().parent]
    if re.search("checkpoint|ckpt", folders[0].name, re.IGNORECASE):
        folders.append(folders[0].parent)
    own_name = rf"{re.escape(checkpoint.stem)}([._-]{_CONFIG_WORD})?"
    for folder in folders:
        files = sorted(file for file in folder.glob("*") if file.suffix.lower() in _ENDINGS and file.is_file())
        own = [file for file in files if re.fullmatch(own_name, file.stem, re.IGNORECASE)]
        general = [file for file in files if re.search(rf"(^|[\W_]){_CONFIG_WORD}($|[\W_])", file.stem.lower())]
        if configs := _readable(own, notes) or _readable([file for file in general if file not in own], notes):
            return configs
    return {}


def _readable(files: list[Path], notes: list[str]) -> dict[str, LensConfig]:
    """Return the config of each file that has one. A file that the user did not name only warns if it is faulty."""
    configs = {}
    for file in files:
        try:
            configs[file.name] = _read_file(file)
        except InputError as error:
            notes.append(Note(f"A file beside the checkpoint was not used: {error}.", "warning"))
    return {name: config for name, config in configs.items() if config}


def _read_file(file: Path) -> LensConfig:
    try:
        return _config_within(read_json(file) if file.suffix.lower() == ".json" else _read_yaml(file))
    except InputError as error:
        raise InputError(f"cannot read the config {str(file)!r}: {error}") from None


def _read_yaml(file: Path) -> Any:
    try:
        return yaml.safe_load(file.read_bytes())
    except OSError as error:
        raise InputError(error.strerror) from None
    except yaml.YAMLError:
        raise InputError("it is neither JSON nor plain YAML, without Python tags") from None


def _config_within(document: Any) -> LensConfig:
    return _merged({".".join(place) or "the top level": read_config(node) for place, node in nested_mappings(document)})


def _merged(configs: Mapping[str, LensConfig]) -> LensConfig:
    """Return all the settings together, unless two sources disagree on one."""
    merged: LensConfig = {}
    sources: dict[str, str] = {}
    for source, config in configs.items():
        for name, value in config.items():
            if merged.setdefault(name, value) != value:
                raise InputError(
                    f"{name} is {merged[name]!r} in {sources[name]} but {value!r} in {source}; "
                    "give the model's own config with --config"
                )
            sources.setdefault(name, source)
    return merged


def _mismatch(config: LensConfig, sizes: Mapping[str, int]) -> str:
    """Return a size in which the config differs from the weights, or nothing."""
    for name, size in sizes.items():
        if config.get(name, size) != size:
            return f"its {name} is {config[name]}, and the weights have {size}"
    return ""
