"""The studies: the paper's experiments, width against depth, and a survey of random processes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from conic._surface import PUBLISHED
from empirical._configuration.configuration import Configuration, Shape, in_order
from empirical._configuration.settings import Settings
from empirical._data.opening import SourceLike, read_source
from empirical._experiment.survey import DRAWS, random_process
from empirical._experiment.sweeps import Sweep
from spectral import InputError
from spectral._shared import NumberLike
from spectral._support import quoted

PAPER_SEEDS = 8
_NAMES = ("distinct-positive", "identical-positive", "same-magnitude", "distinct-magnitude", "identical-negative")
TABLE_1 = dict(zip(_NAMES, [(first, second) for table, _, first, second, *_ in PUBLISHED if table == 1], strict=True))

KINDS_OF_MODEL = {
    "-lag-only": {"attention_only": True, "lag_only": True},
    "-full": {"attention_only": False, "lag_only": False},
}

REACH = 1e-5
"""In the study "depth", a shape reaches the plateau if it is at most this far above H_min heads in one layer."""


class DepthCase(NamedTuple):
    """A process with the four shapes that the study "depth" trains on it."""

    factors: tuple[str, ...]
    predicted: Shape
    """The fewest heads that are proved to suffice if every one of so many layers has some."""
    one_fewer: Shape
    h_min: int
    """The heads that one layer needs. Its loss with these is the plateau."""

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """The predicted shape, that with one head fewer, as many heads in one layer, and H_min in one layer."""
        return self.predicted, self.one_fewer, (sum(self.predicted),), (self.h_min,)


def _mess3(*eigenvalues: str) -> tuple[str, ...]:
    return tuple(f"mess3(zeta={zeta})" for zeta in eigenvalues)


_CYCLE_3 = "noisy_cycle(3, 0.2, 0.6)"  # Its modes are 0.8 times the two complex cube roots of 1.
_CYCLE_4 = "noisy_cycle(4, 0.2, 0.5)"  # Its modes are 0.8i, -0.8i and -0.8.

# They were chosen by the theory alone, before any was trained. Each has three to five modes, and the estimate prices
# both a missing head of the deep shape and the last head of one layer above 2e-5 nats.
DEPTH_CASES = {
    "three-real": DepthCase(_mess3("0.9", "0.45", "-0.5"), (1, 1), (1,), 3),
    "three-real-slow": DepthCase(_mess3("0.95", "0.5", "-0.45"), (1, 1), (1,), 3),
    "four-with-3-cycle": DepthCase((*_mess3("0.9", "0.5"), _CYCLE_3), (2, 1), (1, 1), 4),
    "four-with-4-cycle": DepthCase((*_mess3("0.9"), _CYCLE_4), (2, 1), (1, 1), 4),
    "five-with-4-cycle": DepthCase((*_mess3("0.9", "0.5"), _CYCLE_4), (2, 1), (1, 1), 5),
    "4-cycle-alone": DepthCase((_CYCLE_4,), (1, 1, 1), (1, 1), 4),
    "four-mixed-signs": DepthCase((*_mess3("0.9", "-0.5"), _CYCLE_3), (1, 1, 1), (1, 1), 4),
    "five-mixed-signs": DepthCase((*_mess3("0.95", "0.6", "-0.5"), "noisy_cycle(3, 0.1, 0.6)"), (1, 1, 1), (1, 1), 5),
}


@dataclass(frozen=True)
class Design:
    """Each of several processes under each of several variants of the settings."""

    processes: Mapping[str, Sequence[str] | Callable[[], SourceLike]]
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
        {name: case.factors for name, case in DEPTH_CASES.items()},
        KINDS_OF_MODEL,
        settings={"steps": 2400, "width": 64, "context": 12},
    ),
    "survey": Design(
        {f"draw-{draw}": partial(random_process, draw) for draw in DRAWS},
        KINDS_OF_MODEL,
        spare_heads=1,
        settings={"steps": 2400, "width": 48},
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
    if name == "depth" and (sweep.shapes or q is not None):
        raise InputError("the study depth has its own shapes and processes, so leave out heads and q")
    if name == "survey" and q is not None:
        raise InputError("the study survey has no Mess3 factors, so leave out q")

    plan = {}
    for start, factors in study.processes.items():
        source = read_source(factors() if callable(factors) else factors, q)
        if name == "depth":
            case = DEPTH_CASES[start]
            own_sweep = replace(sweep, shapes=tuple(in_order(case.shapes)), layers=len(case.predicted), per_layer=False)
        else:
            shapes = sweep.shapes or tuple((heads,) for heads in study.heads)
            own_sweep = replace(sweep, shapes=shapes, spare_heads=study.spare_heads)
        for ending, changes in study.variants.items():
            plan[Configuration.of(start + ending, source, replace(settings, **changes))] = own_sweep
    return plan


def _study(name: str) -> Design:
    if name not in STUDIES:
        raise InputError(f"unknown study {quoted(name)}; the known ones are {', '.join(STUDIES)}")
    return STUDIES[name]
