"""Measuring the models of sweeps: every one briefly, and a few in full."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import numpy as np
import torch

from empirical import measure
from empirical._analysis.pipeline import Request, measure_model
from empirical._analysis.results import Analysis
from empirical._checkpoints.opening import open_model
from empirical._configuration.cores import available_cores, using_cores
from empirical._experiment.validation import Validation
from empirical._runs.folder import Run, featured_runs
from empirical._runs.model_files import TrainedModel

Profile = dict[str, Any]
"""The few measurements that a sweep takes of every one of its models."""


def profile(configuration: str, run: Run) -> Profile:
    """Measure a model of one layer that did not diverge."""
    file = TrainedModel.read(run.path)
    oracle = file.configuration.source.oracle
    assert oracle
    process = oracle.process
    attention, raw = measure.effective_attention(file.model, process), measure.raw_attention(file.model, process)
    coupling = measure.coupling(attention)
    return {
        "configuration": configuration,
        "heads": run.heads,
        "seed": run.seed,
        "kl": run.kl or 0,
        "alpha_r2": attention.r2(),
        "raw_r2": np.fmax.reduce(raw.r2),  # Of the head whose own pattern fits each factor best.
        "shape_errors": attention.shape_errors(),
        "polysemy": coupling.polysemy,
        "collaboration": coupling.collaboration,
        "effective_heads": coupling.mean_effective_heads,
        "skip": attention.skip,
        "diagonal": attention.alpha[:, 0],
        "by_lag": raw.profiles[np.argsort(-raw.profiles[:, 0])],
    }


def by_heads(profiles: list[Profile]) -> dict[int, list[Profile]]:
    """Return the profiles of each head count."""
    head_counts = sorted({p["heads"] for p in profiles})
    return {heads: [p for p in profiles if p["heads"] == heads] for heads in head_counts}


def measure_sweeps(
    profiled: Sequence[Validation], featured: Sequence[Validation]
) -> tuple[list[list[Profile]], dict[str, Analysis]]:
    """Return the profiles of each of some sweeps, and by name the analysis of the best model of each of others.

    These models are too small for torch to spread one operation well, above all on a busy machine. So a second thread
    takes the profiles from the front while this one analyses, and this one then takes them from the back.
    """
    runs = []
    for v in profiled:
        measurable = [run for run in v.runs if len(run.shape) == 1 and run.kl is not None]
        runs.append([(v.name, run) for run in measurable])
    jobs = [job for group in runs for job in group]
    cores = available_cores()
    share = max(1, cores // 2)
    with using_cores(share if jobs else None):
        second = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(share,))
        try:
            futures = [second.submit(profile, *job) for job in jobs]
            if cores == 1:
                wait(futures)
            analyses = _analyses(featured)
            from_the_back = reversed(range(len(jobs)))
            taken_back = {i: profile(*jobs[i]) for i in from_the_back if futures[i].cancel()}
            profiles = (taken_back.get(i) or future.result() for i, future in enumerate(futures))
            return [list(islice(profiles, len(group))) for group in runs], analyses
        finally:
            second.shutdown(cancel_futures=True)


def _analyses(validations: Sequence[Validation]) -> dict[str, Analysis]:
    """Return for each sweep the analysis of its best seed at the head count nearest the prediction, if it has one."""
    seeds = {v.name: [run.path for run in featured_runs(v.runs, v.h_predicted)] for v in validations}
    return {name: measure_model(open_model(paths[0]), Request(), paths[1:]) for name, paths in seeds.items() if paths}
