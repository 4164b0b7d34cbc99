"""A process with its settings, and one model of such a configuration."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, NamedTuple, Self

import sympy as sp

from empirical._configuration.settings import PRESETS, Recipe, Settings, stored_settings
from empirical._configuration.shapes import Shape, shape_text
from spectral import FactoredProcess, InputError, Process
from spectral._process import MAX_JOINT_TOKENS, definition, read_array, require_numbers


@dataclass(frozen=True)
class Configuration:
    """A process and the settings to train on it. `name` is unique within a run folder."""

    name: str
    process: FactoredProcess
    settings: Settings
    recipe: Recipe

    @classmethod
    def of(cls, name: str, process: FactoredProcess, settings: Settings) -> Self:
        """Return the configuration of a new run, with its number of steps filled in."""
        require_trainable(process, settings)
        preset = PRESETS[settings.preset]
        steps = settings.steps or preset.steps
        return cls(name, process, replace(settings, steps=steps), replace(preset, steps=steps))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Return the configuration that `record` wrote."""
        process = FactoredProcess(map(_read_factor, record["factors"]), record["token_order"])
        return cls(record["name"], process, Settings(**record["settings"]), Recipe(**record["recipe"]))

    def record(self) -> dict[str, Any]:
        """Return the configuration as JSON, with exact matrices."""
        return {
            "name": self.name,
            "factors": [_factor_record(factor) for factor in self.process.factors],
            "token_order": self.process.token_order,
            "settings": stored_settings(self.settings),
            "recipe": asdict(self.recipe),
        }


class Member(NamedTuple):
    """One model to train."""

    configuration: Configuration
    shape: Shape
    seed: int

    @property
    def name(self) -> str:
        """The name of its file, such as "model-h2-s0", or "model-h2+1-s0" for two layers."""
        return f"{self.configuration.name}-h{shape_text(self.shape)}-s{self.seed}"


def require_trainable(process: FactoredProcess, settings: Settings) -> None:
    """Raise `InputError` for a process with symbols or too many tokens. This is quick, and needs no torch."""
    if process.token_count > MAX_JOINT_TOKENS:
        raise InputError(f"{process.token_count:,} joint tokens is past the limit of {MAX_JOINT_TOKENS:,}")
    for factor in process.factors:
        require_numbers(factor)
    if settings.one_hot and settings.width <= process.token_count:
        raise InputError(f"one-hot embeddings of {process.token_count + 1} tokens need at least that width")


def identities(members: Iterable[Member]) -> list[str]:
    """Return each member's name with a digest of its configuration, because names alone repeat from run to run."""
    digest = cache(lambda configuration: digest_of([configuration]))
    return [f"{member.name}-{digest(member.configuration)}" for member in members]


def digest_of(configurations: Iterable[Configuration]) -> str:
    """Return a short hash of the processes and settings. It names the run folder."""
    keys = []
    for record in map(Configuration.record, configurations):
        key = [record["settings"], record["token_order"], [factor["matrices"] for factor in record["factors"]]]
        for argument in ("start", "normaliser"):  # Only where a factor has one, so that released runs keep their names.
            if any(values := [factor.get(argument) for factor in record["factors"]]):
                key.append(values if argument == "start" else {argument: values})
        keys.append(key)
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:8]


def _factor_record(factor: Process) -> dict[str, Any]:
    """Return a factor as JSON: its name, its matrices, and any other argument that is not at its default."""
    return {"name": factor.name, **definition(factor)}


def _read_factor(record: dict[str, Any]) -> Process:
    matrices = [[list(map(_rational, row)) for row in matrix] for matrix in record["matrices"]]
    start, normaliser = (
        list(map(_rational, record[key])) if key in record else None for key in ("start", "normaliser")
    )
    # A process that was rounded from floats was accepted within a margin, and must be so again.
    reading = read_array(matrices, start, record.get("generalised", False), normaliser, counts=False, rounded=True)
    return Process(reading, name=record["name"])


def _rational(text: str) -> sp.Rational:
    """Read a stored entry, which as a product of parameters may be longer than a typed number."""
    return sp.Rational(*map(int, text.split("/")))
