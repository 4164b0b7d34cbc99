"""Opening a model, ours or anyone's: a file, a folder, a name on the Hub, or a live object."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import nn

from empirical._checkpoints import lens_config
from empirical._checkpoints.lens_models import complete_config, our_transformer
from empirical._checkpoints.opened import Assumption, Opened, Overrides, PathLike
from empirical._checkpoints.pretrained import HUB_PREFIX, find_tokenizer, is_pretrained_folder, open_pretrained
from empirical._checkpoints.state_dicts import open_state_dict
from empirical._checkpoints.state_files import is_our_file
from empirical._model.interface import Model, OwnModel
from empirical._model.libraries import HuggingFaceModel, LensModel, is_hugging_face_model, is_lens_model
from empirical._model.transformer import Transformer
from empirical._runs.model_files import TrainedModel
from spectral import InputError
from spectral._support import user_path

ModelLike: TypeAlias = nn.Module | PathLike
"""Our `Transformer`, a live TransformerLens or Hugging Face model, a file, a folder, or "hf:NAME"."""


def load_model(
    path: PathLike, *, heads: int | None = None, activation: str | None = None, config: PathLike | None = None
) -> Transformer:
    """Open a model file of a run, or a TransformerLens state dict of any depth, as our `Transformer`.

    Args:
        path: The file. A state dict of TransformerLens 2, 3 or 4 may be a `.pt` or a `.safetensors` file.
        heads: The heads of each layer, which version 4 does not record.
        activation: The MLP's activation, if no config gives it. The default is "relu".
        config: A JSON or YAML file with the TransformerLens config. By default it is sought inside and beside the file.

    Returns:
        A model with the same logits.

    Raises:
        InputError: If the file is faulty, or the model has a feature that ours lacks, such as rotary positions.
            `analyze` runs such a model through TransformerLens.

    >>> load_model("tests/data/transformer_lens/trained.pt").architecture.heads_by_layer
    (2,)
    """
    model = _open_file(user_path(path), Overrides.read(heads, activation, config), as_ours=True).model
    assert isinstance(model, OwnModel)
    return Transformer(model.architecture, dict(model.transformer.weights))  # With gradients again.


def open_model(source: ModelLike, overrides: Overrides) -> Opened:
    """Return any one model behind the interface of the measurements."""
    if isinstance(source, nn.Module):
        return _open_live(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a model or a path is needed here, not a {type(source).__name__}")
    path = user_path(source)
    on_hub = str(source).startswith(HUB_PREFIX)
    if not on_hub and not is_pretrained_folder(path):
        return _open_file(path, overrides)
    name = str(source).removeprefix(HUB_PREFIX).strip() if on_hub else str(path)
    try:
        if overrides != Overrides():
            raise InputError("a Hugging Face model has its own config, so leave out --config, --heads and --activation")
        return Opened(name if on_hub else path.resolve().name, open_pretrained(name))
    except InputError as error:
        raise InputError(f"cannot load {str(source)!r}: {error}") from None


def _open_live(module: Any) -> Opened:
    if isinstance(module, Transformer):
        return Opened("model", OwnModel(module))
    if is_lens_model(module):
        model = LensModel(module)
        return Opened("model", _as_ours_if_same(module, model) if model.architecture.layers == 1 else model)
    if is_hugging_face_model(module):
        return Opened(module.name_or_path or "model", HuggingFaceModel(module, find_tokenizer(module.name_or_path)))
    raise InputError(
        f"a {type(module).__name__} is neither our model, nor TransformerLens's, nor Hugging Face's; "
        "give its activations to empirical.probe"
    )


def _as_ours_if_same(module: Any, model: LensModel) -> Model:
    """Return a live model as our transformer if that has the same logits, since Eq. 6 needs ours."""
    if model.is_language_model:
        return model
    state = module.state_dict()
    try:
        ours = OwnModel(our_transformer(state, complete_config(state, lens_config.read_config(vars(module.cfg)), None)))
    except (InputError, KeyError):
        return model
    sizes = model.architecture
    tokens = torch.randint(sizes.vocabulary, (8, sizes.context), generator=torch.Generator().manual_seed(0))
    return ours if torch.allclose(ours.run(tokens).logits, model.run(tokens).logits, rtol=1e-4, atol=1e-4) else model


def _open_file(path: Path, overrides: Overrides, as_ours: bool = False) -> Opened:
    if is_our_file(path):
        return _open_our_file(path, overrides)
    try:
        return open_state_dict(path, overrides, as_ours)
    except InputError as error:
        raise type(error)(f"cannot load {str(path)!r}: {error}") from None


def _open_our_file(path: Path, overrides: Overrides) -> Opened:
    trained = TrainedModel.read(path)
    architecture = trained.model.architecture
    if overrides.config:
        raise InputError(f"{str(path)!r} records its own settings, so leave out --config")
    if overrides.heads not in (None, architecture.heads):
        raise InputError(f"cannot load {str(path)!r}: it has {architecture.heads} heads, not {overrides.heads}")
    architecture = replace(architecture, activation=overrides.activation or architecture.activation)
    model = OwnModel(Transformer(architecture, dict(trained.model.weights)))
    assumed: frozenset[Assumption] = frozenset(["activation"] if overrides.activation else [])
    return Opened(path.name, model, assumed=assumed, trained=trained, path=path)
