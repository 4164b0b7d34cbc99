"""Compiled deep models against Eq. 3, as `spectral` computes it."""

import numpy as np
import pytest

import conic
from empirical import compile_cover, measure
from empirical._data.sampling import held_out
from empirical._data.source import ProcessSource
from empirical._training.scoring import held_out_kl
from spectral import InputError
from spectral._shared import read_factors

CYCLE = "noisy_cycle(4, 0.2, 0.5)"


@pytest.mark.parametrize(
    ("factors", "layers", "max_lag", "context", "shape"),
    [
        ([0.7, -0.5], 1, None, 10, (2,)),
        ([0.9, 0.45, -0.5], 2, None, 10, (1, 1)),
        ([0.9, 0.45, -0.5], 3, 14, 16, (1, 1, 0)),
        ([0.9, 0.8, 0.7, 0.5, 0.3, 0.1, -0.2], 3, None, 12, (1, 1, 1)),
        (["mess3(zeta=0.9)", "mess3(zeta=0.5)", CYCLE], 2, None, 12, (2, 1)),
        ([CYCLE], 2, 3, 5, (1, 1)),
    ],
)
def test_the_last_layer_holds_the_constrained_belief(factors, layers, max_lag, context, shape):
    process = read_factors(factors)
    model = compile_cover(conic.depth(process, layers, max_lag=max_lag), context=context)
    assert model.architecture.heads_by_layer == shape
    tokens = held_out(process, context, 50).tokens
    subwords = process.split(tokens[:, 1:].numpy())
    beliefs = np.dstack([f.numeric().constrained_beliefs(z) for f, z in zip(process.factors, subwords, strict=True)])
    stream = model.resid_mid(tokens, layer=layers - 1).detach()
    np.testing.assert_allclose(stream[..., : 2 * beliefs.shape[-1] : 2], beliefs, atol=1e-4)


def test_the_measured_kernel_is_that_of_eq_3_after_both_layers_and_not_before():
    zeta = np.array([0.9, 0.45, -0.5])
    first, second = measure.lag_kernels(compile_cover(conic.depth(zeta, 2)), zeta).stream
    powers = zeta[:, None] ** np.arange(second.shape[1])
    np.testing.assert_allclose(second, powers, atol=0.01)
    assert np.abs(first - powers).max() > 0.1


def test_two_layers_of_one_head_predict_as_one_layer_of_three_does():
    process = read_factors([0.9, 0.45, -0.5])
    deep, wide = compile_cover(conic.depth(process, 2)), compile_cover(conic.solve(process, first_lag=1))
    assert held_out_kl(deep, ProcessSource(process), 512)[0] == pytest.approx(
        held_out_kl(wide, ProcessSource(process), 512)[0], rel=0.01
    )


def test_what_cannot_be_compiled_is_refused():
    with pytest.raises(InputError, match="not covered"):
        compile_cover(conic.depth([0.7, 0.5], 2, max_lag=4))
    with pytest.raises(InputError, match="lag curves differ"):
        compile_cover(conic.depth([0.7, 0.5], 2), [0.7, 0.4])
    with pytest.raises(InputError, match="not a list"):
        compile_cover([0.7, 0.5])
