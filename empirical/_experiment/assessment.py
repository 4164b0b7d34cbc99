"""From the finished models of one configuration to its verdict, and the grounds for doubting that."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from empirical._configuration.configuration import Configuration, Member, Shape
from empirical._configuration.settings import Settings
from empirical._experiment.gains import Losses, TrainedGain, measure_again, measure_gains, predicted_share
from empirical._experiment.outcome import TrainedUnits
from empirical._experiment.prediction import NO_HEADS, Prediction
from empirical._experiment.references import (
    HeldOutLosses,
    current_token_kl_from_start,
    linear_part,
    own_current_token_loss,
)
from empirical._experiment.seeds import flag_stalls, seeds_that_count, tabulate
from empirical._experiment.validation import Validation
from empirical._experiment.verdict import Evidence, judge
from empirical._runs.folder import Run, RunFolder, featured_runs
from empirical._runs.model_files import TrainedModel
from empirical._units.find import MAX_HEADS, MIN_SEQUENCES, find_units
from spectral._support import Note, warning

_LINEAR_PART_SEEDS = 3  # Each takes a pass over the held-out sequences.
_UNIT_TOKENS = 65_536
_FAR_FACTOR = 3
_HARMLESS_GAP = 0.005  # In nats, between the held-out loss and the training loss. It falls as the data grow.


def assess(folder: RunFolder, members: Sequence[Member], prediction: Prediction, tolerance: float) -> Validation:
    """Return the verdict on these models, which are all finished and share a configuration.

    Where the rule asks for a longer training that the folder lacks, the reason has the kind "needs_longer".
    """
    configuration = members[0].configuration
    source, settings, tolerance = configuration.source, configuration.settings, prediction.at_least_noise(tolerance)
    finished = [folder.run(member) for member in members]
    no_heads, blocks = _without_heads(configuration, prediction, finished)

    def flagged(runs: Sequence[Run]) -> list[Run]:
        counted = [replace(run, heads=prediction.count(run.shape)) for run in runs]
        return flag_stalls(counted, settings, tolerance, no_heads)

    @cache
    def left_linear(shape: Shape, longer: bool) -> float:
        seeds = seeds_that_count(longer_runs if longer else runs)[shape]
        if not source.oracle:  # A regression on sampled targets would be too noisy.
            return statistics.fmean(run.loss or 0 for run in seeds) - prediction.best_linear_loss
        models = (TrainedModel.read(run.path).model for run in seeds[:_LINEAR_PART_SEEDS])
        return statistics.fmean(linear_part(model, source.oracle) for model in models)

    runs, longer_runs = flagged(finished), list[Run]()
    first, longer = _losses(runs, no_heads, blocks), Losses(no_heads, {})
    evidence = Evidence(
        gains=measure_gains(first, prediction, tolerance),
        prediction=prediction,
        tolerance=tolerance,
        lowest=min((run.loss for run in runs if run.loss is not None), default=None),
        no_heads=no_heads,
        linear_part=left_linear if settings.attention_only and settings.lag_only else None,
        by_heart=_by_heart(runs),
    )
    while (judgement := judge(evidence)).reason.kind == "needs_longer":
        disputed, inner = judgement.reason.values["gain"], folder.longer()
        again = _longer_members(configuration, runs, disputed)
        if not all(inner.model_path(member).exists() for member in again):
            break
        others = [run for run in longer_runs if run.shape not in (disputed.over, disputed.shape)]
        longer_runs = flagged([*others, *map(inner.run, again)])
        longer = _losses(longer_runs, no_heads, blocks)
        settled = measure_again(disputed, longer, prediction, tolerance)
        gains = [settled if gain is disputed else gain for gain in evidence.gains]
        evidence = replace(evidence, gains=gains, by_heart=_by_heart(longer_runs))

    return Validation(
        name=configuration.name,
        process=source.name,
        settings=settings,
        prediction=prediction,
        verdict=judgement.verdict,
        reason=judgement.reason,
        remedy=judgement.remedy,
        doubts=tuple(find_doubts([*runs, *longer_runs], evidence, settings)),
        tolerance=tolerance,
        share=predicted_share(first, longer, prediction, tolerance),
        gains=list(evidence.gains),
        head_counts=tabulate(runs),
        runs=runs,
        longer_runs=longer_runs,
        units=None if judgement.reason.kind == "needs_longer" else _largest_units(runs, configuration, tolerance),
        folder=folder.path,
        _configuration=configuration,
    )


def awaited_members(validation: Validation) -> list[Member]:
    """Return the models whose longer training a verdict still waits for."""
    if validation.reason.kind != "needs_longer":
        return []
    return _longer_members(validation._configuration, validation.runs, validation.reason.values["gain"])


def _longer_members(configuration: Configuration, runs: Sequence[Run], disputed: TrainedGain) -> list[Member]:
    sides = disputed.over, disputed.shape
    return [Member(configuration.longer(), run.shape, run.seed) for run in runs if run.shape in sides]


def find_doubts(runs: Sequence[Run], evidence: Evidence, settings: Settings) -> Iterator[Note]:
    """Yield what should make a reader careful."""
    stalled, diverged = sum(run.stalled for run in runs), sum(run.loss is None for run in runs)
    if stalled or diverged:
        wording = "Of {models:#model}, {stalled} stalled and {diverged} diverged. The gains leave those out."
        yield warning("seeds_left_out", wording, models=len(runs), stalled=stalled, diverged=diverged)
    if memorised := sum(run.memorised for run in runs):
        wording = "Of {models:#model}, {memorised} did far better on the training tokens than on held-out ones."
        yield warning("memorised", wording, models=len(runs), memorised=memorised)

    for gain in evidence.claimed("pays"):
        if gain.gain is not None and gain.predicted is not None:
            smaller, larger = sorted([gain.gain, gain.predicted])
            if larger > max(_FAR_FACTOR * smaller, evidence.tolerance):
                wording = "The gain of {gain.name} is not within a factor of {factor} of the theory's estimate."
                yield warning("far_from_predicted", wording, gain=gain, factor=_FAR_FACTOR)

    lowest, linear = evidence.lowest, evidence.prediction.best_linear_loss
    if lowest is not None and lowest < linear - evidence.tolerance:
        means = "the MLP"
        if settings.attention_only:
            means = "LayerNorm" if settings.lag_only else "attention that reads the tokens"
        wording = (
            "The best model beats the best linear predictor by {by:.1e} nats. So a head may also gain by what the "
            "theory leaves out, such as {means}."
        )
        yield warning("beyond_linear", wording, by=linear - lowest, means=means)


def _largest_units(runs: Sequence[Run], configuration: Configuration, tolerance: float) -> TrainedUnits | None:
    """Return the units of the best seed of the shape with most heads, if it is within the limits of `find_units`."""
    source, recipe, context = configuration.source, configuration.recipe, configuration.settings.context
    finite = [run for run in runs if run.loss is not None and max(run.shape) <= MAX_HEADS]
    if not finite or (source.held_out_count(context) or MIN_SEQUENCES) < MIN_SEQUENCES:
        return None
    largest = min(finite, key=lambda run: (-sum(run.shape), run.loss))
    sequences = min(_UNIT_TOKENS // context, recipe.steps * recipe.batch)  # A short training stays short.
    found = find_units(largest.path, source, tolerance=min(tolerance, 1), sequences=sequences, modes=False)
    units, pruned_heads = [layer.units for layer in found.layers], [layer.pruned_heads for layer in found.layers]
    return TrainedUnits(largest.shape, largest.seed, units, pruned_heads, found.kl)


def _losses(runs: Sequence[Run], no_heads: float, no_heads_blocks: Sequence[float]) -> Losses:
    counting = seeds_that_count(runs)
    scored = {shape: seeds for shape, seeds in counting.items() if seeds and seeds[0].block_losses}
    blocks = {shape: np.mean([run.block_losses for run in seeds], axis=0) for shape, seeds in scored.items()}
    return Losses(
        no_heads,
        seeds={shape: [run.loss or 0 for run in seeds] for shape, seeds in counting.items()},
        blocks=blocks | {NO_HEADS: np.array(no_heads_blocks)},
        block_tokens=max((run.block_tokens for run in runs), key=len),
    )


def _without_heads(
    configuration: Configuration, prediction: Prediction, runs: Sequence[Run]
) -> tuple[float, Sequence[float]]:
    """Return the loss of the best predictor from the current token, and on token data that in each block.

    On data, a model can read the current token better than least squares does, and no head should get that credit.
    """
    source, losses = configuration.source, prediction.losses
    if isinstance(losses, HeldOutLosses):
        own = [own_current_token_loss(TrainedModel.read(run.path).model, source) for run in featured_runs(runs, 1)[:1]]
        return min([(losses.current_token_loss, losses.current_token_blocks), *(loss[:2] for loss in own)])
    assert source.oracle
    if all(factor.starts_stationary for factor in source.oracle.factors):
        return losses.current_token_kl, ()
    return current_token_kl_from_start(source.oracle, configuration.settings.context), ()


def _by_heart(runs: Sequence[Run]) -> float:
    """Return how many times the data it would take for no model to learn them by heart, or 0 if none did."""
    gaps = ((run.loss or 0) - (run.training_loss or 0) for run in runs if run.memorised)
    return max(gaps, default=0) / _HARMLESS_GAP
