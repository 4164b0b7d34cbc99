"""A source with its settings, one model of such a configuration with its shape, and models that train together."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

from conic._surface import Shape, ShapeLike, read_shape
from empirical._configuration.settings import MAX_STEPS, Recipe, Settings, recipe_for, stored_settings
from empirical._data.opening import SourceLike, read_source
from empirical._data.source import Source, identity_of, recorded_source
from spectral import InputError
from spectral._shared import MAX_JOINT_TOKENS, require_numbers
from spectral._support import quoted

MAX_LAYERS = 8
LONGER = 3
"""How many times the steps a second training takes."""


@dataclass(frozen=True)
class Configuration:
    """A source and the settings to train on it. `name` is unique within a run folder."""

    name: str
    source: Source
    settings: Settings
    recipe: Recipe

    @classmethod
    def of(cls, name: str, given: SourceLike, settings: Settings) -> Self:
        """Return the configuration of a new run, with its number of steps filled in."""
        source = read_source(given)
        require_trainable(source, settings)
        recipe = recipe_for(settings, source.training_tokens)
        return cls(name, source, replace(settings, steps=recipe.steps), recipe)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        name, source = record["name"], recorded_source(record)
        return cls(name, source, Settings(**record["settings"]), Recipe(**record["recipe"]))

    def record(self) -> dict[str, Any]:
        training = {"settings": stored_settings(self.settings), "recipe": asdict(self.recipe)}
        return {"name": self.name} | self.source.record() | training

    def longer(self) -> Self:
        """Return the configuration that settles a doubt of whether this one trained for long enough."""
        steps = min(LONGER * self.recipe.steps, MAX_STEPS)
        settings = replace(self.settings, steps=steps)
        recipe = replace(self.recipe, steps=steps)
        return replace(self, settings=settings, recipe=recipe)


class Member(NamedTuple):
    """One model to train."""

    configuration: Configuration
    shape: Shape
    seed: int

    @property
    def name(self) -> str:
        """The name of its file, such as "model-h2-s0", or "model-h2+1-s0" for two layers."""
        return f"{self.configuration.name}-h{shape_text(self.shape)}-s{self.seed}"


@dataclass(frozen=True)
class Execution:
    """Where a group trains, and in what precision."""

    device: str
    threads: int
    mlp_precision: str
    """The type of the MLP's matrix products. Weights, the optimiser and evaluation are always float32 or better."""

    @property
    def kind(self) -> str:
        """The device without its index: "cpu" or "cuda"."""
        return self.device.partition(":")[0]


class Group(NamedTuple):
    """Models that train as one ensemble."""

    members: tuple[Member, ...]
    execution: Execution

    @classmethod
    def from_record(cls, record: dict[str, Any], configurations: Mapping[str, Configuration]) -> "Group":
        """Return the group that `record` wrote. Format 1 has a head count where format 2 has a shape."""
        listed = record["members"]
        members = (Member(configurations[name], read_model_shape(shape), seed) for name, shape, seed in listed)
        return cls(tuple(members), Execution(record["device"], record["threads"], record["mlp_precision"]))

    def record(self) -> dict[str, Any]:
        members = [[member.configuration.name, list(member.shape), member.seed] for member in self.members]
        return {"members": members, **asdict(self.execution)}


def read_model_shape(given: ShapeLike) -> Shape:
    """Return a shape that can be trained, or raise `InputError`. A layer may have no heads, if another has some."""
    shape = read_shape(given)
    if not any(shape):
        raise InputError(f"the shape {quoted(shape_text(shape))} has no heads; write it like 2,1")
    if len(shape) > MAX_LAYERS:
        raise InputError(f"a shape of {len(shape)} layers is past the limit of {MAX_LAYERS} for training")
    return shape


def shape_text(shape: Sequence[int]) -> str:
    """Return a shape as tables and file names give it, such as "2+1"."""
    return "+".join(map(str, shape))


def in_order(shapes: Iterable[Shape]) -> list[Shape]:
    """Return the distinct shapes, by their number of layers and then by their number of heads."""
    return sorted(set(shapes), key=lambda shape: (len(shape), sum(shape), shape))


def fits_inside(small: Shape, large: Shape) -> bool:
    """Return whether a model of the large shape can be the small one, by leaving heads and last layers idle."""
    return len(small) <= len(large) and all(few <= many for few, many in zip(small, large, strict=False))


def require_trainable(source: Source, settings: Settings) -> None:
    """Raise `InputError` for too many tokens, or a process with symbols. This is quick, and needs no torch."""
    if source.token_count > MAX_JOINT_TOKENS:
        raise InputError(f"{source.token_count:,} joint tokens is past the limit of {MAX_JOINT_TOKENS:,}")
    for factor in source.oracle.factors if source.oracle else ():
        require_numbers(factor)
    if settings.one_hot and settings.width <= source.token_count:
        raise InputError(f"one-hot embeddings of {source.token_count + 1} tokens need at least that width")


def identities(members: Iterable[Member]) -> list[str]:
    """Return each member's name with a digest of its configuration, because names alone repeat from run to run."""
    digest = cache(lambda configuration: digest_of([configuration]))
    return [f"{member.name}-{digest(member.configuration)}" for member in members]


def digest_of(configurations: Iterable[Configuration]) -> str:
    """Return a short hash of the sources and settings. It names the run folder."""
    keys = [[stored_settings(c.settings), *identity_of(c.source.record())] for c in configurations]
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:8]
