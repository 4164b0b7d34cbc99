import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.optimize
import sympy as sp
from flint import fmpq, fmpq_mat, fmpq_poly
from hypothesis import assume, given
from hypothesis import strategies as st

import conic
import spectral


def run_layers(heads, inputs):
    """The stream of a linear model with these heads, whose slot 0 starts with the inputs."""
    stream = np.zeros((len(inputs), len(heads.paths)))
    stream[:, 0] = inputs
    for attention, values in zip(heads.attention, heads.values, strict=True):
        written = np.zeros_like(stream)
        for weights, value in zip(attention, values, strict=True):
            for lag, weight in enumerate(weights, start=1):
                written[lag:] += weight * stream[:-lag] @ value
        stream += written
    return stream


@given(st.data())
def test_running_the_heads_writes_every_lag_point(spectra, data):
    max_lag = data.draw(st.sampled_from([None, 3, 6]))
    bounds = conic.depth(data.draw(spectra.any), data.draw(st.integers(2, 3)), max_lag=max_lag)
    shape = data.draw(st.sampled_from([bounds.heads_by_layer, (bounds.per_layer_at_most,) * bounds.layers]))
    last = max_lag or 24
    heads = bounds.construction(shape, max_lag=last)
    assert all(used <= given for used, given in zip(heads.shape, shape, strict=True))
    for layer in heads.attention:
        assert (layer >= 0).all()
        assert layer.sum(1) == pytest.approx(1)

    impulse_response = run_layers(heads, np.eye(last + 1)[0]) @ heads.readout
    points = np.array([bounds.curve.point(lag)[:] for lag in range(last + 1)], dtype=float)
    assert impulse_response == pytest.approx(points, abs=1e-7)


def test_heads_that_floats_cannot_hold_are_refused_unless_the_shape_has_room_for_better():
    bounds = conic.depth([0.1, -0.9], 2, max_lag=20)
    assert bounds.heads_by_layer == (2, 0)
    with pytest.raises(spectral.InputError, match="beyond what floats hold"):
        bounds.construction()
    for shape in ((3, 0), (1, 1)):
        assert bounds.construction(shape).cancellation < 100


def test_a_process_whose_modes_decay_fast_is_not_refused_for_its_coordinates():
    counts = np.random.default_rng(0).integers(1, 30, (2, 14, 14))
    process = spectral.Process([sp.diag(*counts.sum((0, 2)).tolist()).inv() * sp.Matrix(token) for token in counts])
    assert conic.depth(process, 4).construction().error < 1e-9


def test_spare_heads_of_a_large_model_are_left_out():
    assert conic.depth([0.9, 0.45, -0.5], 2).construction((12,) * 12).shape == (3, *[0] * 11)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"shape": (1, 1)}, "too small"), ({"max_lag": 9}, "lags 1..8"), ({"max_lag": 2000}, "limit of 1,024")],
)
def test_heads_that_do_not_exist_are_refused(options, cause):
    with pytest.raises(spectral.InputError, match=cause):
        conic.depth([0.7, -0.5, -0.3], 2, max_lag=8).construction(**options)


def sequence_of(factors, length):
    """A sequence from lag 1 whose minimal polynomial is the product of the factors: 1 over that product."""
    product = math.prod(factors, start=fmpq_poly([1]))
    values = [fmpq(0)] * (product.degree() - 1) + [fmpq(1)]
    while len(values) < length:
        values.append(-sum(c * x for c, x in zip(product.coeffs()[:-1], values[-product.degree() :], strict=True)))
    return values[:length]


@given(st.data())
def test_the_proof_of_the_construction_in_exact_arithmetic(spectra, data):
    """Shifts of one sequence a layer, as in docs/theory.md, span the lag curve. 2n lags decide that for all."""
    bounds = conic.depth(data.draw(spectra.typed), data.draw(st.integers(2, 3)))
    plan = bounds._judge.plan(bounds.heads_by_layer)
    assume(plan.shares)
    lags = 2 * sum(share.room for share in plan.shares) + 20

    kernels = [fmpq_poly([1])]
    for share in plan.shares:
        factors = [fmpq_poly([fmpq(c.numerator, c.denominator) for c in mode.factor]) for mode in share.modes]
        factors = [fmpq_poly([-1, 1])] * share.helper + factors
        carried = sequence_of(factors[:1], 2 * lags) if factors else [0] * 2 * lags
        factors += [fmpq_poly([0, 1])] * (share.room - sum(factor.degree() for factor in factors))
        sequence = [10**30 * a + b for a, b in zip(carried, sequence_of(factors, 2 * lags), strict=True)]
        assert min(sequence) >= 0
        heads = [fmpq_poly([0, *sequence[head * len(kernels) :][:lags]]) for head in range(share.heads)]
        kernels += [kernel * head for head in heads for kernel in kernels]

    rows = [[kernel[lag] for lag in range(lags)] for kernel in kernels]
    points = [[fmpq(x.p, x.q) for x in bounds.curve.point(lag)] for lag in range(lags)]
    assert fmpq_mat(rows + fmpq_mat(points).transpose().tolist()).rank() == fmpq_mat(rows).rank() == len(kernels)


def least_residual(zeta, lags):
    """How close a search over two heads >= 0, one in each of two layers, comes to the lag points."""
    points = np.array(zeta) ** np.arange(1, lags + 1)[:, None]

    def residuals(weights):
        first, second = weights.reshape(2, lags)
        kernels = np.transpose([first, second, np.convolve([0, *first], second)[:lags]])
        return (kernels @ np.linalg.lstsq(kernels, points, rcond=None)[0] - points).ravel()

    starts = np.random.default_rng(0).random((6, 2 * lags))
    return min(scipy.optimize.least_squares(residuals, x, bounds=(0, np.inf), max_nfev=150).cost for x in starts)


def test_a_numerical_search_agrees_with_the_sharper_lower_bound():
    assert least_residual([0.7, -0.5, 0.3], lags=8) < 1e-10
    assert least_residual([0.7, -0.5, -0.3], lags=8) > 1e-5


def test_with_a_virtual_head_to_spare_growing_heads_need_no_positive_mode():
    """Why the sharper bound stops there: these heads a and b are >= 0, and a, b and a * b span both modes."""
    lags, (s, t) = 60, (Fraction(-1, 2), Fraction(-2, 5))
    powers = np.array([[0, 0], *([s**k, t**k] for k in range(1, lags + 1))])
    w, u = (powers @ np.array(sp.Matrix(powers[1:3]).inv().tolist(), dtype=object)).T  # They start 1, 0 and 0, 1.
    a, b = [0] * (lags + 1), [0] * (lags + 1)
    for k in range(1, lags + 1):
        a[k] = w[k] + 2 * sum(a[i] * b[k - i] for i in range(k))
        b[k] = a[k] + u[k]
    assert min(a + b) >= 0
    assert conic.depth([s, t], 2).suffices((1, 1)) is None
