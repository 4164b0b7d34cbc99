"""What goes into the opening of a model, and what comes out of it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from empirical._checkpoints import lens_config
from empirical._configuration.settings import MAX_WIDTH
from empirical._model.interface import Model
from empirical._model.transformer import ACTIVATIONS
from empirical._runs.model_files import TrainedModel
from spectral import InputError
from spectral._numbers import read_integer
from spectral._support import quoted, user_path

PathLike: TypeAlias = str | os.PathLike[str]
Assumption: TypeAlias = Literal["process", "BOS", "activation", "heads", "LayerNorm", "scale"]
"""Something that no file records, so that a model's poor predictions may be due to it."""


@dataclass(frozen=True)
class Opened:
    """A model, and what is known about it."""

    name: str
    model: Model
    notes: list[str] = field(default_factory=list)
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
        """Check the user's values."""
        name = activation and lens_config.activation({"act_fn": activation.strip().lower()})
        if name not in (None, *ACTIVATIONS):
            known = ", ".join(ACTIVATIONS)
            raise InputError(f"unknown activation {quoted(activation)}; the known ones are {known}, or use --config")
        count = None if heads is None else read_integer(heads, "heads", 1, MAX_WIDTH)
        return cls(count, name, None if config is None else user_path(config))
