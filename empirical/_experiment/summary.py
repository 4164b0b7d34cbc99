"""A validation as text for a person and as JSON for a program."""

from dataclasses import asdict
from typing import Any

from empirical._configuration.settings import PRESETS, Settings, stored_settings
from empirical._configuration.shapes import shape_text
from empirical._experiment.outcome import Validation
from empirical._experiment.prediction import Bounds, Prediction, prediction_json
from spectral._support import Block, Column, Table, blocks_text, counted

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
    parts = [f"preset {settings.preset}", counted(settings.steps or PRESETS[settings.preset].steps, "step")]
    for key, value in asdict(settings).items():
        if key != "steps" and value != usual[key]:
            flag = key.replace("_", "-")
            parts.append(flag if value is True else f"{flag} {value}")
    return ", ".join(parts)


def validation_text(validation: Validation) -> str:
    """Return what the command prints: the answer, what limits it, its reason, the prediction and the losses."""
    prediction = validation.prediction
    blocks: list[Block] = [
        f"Verdict: {validation.verdict}. {answer(validation)}",
        *(f"Warning: {warning}" for warning in prediction.warnings),
        validation.reason,
        *(f"Doubt: {doubt}" for doubt in validation.doubts),
        f"Prediction: {prediction_text(prediction)}",
        validation.table(),
        _losses(validation),
    ]
    return blocks_text(blocks)


def answer(validation: Validation) -> str:
    """Return the verdict as a sentence."""
    verb = {"confirmed": "bear out", "refuted": "contradict", "unresolved": "neither confirm nor refute"}
    tested = f"the prediction {claim(validation.prediction)}"
    return f"The trained models {verb[validation.verdict]} {tested}, on {validation.process}."


def claim(prediction: Prediction) -> str:
    """Return the words that follow "the prediction"."""
    if prediction.forecasts:
        return "for these shapes"
    where = f" in each of {prediction.layers} layers" if prediction.layers > 1 else ""
    return f"of {counted(prediction.heads, 'head')}{where}"


def prediction_text(prediction: Prediction) -> str:
    """Return what the theory asks for, and why."""
    lags = "the previous token" if prediction.max_lag == 1 else f"the previous {prediction.max_lag} tokens"
    sentences = [f"To weigh {lags} as the theory says, one layer needs {counted(prediction.h_min, 'head')} (H_min)."]
    sentences.append(prediction.reason)
    layers = f" {'shared among' if prediction.forecasts else 'in each of'} {prediction.layers} layers"
    if prediction.bounds:
        sentences.append(f"A later head can read an earlier one, so it takes {_heads(prediction.bounds)}{layers}.")
    if prediction.h_tolerance is not None:
        sentences.append(
            "But the process was fitted to a sample, and coming within that sample's noise of "
            f"{prediction.tolerance:.1e} nats takes {_heads(prediction.theory)}{layers if prediction.bounds else ''}."
        )
    if prediction.expected is not None:
        sentences.append(f"This run tests the user's own count of {prediction.expected} instead.")
    return " ".join(sentences)


def _heads(bounds: Bounds) -> str:
    return (f"{bounds.at_least} to " if bounds.at_least < bounds.at_most else "") + counted(bounds.at_most, "head")


def _losses(validation: Validation) -> Table:
    columns: list[Column | str] = [
        "heads",
        Column("best", ".2e"),
        Column("median", ".2e"),
        "seeds",
        "stalled",
        "diverged",
    ]
    rows: list[list[Any]] = [
        [shape_text(row.shape), row.best, row.median, row.seeds, _seeds(row.stalled), _seeds(row.diverged)]
        for row in validation.head_counts
    ]
    if forecasts := validation.prediction.forecasts:
        columns[1:1] = ["suffices", Column("estimated excess", ".2e")]
        for row, forecast in zip(rows, forecasts, strict=True):
            row[1:1] = [SUFFICES[forecast.suffices], forecast.excess_kl]
    note = (
        "The KL to Bayes is a model's loss above the best possible predictor's. The best weighted sum of the tokens "
        f"(the best linear predictor) has {validation.prediction.losses.best_linear_kl:.2e}."
    )
    return Table(f"The KL to Bayes, in nats a token ({describe(validation.settings)})", columns, rows, [note])


def _seeds(seeds: list[int]) -> str:
    return f"{len(seeds)} (seed {', '.join(map(str, seeds))})" if seeds else "0"
