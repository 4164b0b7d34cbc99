"""From the finished models of one configuration to its `Validation`."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from empirical._configuration.configuration import Configuration, Member
from empirical._configuration.shapes import Shape, in_order
from empirical._experiment import doubts
from empirical._experiment.gains import TrainedGain, measure_gains
from empirical._experiment.outcome import Validation, tabulate
from empirical._experiment.plateau import flag_stalls, plateau, plateau_factor
from empirical._experiment.prediction import Prediction
from empirical._experiment.references import current_token_kl_from_start, linear_part
from empirical._experiment.verdict import Evidence, judge
from empirical._runs.folder import Run, RunFolder
from empirical._runs.model_files import TrainedModel

_LINEAR_PART_SEEDS = 3  # Each takes a pass over the held-out sequences.


def assess(folder: RunFolder, members: Sequence[Member], prediction: Prediction, tolerance: float) -> Validation:
    """Return the verdict on these models, which are all finished and share a configuration."""
    configuration = members[0].configuration
    settings = configuration.settings
    runs = flag_stalls([folder.run(member) for member in members], settings, tolerance)
    if prediction.forecasts:
        runs = [replace(run, heads=sum(run.shape)) for run in runs]
    rows = tabulate(runs)
    best = {row.shape: row.best for row in rows if row.best is not None}
    lowest = min(best.values(), default=None)

    counting = seeds_that_count(runs)
    losses = {shape: [run.kl or 0 for run in seeds] for shape, seeds in counting.items()}
    gains = measure_gains(losses, _current_token_kl(configuration, prediction), prediction, tolerance)
    watched = [shape for shape in _predicted_shapes(gains) if counting.get(shape)]
    curves = {shape: [TrainedModel.read(run.path).record["curve"] for run in counting[shape]] for shape in watched}
    falling = doubts.still_falling(curves, tolerance)

    @cache
    def mean_linear_part(shape: Shape) -> float:
        models = (TrainedModel.read(run.path).model for run in counting[shape][:_LINEAR_PART_SEEDS])
        return statistics.fmean(linear_part(model, configuration.process) for model in models)

    theorys_own = settings.attention_only and settings.lag_only
    evidence = Evidence(gains, prediction, tolerance, lowest, bool(falling), mean_linear_part if theorys_own else None)
    judgement = judge(evidence)
    grounds = [
        doubts.left_out(runs),
        falling,
        doubts.far_from_predicted(gains, tolerance),
        doubts.beyond_linear(lowest, prediction.losses.best_linear_kl, settings, tolerance),
    ]
    return Validation(
        name=configuration.name,
        process=configuration.process.name,
        settings=settings,
        prediction=prediction,
        h_plateau=plateau(best, prediction, plateau_factor(settings)),
        verdict=judgement.verdict,
        reason=judgement.reason,
        head_counts=rows,
        runs=runs,
        folder=folder.path,
        tolerance=tolerance,
        gains=gains,
        remedy=judgement.remedy,
        doubts=tuple(filter(None, grounds)),
        _factors=configuration.process,
    )


def seeds_that_count(runs: Sequence[Run]) -> dict[Shape, list[Run]]:
    """Return each shape's seeds that neither stalled nor diverged, from the smallest shape up."""
    shapes = in_order(run.shape for run in runs)
    return {shape: [r for r in runs if r.shape == shape and r.kl is not None and not r.stalled] for shape in shapes}


def _current_token_kl(configuration: Configuration, prediction: Prediction) -> float:
    """Return the loss without heads, on sequences that begin as the models' do."""
    if all(factor.starts_stationary for factor in configuration.process.factors):
        return prediction.losses.current_token_kl
    return current_token_kl_from_start(configuration.process, configuration.settings.context)


def _predicted_shapes(gains: Sequence[TrainedGain]) -> list[Shape]:
    """Return the shapes that the prediction says are enough, or the largest one if none of those was trained."""
    shapes = [gain.shape if gain.claim == "pays" else gain.over for gain in gains if gain.claim]
    return in_order(shapes) or [gains[-1].shape]
