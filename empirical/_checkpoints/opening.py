"""Opening a model, ours or anyone's: a file, a folder, a name on the Hub, or a live object."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor, nn

from empirical._checkpoints import files, lens_config, lens_models, pretrained
from empirical._checkpoints.lens_layouts import gpt2_as_bridge, gpt2_kind, has_norm_weights, is_bridge, stored_sizes
from empirical._configuration.settings import MAX_WIDTH
from empirical._model.interface import Model, OwnModel, require_implemented
from empirical._model.torch_model import PlainModel
from empirical._model.transformer import ACTIVATIONS, Transformer
from empirical._runs.model_files import TrainedModel
from spectral import InputError
from spectral._shared import read_integer
from spectral._support import Note, info, quoted, user_path

_HUB = "hf:"

PathLike: TypeAlias = str | os.PathLike[str]
ModelLike: TypeAlias = Model | nn.Module | Callable[[Tensor], Any] | PathLike
"""A `Model`, any PyTorch module or function from token ids to logits, a file, a folder, or "hf:NAME"."""
Assumption: TypeAlias = Literal["process", "BOS", "activation", "heads", "LayerNorm", "scale"]
"""Something that no file records, so that a model's poor predictions may be due to it."""


@dataclass(frozen=True)
class Opened:
    """A model, and what is known about it."""

    name: str
    model: Model
    notes: list[Note] = field(default_factory=list)
    assumed: frozenset[Assumption] = frozenset()
    """What no file records, or the user overrode."""
    trained: TrainedModel | None = None
    """The whole file, if it is one of ours."""
    path: Path | None = None
    """Where that file is."""


@dataclass(frozen=True)
class Overrides:
    """What the user says about a state dict."""

    heads: int | None = None
    activation: str | None = None
    config: Path | None = None

    @classmethod
    def read(cls, heads: int | None, activation: str | None, config: PathLike | None) -> "Overrides":
        name = activation and lens_config.read_config({"act_fn": activation})["act_fn"]
        if activation is not None and name not in ACTIVATIONS:
            known = ", ".join(ACTIVATIONS)
            raise InputError(f"unknown activation {quoted(activation)}; the known ones are {known}, or use --config")
        count = None if heads is None else read_integer(heads, "heads", 1, MAX_WIDTH)
        return cls(count, name, None if config is None else user_path(config))


def load_model(
    path: PathLike, *, heads: int | None = None, activation: str | None = None, config: PathLike | None = None
) -> Transformer:
    """Open a model file of a run, or a state dict of TransformerLens, GPT-2 or nanoGPT, as our `Transformer`.

    The file is a `.pt` or a `.safetensors`. Give `heads` if it does not record the heads of a layer, and `activation`
    to override the MLP's. `config` is a JSON or YAML file, which by default is sought inside and beside the file. A
    model with a feature that ours lacks, such as rotary positions, is refused here and opens with `as_model`.
    """
    model = _open_file(user_path(path), Overrides.read(heads, activation, config), as_ours=True).model
    assert isinstance(model, OwnModel)
    return Transformer(model.architecture, dict(model.transformer.weights))  # With gradients again.


def as_model(model: ModelLike) -> Model:
    """Return any model as a `Model`, whose attention patterns can be read and edited. Nothing is copied or moved.

    `model` is a live TransformerLens or Hugging Face model, any PyTorch module or function from token ids of shape
    (batch, position) to logits, a file or folder that `empirical-analyze` opens, or "hf:NAME@REVISION". One whose
    patterns cannot all be found is refused with the cause.
    """
    return open_model(model).model


def open_model(source: ModelLike, overrides: Overrides | None = None, needs_patterns: bool = True) -> Opened:
    """Return one model: of a folder of checkpoints the last, and of a run folder the one that `analyze` measures."""
    overrides = overrides or Overrides()
    if not isinstance(source, str | os.PathLike):
        return _open_live(source, needs_patterns)
    path = user_path(source)
    is_part = pretrained.WEIGHT_FILE.fullmatch(path.name) and overrides == Overrides()
    path = path.parent if is_part and pretrained.is_pretrained_folder(path.parent) else path
    if str(source).startswith(_HUB) or pretrained.is_pretrained_folder(path):
        with _loading(source):
            if overrides != Overrides():
                raise InputError("it has its own config, so leave out --config, --heads and --activation")
            if not str(source).startswith(_HUB):
                return Opened(path.resolve().name, pretrained.open_pretrained(str(path)))
            name = str(source).removeprefix(_HUB).strip()
            return Opened(name, pretrained.open_pretrained(*name.split("@", 1)))
    if os.path.exists(path / "run.json"):
        seeds, *others = files.featured_models(path, overrides.heads)
        if others:
            raise InputError(f"{str(path)!r} holds {1 + len(others)} configurations; give a file in its models folder")
        return _open_file(seeds[0], replace(overrides, heads=None))
    if os.path.isdir(path):
        notes: list[Note] = []
        *_, last = files.checkpoints_by_step(path, notes).values()
        opened = open_model(last, overrides)
        return replace(opened, name=f"{path.resolve().name}/{opened.name}", notes=[*opened.notes, *notes])
    return _open_file(path, overrides)


@contextlib.contextmanager
def _loading(source: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot load {str(source)!r}: {error}") from None


def _open_live(module: Any, needs_patterns: bool) -> Opened:
    module = getattr(module, "_orig_mod", module)  # What torch.compile was given.
    if isinstance(module, type | Mapping) or not callable(module):
        kind = "state dict" if isinstance(module, Mapping) else "class" if callable(module) else type(module).__name__
        raise InputError(f"a model or the path of one is needed here, not a {kind}")
    if isinstance(module, Model):
        require_implemented(module)
        return Opened("model", module)
    if isinstance(module, Transformer):
        return Opened("model", OwnModel(module))
    if all(hasattr(module, name) for name in ("cfg", "blocks", "run_with_hooks")):
        return Opened("model", _live_lens(module))
    if hasattr(getattr(module, "config", None), "get_text_config") and hasattr(module, "get_output_embeddings"):
        tokenizer = pretrained.find_tokenizer(module.name_or_path) if module.name_or_path else None
        return Opened(module.name_or_path or "model", pretrained.HuggingFaceModel(module, tokenizer))
    plain, name = PlainModel(module), type(module).__name__ if isinstance(module, nn.Module) else "model"
    return Opened(name, plain.with_patterns() if needs_patterns else plain)


def _live_lens(module: Any) -> Model:
    """Return a TransformerLens model. One layer becomes our transformer if that has its logits, as Eq. 6 needs ours."""
    model, state = lens_models.LensModel(module), module.state_dict()
    if model.is_language_model or model.architecture.layers > 1:
        return model
    try:
        config = lens_models.complete_config(state, lens_config.read_config(vars(module.cfg)), None)
        ours = OwnModel(lens_models.our_transformer(state, config).to(model.device))
    except (InputError, KeyError):
        return model
    random = torch.Generator().manual_seed(0)
    tokens = torch.randint(model.vocabulary, (8, module.cfg.n_ctx), generator=random)
    return ours if torch.allclose(ours(tokens), model(tokens).float(), rtol=1e-4, atol=1e-4) else model


def _open_file(path: Path, overrides: Overrides, as_ours: bool = False) -> Opened:
    if not files.is_our_file(path):
        with _loading(path):
            return _open_state_dict(path, overrides, as_ours)
    trained = TrainedModel.read(path)
    architecture = trained.model.architecture
    if overrides.config:
        raise InputError(f"{str(path)!r} records its own settings, so leave out --config")
    if overrides.heads not in (None, architecture.heads):
        raise InputError(f"cannot load {str(path)!r}: it has {architecture.heads} heads, not {overrides.heads}")
    architecture = replace(architecture, activation=overrides.activation or architecture.activation)
    model = OwnModel(Transformer(architecture, dict(trained.model.weights)))
    model.special_ids = {"bos": architecture.vocabulary - 1}
    model.token_names = trained.record["configuration"].get("tokens", {}).get("names", ())
    assumed: frozenset[Assumption] = frozenset(["activation"] if overrides.activation else [])
    return Opened(path.name, model, assumed=assumed, trained=trained, path=path)


def _open_state_dict(path: Path, overrides: Overrides, as_ours: bool) -> Opened:
    """Return the model in a file. With `as_ours`, refuse one that only TransformerLens runs."""
    notes: list[Note] = []
    document = files.read_document(path)
    stored = files.find_state_dict(document, notes)
    kind = gpt2_kind(stored)
    state = gpt2_as_bridge(stored, transposed=kind == "GPT-2") if kind else stored
    recorded = lens_config.find_config(path, document, overrides.config, stored_sizes(state), notes)
    given = recorded | ({"act_fn": overrides.activation} if overrides.activation else {})
    usual = lens_models.usual_for_gpt2(kind, stored_sizes(state), given, notes) if kind else {}
    config = lens_models.complete_config(state, given | usual, overrides.heads)
    notes += lens_models.assumptions(state, recorded | usual, given | usual, config)

    name = f"{path.parent.name}/{path.name}" if files.is_step_folder(path.parent) else path.name
    if features := lens_models.beyond_our_transformer(state, config, is_bridge(stored)):
        if kind or as_ours:
            advice = "build the model in Python, and pass that" if kind else "use empirical.as_model"
            raise InputError(f"it has {' and '.join(features)}, which our transformer does not run; {advice}")
        notes.append(info("lens_runs", "TransformerLens runs this model, since it has {has:list}.", has=features))
        return Opened(name, lens_models.lens_own_model(state, config, features), notes)
    open_questions: dict[Assumption, bool] = {
        "activation": "act_fn" not in recorded or bool(overrides.activation),
        "heads": is_bridge(state) and ("n_heads" not in recorded or bool(overrides.heads)),
        "LayerNorm": not has_norm_weights(state) and "normalization_type" not in recorded,
        "scale": not is_bridge(state) and "use_attn_scale" not in recorded,
    }
    assumed = frozenset(question for question, is_open in open_questions.items() if is_open)
    return Opened(name, OwnModel(lens_models.our_transformer(state, config)), notes, assumed)
