"""A validation as text for a person and as JSON for a program."""

import textwrap
from dataclasses import asdict
from typing import Any

from empirical._configuration.settings import Settings, stored_settings
from empirical._configuration.shapes import shape_text
from empirical._experiment.outcome import Validation
from empirical._experiment.prediction import Bounds, Prediction, prediction_json
from spectral._support import text_table

SUFFICES = {True: "yes", False: "no", None: "open"}


def validation_json(validation: Validation) -> dict[str, Any]:
    """Return the object that `--json` prints and result.json holds."""
    rows = [asdict(row) | {"shape": list(row.shape)} for row in validation.head_counts]
    runs = [
        asdict(run) | {"shape": list(run.shape), "path": str(run.path), "diverged": run.kl is None}
        for run in validation.runs
    ]
    return {
        "name": validation.name,
        "process": validation.process,
        "preset": validation.settings.preset,
        "settings": stored_settings(validation.settings),
        "layers": validation.prediction.layers,
        "h_predicted": validation.h_predicted,
        "h_plateau": validation.h_plateau,
        "verdict": validation.verdict,
        "reason": validation.reason,
        "remedy": validation.remedy,
        "doubts": list(validation.doubts),
        "tolerance": validation.tolerance,
        "gains": [asdict(gain) | {"shape": list(gain.shape), "over": list(gain.over)} for gain in validation.gains],
        "prediction": prediction_json(validation.prediction),
        "head_counts": rows,
        "runs": runs,
        "folder": str(validation.folder),
    }


def describe(settings: Settings) -> str:
    """Return the preset, and whatever differs from the paper's model."""
    usual = asdict(Settings(preset=settings.preset))
    parts = [f"preset {settings.preset}", "1 step" if settings.steps == 1 else f"{settings.steps:,} steps"]
    for key, value in asdict(settings).items():
        if key != "steps" and value != usual[key]:
            flag = key.replace("_", "-")
            parts.append(flag if value is True else f"{flag} {value}")
    return ", ".join(parts)


def validation_text(validation: Validation) -> str:
    """Return what the command prints."""
    prediction = validation.prediction
    paragraphs = [
        f"{validation.process}\n{describe(validation.settings)}\n{_wrapped(f'Prediction: {_claim(prediction)}')}",
        *(_wrapped(f"Warning: {warning}") for warning in prediction.warnings),
        _wrapped(f"Verdict: {validation.verdict}. {validation.reason}"),
        _table(validation),
        f"KL to Bayes in nats a token. The best linear predictor has {prediction.losses.best_linear_kl:.2e}.",
    ]
    return "\n\n".join(paragraphs)


def _claim(prediction: Prediction) -> str:
    claim = f"H_min = {prediction.h_min} on lags 1..{prediction.max_lag}"
    layers = ""
    if prediction.bounds:
        layers = f" {'shared among' if prediction.forecasts else 'in each of'} {prediction.layers} layers"
        claim = f"{_heads(prediction.bounds)}{layers}; in one layer {claim}"
    if prediction.h_tolerance is not None:
        claim = (
            f"{_heads(prediction.theory)}{layers} to come within the sample's noise of {prediction.tolerance:.1e} "
            f"nats; for the numbers as given, {claim}"
        )
    return claim if prediction.expected is None else f"{prediction.expected} expected ({claim})"


def _heads(bounds: Bounds) -> str:
    if bounds.at_least < bounds.at_most:
        return f"{bounds.at_least} to {bounds.at_most} heads"
    return "1 head" if bounds.at_most == 1 else f"{bounds.at_most} heads"


def _table(validation: Validation) -> str:
    header = ["heads", "best KL", "median KL", "seeds", "stalled", "diverged"]
    rows = [
        [
            shape_text(row.shape),
            _kl(row.best),
            _kl(row.median),
            str(row.seeds),
            *map(_seeds, (row.stalled, row.diverged)),
        ]
        for row in validation.head_counts
    ]
    if forecasts := validation.prediction.forecasts:
        header[1:1] = ["suffices", "estimated excess"]
        for row, forecast in zip(rows, forecasts, strict=True):
            row[1:1] = [SUFFICES[forecast.suffices], _kl(forecast.excess_kl)]
    return text_table(header, rows)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)


def _kl(value: float | None) -> str:
    return "-" if value is None else f"{value:.2e}"


def _seeds(seeds: list[int]) -> str:
    return f"{len(seeds)} (seed {', '.join(map(str, seeds))})" if seeds else "0"
