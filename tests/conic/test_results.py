"""What every public result of `conic` offers: JSON, a short display, and a figure in the axes that it is given."""

import inspect
import json

import pytest
from IPython.lib.pretty import pretty
from matplotlib.figure import Figure

import conic
import spectral

NAME = "<i>a & b</i>"
WITHOUT_FIGURE = {"SymbolicCover", "Verification", "Budget", "ShapeBudget", "Gain", "Table"}
EXPORTED = {name for name in conic.__all__ if inspect.isclass(getattr(conic, name))}
KINDS = sorted(EXPORTED | WITHOUT_FIGURE)


@pytest.fixture(scope="module")
def results():
    process = spectral.Process(spectral.mess3(zeta="-0.5").matrices, name=NAME)
    cover, bounds = conic.solve(process), conic.depth(process, 2)
    curve = conic.tradeoff(process, layers=2, max_lag=4)
    count = conic.from_data(process.sample(10, 2000, seed=0), max_lag=2)
    regions = conic.regions(["z", 0.5])
    made = [cover, cover.certified, bounds, bounds.construction(), curve, curve.budgets[1], curve.shapes[1]]
    made += [count, count.gains[0], curve.table(), regions, regions.cover({"z": -1})]
    return {type(result).__qualname__: result for result in made}


@pytest.mark.parametrize("kind", KINDS)
def test_json_and_display(results, kind):
    result = results[kind]
    assert json.loads(json.dumps(result.to_json(), allow_nan=False)) == result.to_json()
    assert 0 < len(pretty(result).splitlines()) <= 20
    assert "array(" not in repr(result) + pretty(result)
    if isinstance(result, conic.Regions):
        assert r"\begin{cases}" in result._repr_latex_()
    else:
        assert "<p>" in result._repr_html_()
        assert NAME not in result._repr_html_()


def test_ipython_shows_the_answer_in_words(results):
    assert pretty(results["Depth"]).startswith("2 layers need 2 heads")


@pytest.mark.parametrize("kind", sorted(EXPORTED - WITHOUT_FIGURE))
def test_a_figure_goes_into_the_axes_given(results, kind):
    ours, other = Figure().subplots(1, 2)
    assert results[kind].plot(ax=ours) is ours
    assert (ours.has_data(), other.has_data()) == (True, False)


def test_a_mode_gives_its_entry_in_the_covers_json():
    cover = conic.solve("noisy_cycle(4)")
    assert [mode.to_json() for mode in cover.modes] == cover.to_json()["modes"]
    assert cover.modes[0].to_json().keys() == {"real", "imaginary", "multiplicity"}
