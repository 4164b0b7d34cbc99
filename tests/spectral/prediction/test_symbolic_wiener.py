"""Wiener weights in symbols."""

import numpy as np
import pytest
import sympy as sp

import spectral
from spectral import InputError, wiener_weights


@pytest.mark.parametrize(
    ("build", "context"),
    [
        (lambda: spectral.mess3("a", "b"), 4),
        (lambda: spectral.mess3(zeta="-a"), 10),
        (lambda: spectral.sns("a", "b"), 4),
        (lambda: spectral.noisy_cycle(3, "a"), 4),
        (lambda: spectral.tom_quantum(1, "a"), 3),
        (lambda: spectral.mixture([spectral.coin("a"), spectral.even_ones()]), 4),
        (lambda: spectral.from_hmm([["1-a", "a"], [0.5, 0.5]], [[0.6, 0, 0.1, 0.3], [0.1, 0, 0.7, 0.2]], [1, 0]), 4),
        (lambda: spectral.coin("a"), 3),
    ],
)
def test_they_agree_with_least_squares_in_floats(build, context):
    process = build()
    weights = wiener_weights(process, context)
    for numerator in (1, 3):
        values = {s: sp.Rational(numerator, 7 + n) for n, s in enumerate(sorted(process.free_symbols, key=str))}
        exact = np.array(weights.xreplace(values), dtype=float)[0]
        assert exact == pytest.approx(wiener_weights(process.subs(values), context), abs=1e-10)


def test_a_markov_chain_needs_only_its_last_token():
    assert wiener_weights(spectral.from_hmm([["1-a", "a"], ["b", "1-b"]]), 4) == sp.Matrix([[1, 0, 0]])


def test_the_refusal_names_the_longest_context():
    with pytest.raises(InputError, match="lower the context to 4 or less"):
        wiener_weights(spectral.noisy_cycle(3, "a", "b"), 256)
