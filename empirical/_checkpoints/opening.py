"""Opening a checkpoint, ours or anyone's."""

import os
import pickle
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch

from empirical._checkpoints.lens_layouts import from_transformer_lens, is_transformer_lens
from empirical._configuration.settings import MAX_WIDTH
from empirical._model.transformer import ACTIVATIONS, Transformer
from empirical._runs.model_files import METADATA_KEY, TrainedModel
from spectral import InputError
from spectral._numbers import read_integer
from spectral._support import quoted, user_path

_WRAPPERS = re.compile(r"^((module|_orig_mod|model)\.)+|(?<=\.)(_orig_mod|_original_component)\.")
_USUAL_KEYS = ("model_state_dict", "state_dict", "model")


class Loaded(NamedTuple):
    model: Transformer
    trained: TrainedModel | None
    """The whole file, if it is one of ours."""
    notes: list[str]
    assumed: set[str]
    """What the file does not record, or the caller overrode."""


def load_model(path: str | os.PathLike[str], *, heads: int | None = None, activation: str | None = None) -> Transformer:
    """A model file of a run, or a TransformerLens 2, 3 or 4 state dict as `.pt` or `.safetensors`.

    TransformerLens does not record the activation, which defaults to "relu", and version 4 not even `heads`.
    """
    return load(user_path(path), heads, activation).model


def load(path: Path, heads: int | None, activation: str | None) -> Loaded:
    heads = None if heads is None else read_integer(heads, "heads", 1, MAX_WIDTH)
    activation = activation and activation.strip().lower()
    if activation not in (None, *ACTIVATIONS):
        raise InputError(f"unknown activation {quoted(activation)}; the known ones are {', '.join(ACTIVATIONS)}")
    notes: list[str] = []
    try:
        document = _read(path)
        if document is not None:
            model, assumed = from_transformer_lens(_state_dict(document, notes), heads, activation or "relu", notes)
            return Loaded(model, None, notes, assumed)
    except InputError as error:
        raise InputError(f"cannot load {str(path)!r}: {error}") from None
    trained = TrainedModel.read(path)
    architecture = trained.model.architecture
    if heads not in (None, architecture.heads):
        raise InputError(f"cannot load {str(path)!r}: it has {architecture.heads} heads, not {heads}")
    architecture = replace(architecture, activation=activation or architecture.activation)
    return Loaded(
        Transformer(architecture, dict(trained.model.weights)), trained, notes, {"activation"} if activation else set()
    )


def _read(path: Path) -> Any:
    """What a foreign file holds, or None for one of ours. No code in the file is run."""
    if not os.path.isfile(path):
        raise InputError(
            "it is a folder; a run keeps its files in models/" if path.is_dir() else "there is no such file"
        )
    try:
        if path.suffix.lower() != ".safetensors":
            document = torch.load(path, map_location="cpu", weights_only=True)
            return {} if document is None else document
        with safetensors.safe_open(path, "pt") as file:
            ours = METADATA_KEY in (file.metadata() or {})
        return None if ours else safetensors.torch.load_file(path)
    except PermissionError as error:
        raise InputError(error.strerror) from None
    except Exception as error:  # A damaged file fails in torch's reader with almost any exception.
        if isinstance(error, pickle.UnpicklingError) and (name := re.search(r"GLOBAL (\S+)", str(error))):
            raise InputError(
                f"it holds a pickled {name[1]}, which is not safe to load; save `model.state_dict()` alone"
            ) from None
        raise InputError("it is cut short, or is neither a PyTorch nor a safetensors file") from None


def _state_dict(document: Any, notes: list[str]) -> dict[str, Any]:
    found = dict(_candidates(document, ()))
    if not found:
        raise InputError("it holds no TransformerLens state dict (a weight such as embed.W_E or embed.weight)")
    usual = [place for place in found if all(key in _USUAL_KEYS for key in place)] if len(found) > 1 else list(found)
    names = ", ".join(".".join(place) or "the top level" for place in found)
    if len(usual) != 1:
        raise InputError(f"it holds several state dicts ({names}); save the one to analyse alone")
    if len(found) > 1:
        notes.append(f"The file holds several state dicts ({names}), and {'.'.join(usual[0])} was read.")
    return found[usual[0]]


def _candidates(node: Any, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    """Each state dict within three levels of nesting, without the prefixes that wrappers add."""
    if not isinstance(node, Mapping) or len(place) > 3:
        return
    state = {_WRAPPERS.sub("", str(key)): value for key, value in node.items()}
    if is_transformer_lens(state):
        if len(state) < len(node):
            raise InputError("it holds one weight twice, under different prefixes")
        yield place, state
    else:
        for key, value in node.items():
            yield from _candidates(value, (*place, str(key)))
