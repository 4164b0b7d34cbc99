"""Best losses compared by their ratio: where they level off, and which seeds stalled."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from empirical._configuration.settings import Settings
from empirical._configuration.shapes import Shape, fits_inside
from empirical._experiment.prediction import Prediction
from empirical._runs.folder import Run

_STALL_FACTOR = 5  # With an MLP, healthy seeds differ by 2x.


def plateau_factor(settings: Settings) -> float:
    """Return how far above the best KL still counts as level. The theory's own models sit on a floor, so less does."""
    return 1.05 if settings.attention_only and settings.lag_only else 2


def stall_factor(settings: Settings) -> float:
    """Return how many times the KL of a model that it could have matched a seed may have, before it has stalled."""
    return plateau_factor(settings) if settings.attention_only else _STALL_FACTOR


def plateau(best: Mapping[Shape, float], prediction: Prediction, factor: float) -> int | None:
    """Return the fewest heads whose best KL is level with the lowest, or None if there is no KL.

    Args:
        best: The best KL of each shape, leaving out those whose seeds all diverged.
        prediction: What the theory said before training.
        factor: A KL within this factor of the lowest is level with it. So is one within the sample's noise.
    """
    enough = [forecast.shape for forecast in prediction.forecasts if forecast.suffices and forecast.shape in best]
    level = []
    for shape, kl in best.items():
        # A deeper model is a rival only as far as it takes for a shape that suffices to be among the rivals.
        deepest = min((len(other) for other in enough if len(other) >= len(shape)), default=len(shape))
        lowest = min(other_kl for other, other_kl in best.items() if len(other) <= deepest)
        if kl <= max(factor * lowest, lowest + (prediction.tolerance or 0)):
            level.append(sum(shape) if prediction.forecasts else max(shape))
    return min(level, default=None)


def flag_stalls(runs: Sequence[Run], settings: Settings, tolerance: float) -> list[Run]:
    """Mark the models that are far worse than one with no more heads in any layer, which they could have matched."""
    factor = stall_factor(settings)
    best: dict[Shape, float] = {}
    for run in runs:
        if run.kl is not None:
            best[run.shape] = min(run.kl, best.get(run.shape, run.kl))

    def stalled(run: Run) -> bool:
        if run.kl is None:
            return False
        within_reach = min(kl for shape, kl in best.items() if fits_inside(shape, run.shape))
        return run.kl > max(factor * within_reach, within_reach + tolerance)

    return [replace(run, stalled=stalled(run)) for run in runs]
