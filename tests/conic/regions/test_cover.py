"""Rays and attention in symbols hold throughout the region that they name."""

import itertools

import pytest
import sympy as sp

import conic
import spectral
from spectral import InputError

a, b, c, k = sp.symbols("a b c k")
GRID = [sp.Rational(n, 4) for n in (-4, -2, -1, 0, 1, 2, 3)]
CHAIN = spectral.from_hmm([[1 - a, a], [b, 1 - b]])
BIRTH_AND_DEATH = spectral.from_hmm([[1 - a, a, 0], [b, 1 - 2 * b, b], [0, "1/2", "1/2"]])


@pytest.mark.parametrize(
    ("spectrum", "first_lag"),
    [([a, b], 0), ([a, b, a, -sp.S.Half], 1), ([a * b, -a, b / 2], 0), (CHAIN, 1), (BIRTH_AND_DEATH, 0)],
)
def test_each_cover_holds_on_its_whole_region(spectrum, first_lag):
    formula = conic.regions(spectrum, first_lag)
    points = [dict(zip((a, b), values, strict=True)) for values in itertools.product(GRID, repeat=2)]
    covers = {}
    for point in (point for point in points if formula.xreplace(point) is not sp.nan):
        cover = formula.cover(point)
        assert cover.region.xreplace(point)
        covers[cover.region] = cover
    assert len(covers) > 2
    for cover, point in itertools.product(covers.values(), points):
        if cover.region.xreplace(point):
            assert cover.h_min == formula.xreplace(point) == cover.rays.rows
            for lag in (first_lag, first_lag + 1, 3):
                weights = cover.attention_at(lag).xreplace(point).expand()
                powers = sp.Matrix(1, cover.rays.cols, [value.xreplace(point) ** lag for value in cover.eigenvalues])
                assert all(abs(error) < 1e-12 for error in (weights * cover.rays.xreplace(point) - powers).n(30))
                assert all(weight > -1e-20 for weight in weights.n(30))


def test_the_closed_form_of_mixed_signs():
    cover = conic.regions([a, b]).cover({a: 0.7, "b": "-1/2"})
    assert cover.region == (a <= 1) & (b < 0) & (a + b >= 0)
    assert sp.expand(cover.attention_at(k) * cover.rays) == sp.Matrix([[a**k, b**k]])
    assert r"b_{1} = \left(1,\; \frac{b}{a}\right) & A_{1}(k) = a^{k}" in sp.latex(cover)


def test_declared_signs_can_stand_for_the_point():
    z = sp.Symbol("z", positive=True)
    assert conic.regions([z, -z / 2]).cover().rays == sp.Matrix([[1, -sp.S.Half], [0, 1]])


def test_a_symbol_called_k_is_not_the_lag():
    assert conic.regions([k]).cover({k: 0.5}).attention_at(2) == sp.Matrix([[k**2]])


@pytest.mark.parametrize(
    ("options", "point", "message"),
    [
        ({}, None, "pick one by a point"),
        ({}, {a: 0.5}, "one value for each of a, b"),
        ({}, {a: 2, b: 0}, "no count at a = 2"),
        ({"max_lag": 8}, {a: 0, b: 0}, "all lags"),
    ],
)
def test_refusals(options, point, message):
    with pytest.raises(InputError, match=message):
        conic.regions([a, b], **options).cover(point)


def test_a_jordan_block_has_no_plain_powers():
    curve = spectral.LagCurve(sp.ImmutableMatrix([[1, 0]]), sp.ImmutableMatrix([[a, 1], [0, b]]))
    with pytest.raises(InputError, match="Jordan block"):
        conic.regions(curve).cover({a: 0.5, b: 0.5})
