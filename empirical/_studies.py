"""The paper's experiments, as lists of configurations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from empirical._settings import Configuration, Settings
from spectral import InputError
from spectral._errors import quoted
from spectral._spectrum import read_factors

PAPER_SEEDS = 8
TABLE_1 = {
    "distinct-positive": ("0.7", "0.4"),
    "identical-positive": ("0.7", "0.7"),
    "same-magnitude": ("0.5", "-0.5"),
    "distinct-magnitude": ("0.7", "-0.5"),
    "identical-negative": ("-0.5", "-0.5"),
}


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
