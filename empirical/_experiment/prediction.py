"""What the theory says of a configuration, before anything is trained."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import conic
from conic._cover import why_this_count
from conic._problem import noise_level
from conic._tradeoff import excess_by_shape
from empirical._configuration.configuration import Configuration
from empirical._configuration.shapes import Shape, shape_text
from empirical._experiment.sweeps import DEFAULT_TOLERANCE, Sweep
from spectral import FactoredProcess, InputError, PredictorLosses, predictor_losses
from spectral._support import warnings_among

_CURVE_TOLERANCE = 1e-7  # The trade-off curve runs on until its excess is below this.


class Bounds(NamedTuple):
    """The fewest heads that suffice are proved to be `at_least` and `at_most` these. For one layer, both are equal."""

    at_least: int
    at_most: int


@dataclass(frozen=True)
class Forecast:
    """What the theory says of one shape.

    Attributes:
        shape: The heads layer by layer.
        suffices: Whether the shape covers the lags, or None where neither is proved.
        excess_kl: Its estimated KL above the best linear predictor's, or None where that is out of reach.
    """

    shape: Shape
    suffices: bool | None
    excess_kl: float | None


@dataclass(frozen=True)
class Prediction:
    """What the theory says of a sweep. Heads are those of each layer, or of all layers in a sweep over shapes.

    Attributes:
        h_min: H_min for one layer, on the lags that attention must supply: 1 to `max_lag`.
        max_lag: The context less 2.
        expected: The user's own claim, which is tested in place of the theory's.
        losses: The KLs of the linear predictors.
        excess_kl: The estimated KL above the best linear predictor's, from 0 heads on. It is empty where that is out
            of reach, and in a sweep over shapes.
        warnings: What limits the prediction, such as the rounding of the process's entries.
        layers: The number of layers, or the most that any shape has.
        bounds: The proved bounds for several layers, or None for one.
        tolerance: With a sample size, the gain in nats that a fit cannot tell from noise.
        h_tolerance: With a sample size, the fewest heads whose excess is below `tolerance`.
        forecasts: In a sweep over shapes, what the theory says of each.
        reason: Why one layer needs `h_min` heads, in everyday words.
    """

    h_min: int
    max_lag: int
    expected: int | None
    losses: PredictorLosses
    excess_kl: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()
    layers: int = 1
    bounds: Bounds | None = None
    tolerance: float | None = None
    h_tolerance: int | None = None
    forecasts: tuple[Forecast, ...] = ()
    reason: str = ""

    @property
    def theory(self) -> Bounds:
        """The heads that the theory asks for, whatever the user expects."""
        if self.h_tolerance is not None:
            return Bounds(self.h_tolerance, self.h_tolerance)
        return self.bounds or Bounds(self.h_min, self.h_min)

    @property
    def heads(self) -> int:
        """The count that is tested."""
        return self.theory.at_most if self.expected is None else self.expected


def predict(configuration: Configuration, sweep: Sweep) -> Prediction:
    """Return the prediction on the lags that the configuration's attention must supply."""
    process, max_lag = configuration.process, configuration.settings.context - 2
    cover = conic.solve(process, first_lag=1, max_lag=max_lag, certify=False)
    prediction = Prediction(
        h_min=cover.h_min,
        max_lag=max_lag,
        expected=sweep.expect,
        losses=predictor_losses(process, configuration.settings.context),
        warnings=tuple(_warnings(cover, process, sweep)),
        layers=sweep.layers,
        bounds=None if sweep.layers == 1 else _bounds(process, max_lag, sweep),
        tolerance=None if sweep.sample_size is None else noise_level(process, sweep.sample_size),
        reason=" ".join(why_this_count(cover)),
    )
    if sweep.shapes:
        prediction = _with_forecasts(prediction, process, sweep.shapes)
    else:
        prediction = _with_curve(prediction, process)
    return replace(prediction, warnings=(*prediction.warnings, *_tolerance_warnings(prediction, sweep)))


def verdict_tolerance(prediction: Prediction, sweep: Sweep) -> float:
    """Return the smallest gain that matters. For a fitted process, one within the fit's own noise does not."""
    return max(sweep.tolerance, prediction.tolerance or 0)


def predicted_excess(prediction: Prediction, heads: int) -> float:
    """Return the predicted KL above the best linear predictor's. The curve ends where that is negligible."""
    return prediction.excess_kl[min(heads, len(prediction.excess_kl) - 1)]


def prediction_json(prediction: Prediction) -> dict[str, Any]:
    """Return the prediction as `--json` prints it and run.json records it."""
    return {
        "h_predicted": prediction.heads,
        "first_lag": 1,
        **asdict(prediction),
        "excess_kl": list(prediction.excess_kl),
        "warnings": list(prediction.warnings),
        "bounds": prediction.bounds and prediction.bounds._asdict(),
        "forecasts": [asdict(forecast) | {"shape": list(forecast.shape)} for forecast in prediction.forecasts],
    }


def _warnings(cover: conic.Cover, process: FactoredProcess, sweep: Sweep) -> list[str]:
    warnings: list[str] = list(warnings_among(cover.notes))
    if sweep.sample_size is None and cover.h_tolerance is not None and cover.h_tolerance < cover.h_min:
        warnings.append(
            f"The numbers are estimates, and H_min counts their noise too: in one layer, {cover.h_tolerance} of its "
            f"{cover.h_min} heads would bring all but {cover.tolerance:.1e} nats. Give the sample size to predict only "
            "the heads that the fit can resolve."
        )
    if not all(factor.starts_stationary for factor in process.factors):
        warnings.append(
            "The models train and are scored from the given start, but the prediction and the linear predictors' "
            "losses are for the long run."
        )
    return warnings


def _tolerance_warnings(prediction: Prediction, sweep: Sweep) -> list[str]:
    """Return what the user should know of the tolerance before any time is spent on training."""
    tolerance, warnings = verdict_tolerance(prediction, sweep), []
    if sweep.tolerance not in (tolerance, DEFAULT_TOLERANCE):
        warnings.append(
            f"The tolerance is raised from {sweep.tolerance:.2g} to {tolerance:.2g}, which is the sample's own noise."
        )

    prices = {}
    for forecast in prediction.forecasts:
        if forecast.suffices is False and forecast.excess_kl is not None:
            prices[f"what the shape {shape_text(forecast.shape)} lacks"] = forecast.excess_kl
    if prediction.excess_kl and 0 < (heads := prediction.heads) <= prediction.theory.at_most:
        prices[f"head {heads}"] = predicted_excess(prediction, heads - 1) - predicted_excess(prediction, heads)
    for what, price in prices.items():
        if price < tolerance:
            warnings.append(
                f"The predicted gain is too small to see: the theory prices {what} at {price:.1e} nats, below the "
                f"tolerance of {tolerance:.2g}. So training is not expected to confirm the prediction."
            )
    return warnings


def _bounds(process: FactoredProcess, max_lag: int, sweep: Sweep) -> Bounds:
    depth = conic.depth(process, sweep.layers, max_lag=max_lag)
    if sweep.shapes:
        return Bounds(depth.at_least, depth.at_most)
    return Bounds(depth.per_layer_at_least, depth.per_layer_at_most)


def _with_curve(prediction: Prediction, process: FactoredProcess) -> Prediction:
    """Add the estimated excess of each head count, and the count that the tolerance asks for."""
    tolerance = prediction.tolerance
    try:
        if prediction.layers == 1:
            lowest = min(tolerance or _CURVE_TOLERANCE, _CURVE_TOLERANCE)
            budgets = conic.tradeoff(process, max_lag=prediction.max_lag, tolerance=lowest).budgets
            curve = [budget.excess_kl for budget in budgets]
        else:
            shapes = [(heads,) * prediction.layers for heads in range(prediction.theory.at_most + 1)]
            curve = excess_by_shape(process, shapes, max_lag=prediction.max_lag)
    except InputError as error:
        _require_no_tolerance(prediction, error)
        return prediction
    prediction = replace(prediction, excess_kl=tuple(curve))
    if tolerance is None:
        return prediction
    enough = [heads for heads, excess in enumerate(curve) if excess < tolerance]
    return replace(prediction, h_tolerance=min(enough, default=prediction.theory.at_most))


def _with_forecasts(prediction: Prediction, process: FactoredProcess, shapes: Sequence[Shape]) -> Prediction:
    """Add a forecast for each shape. Given a tolerance, a shape also suffices if its excess is below that."""
    excesses: Sequence[float | None]
    try:
        excesses = excess_by_shape(process, shapes, max_lag=prediction.max_lag)
    except InputError as error:
        _require_no_tolerance(prediction, error)
        excesses = [None] * len(shapes)
    depth, forecasts = conic.depth(process, prediction.layers, max_lag=prediction.max_lag), []
    for shape, excess in zip(shapes, excesses, strict=True):
        negligible = excess is not None and prediction.tolerance is not None and excess < prediction.tolerance
        forecasts.append(Forecast(shape, negligible or depth.suffices(shape), excess))
    prediction = replace(prediction, forecasts=tuple(forecasts))
    if prediction.tolerance is None:
        return prediction
    enough = [sum(forecast.shape) for forecast in forecasts if forecast.suffices]
    return replace(prediction, h_tolerance=min([*enough, prediction.theory.at_most]))


def _require_no_tolerance(prediction: Prediction, out_of_reach: InputError) -> None:
    """Raise `InputError` if the prediction rests on the estimated losses, which are out of reach."""
    if prediction.tolerance is not None:
        raise InputError(f"a sample size sets the prediction from the estimated losses, but: {out_of_reach}") from None
