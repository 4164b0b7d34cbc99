"""Processes other than Mess3."""

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from spectral import ImpossibleWordError, InputError, Process


@st.composite
def processes(draw):
    states, tokens = draw(st.integers(1, 4)), draw(st.integers(1, 3))
    row = st.lists(st.integers(1, 5), min_size=states * tokens, max_size=states * tokens)
    rows = [draw(row) for _ in range(states)]
    return Process([[[sp.Rational(w, sum(r)) for w in r[x::tokens]] for r in rows] for x in range(tokens)])


@given(processes())
def test_the_lag_curve_gives_the_lag_updates_in_the_fewest_coordinates(process):
    assert process.stationary * process.transition == process.stationary
    curve = process.lag_curve()
    updates = sp.Matrix([list(process.lag_update(k)) for k in range(6)])
    rank = updates.rank()
    assert curve.start.cols == rank
    for k in range(6):
        assert curve.point(k) * updates[:rank, :] == updates[k, :]


def test_a_token_that_never_occurs_has_no_belief_and_no_update():
    process = Process([[[0, 1], [0, 0]], [[0, 0], [0, 1]]])  # State 0 is left at once, and only it emits 0.
    assert process.stationary == sp.Matrix([[0, 1]])
    assert process.lag_update(0).is_zero_matrix
    for method in (process.belief, process.constrained_belief, process.numeric().constrained_beliefs):
        with pytest.raises(ImpossibleWordError, match="token 0 never occurs"):
            method([0])


@pytest.mark.parametrize(
    ("matrices", "cause"),
    [
        ([[["1/2", "1/2"], ["1/2", "1/4"]]], "state 1 sum to '3/4'"),
        ([[["1/2", 1], ["1/2", 0]]], "transposed"),
        ([[["3/2", "-1/2"], [1, 0]]], "state 0 to state 1 has the negative"),
        ([[[1, 0], [0, 1]]], r"\[0\] and \[1\] are separate closed classes"),
        ([[0.5, 0.5]], "three-dimensional"),
        ([[[1, 0], [1]]], "ragged: token 0 from state 1"),
        ([], "at least one token"),
        ([sp.eye(65)], "limit of 64"),
    ],
)
def test_what_is_no_hmm_is_named(matrices, cause):
    with pytest.raises(InputError, match=cause):
        Process(matrices)
