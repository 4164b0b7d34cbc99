"""A validation as text for a person and as JSON for a program."""

from dataclasses import asdict
from typing import Any

from empirical._configuration.settings import PRESETS, Settings, stored_settings
from empirical._configuration.shapes import shape_text
from empirical._experiment.outcome import Validation
from empirical._experiment.plateau import stall_factor
from empirical._experiment.prediction import Bounds, Prediction, prediction_json
from spectral._support import Block, Column, Table, blocks_text, counted

SUFFICES = {True: "yes", False: "no", None: "open"}
SHAPE_TERM = "A shape lists a model's heads layer by layer: 2+1 is two in the first layer and one in the second."
_FORECAST_WORDS = {
    True: "Shapes that should suffice",
    False: "Shapes that should fall short",
    None: "Shapes that the theory leaves open",
}
_TERMS = (
    "The KL to Bayes is a model's loss above the best possible predictor's. A gain is the fall in its mean over seeds. "
    "Below, 'predicted' is the theory's estimate of it, and 'required' the result that the prediction needs. A gain is "
    "open if its interval holds the tolerance, or if it has none."
)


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


def validation_text(validation: Validation, *, named: bool = False) -> str:
    """Return what the command prints: the answer, what limits it, its reason, the prediction and the losses.

    In a study, several configurations can share a process, so each is `named`.
    """
    prediction = validation.prediction
    heading = f"Verdict on {validation.name}" if named else "Verdict"
    blocks: list[Block] = [
        f"{heading}: {validation.verdict}. {answer(validation)}",
        *(f"Warning: {warning}" for warning in prediction.warnings),
        validation.reason,
        *(f"Doubt: {doubt}" for doubt in validation.doubts),
        f"Prediction: {prediction_text(prediction)}",
        f"{_TERMS} {stall_text(validation.settings)}",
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
    if prediction.forecasts:
        sentences.append(SHAPE_TERM)
    for suffices, words in _FORECAST_WORDS.items():
        if shapes := [shape_text(f.shape) for f in prediction.forecasts if f.suffices is suffices]:
            sentences.append(f"{words}: {', '.join(shapes)}.")
    if prediction.expected is not None:
        sentences.append(f"This run tests the user's own count of {prediction.expected} instead.")
    return " ".join(sentences)


def stall_text(settings: Settings) -> str:
    """Return which seeds count as stalled."""
    return (
        f"A seed has stalled if its KL is over {stall_factor(settings):g} times that of a model with no more heads, "
        "and above it by more than the tolerance."
    )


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
    linear = validation.prediction.losses.best_linear_kl
    notes = [f"The best weighted sum of the tokens (the best linear predictor) has {linear:.2e}."]
    if forecasts := validation.prediction.forecasts:
        notes.append("The excess is how far above that the theory expects a shape to stay.")
        columns[1:1] = ["suffices", Column("estimated excess", ".2e")]
        for row, forecast in zip(rows, forecasts, strict=True):
            row[1:1] = [SUFFICES[forecast.suffices], forecast.excess_kl]
    return Table(f"The KL to Bayes, in nats a token ({describe(validation.settings)})", columns, rows, notes)


def _seeds(seeds: list[int]) -> str:
    return f"{len(seeds)} (seed {', '.join(map(str, seeds))})" if seeds else "0"
