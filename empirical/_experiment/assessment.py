"""From the finished models of one configuration to its verdict, and the grounds for doubting that."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from empirical._configuration.configuration import Member
from empirical._configuration.settings import Settings
from empirical._configuration.shapes import Shape
from empirical._data.source import Oracle
from empirical._experiment.gains import measure_gains
from empirical._experiment.prediction import Prediction
from empirical._experiment.references import current_token_kl_from_start, linear_part
from empirical._experiment.seeds import flag_stalls, seeds_that_count, tabulate
from empirical._experiment.validation import Validation
from empirical._experiment.verdict import Evidence, judge
from empirical._runs.folder import Run, RunFolder
from empirical._runs.model_files import TrainedModel
from spectral._support import Note, warning

_LINEAR_PART_SEEDS = 3  # Each takes a pass over the held-out sequences.
_FAR_FACTOR = 3


def assess(folder: RunFolder, members: Sequence[Member], prediction: Prediction, tolerance: float) -> Validation:
    """Return the verdict on these models, which are all finished and share a configuration."""
    configuration = members[0].configuration
    settings, oracle = configuration.settings, configuration.source.oracle
    assert oracle
    runs = [replace(folder.run(member), heads=prediction.count(member.shape)) for member in members]
    runs = flag_stalls(runs, settings, tolerance)
    counting = seeds_that_count(runs)
    losses = {shape: [run.kl or 0 for run in seeds] for shape, seeds in counting.items()}
    gains = measure_gains(losses, _current_token_kl(oracle, settings, prediction), prediction, tolerance)

    @cache
    def mean_linear_part(shape: Shape) -> float:
        models = (TrainedModel.read(run.path).model for run in counting[shape][:_LINEAR_PART_SEEDS])
        return statistics.fmean(linear_part(model, oracle) for model in models)

    theorys_own = settings.attention_only and settings.lag_only
    lowest = min((run.kl for run in runs if run.kl is not None), default=None)
    evidence = Evidence(gains, prediction, tolerance, lowest, mean_linear_part if theorys_own else None)
    judgement = judge(evidence)
    return Validation(
        name=configuration.name,
        process=configuration.source.name,
        settings=settings,
        prediction=prediction,
        verdict=judgement.verdict,
        reason=judgement.reason,
        remedy=judgement.remedy,
        doubts=tuple(find_doubts(runs, evidence, settings)),
        tolerance=tolerance,
        gains=gains,
        head_counts=tabulate(runs),
        runs=runs,
        folder=folder.path,
        _source=configuration.source,
    )


def find_doubts(runs: Sequence[Run], evidence: Evidence, settings: Settings) -> Iterator[Note]:
    """Yield what should make a reader careful. None of it changes the verdict."""
    stalled, diverged = sum(run.stalled for run in runs), sum(run.kl is None for run in runs)
    if stalled or diverged:
        wording = "Of {models:#model}, {stalled} stalled and {diverged} diverged. The gains leave those out."
        yield warning("seeds_left_out", wording, models=len(runs), stalled=stalled, diverged=diverged)

    for gain in evidence.claimed("pays"):
        if gain.gain is not None and gain.predicted is not None:
            smaller, larger = sorted([gain.gain, gain.predicted])
            if larger > max(_FAR_FACTOR * smaller, evidence.tolerance):
                wording = "The gain of {gain.name} is not within a factor of {factor} of the theory's estimate."
                yield warning("far_from_predicted", wording, gain=gain, factor=_FAR_FACTOR)

    lowest, linear = evidence.lowest, evidence.prediction.losses.best_linear_kl
    if lowest is not None and lowest < linear - evidence.tolerance:
        means = "the MLP"
        if settings.attention_only:
            means = "LayerNorm" if settings.lag_only else "attention that reads the tokens"
        wording = (
            "The best model beats the best linear predictor by {by:.1e} nats. So a head may also gain by what the "
            "theory leaves out, such as {means}."
        )
        yield warning("beyond_linear", wording, by=linear - lowest, means=means)


def _current_token_kl(oracle: Oracle, settings: Settings, prediction: Prediction) -> float:
    """Return the loss without heads, on sequences that begin as the models' do."""
    if all(factor.starts_stationary for factor in oracle.factors):
        return prediction.losses.current_token_kl
    return current_token_kl_from_start(oracle, settings.context)
