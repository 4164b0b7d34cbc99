"""What the theory says of a sweep, before anything is trained."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import conic
from conic._surface import MAX_LAG, excess_by_shape, noise_level
from empirical._configuration.configuration import Configuration, Shape, shape_text
from empirical._data.source import Oracle
from empirical._data.tokens import TokenSource
from empirical._experiment.references import HeldOutLosses, held_out_losses
from empirical._experiment.sweeps import DEFAULT_TOLERANCE, Sweep
from spectral import InputError, PredictorLosses, predictor_losses
from spectral._support import Note, info, warning, warnings_among

_CURVE_TOLERANCE = 1e-7  # The trade-off curve runs on until its excess is below this.

# A gain g, scored on N tokens, has a variance of 2g / N. From this over N on, it is 4 standard errors above 0.
_RESOLVED = 32
ORDINARY_GAIN = 1e-3  # Data that cannot resolve a head of this gain are too few, as for the count.

NO_HEADS: Shape = ()
"""Stands for the best predictor that sees the current token alone."""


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
    """What the theory says of a sweep.

    Attributes:
        h_min: H_min for one layer, on the lags that attention must supply: 1 to `max_lag`. It is None for data.
        max_lag: The context less 2, or less if the sequences of token data are shorter.
        expected: The user's own claim, which is tested in place of the theory's.
        losses: The KLs of the linear predictors, or on token data their held-out cross-entropies.
        excess_kl: The estimated KL above the best linear predictor's, from 0 heads a layer on. It is empty where that
            is out of reach, and unless `per_layer`.
        warnings: What limits the prediction, such as the rounding of the process's entries.
        layers: The most layers that any shape has.
        per_layer: Whether head counts are those of each layer. Otherwise they are those of all layers together.
        bounds: The proved bounds for several layers, or None for one.
        tolerance: With a sample size or token data, the gain in nats that cannot be told from noise.
        h_tolerance: With a sample size, the fewest heads whose excess is below `tolerance`.
        forecasts: What the theory says of each shape that is trained.
        reason: Why one layer needs `h_min` heads, in everyday words.
        h_data: On token data, the heads that the training tokens pay for, as `conic.from_data` counts them.
        tokens: How many tokens those data have.
        notes: How they were read, and what was left out.
    """

    h_min: int | None
    max_lag: int
    expected: int | None
    losses: PredictorLosses | HeldOutLosses
    excess_kl: tuple[float, ...] = ()
    warnings: tuple[Note, ...] = ()
    layers: int = 1
    per_layer: bool = True
    bounds: Bounds | None = None
    tolerance: float | None = None
    h_tolerance: int | None = None
    forecasts: tuple[Forecast, ...] = ()
    reason: str = ""
    h_data: int | None = None
    tokens: int | None = None
    notes: tuple[Note, ...] = ()

    @property
    def one_layer(self) -> int:
        """The heads that one layer needs: `h_min` or `h_data`."""
        return self.h_min or self.h_data or 0

    @property
    def best_linear_loss(self) -> float:
        """The loss of the best linear predictor, on the scale of the models' losses."""
        return self.losses.best_linear_loss if isinstance(self.losses, HeldOutLosses) else self.losses.best_linear_kl

    @property
    def theory(self) -> Bounds:
        """The heads that the theory asks for, whatever the user expects."""
        if self.h_tolerance is not None:
            return Bounds(self.h_tolerance, self.h_tolerance)
        return self.bounds or Bounds(self.one_layer, self.one_layer)

    @property
    def heads(self) -> int:
        """The count that is tested."""
        return self.theory.at_most if self.expected is None else self.expected

    def at_least_noise(self, tolerance: float) -> float:
        """Return the smallest gain that matters. One that is within the sample's own noise does not."""
        return max(tolerance, self.tolerance or 0)

    def count(self, shape: Shape) -> int:
        """Return the head count by which a shape goes."""
        return max(shape, default=0) if self.per_layer else sum(shape)

    def excess(self, shape: Shape) -> float | None:
        """Return a shape's estimated KL above the best linear predictor's, or None where that is out of reach."""
        if self.excess_kl:  # The curve ends where it is negligible.
            return self.excess_kl[min(self.count(shape), len(self.excess_kl) - 1)]
        return next((forecast.excess_kl for forecast in self.forecasts if forecast.shape == shape), None)

    def gain(self, shape: Shape, over: Shape) -> float | None:
        """Return the estimated gain of one shape over another, or None where that is out of reach."""
        after, before = self.excess(shape), self.excess(over)
        return None if after is None or before is None else before - after

    def to_json(self) -> dict[str, Any]:
        """Return the fields, with `h_predicted` and `first_lag`, as `--json` prints and run.json records them."""
        return {
            "h_predicted": self.heads,
            "first_lag": 1,
            **asdict(self),
            "excess_kl": list(self.excess_kl),
            "warnings": list(map(str, self.warnings)),
            "notes": list(map(str, self.notes)),
            "bounds": self.bounds and self.bounds._asdict(),
            "forecasts": [asdict(forecast) | {"shape": list(forecast.shape)} for forecast in self.forecasts],
        }


def predict(configuration: Configuration, sweep: Sweep) -> Prediction:
    """Return the prediction on the lags that the configuration's attention must supply."""
    source, settings = configuration.source, configuration.settings
    if isinstance(source, TokenSource):
        prediction = _from_tokens(source, settings.context, sweep)
    else:
        assert source.oracle
        prediction = _from_process(source.oracle, settings.context, sweep)
    if sweep.per_layer:
        at_least, at_most = prediction.theory
        forecasts = [
            Forecast(shape, None if at_least <= shape[0] < at_most else shape[0] >= at_most, prediction.excess(shape))
            for shape in sweep.trained_shapes(settings, at_most)
        ]
        prediction = replace(prediction, forecasts=tuple(forecasts))
    return replace(prediction, warnings=(*prediction.warnings, *_tolerance_warnings(prediction, sweep)))


def _from_tokens(source: TokenSource, context: int, sweep: Sweep) -> Prediction:
    """Count the training tokens. The count is for one layer, so of several it says only that as many in one suffice."""
    if context - 2 > MAX_LAG:
        raise InputError(f"data are counted on lags up to {MAX_LAG}, so the context can be at most {MAX_LAG + 2}")
    if sweep.sample_size:
        raise InputError("a sample size is for a fitted process, and token data show their own; leave it out")
    count, pairs = source.count(context - 2)
    gains, deep = [max(gain.gain, 0) for gain in count.gains], sweep.layers > 1
    excess = tuple(float(sum(gains[heads:])) for heads in range(len(gains) + 1))
    scored = min(source.held_out_tokens, context * source.held_out_count(context))

    def forecast(shape: Shape) -> Forecast:
        if len(shape) == 1:
            return Forecast(shape, shape[0] >= count.h_data, excess[min(shape[0], len(gains))])
        return Forecast(shape, max(shape) >= count.h_data or None, None)

    wording = "Read as {read_as}. Of {tokens:,} tokens, {held_out:,} were held out from the count and from training."
    read = info("read_as", wording, read_as=source.read_as, tokens=source.tokens, held_out=source.held_out_tokens)
    return Prediction(
        h_min=None,
        max_lag=count.max_lag,
        expected=sweep.expect,
        losses=held_out_losses(source, context, pairs, count.attention),
        excess_kl=() if deep else excess,
        warnings=tuple(warnings_among(count.notes)),
        layers=sweep.layers,
        per_layer=sweep.per_layer,
        bounds=Bounds(min(count.h_data, 1), count.h_data) if deep else None,
        tolerance=max(count.resolution, _RESOLVED / scored),
        forecasts=tuple(map(forecast, sweep.shapes)),
        h_data=count.h_data,
        tokens=source.tokens,
        notes=(read, *(note for note in count.notes if note.severity == "info")),
    )


def _from_process(oracle: Oracle, context: int, sweep: Sweep) -> Prediction:
    process, max_lag = oracle.process, context - 2
    cover = conic.solve(process, first_lag=1, max_lag=max_lag, certify=False)
    prediction = Prediction(
        h_min=cover.h_min,
        max_lag=max_lag,
        expected=sweep.expect,
        losses=predictor_losses(process, context),
        warnings=tuple(_warnings(cover, oracle, sweep)),
        layers=sweep.layers,
        per_layer=sweep.per_layer,
        tolerance=None if sweep.sample_size is None else noise_level(process, sweep.sample_size),
        reason=cover.reason,
    )
    return _with_curve(prediction, oracle) if sweep.per_layer else _with_shapes(prediction, oracle, sweep.shapes)


def _with_curve(prediction: Prediction, oracle: Oracle) -> Prediction:
    """Add the bounds on the heads of each layer, each count's estimated excess, and what a sample size leaves."""
    process, tolerance, layers, max_lag = oracle.process, prediction.tolerance, prediction.layers, prediction.max_lag
    if layers > 1:
        depth = conic.depth(process, layers, max_lag=max_lag)
        prediction = replace(prediction, bounds=Bounds(depth.per_layer_at_least, depth.per_layer_at_most))
    most = prediction.theory.at_most
    try:
        if layers == 1:
            lowest = min(tolerance or _CURVE_TOLERANCE, _CURVE_TOLERANCE)
            curve = [budget.excess_kl for budget in conic.tradeoff(process, max_lag=max_lag, tolerance=lowest).budgets]
        else:
            curve = excess_by_shape(process, [(heads,) * layers for heads in range(most + 1)], max_lag=max_lag)
    except InputError as error:
        _require_no_tolerance(prediction, error)
        return prediction
    enough = [heads for heads, excess in enumerate(curve) if tolerance and excess < tolerance]
    h_tolerance = None if tolerance is None else min(enough, default=most)
    return replace(prediction, excess_kl=tuple(curve), h_tolerance=h_tolerance)


def _with_shapes(prediction: Prediction, oracle: Oracle, shapes: Sequence[Shape]) -> Prediction:
    """Add the bounds on all heads, and the forecasts. A shape also suffices if its excess is within the noise."""
    excesses: Sequence[float | None]
    try:
        excesses = excess_by_shape(oracle.process, shapes, max_lag=prediction.max_lag)
    except InputError as error:
        _require_no_tolerance(prediction, error)
        excesses = [None] * len(shapes)
    depth, forecasts = conic.depth(oracle.process, prediction.layers, max_lag=prediction.max_lag), []
    for shape, excess in zip(shapes, excesses, strict=True):
        negligible = excess is not None and prediction.tolerance is not None and excess < prediction.tolerance
        forecasts.append(Forecast(shape, negligible or depth.suffices(shape), excess))
    enough = [sum(forecast.shape) for forecast in forecasts if forecast.suffices]
    h_tolerance = None if prediction.tolerance is None else min([*enough, depth.at_most])
    bounds = Bounds(depth.at_least, depth.at_most)
    return replace(prediction, bounds=bounds, forecasts=tuple(forecasts), h_tolerance=h_tolerance)


def _require_no_tolerance(prediction: Prediction, out_of_reach: InputError) -> None:
    """Raise `InputError` if the prediction rests on the estimated losses, which are out of reach."""
    if prediction.tolerance is not None:
        raise InputError(f"a sample size sets the prediction from the estimated losses, but: {out_of_reach}") from None


def _warnings(cover: conic.Cover, oracle: Oracle, sweep: Sweep) -> list[Note]:
    notes = warnings_among(cover.notes)
    if sweep.sample_size is None and cover.h_tolerance is not None and cover.h_tolerance < cover.h_min:
        wording = (
            "The numbers are estimates, and H_min counts their noise too: in one layer, {enough} of its {h_min} heads "
            "would bring all but {nats:.1e} nats. Give the sample size to predict only the heads that the fit resolves."
        )
        notes.append(
            warning("counts_noise", wording, enough=cover.h_tolerance, h_min=cover.h_min, nats=cover.tolerance)
        )
    if not all(factor.starts_stationary for factor in oracle.factors):
        wording = "The models train and are scored from the given start, but the prediction is for the long run."
        notes.append(warning("given_start", wording))
    return notes


def _tolerance_warnings(prediction: Prediction, sweep: Sweep) -> list[Note]:
    """Return what the user should know of the tolerance before any time is spent on training."""
    tolerance, heads, notes = prediction.at_least_noise(sweep.tolerance), prediction.heads, []
    if sweep.tolerance not in (tolerance, DEFAULT_TOLERANCE):
        wording = "The tolerance is raised from {given:.2g} to {tolerance:.2g}, which is the sample's own noise."
        notes.append(warning("tolerance_raised", wording, given=sweep.tolerance, tolerance=tolerance))
    if prediction.tokens and ORDINARY_GAIN < tolerance == prediction.tolerance:
        wording = "The held-out tokens resolve only gains of {tolerance:.1e} nats, so training cannot settle the count."
        notes.append(warning("too_few_to_settle", wording, tolerance=tolerance))

    prices = {}
    if not prediction.per_layer:
        short = [forecast for forecast in prediction.forecasts if forecast.suffices is False]
        prices = {f"what the shape {shape_text(forecast.shape)} lacks": forecast.excess_kl for forecast in short}
    elif 0 < heads <= prediction.theory.at_most:
        prices = {f"head {heads}": prediction.gain((heads,), (heads - 1,))}
    wording = (
        "The predicted gain is too small to see: the theory prices {what} at {price:.1e} nats, below the tolerance of "
        "{tolerance:.2g}. So training is not expected to confirm the prediction."
    )
    for what, price in prices.items():
        if price is not None and price < tolerance:
            notes.append(warning("too_small_to_see", wording, what=what, price=price, tolerance=tolerance))
    return notes
