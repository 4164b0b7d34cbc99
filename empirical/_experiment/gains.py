"""What each head gains: the comparisons that a sweep makes, and their 95% intervals over seeds."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scipy.special import stdtrit

from empirical._configuration.shapes import Shape, fits_inside, shape_text
from empirical._experiment.prediction import Forecast, Prediction, predicted_excess
from spectral._support import counted

Claim = Literal["pays", "idle"]
Status = Literal["pays", "idle", "open"]

Losses = Mapping[Shape, Sequence[float]]
"""The KL of each seed that counts, for every shape that was trained, from the smallest shape up."""

NO_HEADS: Shape = ()
"""Stands for the best predictor that sees the current token alone."""


@dataclass(frozen=True)
class TrainedGain:
    """The fall in the mean KL from one kind of model to another, in nats a token.

    Attributes:
        name: What gains, such as "head 2", "heads 3 to 4" or "1+1 over 2".
        heads: The heads of each layer of `shape`. In a sweep over shapes, it counts the heads of all layers.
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
    """The fields of a `TrainedGain` that need no measurement."""

    name: str
    heads: int
    shape: Shape
    over: Shape
    claim: Claim | None
    predicted: float | None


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
    comparisons = _between_shapes(prediction.forecasts) if prediction.forecasts else _between_counts(losses, prediction)
    gains = []
    for comparison in comparisons:
        before = losses[comparison.over] if comparison.over else current_token_kl
        gain, low, high = welch_interval(before, losses[comparison.shape])
        gains.append(
            TrainedGain(**comparison._asdict(), gain=gain, low=low, high=high, status=_status(low, high, tolerance))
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


def heads_a_layer(shape: Shape) -> int:
    """Return the head count of a shape in a sweep over head counts."""
    return max(shape, default=0)


def models_text(shape: Shape) -> str:
    """Return "2 heads" for one layer, and "the shape 2+1" for several."""
    return f"the shape {shape_text(shape)}" if len(shape) > 1 else counted(shape[0], "head")


def _status(low: float | None, high: float | None, tolerance: float) -> Status:
    if low is not None and low > tolerance:
        return "pays"
    if high is not None and high < tolerance:
        return "idle"
    return "open"


def _between_counts(losses: Losses, prediction: Prediction) -> Iterator[_Comparison]:
    """Compare each head count with the last smaller one that has a seed. The heads of a gap are judged together."""
    over = NO_HEADS
    for shape, seeds in losses.items():
        heads, fewer = heads_a_layer(shape), heads_a_layer(over)
        name = f"head {heads}" if heads == fewer + 1 else f"heads {fewer + 1} to {heads}"
        if prediction.layers > 1:
            name += " of each layer"
        claim: Claim | None = None
        if heads == prediction.heads:
            claim = "pays"
        elif fewer >= prediction.heads:
            claim = "idle"
        predicted = None
        if prediction.excess_kl:
            predicted = predicted_excess(prediction, fewer) - predicted_excess(prediction, heads)
        yield _Comparison(name, heads, shape, over, claim, predicted)
        if seeds:
            over = shape


def _between_shapes(forecasts: Sequence[Forecast]) -> Iterator[_Comparison]:
    """Compare shapes. One that suffices must gain over one that is too small, and none may gain over it.

    Each layer adds a LayerNorm, and often an MLP, so a deeper model can win by means that the theory leaves out. A
    shape therefore meets a deeper one only where it is too small, and no shape of its own depth suffices.
    """
    smallest = forecasts[0]
    one_head_suffices = smallest.suffices and sum(smallest.shape) == 1
    name = f"{shape_text(smallest.shape)} over no heads"
    yield _Comparison(name, sum(smallest.shape), smallest.shape, NO_HEADS, "pays" if one_head_suffices else None, None)

    enough = [forecast for forecast in forecasts if forecast.suffices]
    for forecast in forecasts:
        if forecast.suffices:
            yield from (_of_shapes(rival, forecast, "idle") for rival in enough if _could_beat(rival, forecast))
        elif enough:
            as_deep = [other for other in enough if len(other.shape) >= len(forecast.shape)]
            nearest = as_deep[0] if as_deep else max(enough, key=lambda other: len(other.shape))
            yield _of_shapes(nearest, forecast, "pays" if forecast.suffices is False else None)


def _could_beat(rival: Forecast, other: Forecast) -> bool:
    """Return whether a shape is shallower than another, or is as deep and has more heads in some layer."""
    if len(rival.shape) == len(other.shape):
        return not fits_inside(rival.shape, other.shape)
    return len(rival.shape) < len(other.shape)


def _of_shapes(gainer: Forecast, over: Forecast, claim: Claim | None) -> _Comparison:
    predicted = None if gainer.excess_kl is None or over.excess_kl is None else over.excess_kl - gainer.excess_kl
    name = f"{shape_text(gainer.shape)} over {shape_text(over.shape)}"
    return _Comparison(name, sum(gainer.shape), gainer.shape, over.shape, claim, predicted)
