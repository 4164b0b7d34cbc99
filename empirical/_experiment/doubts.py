"""Grounds for doubting a verdict, which do not change it."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from empirical._configuration.settings import Settings
from empirical._configuration.shapes import Shape
from empirical._experiment.gains import TrainedGain, models_text
from empirical._runs.folder import Run
from spectral._support import counted

_FALLING_SHARE = 0.1  # The decay of the learning rate alone takes 4 to 7% off a lag-only model that has converged.
_FAR_FACTOR = 3

Curve = Sequence[Mapping[str, Any]]
"""A model's `step` and `kl` at a few points of its training, as its file holds them."""


def left_out(runs: Sequence[Run]) -> str | None:
    """Say how many seeds the gains leave out."""
    counts = {"stalled": sum(run.stalled for run in runs), "diverged": sum(run.kl is None for run in runs)}
    parts = [f"{count} {what}" for what, count in counts.items() if count]
    if not parts:
        return None
    return f"Of {counted(len(runs), 'model')}, {' and '.join(parts)}. The gains leave those out."


def still_falling(curves: Mapping[Shape, Sequence[Curve]], tolerance: float) -> str | None:
    """Say so if a shape's loss fell, late in training, by a tenth of what is left, and both exceed the tolerance."""
    lost = {}
    for shape, seeds in curves.items():
        ends = [_last_quarter(curve) for curve in seeds]
        before = statistics.fmean(first for first, _ in ends)
        after = statistics.fmean(last for _, last in ends)
        if after > tolerance and before - after > max(tolerance, _FALLING_SHARE * after):
            lost[shape] = before - after, before
    if not lost:
        return None
    shape = max(lost, key=lost.__getitem__)
    fall, before = lost[shape]
    return (
        f"The loss was still falling: with {models_text(shape)} it fell by {fall:.1e} nats, or {fall / before:.0%}, in "
        "the last quarter of the training. More steps may change the gains."
    )


def far_from_predicted(gains: Sequence[TrainedGain], tolerance: float) -> str | None:
    """Say so if a gain that the prediction requires is far from the theory's estimate of it."""
    for gain in gains:
        if gain.claim == "pays" and gain.gain is not None and gain.predicted is not None:
            smaller, larger = sorted([gain.gain, gain.predicted])
            if larger > max(_FAR_FACTOR * smaller, tolerance):
                return (
                    f"The gain of {gain.name} is {gain.gain:.1e} nats, and the theory estimates {gain.predicted:.1e}. "
                    f"They differ by more than a factor of {_FAR_FACTOR}, so the theory does not explain its size."
                )
    return None


def beyond_linear(lowest: float | None, best_linear_kl: float, settings: Settings, tolerance: float) -> str | None:
    """Say so if the models beat every predictor that the theory describes."""
    if lowest is None or lowest >= best_linear_kl - tolerance:
        return None
    means = "LayerNorm and the softmax of the output"
    if not settings.attention_only:
        means = "the MLP"
    elif not settings.lag_only:
        means = "attention that reads the tokens"
    return (
        f"The models beat the linear theory: the best has a KL of {lowest:.1e}, and the best linear predictor "
        f"{best_linear_kl:.1e}. So they use what the theory leaves out, such as {means}, and a head may gain or lose "
        "by that too."
    )


def _last_quarter(curve: Curve) -> tuple[float, float]:
    """Return the KL after three quarters of the steps, or the last one before that, and the KL at the end."""
    points = [point for point in curve if point["kl"] is not None]
    if not points:
        return 0, 0
    earlier = [point for point in points[:-1] if point["step"] <= round(0.75 * points[-1]["step"])]
    return (earlier or points)[-1]["kl"], points[-1]["kl"]
