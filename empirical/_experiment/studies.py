"""The paper's experiments, as lists of configurations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from conic._paper import PUBLISHED
from empirical._configuration.configuration import Configuration
from empirical._configuration.settings import Settings
from spectral import InputError
from spectral._input import read_factors
from spectral._support import quoted

PAPER_SEEDS = 8
_NAMES = ("distinct-positive", "identical-positive", "same-magnitude", "distinct-magnitude", "identical-negative")
TABLE_1 = dict(zip(_NAMES, [(first, second) for table, _, first, second, *_ in PUBLISHED if table == 1], strict=True))


@dataclass(frozen=True)
class Study:
    spectra: Sequence[str]
    variants: dict[str, dict[str, Any]]
    """The settings that are compared, by the ending that they give a configuration's name."""
    heads: Sequence[int] | None
    """None for 1 to H_min + 2."""


STUDIES = {
    "paper": Study(list(TABLE_1), {"": {}}, range(1, 7)),
    "init": Study(list(TABLE_1), {"-small": {"init": "small"}, "-default": {"init": "default"}}, None),
    "one-hot": Study(["same-magnitude"], {"-learned": {"one_hot": False}, "-one-hot": {"one_hot": True}}, range(1, 4)),
}


def study_configurations(name: str, settings: Settings, q: object) -> list[Configuration]:
    if name not in STUDIES:
        raise InputError(f"unknown study {quoted(name)}; the known ones are {', '.join(STUDIES)}")
    study = STUDIES[name]
    for key in {key for changes in study.variants.values() for key in changes}:
        if getattr(settings, key) != getattr(Settings(), key):
            raise InputError(f"the study {name} compares both values of {key}, so leave that setting out")
    return [
        Configuration.of(spectrum + ending, read_factors(TABLE_1[spectrum], q), replace(settings, **changes))
        for spectrum in study.spectra
        for ending, changes in study.variants.items()
    ]
