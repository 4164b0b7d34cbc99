"""The prover never calls a set empty that holds a point, and it finds the empty ones that formulas rely on."""

import pytest
from flint import fmpq
from hypothesis import given, settings
from hypothesis import strategies as st

from conic._regions.signs.feasibility import is_possible
from conic._regions.signs.polynomials import (
    NEGATIVE,
    NON_NEGATIVE,
    NON_POSITIVE,
    NON_ZERO,
    ONE,
    POSITIVE,
    RING,
    ZERO,
    Term,
    sign_of,
    value_at,
)

x, y, z = RING.gens()[:3]
terms = st.tuples(st.integers(-2, 2), st.sampled_from([ONE, x, y, z, x * y, y * z, x**2, y**2, z**2, x**3]))
polynomials = st.lists(terms, min_size=1, max_size=3).map(lambda listed: sum(n * term for n, term in listed))
points = st.tuples(*[st.sampled_from([fmpq(0), fmpq(1), fmpq(-1), fmpq(1, 2)])] * 3)


@settings(max_examples=300)
@given(points, st.lists(st.tuples(polynomials, st.booleans(), st.integers(-1, 1)), min_size=1, max_size=6))
def test_conditions_that_a_point_meets_are_possible(point, drawn):
    conditions = {}
    for polynomial, passes_through, other_sign in drawn:
        shifted = polynomial - value_at(polynomial, point) if passes_through else polynomial
        conditions[Term.of(shifted)] = frozenset({sign_of(value_at(shifted, point)), other_sign})
    assert is_possible(conditions)


@pytest.mark.parametrize(
    ("conditions", "possible"),
    [
        ([(x - y, NON_NEGATIVE), (y - z, NON_NEGATIVE), (z - x, NON_NEGATIVE), (x - z, NON_ZERO)], False),
        ([(x**2 + y**2 - 1, NEGATIVE), (x * y - 1, POSITIVE)], False),
        ([(x**2 + y**2, NON_POSITIVE)], True),
        ([(x**2 + y**2, NON_POSITIVE), (x, NON_ZERO)], False),
        ([(x**2 - 2, ZERO), (100 * x - 141, POSITIVE)], True),
        ([(x**2 - 2, ZERO), (100 * x - 142, POSITIVE)], False),
        ([(x**2 - 2, ZERO), (x**2 - 3, ZERO)], False),
        ([(x**2 - 2, ZERO), (y**2 - 3, ZERO), (x**2 + y**2 - 5, ZERO)], True),
        ([((x**2 - 2) ** 2 + y**2, ZERO)], True),
        ([(x * y - z, ZERO), (y, ZERO), (z, POSITIVE)], False),
    ],
)
def test_known_systems(conditions, possible):
    assert is_possible({Term.of(polynomial): signs for polynomial, signs in conditions}) == possible
