"""Whatever `spectral` returns has JSON, a short display and, where it has a figure, `plot`."""

import inspect
import json
import typing

import numpy as np
import pytest
from IPython.lib.pretty import pretty
from matplotlib.figure import Figure

import spectral
from spectral import FactoredProcess, InputError, LagCurve, Process, mess3
from spectral._process.words import MixedStateTree

NAME = "<b>$a$ & \\x</b>"
NAMED = Process(mess3("0.1").matrices, name=NAME, notes=[NAME])
FITTED = Process(np.random.default_rng(0).random((3, 12, 12)), counts=True)
SYMBOLIC = spectral.sns("a", "zeta")
PROCESSES = [NAMED, FITTED, SYMBOLIC, spectral.tom_quantum(1, "sqrt(51)"), spectral.coin()]
EXAMPLES = {
    Process: lambda: PROCESSES,
    FactoredProcess: lambda: [FactoredProcess(PROCESSES), FactoredProcess([spectral.coin()] * 256)],
    LagCurve: lambda: [process.lag_curve() for process in PROCESSES],
    spectral.NumericProcess: lambda: [FITTED.numeric()],
    spectral.PredictorLosses: lambda: [spectral.predictor_losses(spectral.rrxor())],
    MixedStateTree: lambda: [spectral.mixed_state_tree(process, 2) for process in (FITTED, SYMBOLIC)],
    spectral.Table: lambda: [spectral.predictor_losses(NAMED, 3).table()],
}


def test_every_public_type_has_an_example():
    members = [getattr(spectral, name) for name in spectral.__all__]
    returned = [typing.get_type_hints(member)["return"] for member in members if inspect.isfunction(member)]
    ours = {kind for kind in members + returned if inspect.isclass(kind) and kind.__module__.startswith("spectral")}
    results = {kind for kind in ours if not issubclass(kind, Exception)} - {spectral.Tokens}  # That one is an input.
    assert results == set(EXAMPLES)


@pytest.mark.parametrize("kind", EXAMPLES, ids=lambda kind: kind.__name__)
def test_a_result_has_json_and_a_short_display(kind):

    for result in EXAMPLES[kind]():
        assert json.loads(json.dumps(result.to_json(), allow_nan=False)) == result.to_json()
        text, page = pretty(result), result._repr_html_()
        assert len(text) < 2000
        assert not any(raw in text + page for raw in ("array(", "Matrix(", "object at"))
        assert NAME not in page


def test_a_name_stays_text():
    assert "&lt;b&gt;$a$ &amp;" in NAMED._repr_html_()


@pytest.mark.parametrize(
    "result",
    [
        NAMED,
        FactoredProcess([NAMED]),
        FactoredProcess([NAMED, spectral.coin()]),
        NAMED.lag_curve(),
        LagCurve.direct_sum([]),
    ],
)
def test_a_plot_goes_into_the_axes_given(result):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert result.plot(ax=right) is right
    assert (left.has_data(), right.has_data() or bool(right.child_axes)) == (False, True)
    figure.draw_without_rendering()


@pytest.mark.parametrize("result", [SYMBOLIC, FactoredProcess([SYMBOLIC]), SYMBOLIC.lag_curve()])
def test_a_plot_names_the_symbols_that_it_needs(result):
    with pytest.raises(InputError, match="give a value for a, zeta"):
        result.plot(Figure().add_subplot())


def test_the_lag_curve_is_drawn_through_its_exact_points():
    curve = spectral.noisy_cycle().lag_curve()
    drawn = np.transpose([line.get_ydata() for line in curve.plot(Figure().add_subplot()).lines[1:]])
    assert drawn == pytest.approx(np.array([curve.point(lag)[:] for lag in range(13)], dtype=float))


@pytest.mark.parametrize(
    "process", [mess3("0.1"), spectral.tom_quantum(1, 3), spectral.FactoredProcess([mess3("0.1")])]
)
def test_a_sample_without_a_seed_is_fresh(process):
    assert (process.sample(4, 50) != process.sample(4, 50)).any()


def test_a_sample_is_seeded_and_has_the_frequencies_of_its_words():
    process = spectral.from_hmm([["1 - a", "a"], [0.7, 0.3]], [[0.8, 0.2], [0.3, 0.7]], [1, 0]).subs(a=0.8)
    tokens = process.sample(20_000, 2, seed=0)
    assert (tokens.shape, tokens.dtype.kind) == ((20_000, 2), "i")
    assert (tokens == process.sample(20_000, 2, seed=0)).all()
    assert (tokens != process.sample(20_000, 2, seed=1)).any()
    for word, state in spectral.mixed_state_tree(process, 2).items():
        assert (tokens[:, : len(word)] == word).all(axis=1).mean() == pytest.approx(float(state.probability), abs=0.015)
