import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from spectral import FactoredProcess, InputError, Process, mess3

SLOW, FAST, FLIP = mess3(zeta="0.7"), mess3(zeta="0.4", q="0.8"), mess3(zeta="-0.5")
TWO_STATE = Process([[["1/2", "1/8"], ["1/8", "1/8"]], [["1/8", "1/4"], ["1/4", "1/2"]]])
orders = st.sampled_from(["paper", "simplexity"])
factors = st.sampled_from([SLOW, FAST, FLIP, TWO_STATE])


@pytest.mark.parametrize(("order", "places"), [("paper", (1, 3)), ("simplexity", (3, 1))])
def test_eq_38(order, places):
    pair = FactoredProcess([SLOW, FLIP], order)
    for z1, z2 in np.ndindex(3, 3):
        token = places[0] * z1 + places[1] * z2
        assert pair.token([z1, z2]) == token
        expected = np.kron(np.array(SLOW.matrices[z1]), np.array(FLIP.matrices[z2]))
        assert pair.matrices[token] == sp.Matrix(expected)


@given(st.lists(factors, min_size=1, max_size=5), orders)
def test_tokens_and_subtokens_are_inverse(parts, order):
    process = FactoredProcess(parts, order)
    tokens = np.arange(process.token_count)
    sizes = [part.token_count for part in parts]
    expected = np.array(np.unravel_index(tokens, sizes, order="F" if order == "paper" else "C"))
    assert (process.split(tokens) == expected).all()
    assert (process.join(expected) == tokens).all()
    assert [process.token(process.subtokens(x)) for x in tokens] == list(tokens)


@given(st.lists(factors, min_size=2, max_size=2), orders, st.data())
def test_product_beliefs_stay_products(parts, order, data):
    process = FactoredProcess(parts, order)
    word = data.draw(st.lists(st.integers(0, process.token_count - 1), max_size=4))
    joint = Process(process.matrices)  # Knows nothing of the factors.
    assert joint.belief(word) == process.belief(word) == sp.kronecker_product(*process.factor_beliefs(word))
    assert (joint.stationary, joint.transition) == (process.stationary, process.transition)
    for field in ("matrices", "stationary", "displacements"):
        np.testing.assert_allclose(getattr(process.numeric(), field), getattr(joint.numeric(), field), atol=1e-15)


def test_each_factor_is_updated_by_its_own_subtokens():
    process = FactoredProcess([SLOW, FAST, FLIP])
    word = [process.token([0, 1, 2]), process.token([2, 2, 1])]
    updates = [
        zeta * factor.displacement(earlier) + factor.displacement(later)
        for factor, zeta, earlier, later in zip(
            process.factors, map(sp.Rational, ["0.7", "0.4", "-0.5"]), [0, 1, 2], [2, 2, 1], strict=True
        )
    ]
    assert list(process.factor_updates(word)) == updates
    assert list(process.factor_constrained_beliefs(word)) == [SLOW.stationary + update for update in updates]
    assert process.lag_curve().point(2) == sp.Matrix([[49, 16, 25]]) / 100


def test_only_joint_results_have_a_limit():
    many = FactoredProcess([SLOW] * 50)
    assert many.subtokens(3**50 - 1) == (2,) * 50
    assert many.lag_curve().start.cols == 50
    with pytest.raises(InputError, match="4,096"):
        FactoredProcess([SLOW] * 8).matrix(0)
    with pytest.raises(InputError, match="entries"):
        FactoredProcess([SLOW] * 7).numeric()
    with pytest.raises(InputError, match="64 bits"):
        many.split([0])


def test_bad_factors_orders_and_subtokens_are_refused():
    for build in (
        lambda: FactoredProcess([]),
        lambda: FactoredProcess([0.7]),
        lambda: FactoredProcess([SLOW], "kron"),
        lambda: FactoredProcess([SLOW, FLIP]).token([1]),
        lambda: FactoredProcess([SLOW, FLIP]).token([3, 0]),
        lambda: FactoredProcess([SLOW, FLIP]).subtokens(9),
    ):
        with pytest.raises(InputError):
            build()
