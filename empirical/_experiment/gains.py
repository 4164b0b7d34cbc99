"""What each head gains: the comparisons that a sweep makes, and their 95% intervals over seeds."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scipy.special import stdtrit

from empirical._configuration.shapes import Shape, fits_inside, shape_text
from empirical._experiment.prediction import NO_HEADS, Forecast, Prediction
from spectral._support import counted

Claim = Literal["pays", "idle"]
Status = Literal["pays", "idle", "open"]

Losses = Mapping[Shape, Sequence[float]]
"""The KL of each seed that counts, for every shape that was trained, from the smallest shape up."""


@dataclass(frozen=True)
class TrainedGain:
    """The fall in the mean KL from one kind of model to another, in nats a token.

    Attributes:
        name: What gains, such as "head 2", "heads 3 to 4" or "1+1 over 2".
        heads: The heads of each layer of `shape`. Where shapes of several layers were given, it counts all.
        gain: The mean KL of `over` less that of `shape`, or None if all seeds of either stalled or diverged.
        low: The lower end of its 95% interval, or None without two seeds on each side.
        high: The upper end.
        status: "pays" if the whole interval is above the tolerance, "idle" if it is below, and else "open".
        claim: The status that the prediction requires, or None if it requires nothing here.
        predicted: The gain that the theory estimates, or None where that is out of reach.
        shape: The model that gains, as heads layer by layer.
        over: The model that it is compared with. It is empty for the best predictor from the current token alone.
    """

    name: str
    heads: int
    gain: float | None
    low: float | None
    high: float | None
    status: Status
    claim: Claim | None
    predicted: float | None
    shape: Shape
    over: Shape


class _Comparison(NamedTuple):
    shape: Shape
    over: Shape
    claim: Claim | None


def measure_gains(
    losses: Losses, current_token_kl: float, prediction: Prediction, tolerance: float
) -> list[TrainedGain]:
    """Return the gain of each head count over the one before it, or the gains between shapes that the theory rules on.

    Args:
        losses: The KLs of the seeds that neither stalled nor diverged.
        current_token_kl: The exact loss without heads, over which the first head gains.
        prediction: What the theory said before training.
        tolerance: The smallest gain that matters.
    """
    comparisons = _neighbours(losses, prediction) if prediction.per_layer else _rivals(prediction.forecasts)
    gains = []
    for shape, over, claim in comparisons:
        gain, low, high = welch_interval(losses[over] if over else current_token_kl, losses[shape])
        name, heads, status = _name(shape, over, prediction), prediction.count(shape), _status(low, high, tolerance)
        gains.append(
            TrainedGain(name, heads, gain, low, high, status, claim, prediction.gain(shape, over), shape, over)
        )
    return gains


def welch_interval(
    before: Sequence[float] | float, after: Sequence[float]
) -> tuple[float | None, float | None, float | None]:
    """Return the fall in the mean, and the ends of Welch's 95% interval. A single float is exact, and has no error.

    >>> [round(value, 2) for value in welch_interval([5.0, 6.0, 7.0], [1.0, 2.0, 3.0])]
    [4.0, 1.73, 6.27]
    >>> welch_interval(5.0, [2.0])
    (3.0, None, None)
    """
    samples = [after, before] if isinstance(before, Sequence) else [after]
    if not all(samples):
        return None, None, None
    fall = (statistics.fmean(before) if isinstance(before, Sequence) else before) - statistics.fmean(after)
    if min(map(len, samples)) < 2:
        return fall, None, None
    variances = [statistics.variance(sample) / len(sample) for sample in samples]
    total = sum(variances)
    if not total:
        return fall, fall, fall
    degrees = 1 / sum((part / total) ** 2 / (len(sample) - 1) for part, sample in zip(variances, samples, strict=True))
    margin = float(stdtrit(degrees, 0.975)) * math.sqrt(total)
    return fall, fall - margin, fall + margin


def models_text(shape: Shape) -> str:
    """Return "2 heads" for one layer, and "the shape 2+1" for several."""
    return f"the shape {shape_text(shape)}" if len(shape) > 1 else counted(shape[0], "head")


def _status(low: float | None, high: float | None, tolerance: float) -> Status:
    if low is not None and low > tolerance:
        return "pays"
    if high is not None and high < tolerance:
        return "idle"
    return "open"


def _name(shape: Shape, over: Shape, prediction: Prediction) -> str:
    if not prediction.per_layer:
        return f"{shape_text(shape)} over {shape_text(over) or 'no heads'}"
    first, last = prediction.count(over) + 1, prediction.count(shape)
    name = f"head {last}" if first == last else f"heads {first} to {last}"
    return f"{name} of each layer" if prediction.layers > 1 else name


def _neighbours(losses: Losses, prediction: Prediction) -> Iterator[_Comparison]:
    """Compare each head count with the last smaller one that has a seed. The heads of a gap are judged together."""
    over = NO_HEADS
    for shape, seeds in losses.items():
        if prediction.count(shape) == prediction.heads:
            yield _Comparison(shape, over, "pays")
        else:
            yield _Comparison(shape, over, "idle" if prediction.count(over) >= prediction.heads else None)
        if seeds:
            over = shape


def _rivals(forecasts: Sequence[Forecast]) -> Iterator[_Comparison]:
    """Compare shapes. One that suffices must gain over one that is too small, and none may gain over it.

    Each layer adds a LayerNorm, and often an MLP, so a deeper model can win by means that the theory leaves out. A
    shape therefore meets a deeper one only where it is too small, and no shape of its own depth suffices.
    """
    smallest = forecasts[0]
    one_head_suffices = smallest.suffices and sum(smallest.shape) == 1
    yield _Comparison(smallest.shape, NO_HEADS, "pays" if one_head_suffices else None)

    enough = [forecast.shape for forecast in forecasts if forecast.suffices]
    for forecast in forecasts:
        shape = forecast.shape
        if forecast.suffices:
            yield from (_Comparison(rival, shape, "idle") for rival in enough if _could_beat(rival, shape))
        elif enough:
            as_deep = [other for other in enough if len(other) >= len(shape)]
            nearest = as_deep[0] if as_deep else max(enough, key=len)
            yield _Comparison(nearest, shape, "pays" if forecast.suffices is False else None)


def _could_beat(rival: Shape, other: Shape) -> bool:
    """Return whether a shape is shallower than another, or is as deep and has more heads in some layer."""
    return not fits_inside(rival, other) if len(rival) == len(other) else len(rival) < len(other)
