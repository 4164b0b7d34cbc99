import itertools
import math

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import conic
import spectral

X = sp.Symbol("x")
SEVEN = ["0.9", "0.8", "0.7", "0.6", "0.5", "0.4", "0.3"]


def four_bounds(bounds):
    return bounds.at_least, bounds.at_most, bounds.per_layer_at_least, bounds.per_layer_at_most


@pytest.mark.parametrize(
    ("spectrum", "layers", "expected", "shape"),
    [
        (SEVEN, 2, (4, 4, 2, 2), (3, 1)),
        (SEVEN, 3, (3, 3, 1, 1), (1, 1, 1)),
        (["0.9", "0.45", "-0.5"], 3, (2, 2, 1, 1), (1, 1, 0)),
        (["-0.5"], 2, (2, 2, 1, 1), (2, 0)),  # The two heads of one layer can also stand in two.
        (["0.7", "-0.5", "-0.3"], 2, (3, 3, 2, 2), (3, 0)),  # 1 + 1 would need two positive modes.
        (["0.4", "0.3", "-0.5"], 2, (3, 3, 2, 2), (2, 1)),  # One layer needs 4, and 1 + 1 makes 3.
        (["0.3", "-0.5"], 2, (2, 2, 1, 1), (1, 1)),  # The spare virtual head pays for a helper.
        (["0.9", "0.2", "0.1", "-0.5", "-0.6", "-0.7", "-0.8"], 3, (4, 4, 2, 2), (3, 1, 0)),  # 0.2 carries too little.
        (["0.3+0.4j"], 2, (2, 3, 1, 2), (3, 0)),
        (["0"], 4, (0, 0, 0, 0), (0, 0, 0, 0)),
        ("rrxor", 2, (0, 0, 0, 0), (0, 0)),
    ],
)
def test_worked_cases(spectrum, layers, expected, shape):
    bounds = conic.depth(spectrum, layers)
    assert (four_bounds(bounds), bounds.heads_by_layer) == (expected, shape)
    assert bounds.verify()


@pytest.mark.parametrize(
    ("polynomial", "verdict"),
    [
        ((2 * X - 1) ** 3, True),  # The copies of a repeated mode can go to different layers.
        (X**3, True),
        (X * (2 * X - 1) * (2 * X + 1), True),
        ((2 * X - 1) * (2 * X + 1) ** 2, False),
        (X**3 - 3 * X**2 / 2 + 3 * X / 5 - sp.Rational(1, 20), True),  # Irreducible, with three positive roots.
        (X**3 - X / 4 - sp.Rational(1, 10), False),  # Irreducible, with one.
    ],
)
def test_one_head_in_each_of_two_layers_on_three_modes(spectra, polynomial, verdict):
    bounds = conic.depth(spectra.curve(polynomial), 2)
    assert bounds.suffices((1, 1)) is verdict
    assert bounds.verify()


def test_roots_that_differ_in_the_fortieth_digit_are_told_apart(spectra):
    half, tiny = sp.Rational(1, 2), sp.Rational(2, 10**80)
    two_real, a_pair = ((X - half) ** 2 - sign * tiny for sign in (1, -1))
    assert conic.depth(spectra.curve(two_real * (X + half / 2)), 2).suffices((1, 1)) is True
    assert conic.depth(spectra.curve(a_pair * (4 * X - 3)), 2).suffices((1, 1)) is False


@pytest.mark.parametrize(("max_lag", "verdict"), [(3, True), (5, None), (6, False), (None, False)])
def test_a_short_window_needs_fewer(max_lag, verdict):
    assert conic.depth([0.7, -0.5, -0.3], 2, max_lag=max_lag).suffices((1, 1)) is verdict


@given(st.data())
def test_one_layer_gives_the_count_from_lag_1(spectra, data):
    spectrum, max_lag = data.draw(spectra.any), data.draw(spectra.max_lags)
    h_min = conic.solve(spectrum, first_lag=1, max_lag=max_lag, certify=False).h_min
    assert four_bounds(conic.depth(spectrum, 1, max_lag=max_lag)) == (h_min,) * 4


@given(st.data())
def test_another_layer_never_raises_a_bound(spectra, data):
    spectrum, max_lag = data.draw(spectra.any), data.draw(spectra.max_lags)
    by_layers = [four_bounds(conic.depth(spectrum, layers, max_lag=max_lag)) for layers in range(1, 6)]
    for bound in zip(*by_layers, strict=True):
        assert list(bound) == sorted(bound, reverse=True)


@given(st.data())
def test_the_search_agrees_with_trying_every_shape(spectra, data):
    bounds = conic.depth(data.draw(spectra.any), 3, max_lag=data.draw(spectra.max_lags))
    verdicts = {shape: bounds.suffices(shape) for shape in itertools.product(range(5), repeat=3)}
    assert bounds.at_least == min(sum(shape) for shape in verdicts if verdicts[shape] is not False)
    assert bounds.at_most == min(sum(shape) for shape in verdicts if verdicts[shape])
    assert bounds.per_layer_at_least == min(heads for heads in range(5) if verdicts[(heads,) * 3] is not False)
    assert bounds.per_layer_at_most == min(heads for heads in range(5) if verdicts[(heads,) * 3])
    assert bounds.suffices(bounds.heads_by_layer)
    for shape, verdict in verdicts.items():
        assert verdict is not False or bounds._judge.plan(shape) is None  # The two theorems never contradict.
        assert not verdict or bounds.suffices((shape[0] + 1, *shape[1:]))


def can_be_split(modes, shape):
    """Whether the modes fall into a group for each layer, with a positive largest mode and enough dimensions."""
    layers = range(len(shape))
    subsets = [subset for size in layers for subset in itertools.combinations(layers, size + 1)]
    for places in itertools.product(layers, repeat=len(modes)):
        groups = [[z for z, place in zip(modes, places, strict=True) if place == layer] for layer in layers]
        if all(group and max(group) == max(map(abs, group)) for group in groups) and all(
            math.prod(1 + shape[i] for i in subset) <= 1 + sum(len(groups[i]) for i in subset) for subset in subsets
        ):
            return True
    return False


@settings(max_examples=60)
@given(
    st.sampled_from([(1, 1), (2, 1), (3, 1), (2, 2), (1, 1, 1)]), st.permutations([9, 7, 5, 3, 1, -8, -7, -4, -3, -2])
)
def test_real_modes_with_no_virtual_head_to_spare_are_decided(shape, tenths):
    modes = tenths[: math.prod(1 + heads for heads in shape) - 1]
    assert conic.depth([f"{n}/10" for n in modes], 1).suffices(shape) is can_be_split(modes, shape)


@pytest.mark.parametrize(("modes", "layers", "total"), [(63, 8, 6), (64, 8, 7), (64, 2, 15), (255, 128, 8)])
def test_positive_modes_need_only_enough_virtual_heads(modes, layers, total):
    bounds = conic.depth([f"{n + 1}/300" for n in range(modes)], layers)
    assert (bounds.at_least, bounds.at_most) == (total, total)


def test_a_process_and_its_eigenvalues_agree():
    factors = [spectral.mess3(zeta=zeta) for zeta in ("0.9", "0.45", "-0.5")]
    assert conic.depth(factors, 2).to_json() == conic.depth([0.9, 0.45, -0.5], 2).to_json()


@pytest.mark.parametrize("shape", [(2, 1), [1, 2], "2,1", "2, 1", "2 + 1", "[2, 1]", "2 1", "2,0,1,", (12,) * 128])
def test_spellings_of_a_shape(shape):
    assert conic.depth(SEVEN[:5], 1).suffices(shape) is True


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((), "below 1"), ((1,) * 129, "limit of 128"), ((2, -1), "negative"), ("2.5", "whole"), ("two", "two")],
)
def test_a_bad_shape_is_refused(shape, cause):
    with pytest.raises(spectral.InputError, match=cause):
        conic.depth([0.5], 1).suffices(shape)


def test_a_mode_of_0_stands_in_for_a_positive_one_and_the_reason_says_so(spectra):
    def bounds(*tenths):
        return conic.depth(spectra.curve(X * math.prod(10 * X - n for n in tenths)), layers=3)

    assert bounds(9, 8, -4, -3, -2, -1).suffices((1, 1, 1))  # Three layers, and two positive modes.
    assert "or else only modes of 0" in bounds(9, -5, -4, -3, -2, -1).explain((1, 1, 1))


@pytest.mark.parametrize(
    ("process", "eigenvalues"),
    [
        (["tom_quantum(1, 3)", "mess3(zeta=0.7)", "mess3(zeta=-0.5)"], [0.1, 0.7, -0.5]),
        (["mixture([mess3(zeta=0.9), mess3(zeta=0.45), mess3(zeta=-0.5)])"], [0.9, 0.45, -0.5]),
    ],
)
def test_generalised_processes_and_mixtures_have_the_bounds_of_their_modes(process, eigenvalues):
    bounds = conic.depth(process, layers=2)
    assert bounds.to_json() == conic.depth(eigenvalues, layers=2).to_json()
    assert bounds.heads_by_layer == (1, 1)
    assert bounds.verify()
    assert bounds.construction().error < 1e-12
