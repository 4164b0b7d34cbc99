"""A MkDocs hook that writes a page with each measurement's needs and JSON keys, from the list of measurements."""

import inspect
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from empirical.measure._list import MEASUREMENTS
from empirical.measure._measurement import Measurement
from empirical.measure._results import Result

ROOT = Path(__file__).parents[2]
OPENING = """\
# Measurements

Each heading is an attribute of an `Analysis`. Under it are its keys in `to_json()` and in `empirical-analyze --json`.
They are null if it was skipped. To add a measurement, write one file in `empirical/measure/`, such as `_belief_mse.py`,
and put it in the list in `_list.py`."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the page api/measurements.md."""
    files.append(File.generated(config, "api/measurements.md", content=page()))
    return files


def page() -> str:
    code = griffe.load("empirical", search_paths=[ROOT], allow_inspection=False).modules_collection
    parts = [OPENING]
    for measurement in (measurement for measurement in MEASUREMENTS if measurement.keys):
        needs = " and ".join(
            inspect.getdoc(need).removeprefix("The need of ").rstrip(".") for need in measurement.needs
        )
        keys = [f"- `{key}`: {plain(meaning)}" for key, meaning in meanings(measurement, code)]
        parts += [f"## {measurement.name}", f"It needs {needs or 'only a model'}.", "\n".join(keys)]
    return "\n\n".join(parts)


def meanings(measurement: Measurement[Any], code: griffe.ModulesCollection) -> Iterator[tuple[str, str]]:
    """Yield each key with the docstring of the attribute or the function that gives its value."""
    hints = inspect.get_annotations(measurement.describe)
    returned = next(iter(hints.values()), None)  # The type of the result that it describes.
    (kind,) = typing.get_args(returned) if typing.get_origin(returned) is list else [returned]
    is_result = inspect.isclass(kind) and issubclass(kind, Result)
    members = code[f"{kind.__module__}.{kind.__name__}"].members if is_result else {}
    for key, where in measurement.keys.items():
        if callable(where) or not is_result:
            yield key, inspect.getdoc(where or measurement.take)
        elif where:
            yield key, members[where].docstring.value
        else:
            yield key, inspect.getdoc(kind)
            yield from ((f"{key}.{name}", members[name].docstring.value) for name in kind._json_names())


def plain(docstring: str) -> str:
    """Return a docstring on one line, with its brackets kept from being read as a link."""
    return " ".join(docstring.removeprefix("Return ").split()).replace("][", r"]\[")
