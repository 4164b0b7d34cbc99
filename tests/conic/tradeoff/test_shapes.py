"""The estimate for several layers."""

import itertools
import json
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.optimize import differential_evolution

import conic
import spectral
from conic._command.hmin import main
from conic._surface import excess_by_shape
from conic._tradeoff.profiles import virtual_profiles, virtual_slopes
from spectral._shared import read_factors


def composed(attention):
    """(lags, virtual heads), by convolving a head of each chosen layer."""
    lags, paths = len(attention[0]), [np.ones(1)]
    for layer in attention:
        paths += [np.convolve(path, [0, *head]) for path in paths for head in layer.T]
    return np.array([path[1 : lags + 1] for path in paths[1:] if path[: lags + 1].any()]).reshape(-1, lags).T


@pytest.mark.parametrize("zeta", [(0.9, 0.45, -0.5), (0.95, 0.8, 0.5, -0.3, -0.5), (-0.5, -0.2)])
def test_each_shape_has_the_loss_of_its_heads_and_no_more_than_a_smaller_one(closed_form_excess, zeta):
    curve = conic.tradeoff(zeta, layers=3)
    excess = {shape.heads_by_layer: shape.excess_kl for shape in curve.shapes}
    assert [excess[(budget.heads,)] for budget in curve.budgets] == [budget.excess_kl for budget in curve.budgets]
    for shape in curve.shapes:
        assert [layer.shape for layer in shape.attention] == [(8, heads) for heads in shape.heads_by_layer]
        assert all(layer.min(initial=0) >= 0 for layer in shape.attention)
        assert shape.lower_bound <= shape.excess_kl * (1 + 1e-6) + 1e-14
        assert shape.excess_kl <= excess[(shape.heads,)] * (1 + 1e-9)
        rebuilt = closed_form_excess(zeta, 0.6, composed(shape.attention))
        assert rebuilt == pytest.approx(shape.excess_kl, rel=1e-4, abs=1e-13)


def test_two_layers_on_four_lags_match_a_global_search(closed_form_excess):
    zeta = (0.95, 0.6, -0.2, -0.5)
    found = differential_evolution(
        lambda weights: np.log(closed_form_excess(zeta, 0.6, composed(weights.reshape(2, 4, 1)))),
        [(0, 1)] * 8,
        popsize=5,
        maxiter=30,
        seed=np.random.default_rng(0),
    )
    assert excess_by_shape(read_factors(zeta), [(1, 1)], max_lag=4) == pytest.approx([np.exp(found.fun)], rel=1e-3)


def test_the_slopes_of_the_virtual_heads_match_finite_differences():
    random = np.random.default_rng(0)
    weights, step = random.random((4, 6)), 1e-6 * random.normal(size=(4, 6))
    up, down = (virtual_profiles(np.split(weights + sign * step, [2, 3]), 6) for sign in (1, -1))
    np.testing.assert_allclose(up - down, 2 * virtual_slopes(np.split(weights, [2, 3]), 6) @ step.ravel(), atol=1e-12)


def test_the_order_of_layers_and_empty_ones_change_nothing():
    shapes = [(2, 1), (1, 2), (0, 1, 0, 2)]
    first, *others = excess_by_shape(read_factors(spectral.noisy_cycle(7)), shapes, max_lag=7)
    assert others == [first, first]
    assert first > 1e-9


def shapes_ruled_out(process):
    bounds = conic.depth(process, layers=3)
    shapes = itertools.combinations_with_replacement(range(bounds.h_min), 3)
    return [shape for shape in shapes if bounds.suffices(shape) is False]


@pytest.mark.parametrize(
    "spectrum",
    [
        [-0.5],
        [0.9, 0.45, -0.5],
        [0.7, -0.5, -0.3],
        [-0.5, -0.4, -0.3],
        [0.9, 0.7, 0.5, -0.4, -0.2],
        spectral.noisy_cycle(4, "0.2", "0.6"),
        pytest.param([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3], marks=pytest.mark.slow),
        pytest.param([0.9, 0.7, 0.6, -0.5, -0.4, 0.3, -0.2, 0.1], marks=pytest.mark.slow),
        pytest.param(spectral.noisy_cycle(7, "0.1", "0.6"), marks=pytest.mark.slow),
    ],
    ids=str,
)
@pytest.mark.slow
def test_a_shape_below_a_lower_bound_keeps_a_loss_on_a_long_window(spectrum):
    process = read_factors(spectrum)
    assert min(excess_by_shape(process, shapes_ruled_out(process), max_lag=16)) > 1e-13


def test_a_short_window_needs_fewer_heads():
    process = read_factors([0.9, 0.7, 0.5, -0.4, -0.2])
    assert (0, 1, 1) in shapes_ruled_out(process)
    assert excess_by_shape(process, [(1, 1)], max_lag=3) == [0]


def test_a_markov_chain_needs_no_head_to_predict():
    curve = conic.tradeoff(spectral.from_hmm([["0.2", "0.8"], ["0.9", "0.1"]]), layers=2)
    assert curve.h_min == 2
    assert (curve.shape_tolerance.heads, curve.shape_tolerance.suffices) == (0, False)


def test_the_command(command, tmp_path):
    words = ["--zeta", 0.9, 0.45, -0.5, "--tradeoff", "--layers", 2]
    answer = json.loads(command(main, *words, "--json").out)
    rows = [(row["heads_by_layer"], row["virtual_heads"], row["suffices"]) for row in answer["tradeoff_shapes"]]
    assert rows == [([0], 0, False), ([1], 1, False), ([2], 2, False), ([1, 1], 3, True), ([3], 3, True)]
    assert (answer["h_tolerance"], answer["shape_tolerance"], answer["depth"]["at_most"]) == (3, [1, 1], 2)
    out = command(main, *words, "--plot", tmp_path / "shapes.png").out
    assert out.startswith("Up to 2 layers need an estimated 2 heads, as 1 + 1 layer by layer, to lose less than 1e-07")
    assert (tmp_path / "shapes.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("words", [["--zeta", 0], ["--zeta", 0.7, "--max-lag", 1], ["--zeta", 0.7, "--tolerance", 1]])
def test_the_command_when_little_is_needed(command, tmp_path, words):
    out = command(main, *words, "--tradeoff", "--layers", 128, "--plot", tmp_path / "shapes.svg").out
    assert out.startswith("Up to 128 layers need")


def test_a_notebook_shows_the_tables():
    printer = Mock()
    conic.tradeoff([0.9, 0.45, -0.5], layers=2)._repr_pretty_(printer, False)
    (text,) = printer.text.call_args.args
    assert "1 + 1" in text
    assert len(text.splitlines()) < 20


@pytest.mark.parametrize(("options", "cause"), [({"layers": 0}, "layers"), ({"layers": 2, "first_lag": 0}, "lag 0")])
def test_bad_input_is_named(options, cause):
    with pytest.raises(spectral.InputError, match=cause):
        conic.tradeoff([0.7], **options)
