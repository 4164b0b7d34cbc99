"""The studies: the paper's experiments, width against depth, and a survey of random processes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from conic._paper import PUBLISHED
from empirical._configuration.configuration import Configuration
from empirical._configuration.settings import Settings
from empirical._configuration.shapes import in_order
from empirical._experiment.depth_study import DEPTH_CASES, DEPTH_SETTINGS, DEPTH_VARIANTS
from empirical._experiment.survey import DRAWS, SURVEY_SETTINGS, random_process
from empirical._experiment.sweeps import Sweep
from spectral import FactoredProcess, InputError
from spectral._input import read_factors
from spectral._numbers import NumberLike
from spectral._support import quoted

PAPER_SEEDS = 8
_NAMES = ("distinct-positive", "identical-positive", "same-magnitude", "distinct-magnitude", "identical-negative")
TABLE_1 = dict(zip(_NAMES, [(first, second) for table, _, first, second, *_ in PUBLISHED if table == 1], strict=True))


@dataclass(frozen=True)
class Design:
    """Each of several processes under each of several variants of the settings."""

    processes: Mapping[str, Sequence[str] | Callable[[], FactoredProcess]]
    """Each one's factors, or a function that makes it, by the start that it gives a configuration's name."""
    variants: Mapping[str, Mapping[str, Any]]
    """The settings that are compared, by the ending that they give a configuration's name."""
    heads: tuple[int, ...] = ()
    """The head counts, if they are not 1 to H_min + `spare_heads`."""
    spare_heads: int = 2
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The study's own defaults."""


STUDIES = {
    "paper": Design(TABLE_1, {"": {}}, heads=(1, 2, 3, 4, 5, 6)),
    "init": Design(TABLE_1, {"-small": {"init": "small"}, "-default": {"init": "default"}}),
    "one-hot": Design(
        {"same-magnitude": TABLE_1["same-magnitude"]},
        {"-learned": {"one_hot": False}, "-one-hot": {"one_hot": True}},
        heads=(1, 2, 3),
    ),
    "depth": Design(
        {name: case.factors for name, case in DEPTH_CASES.items()}, DEPTH_VARIANTS, settings=DEPTH_SETTINGS
    ),
    "survey": Design(
        {f"draw-{draw}": partial(random_process, draw) for draw in DRAWS},
        DEPTH_VARIANTS,
        spare_heads=1,
        settings=SURVEY_SETTINGS,
    ),
}


def study_settings(name: str, **given: Any) -> Settings:
    """Return the settings that are given, with the study's own defaults for the rest."""
    return Settings(**{**_study(name).settings, **given})


def study_plan(name: str, settings: Settings, q: NumberLike | None, sweep: Sweep) -> dict[Configuration, Sweep]:
    """Return a study's configurations, each with its sweep. `sweep` holds the seeds, and any heads that were given."""
    study = _study(name)
    for key in sorted({key for changes in study.variants.values() for key in changes}):
        if getattr(settings, key) != getattr(Settings(), key):
            raise InputError(f"the study {name} compares both values of {key}, so leave that setting out")
    if name == "depth" and (sweep.heads or q is not None):
        raise InputError("the study depth has its own shapes and processes, so leave out heads and q")
    if name == "survey" and q is not None:
        raise InputError("the study survey has no Mess3 factors, so leave out q")

    plan = {}
    for start, factors in study.processes.items():
        process = factors() if callable(factors) else read_factors(factors, q)
        if name == "depth":
            case = DEPTH_CASES[start]
            own_sweep = replace(sweep, layers=len(case.predicted), shapes=tuple(in_order(case.shapes)))
        else:
            own_sweep = replace(sweep, heads=sweep.heads or study.heads, spare_heads=study.spare_heads)
        for ending, changes in study.variants.items():
            plan[Configuration.of(start + ending, process, replace(settings, **changes))] = own_sweep
    return plan


def _study(name: str) -> Design:
    if name not in STUDIES:
        raise InputError(f"unknown study {quoted(name)}; the known ones are {', '.join(STUDIES)}")
    return STUDIES[name]
