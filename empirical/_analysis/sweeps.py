"""Measuring the models of sweeps: every one briefly, and a few in full."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import islice

import torch

from empirical._analysis.pipeline import analyze_seeds
from empirical._analysis.profiles import Profile, profile
from empirical._analysis.results import Analysis
from empirical._configuration.cores import available_cores, using_cores
from empirical._experiment.outcome import Validation, featured_runs


def measure_sweeps(
    profiled: Sequence[Validation], featured: Sequence[Validation]
) -> tuple[list[list[Profile]], dict[str, Analysis]]:
    """Return the profiles of each of some sweeps, and by name the analysis of the best model of each of others.

    These models are too small for torch to spread one operation well, above all on a busy machine. So a second thread
    takes the profiles from the front while this one analyses, and this one then takes them from the back.
    """
    runs = [[(v.name, run) for run in v.runs if len(run.shape) == 1 and run.kl is not None] for v in profiled]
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
            taken_back = {i: profile(*jobs[i]) for i in reversed(range(len(jobs))) if futures[i].cancel()}
            profiles = (taken_back.get(i) or future.result() for i, future in enumerate(futures))
            return [list(islice(profiles, len(group))) for group in runs], analyses
        finally:
            second.shutdown(cancel_futures=True)


def _analyses(validations: Sequence[Validation]) -> dict[str, Analysis]:
    """Return for each sweep the analysis of its best seed at the head count nearest the prediction, if it has one."""
    seeds = {validation.name: featured_runs(validation.runs, validation.h_predicted) for validation in validations}
    return {name: analyze_seeds([run.path for run in runs]) for name, runs in seeds.items() if runs}
