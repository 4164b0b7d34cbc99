"""Attention for a symbolic lag is the numeric attention at every lag."""

import pytest
import sympy as sp

import conic
import spectral
from spectral import InputError

k = sp.Symbol("k")


def recurrence(*coefficients):
    """Return the curve with p_r = sum_i coefficients[i] p_i."""
    step = sp.Matrix.companion(sp.Poly([1, *(-sp.Rational(c) for c in reversed(coefficients))], k)).T
    return spectral.LagCurve(sp.ImmutableMatrix(sp.eye(step.rows)[0, :]), sp.ImmutableMatrix(step))


SPECTRA = {
    "carried": [0.7, -0.5],
    "not carried": [0.3, -0.5, -0.5, 0],
    "negative": [-0.5, -1],
    "three with a tie": [0.5, -0.5, 0.2, 0],
    "zero": [0],
    "turning": ["0.3+0.4j", 0.2],
    "turning and carried": ["0.3+0.4j", 0.6],
    "cycle": spectral.noisy_cycle(3),
    "xor": spectral.rrxor(),
    "no head": spectral.mess3(zeta="0.7", q="1/3"),
    "factors": [spectral.mess3(zeta="0.7"), spectral.coin(), spectral.even_ones()],
    "jordan": recurrence("-1/4", 1),
    "negative jordan": recurrence("-1/4", -1),
    "nilpotent": recurrence(0, 0, "1/2"),
    "square roots": recurrence("1/4", "1/2"),
    "negative square roots": recurrence("1/4", "-1/2"),
    "eighth turns": recurrence("-1/2", 1),
    "twelfth turns": recurrence("-3/16", "3/4"),
    "irrational turns": recurrence("-1/2", "1/2"),
    "cubic": recurrence("1/8", "1/4", "1/4"),
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize(("first_lag", "max_lag"), [(0, None), (1, None), (1, 2), (0, 5)])
def test_it_is_the_numeric_attention(name, first_lag, max_lag):
    cover = conic.solve(SPECTRA[name], first_lag=first_lag, max_lag=max_lag)
    formula = cover.attention_at(k)
    for lag in range(first_lag, (max_lag or 5) + 1):
        assert formula.subs(k, lag) == cover.attention_at(lag)


def test_a_lag_may_be_an_expression():
    n = sp.Symbol("n", integer=True, nonnegative=True)
    assert conic.solve([-1]).attention_at(2 * n + 1) == sp.Matrix([[0, 1]])


def test_latex_gives_each_ray_with_its_attention():
    text = sp.latex(conic.solve([0.7, -0.5], first_lag=1))
    assert r"b_{2} = \left(1,\; - \frac{5}{7}\right) & A_{2}(k) = " in text
    assert r"\left(\frac{7}{10}\right)^{k}" in text
    assert r"k = 1, \ldots" in text


def test_a_quintic_has_no_closed_form_and_latex_lists_its_first_lags():
    cover = conic.solve(recurrence("1/32", "1/16", 0, 0, 0))
    with pytest.raises(InputError, match="degree 5"):
        cover.attention_at(k)
    assert r"A_{2}(k) = 0, 1, 0, 0, \ldots" in sp.latex(cover)
