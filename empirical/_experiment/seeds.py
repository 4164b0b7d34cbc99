"""The seeds of each shape: which of them stalled, which count, and which is shown."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from empirical._configuration.configuration import Shape, fits_inside, in_order
from empirical._configuration.settings import Settings
from empirical._runs.folder import Run

STALL_SHARE = 0.05
"""On token data, a seed has stalled if it misses this share of attention's gain, and the tolerance on top."""


@dataclass(frozen=True)
class HeadCount:
    """The seeds of one shape.

    Attributes:
        heads: The heads of each layer. Where shapes of several layers were given, it counts those of all layers.
        best: The lowest loss, or None if every seed diverged.
        median: The median loss of the seeds that did not diverge.
        seeds: How many seeds were trained.
        stalled: The seeds that stalled.
        diverged: The seeds that diverged.
        shape: The heads layer by layer.
    """

    heads: int
    best: float | None
    median: float | None
    seeds: int
    stalled: list[int]
    diverged: list[int]
    shape: Shape


def stall_factor(settings: Settings) -> float:
    """Return how many times the KL of a model that it could have matched a seed may have, before it has stalled."""
    if not settings.attention_only:
        return 5  # With an MLP, healthy seeds differ by 2x.
    return 1.05 if settings.lag_only else 2  # The theory's own models sit on a floor.


def flag_stalls(runs: Sequence[Run], settings: Settings, tolerance: float, no_heads: float) -> list[Run]:
    """Mark the models that are far worse than one that they could have matched. `no_heads` is the loss without any.

    On a process that is any model with no more heads in any layer. On token data more heads also fit more noise, so it
    is one of the same shape. A cross-entropy has no natural zero either, so far is measured against attention's gain.
    """
    best = {row.shape: row.best for row in tabulate(runs) if row.best is not None}

    def stalled(run: Run) -> bool:
        if run.loss is None:
            return False
        if run.kl is None:
            return run.loss - best[run.shape] > tolerance + STALL_SHARE * max(no_heads - best[run.shape], 0)
        within_reach = min(kl for shape, kl in best.items() if fits_inside(shape, run.shape))
        return run.kl > max(stall_factor(settings) * within_reach, within_reach + tolerance)

    return [replace(run, stalled=stalled(run)) for run in runs]


def seeds_that_count(runs: Sequence[Run]) -> dict[Shape, list[Run]]:
    """Return each shape's seeds that neither stalled nor diverged, from the smallest shape up."""
    shapes = in_order(run.shape for run in runs)
    counting = [run for run in runs if run.loss is not None and not run.stalled]
    return {shape: [run for run in counting if run.shape == shape] for shape in shapes}


def tabulate(runs: Sequence[Run]) -> list[HeadCount]:
    """Return a row for each shape, by its number of layers and then of heads."""
    rows = []
    for shape in in_order(run.shape for run in runs):
        seeds = [run for run in runs if run.shape == shape]
        losses = [run.loss for run in seeds if run.loss is not None]
        rows.append(
            HeadCount(
                heads=seeds[0].heads,
                best=min(losses, default=None),
                median=statistics.median(losses) if losses else None,
                seeds=len(seeds),
                stalled=[run.seed for run in seeds if run.stalled],
                diverged=[run.seed for run in seeds if run.loss is None],
                shape=shape,
            )
        )
    return rows
