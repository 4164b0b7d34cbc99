"""The outcome of a sweep: each model, each head count, and the verdict."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from empirical._configuration.settings import Settings
from empirical._experiment.prediction import Prediction
from empirical._experiment.verdict import Verdict, plateau_factor
from empirical._runs.folder import Run


@dataclass(frozen=True)
class HeadCount:
    """The seeds of one head count. `best` and `median` leave out those that diverged."""

    heads: int
    best: float | None
    median: float | None
    seeds: int
    stalled: list[int]
    diverged: list[int]


@dataclass(frozen=True)
class Validation:
    """The outcome of a sweep over head counts and seeds. KLs are in nats a token, to the exact predictor."""

    name: str
    process: str
    settings: Settings
    prediction: Prediction
    h_plateau: int | None
    """The fewest heads whose best seed is level with the best of all; None if every model diverged."""
    verdict: Verdict
    reason: str
    head_counts: list[HeadCount]
    runs: list[Run]
    folder: Path

    @property
    def h_predicted(self) -> int:
        return self.prediction.heads


def flag_stalls(runs: Sequence[Run], settings: Settings) -> list[Run]:
    """Mark the models that are far worse than one with no more heads, which they could have matched."""
    factor = plateau_factor(settings) if settings.attention_only else 5  # With an MLP, healthy seeds differ by 2x.
    losses = [(run.heads, run.kl) for run in runs if run.kl is not None]
    return [
        replace(run, stalled=any(heads <= run.heads and factor * kl + 1e-8 < (run.kl or 0) for heads, kl in losses))
        for run in runs
    ]


def tabulate(runs: Sequence[Run]) -> list[HeadCount]:
    rows = []
    for heads in sorted({run.heads for run in runs}):
        seeds = [run for run in runs if run.heads == heads]
        losses = [run.kl for run in seeds if run.kl is not None]
        rows.append(
            HeadCount(
                heads=heads,
                best=min(losses, default=None),
                median=statistics.median(losses) if losses else None,
                seeds=len(seeds),
                stalled=[run.seed for run in seeds if run.stalled],
                diverged=[run.seed for run in seeds if run.kl is None],
            )
        )
    return rows


def featured_runs(runs: Sequence[Run], heads: int) -> list[Run]:
    """The seeds of the head count nearest `heads` that did not diverge, best first."""
    finite = [run for run in runs if run.kl is not None]
    chosen = min({run.heads for run in finite}, key=lambda count: (abs(count - heads), -count), default=0)
    return sorted((run for run in finite if run.heads == chosen), key=lambda run: run.kl or 0)
