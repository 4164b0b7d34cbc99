"""Every result that the public functions return works in a notebook."""

import dataclasses
import inspect
import json
import re
import typing

import pytest
from matplotlib.figure import Figure

import conic
import empirical
from empirical import measure
from empirical._analysis.results import Checkpoint
from spectral import FactoredProcess, Process, mess3

STORED = "tests/data/stored/format-1/run/models/model-h1-s0.safetensors"
WITHOUT_FIGURE = {"Checkpoint", "Controls", "Coupling", "FactorSubspaces", "ShapeVerdict"}


def is_result(kind):
    return inspect.isclass(kind) and kind.__module__.startswith(("empirical.measure", "empirical._analysis"))


def kinds_in(hint):
    """The result types in a type hint, and those in their fields."""
    if is_result(hint):
        yield hint
    for part in inspect.get_annotations(hint).values() if is_result(hint) else typing.get_args(hint):
        yield from kinds_in(part)


def results_in(value):
    if isinstance(value, list):
        for item in value:
            yield from results_in(item)
    elif is_result(type(value)):
        yield value
        yield from results_in([getattr(value, field.name) for field in dataclasses.fields(value)])


PUBLIC = [empirical.analyze, empirical.probe, *(getattr(measure, name) for name in measure.__all__)]
KINDS = {kind for function in PUBLIC for kind in kinds_in(function.__annotations__["return"])}


@pytest.fixture(scope="module")
def results(request):
    """One of each kind, for a process with a factor whose tokens say nothing, and a name that looks like HTML."""
    process = FactoredProcess([Process(mess3(zeta=0.7).matrices, name="<b>$x{$"), mess3(0.1, "1/3")])
    analysis = empirical.analyze(empirical.compile_cover(conic.solve([0.7, 0.4]), context=5), process, sequences=64)
    analysis = dataclasses.replace(
        analysis,
        checkpoints=[
            Checkpoint(step, "a.pt", analysis.prediction, analysis.probes, analysis.kernels) for step in (0, 5)
        ],
        dynamics=measure.training_dynamics([request.config.rootpath / STORED]),
    )
    return {type(result): result for result in results_in(analysis)}


@pytest.mark.parametrize("kind", sorted(KINDS, key=str), ids=lambda kind: kind.__name__)
def test_a_result_has_json_a_short_display_and_its_figure(results, kind):
    result = results[kind]
    assert json.loads(json.dumps(result.to_json(), allow_nan=False)) == result.to_json()
    for shown in (repr(result), re.sub("<.*?>", " ", result._repr_html_())):
        assert 3 < len(shown.split()) < 250
        assert not re.search(r"array\(|\bnan\b|\bNone\b", shown)
    assert "<b>$x" not in result._repr_html_()
    assert hasattr(result, "plot") == (kind.__name__ not in WITHOUT_FIGURE)
    if hasattr(result, "plot"):
        axes = Figure().add_subplot()
        assert result.plot(ax=axes) is axes
        assert axes.has_data()


def test_a_figure_and_a_table_show_the_factor_that_was_asked_for():
    model = empirical.compile_cover(conic.solve([0.7, -0.5], first_lag=1), context=5)
    attention = measure.effective_attention(model, [0.7, -0.5])
    lines = {line.get_label(): line for line in attention.plot(Figure().add_subplot(), factor=1).lines}
    assert lines["sum of heads"].get_ydata() == pytest.approx([-0.5, 0.25, -0.125], abs=0.01)
    assert re.search(r"factor 2: theory +1.000 +-0.500 +0.250", repr(attention))
