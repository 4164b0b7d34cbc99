"""The options of a model, and the recipes that train it."""

from dataclasses import dataclass
from typing import Literal

from spectral._numbers import read_integer
from spectral._prediction import MAX_CONTEXT
from spectral._support import require_choice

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
