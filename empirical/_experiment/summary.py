"""A validation as text for a person and as JSON for a program."""

import textwrap
from dataclasses import asdict
from typing import Any

from empirical._configuration.settings import Settings
from empirical._experiment.outcome import Validation
from empirical._experiment.prediction import prediction_json
from spectral._support import text_table


def validation_json(validation: Validation) -> dict[str, Any]:
    return {
        "name": validation.name,
        "process": validation.process,
        "preset": validation.settings.preset,
        "settings": asdict(validation.settings),
        "h_predicted": validation.h_predicted,
        "h_plateau": validation.h_plateau,
        "verdict": validation.verdict,
        "reason": validation.reason,
        "prediction": prediction_json(validation.prediction),
        "head_counts": [asdict(row) for row in validation.head_counts],
        "runs": [asdict(run) | {"path": str(run.path), "diverged": run.kl is None} for run in validation.runs],
        "folder": str(validation.folder),
    }


def describe(settings: Settings) -> str:
    """The preset, and whatever differs from the paper's model."""
    usual, parts = (
        asdict(Settings(preset=settings.preset)),
        [f"preset {settings.preset}", f"{settings.steps:,} step{'s' * (settings.steps != 1)}"],
    )
    for key, value in asdict(settings).items():
        if key != "steps" and value != usual[key]:
            parts.append(key.replace("_", "-") if value is True else f"{key} {value}")
    return ", ".join(parts)


def validation_text(validation: Validation) -> str:
    prediction = validation.prediction
    claim = f"H_min = {prediction.h_min} on lags 1..{prediction.max_lag}"
    if prediction.expected is not None:
        claim = f"{prediction.expected} expected ({claim})"
    rows = [
        [str(row.heads), _kl(row.best), _kl(row.median), str(row.seeds), _seeds(row.stalled), _seeds(row.diverged)]
        for row in validation.head_counts
    ]
    return "\n\n".join(
        [
            f"{validation.process}\n{describe(validation.settings)}\nPrediction: {claim}",
            *(textwrap.fill(f"Warning: {warning}", 100, break_on_hyphens=False) for warning in prediction.warnings),
            textwrap.fill(f"Verdict: {validation.verdict}. {validation.reason}", 100, break_on_hyphens=False),
            text_table(["heads", "best KL", "median KL", "seeds", "stalled", "diverged"], rows),
            f"KL to Bayes in nats a token. The best linear predictor has {prediction.losses.best_linear_kl:.2e}.",
        ]
    )


def _kl(value: float | None) -> str:
    return "-" if value is None else f"{value:.2e}"


def _seeds(seeds: list[int]) -> str:
    return f"{len(seeds)} (seed {', '.join(map(str, seeds))})" if seeds else "0"
