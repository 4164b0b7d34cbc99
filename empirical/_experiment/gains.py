"""What each head gains: the comparisons that a sweep makes, and their 95% intervals."""

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from empirical._configuration.configuration import Shape, fits_inside, shape_text
from empirical._experiment.prediction import NO_HEADS, Forecast, Prediction
from spectral._support import Floats, counted

Claim = Literal["pays", "idle"]
Status = Literal["pays", "idle", "open"]
_Comparison = tuple[Shape, Shape, Claim | None]  # What gains, over what, and what the prediction requires of that.


@dataclass(frozen=True)
class Losses:
    """The losses that count.

    Attributes:
        no_heads: That of the best predictor from the current token alone, over which the first head gains.
        seeds: For every shape from the smallest up, those of the seeds that neither stalled nor diverged.
        blocks: On token data, the mean loss in each held-out block, for `NO_HEADS` and each shape that has a seed.
        block_tokens: The sizes of those blocks.
    """

    no_heads: float
    seeds: Mapping[Shape, Sequence[float]]
    blocks: Mapping[Shape, Floats] = field(default_factory=dict)
    block_tokens: Sequence[int] = ()

    def mean(self, shape: Shape) -> float | None:
        """Return a shape's mean loss, or None if it has no seed."""
        seeds = self.seeds.get(shape) if shape else [self.no_heads]
        return statistics.fmean(seeds) if seeds else None

    def sample_error(self, shape: Shape, over: Shape) -> float:
        """Return the standard error that the held-out sample gives a gain. Both sides have the same blocks."""
        if shape not in self.blocks or over not in self.blocks:
            return 0
        shares = np.divide(self.block_tokens, sum(self.block_tokens))
        gains = self.blocks[over] - self.blocks[shape]
        deviations = shares * (gains - shares @ gains)
        return float(np.linalg.norm(deviations)) * math.sqrt(len(gains) / self._degrees)

    def interval(self, shape: Shape, over: Shape) -> tuple[float | None, float | None, float | None]:
        """Return the gain, and its 95% interval (Welch's) over the seeds of both sides and the held-out sample."""
        before, after = self.mean(over), self.mean(shape)
        if before is None or after is None:
            return None, None, None
        gain, sides = before - after, [self.seeds[side] for side in (shape, over) if side]
        if min(map(len, sides)) < 2:
            return gain, None, None
        parts = [(statistics.variance(seeds) / len(seeds), len(seeds) - 1) for seeds in sides]
        parts.append((self.sample_error(shape, over) ** 2, self._degrees))
        total = sum(variance for variance, _ in parts)
        if not total:
            return gain, gain, gain
        degrees = 1 / sum((variance / total) ** 2 / own_degrees for variance, own_degrees in parts)
        margin = float(stdtrit(degrees, 0.975)) * math.sqrt(total)
        return gain, gain - margin, gain + margin

    @property
    def _degrees(self) -> int:
        return max(len(self.block_tokens) - 1, 1)


@dataclass(frozen=True)
class TrainedGain:
    """The fall in the mean loss from one kind of model to another, in nats a token.

    Attributes:
        name: What gains, such as "head 2", "heads 3 to 4" or "1+1 over 2".
        heads: The heads of each layer of `shape`. Where shapes of several layers were given, it counts all.
        gain: The mean loss of `over` less that of `shape`, or None if all seeds of either stalled or diverged.
        low: The lower end of its 95% interval, or None without two seeds on each side.
        high: The upper end.
        status: "pays" if the whole interval is above the tolerance, "idle" if it is below, and else "open".
        claim: The status that the prediction requires, or None if it requires nothing here.
        predicted: The gain that the theory estimates, or None where that is out of reach.
        shape: The model that gains, as heads layer by layer.
        over: The model that it is compared with. It is empty for the best predictor from the current token alone.
        sample_error: On token data, the standard error that is due to the held-out sample. The interval covers it.
        first_gain: Where both models were trained again for longer, the gain at first. The other fields are then
            those of the longer training.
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
    sample_error: float = 0
    first_gain: float | None = None


def measure_gains(losses: Losses, prediction: Prediction, tolerance: float) -> list[TrainedGain]:
    """Return the gain of each head count over the one before it, or those between shapes that the theory rules on."""
    comparisons = _neighbours(losses, prediction) if prediction.per_layer else _rivals(prediction.forecasts)
    return [_measure(comparison, losses, prediction, tolerance) for comparison in comparisons]


def measure_again(first: TrainedGain, longer: Losses, prediction: Prediction, tolerance: float) -> TrainedGain:
    """Return a gain between the same two shapes, from the losses of their longer training."""
    again = _measure((first.shape, first.over, first.claim), longer, prediction, tolerance)
    return replace(again, first_gain=first.gain)


def predicted_share(first: Losses, longer: Losses, prediction: Prediction, tolerance: float) -> float | None:
    """Return how much of the best shape's gain over no heads the predicted shape reaches.

    It is None if that shape has no seed, if no trained shape has a head that it lacks, or if all attention gains no
    more than the tolerance.
    """
    predicted: Shape | None = (prediction.heads,) * prediction.layers if prediction.heads else NO_HEADS
    if not prediction.per_layer:
        predicted = min(
            (forecast.shape for forecast in prediction.forecasts if forecast.suffices), key=sum, default=None
        )
    losses = longer if longer.seeds.get(predicted or NO_HEADS) else first
    if predicted is None or (reached := losses.mean(predicted)) is None:
        return None
    if all(fits_inside(shape, predicted) for shape in losses.seeds):
        return None
    means = [statistics.fmean(seeds) for seeds in losses.seeds.values() if seeds]
    whole = losses.no_heads - min([reached, *means])
    return max(losses.no_heads - reached, 0) / whole if whole > tolerance else None


def models_text(shape: Shape) -> str:
    """Return "2 heads" for one layer, and "the shape 2+1" for several."""
    return f"the shape {shape_text(shape)}" if len(shape) > 1 else counted(shape[0], "head")


def _measure(comparison: _Comparison, losses: Losses, prediction: Prediction, tolerance: float) -> TrainedGain:
    shape, over, claim = comparison
    gain, low, high = losses.interval(shape, over)
    pays, idle = low is not None and low > tolerance, high is not None and high < tolerance
    return TrainedGain(
        name=_name(shape, over, prediction),
        heads=prediction.count(shape),
        gain=gain,
        low=low,
        high=high,
        status="pays" if pays else "idle" if idle else "open",
        claim=claim,
        predicted=prediction.gain(shape, over),
        shape=shape,
        over=over,
        sample_error=losses.sample_error(shape, over),
    )


def _name(shape: Shape, over: Shape, prediction: Prediction) -> str:
    if not prediction.per_layer:
        return f"{shape_text(shape)} over {shape_text(over) or 'no heads'}"
    first, last = prediction.count(over) + 1, prediction.count(shape)
    name = f"head {last}" if first == last else f"heads {first} to {last}"
    return f"{name} of each layer" if prediction.layers > 1 else name


def _neighbours(losses: Losses, prediction: Prediction) -> Iterator[_Comparison]:
    """Compare each head count with the last smaller one that has a seed. The heads of a gap are judged together."""
    over = NO_HEADS
    for shape, seeds in losses.seeds.items():
        if prediction.count(shape) == prediction.heads:
            yield shape, over, "pays"
        else:
            yield shape, over, "idle" if prediction.count(over) >= prediction.heads else None
        if seeds:
            over = shape


def _rivals(forecasts: Sequence[Forecast]) -> Iterator[_Comparison]:
    """Compare shapes. One that suffices must gain over one that is too small, and none may gain over it.

    Each layer adds a LayerNorm, and often an MLP, so a deeper model can win by means that the theory leaves out. A
    shape therefore meets a deeper one only where it is too small, and no shape of its own depth suffices.
    """
    smallest = forecasts[0]
    one_head_suffices = smallest.suffices and sum(smallest.shape) == 1
    yield smallest.shape, NO_HEADS, "pays" if one_head_suffices else None

    enough = [forecast.shape for forecast in forecasts if forecast.suffices]
    for forecast in forecasts:
        shape = forecast.shape
        if forecast.suffices:
            yield from ((rival, shape, "idle") for rival in enough if _could_beat(rival, shape))
        elif enough:
            as_deep = [other for other in enough if len(other) >= len(shape)]
            nearest = as_deep[0] if as_deep else max(enough, key=len)
            yield nearest, shape, "pays" if forecast.suffices is False else None


def _could_beat(rival: Shape, other: Shape) -> bool:
    """Return whether a shape is shallower than another, or is as deep and has more heads in some layer."""
    return not fits_inside(rival, other) if len(rival) == len(other) else len(rival) < len(other)
