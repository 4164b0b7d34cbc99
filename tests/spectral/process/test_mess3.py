"""What is derived from the matrices, against the closed forms of the paper and sums over hidden paths."""

import itertools
import math
import pickle

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from spectral import ImpossibleWordError, InputError, mess3

p, q = sp.symbols("p q", positive=True)
R = sp.Rational
PI = sp.ones(1, 3) / 3

moves = st.sampled_from([R(1, 3), R(1, 2)]) | st.fractions("1/50", "1/2", max_denominator=50).map(R)
fidelities = st.sampled_from([R(0), R(1, 3), R(1)]) | st.fractions(0, 1, max_denominator=50).map(R)
processes = st.builds(mess3, moves, fidelities)
words = st.lists(st.integers(0, 2), max_size=5)


def equal(left, right):
    return (left - right).applyfunc(sp.cancel).is_zero_matrix


def test_the_matrices_are_eqs_34_to_37():
    b, y = (1 - q) / 2, 1 - 2 * p
    published = [
        [[q * y, b * p, b * p], [q * p, b * y, b * p], [q * p, b * p, b * y]],
        [[b * y, q * p, b * p], [b * p, q * y, b * p], [b * p, q * p, b * y]],
        [[b * y, b * p, q * p], [b * p, b * y, q * p], [b * p, b * p, q * y]],
    ]
    process = mess3(p, q)
    assert all(equal(ours, sp.Matrix(theirs)) for ours, theirs in zip(process.matrices, published, strict=True))
    assert process.transition == sp.Matrix([[y, p, p], [p, y, p], [p, p, y]])


def test_symbolic_results_have_their_closed_forms():
    process, k = mess3(p, q), sp.Symbol("k", integer=True, nonnegative=True)
    stationary = sp.ones(3, 1) * PI
    assert process.stationary == PI
    assert process.eigenvalues() == {1: 1, 1 - 3 * p: 2}
    assert process.projectors() == {1: stationary, 1 - 3 * p: sp.eye(3) - stationary}
    assert equal(process.transition_power(k), stationary + (1 - 3 * p) ** k * (sp.eye(3) - stationary))
    assert process.lag_curve().point(k) == sp.Matrix([[(1 - 3 * p) ** k]])
    for z in range(3):
        assert equal(process.displacement(z), (3 * q - 1) / 2 * (sp.eye(3)[z, :] - PI))
        assert equal(process.lag_update(k)[z, :], (1 - 3 * p) ** k * process.displacement(z))
    assert equal(process.constrained_belief([0, 2, 1]), PI + process.update([0, 2, 1]))


def test_symbolic_results_specialise_to_exact_ones():
    symbolic, exact = mess3(p, q), mess3("0.1", "0.6")
    assert symbolic.belief([0, 2, 2]).subs({p: R(1, 10), q: R(3, 5)}) == exact.belief([0, 2, 2])
    function = sp.lambdify((p, q), symbolic.constrained_belief([0, 2]))
    np.testing.assert_allclose(function(0.1, 0.6), np.array(exact.constrained_belief([0, 2]), dtype=float))


@pytest.mark.parametrize("zeta", [sp.Symbol("zeta"), 1 / sp.sqrt(2), sp.exp(-1)])
def test_zeta_may_be_a_symbol_or_irrational(zeta):
    assert mess3(zeta=zeta).eigenvalues() == {1: 1, zeta: 2}


@given(processes, st.integers(0, 7))
def test_the_projectors_decompose_the_powers_of_t(process, k):
    projectors = process.projectors()
    assert sum(projectors.values(), sp.zeros(3)) == sp.eye(3)
    for (a, left), (b, right) in itertools.product(projectors.items(), repeat=2):
        assert left * right == (left if a == b else sp.zeros(3))
    power = sum((value**k * projector for value, projector in projectors.items()), sp.zeros(3))
    lag = sp.Symbol("k")
    assert power == process.transition**k == process.transition_power(k) == process.transition_power(lag).subs(lag, k)


@given(processes, words)
def test_eq_3_is_pi_plus_eq_5(process, word):
    literal = PI
    for lag, token in enumerate(reversed(word)):
        literal += PI * process.conditional(token) * process.transition**lag - PI
    zeta, projector = list(process.projectors().items())[1]
    eq_5 = sum((zeta**k * PI * process.conditional(x) * projector for k, x in enumerate(word[::-1])), 0 * PI)
    assert process.constrained_belief(word) == literal == PI + eq_5
    assert process.update(word) == eq_5


@given(processes, st.lists(st.integers(0, 2), max_size=4))
def test_the_bayes_belief_is_the_posterior_over_hidden_paths(process, word):
    joint = [R(0)] * 3
    for path in itertools.product(range(3), repeat=len(word) + 1):
        joint[path[-1]] += math.prod(process.matrices[x][path[s], path[s + 1]] for s, x in enumerate(word))
    if sum(joint):
        assert process.belief(word) == sp.Matrix([joint]) / sum(joint)
    else:
        with pytest.raises(ImpossibleWordError):
            process.belief(word)


def test_an_impossible_word_names_the_token():
    process = mess3("1/2", 1)
    with pytest.raises(ImpossibleWordError, match=r"token 0 cannot follow \[1, 0\]"):
        process.belief([1, 0, 0, 2])
    with pytest.raises(ImpossibleWordError, match=r"token 0 cannot follow \[1, 0\]"):
        process.numeric().beliefs([[1, 0, 1, 2], [1, 0, 0, 2]])


def test_degenerate_parameters():
    assert mess3("1/3").eigenvalues() == {1: 1, 0: 2}
    assert mess3("0.1", "1/3").displacement(0).is_zero_matrix
    assert mess3("0.1", "1/3").lag_curve().eigenvalues == ()


def test_the_constrained_belief_leaves_the_simplex_at_four_tokens():
    process = mess3(zeta="0.7")
    assert min(process.constrained_belief([0] * 3)) > 0 > min(process.constrained_belief([0] * 4))


def test_row_normalisation_is_an_option():
    process = mess3("0.15")
    assert PI * process.conditional(0) == sp.Matrix([[3, 1, 1]]) / 5
    by_rows = np.array(process.constrained_belief([0], normalise="rows"), dtype=float)[0]
    np.testing.assert_allclose(by_rows, [0.522, 0.239, 0.239], atol=5e-4)
    np.testing.assert_allclose(process.numeric(normalise="rows").constrained_beliefs([0])[1], by_rows)
    with pytest.raises(InputError, match="state 0 never emits token 0"):
        mess3("1/2", 1).conditional(0, normalise="rows")


@given(st.builds(mess3, moves, st.fractions("1/10", "9/10", max_denominator=20)), words)
def test_numpy_beliefs_match_the_exact_ones(process, word):
    numeric, batch = process.numeric(), np.tile(np.array(word, dtype=int), (2, 3, 1))
    for d in range(len(word) + 1):
        belief = process.belief(word[:d])
        expected = {
            numeric.beliefs: belief,
            numeric.constrained_beliefs: process.constrained_belief(word[:d]),
            numeric.predictions: [sum(belief * matrix) for matrix in process.matrices],
        }
        for method, exact in expected.items():
            np.testing.assert_allclose(method(batch)[1, 2, d], [float(x) for x in exact], atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({}, "exactly one"), ({"p": 0.1, "zeta": 0.7}, "exactly one"), ({"p": 0}, "range"), ({"p": 0.6}, "range"),
     ({"zeta": 1}, "range"), ({"zeta": -0.6}, "range"), ({"p": 0.1, "q": 1.1}, "probability"),
     ({"p": "__import__('os')"}, "not a number"), ({"p": sp.nan}, "finite"), ({"p": sp.I}, "real")],
)  # fmt: skip
def test_bad_parameters_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        mess3(**arguments)


@pytest.mark.parametrize("word", [[3], [-1], [0.5], [True], "01", 1])
def test_bad_words_are_refused(word):
    with pytest.raises(InputError):
        mess3(0.1).belief(word)
    with pytest.raises(InputError):
        mess3(0.1).numeric().beliefs(word)


def test_a_process_is_an_immutable_value():
    process = mess3(0.1)
    process.projectors().clear()
    assert len(process.projectors()) == 2
    assert {process, mess3(zeta="7/10", q=0.6), pickle.loads(pickle.dumps(process))} == {process}
    with pytest.raises(AttributeError):
        process.matrices = ()
