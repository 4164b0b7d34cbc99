"""What is trained, and by which recipe."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple, Self

import sympy as sp

from spectral import FactoredProcess, InputError, Process
from spectral._errors import require_choice
from spectral._factored import MAX_JOINT_TOKENS
from spectral._numbers import exact_rows, read_integer
from spectral._process import require_numbers
from spectral._wiener import MAX_CONTEXT

Preset = Literal["fast", "paper"]
Init = Literal["small", "default"]

MAX_WIDTH = 2048
MAX_STEPS = 10**8


@dataclass(frozen=True)
class Recipe:
    """An Adam run. `warm_up`, `decay` and `nudge_end` are shares of the steps."""

    steps: int
    batch: int
    learning_rate: float
    beta2: float
    exact_targets: bool = False
    """Whether the target is the Bayes distribution of the next token instead of a sample of it."""
    warm_up: float = 0
    decay: float = 0
    nudge: float = 0
    """A bonus on head h's score at lag h + 1, which fades to 0 by `nudge_end`. See docs/training.md."""
    nudge_end: float = 0

    def learning_rate_at(self, step: int) -> float:
        rising = (step + 1) / (self.warm_up * self.steps) if self.warm_up else 1
        falling = (self.steps - step) / (self.decay * self.steps) if self.decay else 1
        return self.learning_rate * min(rising, 1, falling)

    def nudge_at(self, step: int) -> float:
        return self.nudge * max(0, 1 - step / (self.nudge_end * self.steps)) if self.nudge else 0


PRESETS = {
    "fast": Recipe(1200, 32, 4e-3, 0.95, exact_targets=True, warm_up=0.05, decay=0.9, nudge=3, nudge_end=0.1),
    "paper": Recipe(100_000, 128, 5e-4, 0.999),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The model and its training. The defaults are the paper's model (Appendix L) under the `fast` preset."""

    preset: Preset = "fast"
    steps: int | None = None
    """None for the preset's own number."""
    attention_only: bool = False
    lag_only: bool = False
    """Queries and keys see positions alone, as the theory assumes."""
    one_hot: bool = False
    """The token embedding is frozen at the identity (Appendix D)."""
    init: Init = "small"
    width: int = 120
    context: int = 10
    """Input positions, BOS included. Attention must supply lags 1 to `context - 2`."""

    def __post_init__(self) -> None:
        require_choice("preset", self.preset, Preset)
        require_choice("init", self.init, Init)
        object.__setattr__(self, "width", read_integer(self.width, "width", 2, MAX_WIDTH))
        object.__setattr__(self, "context", read_integer(self.context, "context", 3, MAX_CONTEXT))
        if self.steps is not None:
            object.__setattr__(self, "steps", read_integer(self.steps, "steps", 1, MAX_STEPS))


@dataclass(frozen=True)
class Configuration:
    """A process and the settings to train on it. `name` is unique within a run folder."""

    name: str
    process: FactoredProcess
    settings: Settings
    recipe: Recipe

    @classmethod
    def of(cls, name: str, process: FactoredProcess, settings: Settings) -> Self:
        for factor in process.factors:
            require_numbers(factor)
        if process.token_count > MAX_JOINT_TOKENS:
            raise InputError(f"{process.token_count:,} joint tokens is past the limit of {MAX_JOINT_TOKENS:,}")
        if settings.one_hot and settings.width <= process.token_count:
            raise InputError(f"one-hot embeddings of {process.token_count + 1} tokens need at least that width")
        preset = PRESETS[settings.preset]
        steps = settings.steps or preset.steps
        return cls(name, process, replace(settings, steps=steps), replace(preset, steps=steps))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        factors = [
            Process([[list(map(_rational, row)) for row in matrix] for matrix in f["matrices"]], name=f["name"])
            for f in record["factors"]
        ]
        process = FactoredProcess(factors, record["token_order"])
        return cls(record["name"], process, Settings(**record["settings"]), Recipe(**record["recipe"]))

    def record(self) -> dict[str, Any]:
        """The configuration as JSON, exactly."""
        factors = [{"name": f.name, "matrices": [*map(exact_rows, f.matrices)]} for f in self.process.factors]
        return {
            "name": self.name,
            "factors": factors,
            "token_order": self.process.token_order,
            "settings": asdict(self.settings),
            "recipe": asdict(self.recipe),
        }


class Member(NamedTuple):
    """One model to train."""

    configuration: Configuration
    heads: int
    seed: int

    @property
    def name(self) -> str:
        return f"{self.configuration.name}-h{self.heads}-s{self.seed}"


def identities(members: Iterable[Member]) -> list[str]:
    """Each member's name with a digest of its configuration: file names alone repeat from run to run."""
    digest = cache(lambda configuration: digest_of([configuration]))
    return [f"{member.name}-{digest(member.configuration)}" for member in members]


def digest_of(configurations: Iterable[Configuration]) -> str:
    """The same for the same processes and settings, however they were spelt."""
    records = map(Configuration.record, configurations)
    keys = [(r["settings"], r["token_order"], [factor["matrices"] for factor in r["factors"]]) for r in records]
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:8]


def _rational(text: str) -> sp.Rational:
    """A stored entry, which as a product of parameters may be longer than a typed number."""
    return sp.Rational(*map(int, text.split("/")))
