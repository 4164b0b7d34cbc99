"""The options of a model, and the recipes that train it."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from spectral import InputError
from spectral._shared import MAX_CONTEXT, NumberLike, read_integer, read_number, short_text
from spectral._support import require_choice

Preset = Literal["fast", "paper"]
Init = Literal["small", "default"]

MAX_WIDTH = 2048
MAX_STEPS = 10**8

_PASSES = 4  # Over token data. More teach a model the noise of its training tokens.
_SMALLEST_BATCH, _LARGEST_BATCH = 8, 256
_FULL_RATE_WIDTH = 32  # In wider models, sampled targets at that rate fix a head on lag 0 before it has learnt its own.

# Every stored run lists these. Never add to them: that would change the name of every run folder.
_ALWAYS_STORED = ("preset", "steps", "attention_only", "lag_only", "one_hot", "init", "width", "context")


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
    """A bonus on each head's score at a lag of its own, which fades to 0 by `nudge_end`. See docs/training.md."""
    nudge_end: float = 0

    def learning_rate_at(self, step: int) -> float:
        rising = (step + 1) / (self.warm_up * self.steps) if self.warm_up else 1
        falling = (self.steps - step) / (self.decay * self.steps) if self.decay else 1
        return self.learning_rate * min(rising, 1, falling)

    def nudge_at(self, step: int) -> float:
        return self.nudge * max(0, 1 - step / (self.nudge_end * self.steps)) if self.nudge else 0


PRESETS = {
    "fast": Recipe(
        steps=1200,
        batch=32,
        learning_rate=4e-3,
        beta2=0.95,
        exact_targets=True,
        warm_up=0.05,
        decay=0.9,
        nudge=3,
        nudge_end=0.1,
    ),
    "paper": Recipe(steps=100_000, batch=128, learning_rate=5e-4, beta2=0.999),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The model and its training. The defaults are the paper's model (Appendix L) under the `fast` preset.

    The numbers of heads and layers are not settings: `validate` sweeps over those.

    Attributes:
        preset: "fast", or "paper" for the recipe of Appendix L.
        steps: The number of Adam steps, or None for the preset's own.
        attention_only: Whether to leave out the MLPs.
        lag_only: Whether queries and keys see positions alone, in every layer, as the theory assumes.
        one_hot: Whether the token embedding is frozen at the identity (Appendix D).
        init: "small" draws weights from U(-0.02, 0.02), and "default" from TransformerLens's N(0, 0.8^2 / width).
        width: The width of the residual stream. An MLP is four times as wide.
        context: The input positions, BOS included. Attention must supply lags 1 to `context - 2`.
        head_width: The width of a head, or None to share `width` among the heads of the layer that has most.
    """

    preset: Preset = "fast"
    steps: int | None = None
    attention_only: bool = False
    lag_only: bool = False
    one_hot: bool = False
    init: Init = "small"
    width: int = 120
    context: int = 10
    head_width: int | None = None

    def __post_init__(self) -> None:
        require_choice("preset", self.preset, Preset)
        require_choice("init", self.init, Init)
        self._read_number("width", 2, MAX_WIDTH)
        self._read_number("context", 3, MAX_CONTEXT)
        if self.steps is not None:
            self._read_number("steps", 1, MAX_STEPS)
        if self.head_width is not None:
            self._read_number("head_width", 1, self.width)

    def _read_number(self, name: str, lowest: int, highest: int) -> None:
        """Replace a field as it was typed, such as "1e5", by its integer."""
        checked = read_integer(getattr(self, name), name.replace("_", " "), lowest, highest)
        object.__setattr__(self, name, checked)


def recipe_for(settings: Settings, training_tokens: int | None) -> Recipe:
    """Return the recipe of a new run. On token data, "fast" has sampled targets, and a batch and a rate to suit."""
    recipe = PRESETS[settings.preset]
    if training_tokens is not None and recipe.exact_targets:
        batch = _PASSES * training_tokens // (recipe.steps * settings.context)
        batch = min(max(batch, _SMALLEST_BATCH), _LARGEST_BATCH)
        rate = recipe.learning_rate * min(_FULL_RATE_WIDTH / settings.width, 1)
        recipe = replace(recipe, exact_targets=False, batch=batch, learning_rate=rate)
    return replace(recipe, steps=settings.steps or recipe.steps)


def stored_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings as a run stores and hashes them.

    A setting that came after the first release is left out while it has its default. So a new one, whose default
    must mean what was done before, changes neither the name nor the record of any stored run.
    """
    changed = sorted(field.name for field in fields(settings) if getattr(settings, field.name) != field.default)
    return {name: getattr(settings, name) for name in (*_ALWAYS_STORED, *changed)}


def read_tolerance(tolerance: NumberLike) -> float:
    """Return a KL in nats a token, as it was typed."""
    try:
        nats = read_number(tolerance, [])
    except InputError as error:
        raise InputError(f"tolerance: {error}") from None
    if not 1e-12 <= nats <= 1:
        raise InputError(f"the tolerance {short_text(nats)} is not between 1e-12 and 1 nats")
    return float(nats)
