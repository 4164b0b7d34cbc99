"""Checkpoint files: finding them in a folder, and the state dict in each. No code in a file is run."""

import pickle
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from empirical._checkpoints.pretrained import is_pretrained_folder
from empirical._model.torch_model import USE_PROBE
from empirical._runs.folder import RunFolder, featured_runs
from empirical._runs.model_files import METADATA_KEY
from spectral import InputError
from spectral._support import Note, info

_ENDINGS = (".pt", ".pth", ".ckpt", ".bin", ".safetensors")
_NOT_A_MODEL = re.compile(r"optim|(^|[\W_])opt($|[\W_\d])|scheduler|rng|scaler|training_args", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e\+?\d+)?(?:[kKMB](?![a-zA-Z]))?")
_GROUPED = re.compile(r"(?<=step[\W_])\d{1,3}([_,]\d{3})+$")  # As in step_10_000.
_UNITS = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}
_WRAPPERS = re.compile(
    r"^((module|_orig_mod|model)\.)+|(?<=\.)(_orig_mod|_original_component)\.|\btransformer\.(?=h\.|wte|wpe|ln_f)"
)
# A key that every model of TransformerLens or GPT-2 has, after any prefix such as "net.".
_FIRST_KEY = re.compile(r"((?:\w+\.)*)(blocks\.0\.attn\.(W_Q|q\.weight)|h\.0\.attn\.c_attn\.weight)")
_OF_ATTENTION = re.compile(r"att(n|ention)|qkv|query|in_proj|(^|[._])w?_?q([._]|$)", re.IGNORECASE)
_USUAL_KEYS = ("model_state_dict", "state_dict", "model")
_MAX_DEPTH = 3
_STOOD_IN_FOR = (
    *(f"{module}.{name}" for module in ("pathlib", "pathlib._local") for name in ("PosixPath", "WindowsPath")),
    "torch.torch_version.TorchVersion",
    "argparse.Namespace",
    "transformer_lens.HookedTransformerConfig.HookedTransformerConfig",
    "transformer_lens.config.HookedTransformerConfig.HookedTransformerConfig",
    "transformer_lens.config.hooked_transformer_config.HookedTransformerConfig",
    "transformer_lens.config.transformer_bridge_config.TransformerBridgeConfig",
)


class _Fields:
    """Stands in for a pickled config, path or version. It takes the object's fields, and has none of its code."""

    def __init__(self, *arguments: Any) -> None:
        pass


def is_our_file(path: Path) -> bool:
    """Return whether this is a model file or a checkpoint of one of our runs."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return METADATA_KEY in (file.metadata() or {})
    except (OSError, safetensors.SafetensorError):
        return False  # It is of another kind, or `read_document` says what is wrong with it.


def is_step_folder(folder: Path) -> bool:
    """Return whether a folder is named after a step of training, as in simplexity's 1000/model.pt."""
    return bool(re.fullmatch(r"((global_)?step|iter|epoch|checkpoint|ckpt)?[\W_]?\d+", folder.name, re.IGNORECASE))


def checkpoints_by_step(folder: Path, notes: list[Note]) -> dict[int, Path]:
    """Return the folder's checkpoints in the order of training. A lone one without a step is at step 0."""
    paths = _checkpoints_in(folder) or _checkpoints_in(folder / "checkpoints")
    if not paths:
        raise InputError(
            f"{str(folder)!r} is not a run folder (it has no run.json), and holds neither checkpoints "
            f"({', '.join(_ENDINGS)}) nor a Hugging Face model"
        )
    if len(paths) > 1 and any(is_our_file(path) for path in paths):
        raise InputError(f"{str(folder)!r} holds the models of a run; give the run's folder, or one of the files")
    steps = steps_in(list(paths.values()))
    if len(paths) == 1:
        return {steps.get(name, 0): path for path, name in paths.items()}
    if not steps:
        raise InputError(f"the names in {str(folder)!r} do not show one step each, as in step_1000.pt; give one file")
    by_step: dict[int, Path] = {}
    for path, name in paths.items():
        if name in steps and by_step.setdefault(steps[name], path) != path:
            first, second = (str(each.relative_to(folder)) for each in (by_step[steps[name]], path))
            raise InputError(f"{first!r} and {second!r} are both at step {steps[name]}; keep one run in a folder")
    if unplaced := [str(path.relative_to(folder)) for path, name in paths.items() if name not in steps]:
        notes.append(info("not_in_series", "Left out, as not named like the others: {names:list}.", names=unplaced))
    return dict(sorted(by_step.items()))


def featured_models(path: Path, heads: int | None) -> list[list[Path]]:
    """Return for each configuration of a run its seeds' files, best first, with `heads` heads or nearest to H_min."""
    folder = RunFolder(path)
    files, finished = [], folder.finished()
    for name, configuration in folder.configurations.items():
        runs = [folder.run(member) for member in finished if member.configuration.name == name]
        featured = featured_runs(runs, heads or folder.h_min(name))
        if not featured or heads not in (None, featured[0].heads):
            wanted = f" with {heads} heads" if heads else ""
            raise InputError(f"{str(path)!r} holds no finished model{wanted} for {configuration.source.name}")
        files.append([run.path for run in featured])
    if not files:
        raise InputError(f"{str(path)!r} holds no finished model")
    return files


def steps_in(names: list[str]) -> dict[str, int]:
    """Return the step of each name that follows the commonest pattern, such as "step_#" or "#".

    Other names, such as "best_step_1500" or "mess3_final", get none. Nor does any, if the step cannot be told.
    """
    plain = {name: _GROUPED.sub(lambda match: re.sub("[_,]", "", match[0]), name) for name in names}
    patterns = {name: tuple(_NUMBER.split(text)) for name, text in plain.items() if _NUMBER.search(text)}
    ranked = Counter(patterns.values()).most_common(2)
    if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
        return {}
    pattern = ranked[0][0]
    series = [name for name in patterns if patterns[name] == pattern]
    columns = zip(*(map(_value, _NUMBER.findall(plain[name])) for name in series), strict=True)
    steps = _step_column([(before.lower(), column) for before, column in zip(pattern, columns, strict=False)])
    return dict(zip(series, map(int, steps), strict=False))


def read_document(path: Path) -> Any:
    """Return what a PyTorch or safetensors file holds."""
    if not path.is_file():
        raise InputError("it is a folder; give one of its files" if path.is_dir() else "there is no such file")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_harmless_globals()), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError as error:
        raise InputError(error.strerror) from None
    except Exception as error:  # A damaged file fails in torch's reader with almost any exception.
        raise InputError(_why_unreadable(error)) from None


def find_state_dict(document: Any, notes: list[Note]) -> dict[str, Any]:
    """Return the model's state dict, without the prefixes that wrappers add."""
    found = {}
    for place, node in nested_mappings(document):
        unwrapped = {_WRAPPERS.sub("", str(key)): value for key, value in node.items()}
        for prefix in sorted({match[1] for key in unwrapped if (match := _FIRST_KEY.fullmatch(key))}):
            if len(unwrapped) < len(node):
                raise InputError("it holds one weight twice, under different prefixes")
            state = {key.removeprefix(prefix): value for key, value in unwrapped.items() if key.startswith(prefix)}
            found[(*place, prefix[:-1]) if prefix else place] = state
    if not found:
        raise InputError(_what_else(document))
    if len(found) == 1:
        return found.popitem()[1]
    names = ", ".join(".".join(place) or "the top level" for place in found)
    usual = [place for place in found if all(key in _USUAL_KEYS for key in place)]
    if len(usual) != 1:
        raise InputError(f"it holds several state dicts ({names}); save the one to analyse alone")
    wording = "The file holds several state dicts ({names}), and {read} was read."
    notes.append(info("several_state_dicts", wording, names=names, read=".".join(usual[0])))
    return found[usual[0]]


def nested_mappings(node: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Mapping[Any, Any]]]:
    """Yield each mapping within three levels of nesting, with the keys that lead to it."""
    node = vars(node) if isinstance(node, _Fields) else node
    if isinstance(node, Mapping) and len(place) <= _MAX_DEPTH:
        yield place, node
        for key, value in node.items():
            yield from nested_mappings(value, (*place, str(key)))


def _what_else(document: Any) -> str:
    """Return what a file is that holds no state dict of a layout that we know."""
    nodes = [node for _, node in nested_mappings(document)]
    keys = [str(key) for node in nodes for key, value in node.items() if getattr(value, "ndim", 0) > 1]
    if not keys:
        return "it holds no state dict"
    if any(_OF_ATTENTION.search(key) for key in keys):
        return (
            "its weights are laid out neither as TransformerLens's, nor as GPT-2's or nanoGPT's. Build the model in "
            "Python and pass that, or for a Hugging Face model give the folder that `save_pretrained` writes"
        )
    if any("weight_hh" in key for key in keys):
        return f"it is a recurrent network, such as an LSTM, and no transformer; {USE_PROBE}"
    return f"it seems to be no transformer, as no weight is named as attention's are; {USE_PROBE}"


def _harmless_globals() -> list[Any]:
    """Return what a training script saves beside its weights: configs, and numpy numbers and arrays."""
    number_types = [type(np.dtype(code)) for code in "?bhilqBHILQefd"]
    builders = [np.float64(0).__reduce__()[0], np.zeros(0).__reduce__()[0]]
    numpy_1 = [(build, f"numpy.core.multiarray.{build.__name__}") for build in builders]  # type: ignore[union-attr]
    return [*((_Fields, name) for name in _STOOD_IN_FOR), np.dtype, np.ndarray, *number_types, *builders, *numpy_1]


def _why_unreadable(error: Exception) -> str:
    if isinstance(error, pickle.UnpicklingError):
        if name := re.search(r"GLOBAL (\S+)", str(error)):
            return f"it holds a pickled {name[1]}, which is not safe to load; save `model.state_dict()` alone"
        if f"Unsupported operand {pickle.FRAME[0]}" in str(error):
            return (
                "it was saved with pickle_protocol=4 or 5, which torch cannot read without running code; if you trust "
                "the file, save it again with torch.save(torch.load(file, weights_only=False), new_file)"
            )
    return "it is cut short, or is neither a PyTorch nor a safetensors file"


def _step_column(columns: list[tuple[str, tuple[float, ...]]]) -> tuple[float, ...]:
    """Return the steps, given each number of the pattern as the text before it and its value in each name."""
    counts = [(before, values) for before, values in columns if all(value.is_integer() for value in values)]
    varying = [(before, values) for before, values in counts if len(set(values)) > 1 or len(columns) == 1]
    if any(re.search(r"seed[\W_]?$", before) for before, _ in varying):
        return ()
    for before, values in varying:
        if len(varying) == 1 or re.search(r"(step|iter|iteration|batch)s?[\W_]?$", before):
            return values
    if any(re.search("epoch|token|checkpoint|ckpt", before) for before, _ in varying):
        together = sorted(zip(*(values for _, values in varying), strict=True))
        if all(list(values) == sorted(values) for values in zip(*together, strict=True)):  # They agree on the order.
            return max((values for _, values in varying), key=max)
    return ()


def _checkpoints_in(folder: Path) -> dict[Path, str]:
    """Return each checkpoint with the name that should show its step: its own, or that of the folder that it is in."""
    found = {}
    for path in sorted(folder.glob("[!.]*")):
        if is_pretrained_folder(path):
            found[path] = path.name
        elif path.is_dir() and is_step_folder(path):
            found |= dict.fromkeys(_checkpoints_in(path), path.name)
        elif path.suffix.lower() in _ENDINGS and path.is_file() and not _NOT_A_MODEL.search(path.stem):
            found[path] = path.stem
    return found


def _value(number: str) -> float:
    """Return a number such as "200", "1e6" or "1.5k"."""
    if number[-1] not in _UNITS:
        return float(number)
    scaled = float(number[:-1]) * _UNITS[number[-1]]
    return float(round(scaled))
