"""Every result that the public functions return works in a notebook."""

import dataclasses
import json
import re

import pytest
from matplotlib.figure import Figure

import conic
import empirical
from empirical import Analysis, measure
from empirical.measure._results import Plotted, PlottedByFactor, Result
from spectral import FactoredProcess, Process, mess3

STORED = "tests/data/stored/format-1/run/models/model-h1-s0.safetensors"
WITHOUT_FIGURE = {"Controls", "Coupling", "FactorSubspaces", "ShapeVerdict"}


@pytest.fixture(scope="module")
def results(request):
    """One of each kind, for a process with a factor whose tokens say nothing, and a name that looks like HTML."""
    process = FactoredProcess([Process(mess3(zeta=0.7).matrices, name="<b>$x{$"), mess3(0.1, "1/3")])
    analysis = empirical.analyze(empirical.compile_cover(conic.solve([0.7, 0.4]), context=5), process, sequences=64)
    parts = [*analysis.results.values(), analysis.probes.controls, analysis.geometry[0]]
    dynamics = measure.training_dynamics([request.config.rootpath / STORED])
    return {type(result): result for result in (analysis, dynamics, *parts)}


KINDS = [kind for parent in (Result, Plotted, PlottedByFactor) for kind in parent.__subclasses__()]


@pytest.mark.parametrize("kind", [k for k in KINDS if dataclasses.is_dataclass(k)], ids=lambda kind: kind.__name__)
def test_a_result_has_json_a_short_display_and_its_figure(results, kind):
    result = results[kind]
    assert json.loads(json.dumps(result.to_json(), allow_nan=False)) == result.to_json()
    for shown in (repr(result), re.sub("<.*?>", " ", result._repr_html_())):
        assert 3 < len(shown.split()) < (400 if kind is Analysis else 250)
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
