import pytest
import sympy as sp
from hypothesis import strategies as st

import spectral

X = sp.Symbol("x")


def curve_of(polynomial):
    """The lag curve whose minimal polynomial from lag 1 is this one."""
    step = sp.Matrix.companion(sp.Poly(X * polynomial, X).monic()).T
    return spectral.LagCurve(sp.ImmutableMatrix(sp.eye(step.rows)[0, :]), sp.ImmutableMatrix(step))


# Few moduli, so that ties are common. The last three factors have irrational roots.
_REAL = [sp.Rational(n, 10) for n in (9, 7, 5, 3, 1, -9, -7, -5, -3, -1)]
_FACTORS = [
    *(X - value for value in _REAL),
    X,
    X**2 - X * sp.Rational(3, 5) + sp.Rational(1, 4),
    X**2 + sp.Rational(9, 100),
    X**2 - X + sp.Rational(1, 5),
    X**2 + X / 5 - sp.Rational(1, 5),
    X**3 - X / 4 - sp.Rational(1, 10),
]


@pytest.fixture(scope="session")
def spectra():
    """Strategies: distinct real eigenvalues, typed ones with pairs, and polynomials with any roots and repeats."""

    class Spectra:
        real = st.lists(st.sampled_from(_REAL), min_size=1, max_size=8, unique=True)
        typed = st.lists(st.sampled_from([*_REAL, 0, "0.3+0.4j", "-0.6+0.1j", "0.2j"]), min_size=1, max_size=9)
        polynomials = st.lists(st.sampled_from(_FACTORS), min_size=1, max_size=4).map(sp.prod)
        any = typed | polynomials.map(curve_of)
        max_lags = st.sampled_from([None, None, 3, 8, 16])
        curve = staticmethod(curve_of)

    return Spectra
