"""The few measurements that a sweep takes of every one of its models."""

from dataclasses import dataclass

import numpy as np

from empirical import measure
from empirical._runs.folder import Run
from empirical._runs.model_files import TrainedModel
from spectral._support import Floats


@dataclass(frozen=True)
class Profile:
    configuration: str
    heads: int
    seed: int
    kl: float
    alpha_r2: Floats
    """(factors,)"""
    raw_r2: Floats
    """(factors,): of the head whose own pattern fits that factor best."""
    shape_errors: Floats
    """(factors, 2): against Eq. 3 and against the Wiener weights."""
    polysemy: float
    collaboration: float
    effective_heads: float
    skip: Floats
    """(factors,)"""
    diagonal: Floats
    """(factors,): diagonal attention's share of lag 0."""
    by_lag: Floats
    """(heads, lags): mean attention, the heads ordered by their weight on lag 0."""


def profile(configuration: str, run: Run) -> Profile:
    """Measure a model of one layer that did not diverge."""
    assert run.kl is not None
    file = TrainedModel.read(run.path)
    process = file.configuration.process
    attention, raw = measure.effective_attention(file.model, process), measure.raw_attention(file.model, process)
    coupling = measure.coupling(attention)
    return Profile(
        configuration=configuration,
        heads=run.heads,
        seed=run.seed,
        kl=run.kl,
        alpha_r2=attention.r2(),
        raw_r2=np.fmax.reduce(raw.r2),
        shape_errors=attention.shape_errors(),
        polysemy=coupling.polysemy,
        collaboration=coupling.collaboration,
        effective_heads=coupling.mean_effective_heads,
        skip=attention.skip,
        diagonal=attention.alpha[:, 0],
        by_lag=raw.profiles[np.argsort(-raw.profiles[:, 0])],
    )


def by_heads(profiles: list[Profile]) -> dict[int, list[Profile]]:
    return {heads: [p for p in profiles if p.heads == heads] for heads in sorted({p.heads for p in profiles})}
