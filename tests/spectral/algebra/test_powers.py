"""The shortcut modulo a prime never changes an answer, even if the prime is unlucky."""

import itertools

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from spectral._algebra import powers
from spectral._algebra.exact import over_field

ENTRIES = st.lists(st.sampled_from([0, 0, 0, 1, 3, -1, sp.Rational(1, 2)]), min_size=21, max_size=21)


@pytest.mark.parametrize("prime", [2, 3, powers._PRIME])
@given(ENTRIES)
def test_recurrence_and_span_agree_with_elimination(prime, entries):
    row, step, other = sp.Matrix([[1, *entries[:2]]]), sp.Matrix(3, 3, entries[3:12]), sp.Matrix(3, 3, entries[12:])
    exact_row, exact_step, exact_other = over_field(row, step, other)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(powers, "_PRIME", prime)
        coefficients = powers.least_recurrence(exact_row, exact_step, powers.irreducible_factors(exact_step))
        span = powers.invariant_span(exact_row, [exact_step, exact_other])

    terms = [row * step**k for k in range(4)]
    rank = sp.Matrix.vstack(*terms).rank()
    assert len(coefficients) == rank
    assert sp.Matrix([coefficients]) * sp.Matrix.vstack(*terms[:rank]) == terms[rank]
    images = [row * first * second for first, second in itertools.product([sp.eye(3), step, other], repeat=2)]
    assert (3 if span is None else span.shape[0]) == sp.Matrix.vstack(*images).rank()
