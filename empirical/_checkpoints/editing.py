"""Models with heads removed or mixed, and the file that holds a mixing."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from empirical._checkpoints.opening import ModelLike, PathLike, as_model
from empirical._model.interface import EditedModel, Model
from empirical._model.patterns import PatternEdit, mix_pattern
from empirical._runs.model_files import require_format
from spectral import InputError
from spectral._shared import read_integer
from spectral._support import json_bytes, output_path, read_json, stamp, user_path, write_atomically

MixingLike: TypeAlias = Mapping[int, ArrayLike | Tensor]


def remove_heads(model: ModelLike, heads: Iterable[tuple[int, int]]) -> Model:
    """Return the model in which these heads, pairs (layer, head) from 0, write nothing. `model` stays as it was."""
    whole = as_model(model)
    try:
        pairs = [torch.tensor([layer, head]).tolist() for layer, head in heads]
    except (RuntimeError, TypeError, ValueError):
        raise InputError("give the heads as a list of pairs (layer, head), such as [(1, 5)]") from None
    kept: dict[int, Tensor] = {}
    for given, head in pairs:
        (layer,) = whole.read_layers([given])
        count = whole.heads_by_layer[layer]
        layer_mask = kept.setdefault(layer, torch.ones(count, 1, 1))
        layer_mask[read_integer(head, f"layer {layer}'s head", 0, count - 1)] = 0
    return EditedModel(whole, PatternEdit(lambda layer, pattern: pattern * kept[layer].to(pattern), frozenset(kept)))


def mix_heads(model: ModelLike, mixing: MixingLike | PathLike) -> Model:
    """Return the model in which each head's pattern is a signed mixture of its layer's. `model` stays as it was.

    On the sources s >= 1, head h gets sum_j P[h, j] A_j(d, s) + P[h, H] delta(d, s), and source 0 takes what is left
    of each row's sum. So P = [I 0] changes nothing, and a P whose first H columns have rank R leaves R patterns.

    `mixing` has the matrix P of each layer to change, or is the mixing file that `empirical-units` wrote. For H heads,
    P has the shape (H, H + 1), or (H, H) without the current position.
    """
    whole = as_model(model)
    if isinstance(mixing, str | os.PathLike):
        mixing = _read_mixing(user_path(mixing), whole)
    if not isinstance(mixing, Mapping):
        raise InputError(f"give the mixing as {{layer: matrix}} or as a file, not as a {type(mixing).__name__}")
    matrices = {}
    for given, matrix in mixing.items():
        (layer,) = whole.read_layers([given])
        matrices[layer] = _read_matrix(matrix, layer, whole.heads_by_layer[layer])
    edit = PatternEdit(lambda layer, pattern: mix_pattern(pattern, matrices[layer]), frozenset(matrices))
    return EditedModel(whole, edit)


def write_mixing(path: PathLike, model: Model, mixing: MixingLike) -> None:
    """Write the JSON file that `mix_heads` takes. It replaces only an earlier mixing file.

    - `heads_by_layer`: the heads of the model that it was made for
    - `layers`: each changed layer's matrix P, as a list of rows, under the layer's number
    """
    heads = model.heads_by_layer
    layers = {}
    for layer in sorted(mixing):
        matrix = _read_matrix(mixing[layer], layer, heads[layer])
        layers[str(layer)] = matrix.tolist()
    document = stamp("mixing") | {"heads_by_layer": list(heads), "layers": layers}
    write_atomically(output_path(os.fspath(path), "mixing"), json_bytes(document))


def _read_mixing(path: Path, model: Model) -> Any:
    try:
        document = read_json(path)
    except InputError as error:
        raise InputError(f"cannot read the mixing file {str(path)!r}: {error}") from None
    require_format(document, "mixing", path)
    if not isinstance(document.get("layers"), dict):
        raise InputError(f"{str(path)!r} is corrupt: it has no layers")
    if (theirs := document.get("heads_by_layer")) != (own := list(model.heads_by_layer)):
        raise InputError(f"{str(path)!r} is for a model whose layers have {theirs} heads, and this one's have {own}")
    return document["layers"]


def _read_matrix(given: Any, layer: int, heads: int) -> Tensor:
    """Return a copy of a layer's matrix, with its column for the current position."""
    try:
        matrix = torch.tensor(given.tolist() if hasattr(given, "tolist") else given, dtype=torch.float64)
    except (RuntimeError, TypeError, ValueError):
        raise InputError(f"the mixing of layer {layer} must be a matrix of real numbers") from None
    if matrix.shape not in ((heads, heads), (heads, heads + 1)):
        raise InputError(
            f"layer {layer} has {heads} heads, so its mixing needs the shape ({heads}, {heads + 1}) or "
            f"({heads}, {heads}), not {tuple(matrix.shape)}"
        )
    if not matrix.isfinite().all():
        raise InputError(f"the mixing of layer {layer} has entries that are not finite")
    return torch.nn.functional.pad(matrix, (0, heads + 1 - matrix.shape[1]))
