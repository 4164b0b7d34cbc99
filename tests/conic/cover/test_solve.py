"""H_min against recorded exact cases, the closed forms and brute force."""

import itertools
import json
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import conic
import spectral
from conic._solver import lp as _lp
from spectral import FactoredProcess, InputError, mess3

CASES = json.loads((Path(__file__).parents[2] / "data" / "spectra.json").read_text())

tenths = st.integers(-10, 10).map(lambda n: Fraction(n, 10))
nudged = st.builds(lambda z, e: z * (1 - Fraction(e, 10**13)), tenths, st.integers(0, 2))
spectra = st.lists(nudged | st.fractions(-1, 1, max_denominator=1000), min_size=1, max_size=7)
first_lags = st.integers(0, 1)
max_lags = st.none() | st.integers(1, 40)


def closed_form(zeta, first_lag, max_lag):
    modes = {z for z in zeta if z or first_lag == 0}
    if max_lag is None:
        radius = max(map(abs, modes), default=0)
        return len(modes) + (radius > 0 and radius not in modes)
    return min(max_lag - first_lag + 1, len(modes) + (min(zeta) < 0 and max(zeta) <= 0))


def brute_force(zeta, lags):
    """The rank, plus one if some minimal dependent set of points has a relation of one sign."""
    points = [point for k in lags if any(point := [sp.Rational(z) ** k for z in zeta])]
    rank = sp.Matrix(points).rank()
    for size in range(2, rank + 2):
        for subset in itertools.combinations(points, size):
            relations = sp.Matrix(subset).T.nullspace()
            if len(relations) == 1 and min(relations[0]) > 0:
                return rank + 1
    return rank


def assert_rebuilds(cover, zeta):
    last = 101 if cover.max_lag is None else cover.max_lag
    assert cover.rays.shape == (cover.h_min, len(zeta))
    for k in {*range(cover.first_lag, min(last, 12)), max(last - 1, cover.first_lag), last}:
        attention = cover.attention_at(lag=k)
        assert all(weight >= 0 for weight in attention)
        assert attention * cover.rays == sp.Matrix([[sp.Rational(z) ** k for z in zeta]])


@pytest.fixture(params=["with cvxpy", "without cvxpy"])
def with_cvxpy(request, monkeypatch):
    if request.param == "without cvxpy":
        monkeypatch.setitem(sys.modules, "cvxpy", None)
    return request.param == "with cvxpy"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"][:30])
def test_recorded_cases(case, with_cvxpy):
    cover = conic.solve(case["zeta"], first_lag=case["first_lag"], max_lag=case["max_lag"])
    assert (cover.h_min, cover.h_modes) == (case["h_min"], case["h_modes"])
    assert with_cvxpy or cover.decided_by == "exact"
    assert cover.verify() is True
    assert_rebuilds(cover, case["zeta"])


@settings(max_examples=200)
@given(spectra, first_lags, max_lags)
def test_solve_agrees_with_the_closed_forms(zeta, first_lag, max_lag):
    cover = conic.solve(zeta, first_lag=first_lag, max_lag=max_lag)
    assert cover.h_min == closed_form(zeta, first_lag, max_lag)
    assert conic.verify(json.loads(json.dumps(cover.certificate())))
    assert_rebuilds(cover, zeta)


@given(st.lists(tenths, min_size=1, max_size=3), first_lags, st.integers(1, 5))
def test_a_window_agrees_with_brute_force(zeta, first_lag, max_lag):
    expected = brute_force(zeta, range(first_lag, max_lag + 1))
    assert conic.solve(zeta, first_lag=first_lag, max_lag=max_lag).h_min == expected


@settings(max_examples=200)
@given(st.lists(tenths, min_size=1, max_size=6).filter(any), first_lags, max_lags)
def test_the_lp_decides_well_separated_cases(zeta, first_lag, max_lag):
    assert conic.solve(zeta, first_lag=first_lag, max_lag=max_lag).decided_by == "lp"


@given(spectra, first_lags, max_lags, st.data())
def test_order_and_repeats_do_not_matter(zeta, first_lag, max_lag, data):
    shuffled = data.draw(st.permutations(zeta + zeta[::2]))
    before, after = (conic.solve(z, first_lag=first_lag, max_lag=max_lag) for z in (zeta, shuffled))
    assert (before.h_min, before.h_modes, before.rank) == (after.h_min, after.h_modes, after.rank)


@given(spectra, first_lags, st.integers(1, 9), st.integers(1, 9))
def test_more_lags_never_lower_the_count(zeta, first_lag, max_lag, more):
    counts = [conic.solve(zeta, first_lag=first_lag, max_lag=k).h_min for k in (max_lag, max_lag + more, None)]
    assert counts == sorted(counts)


@given(st.lists(nudged.filter(bool), min_size=1, max_size=7, unique=True), first_lags)
def test_rays_over_all_lags_are_well_conditioned(zeta, first_lag):
    cover = conic.solve(zeta, first_lag=first_lag)
    assert np.linalg.cond(np.array(cover.rays, dtype=float)) <= cover.rank + 1
    assert not any("condition" in note for note in cover.notes)


@pytest.mark.parametrize("max_lag", [9, 20, 300, 10_000])
def test_the_condition_number_of_the_tightest_two_rays(max_lag):
    angle = sum(sp.atan(sp.Rational(3, 5) ** k).evalf(30) for k in (max_lag - 1, max_lag))
    cover = conic.solve([0.3, -0.5], max_lag=max_lag)
    assert abs(cover.condition_number * sp.tan(angle / 2) - 1) < 1e-6
    assert any("condition number" in note for note in cover.notes)


@pytest.mark.parametrize(
    ("zeta", "max_lag", "h_min"),
    [([0.7, 0.4], 99, 2), ([0.5, -0.5], 30, 2), ([0.3, -0.5], 19, 2), ([0.5, 0.5001, 0.5002, 0.5003, 0.5004], 9, 5)],
)
def test_cases_that_plain_floats_get_wrong(zeta, max_lag, h_min):
    assert conic.solve(zeta, max_lag=max_lag).h_min == h_min


def test_exact_arithmetic_takes_over_below_the_solvers_tolerance():
    cover = conic.solve(["-0.5", "-0.5" + "0" * 30 + "1"], max_lag=2)
    assert (cover.h_min, cover.decided_by) == (3, "exact")


@pytest.mark.parametrize(("zeta", "h_min"), [([0.7, 0.4], 2), ([0.3, -0.5], 3), ([-0.5, -0.3], 3), ([0.7, -0.5], 2)])
@pytest.mark.parametrize("seed", range(5))
def test_a_solver_that_returns_noise_changes_no_answer(monkeypatch, zeta, h_min, seed):
    random = np.random.default_rng(seed)

    def noise(program):
        for variable in program.variables():
            variable.value = random.random(variable.shape) * random.integers(0, 2, variable.shape)

    monkeypatch.setattr(_lp, "_solve", noise)
    assert conic.solve(zeta).h_min == h_min


def test_as_many_lags_as_modes_get_the_better_rays():
    assert conic.solve([0.5, 0.5001, 0.5002, -0.6], max_lag=3).condition_number < 5
    assert conic.solve([1e-12, -0.5, -0.3], max_lag=2).condition_number < 100


def test_two_modes_get_the_cone_that_people_draw():
    assert conic.solve([0.7, 0.4]).rays == sp.Matrix([[1, 1], [1, 0]])
    assert conic.solve([0.7, -0.5]).rays == sp.Matrix([[1, 1], [1, sp.Rational(-5, 7)]])


def test_floats_are_snapped_with_a_note():
    cover = conic.solve([1 - 3 * 0.2, -0.4])
    assert cover.h_min == 2
    assert cover.notes == ("The float 0.3999999999999999 was read as 0.4.",)


def test_notes_give_both_answers():
    (window,) = conic.solve([0.3, -0.5]).notes
    assert window.startswith("H_min is 3 on all lags k >= 0, but 2 on lags 1..8")
    assert "H_min is 2 on lags 0..9, but 3 on all lags k >= 0." in conic.solve([0.3, -0.5], max_lag=9).notes
    assert any("3 as given, and 2 if" in note for note in conic.solve(["0.5", "-0.500000000001"]).notes)
    assert any("2 as given, and 1 if" in note for note in conic.solve(["1/3", "0.333333333333"]).notes)
    assert any("2 as given, and 1 if" in note for note in conic.solve([0.3 - 0.1 - 0.2]).notes)
    assert any("Mess3 reaches only" in note for note in conic.solve([-0.9]).notes)
    assert conic.solve([0.7, -0.5]).notes == ()


def test_processes_give_the_cover_of_their_eigenvalues():
    factors = [mess3(zeta="0.7"), mess3("1/2", "0.9")]
    pair = FactoredProcess(factors)
    for source in (factors, pair, pair.lag_curve(), np.array([0.7, -0.5]), "0.7, -0.5", iter([0.7, -0.5])):
        assert conic.solve(source).certificate()["upper"] == conic.solve([0.7, -0.5]).certificate()["upper"]
    assert conic.solve(factors[1]).h_min == 2


def test_a_factor_that_tokens_say_nothing_about_needs_no_head():
    silent = mess3(zeta="-0.5", q="1/3")
    assert conic.solve(silent).h_min == 0
    cover = conic.solve([mess3(zeta="0.7"), silent])
    assert cover.h_min == 1
    assert "factor 2" in cover.notes[0]


@pytest.mark.parametrize(
    ("source", "cause"),
    [([], "no eigenvalues"), ([mess3(0.1), 0.5], "mixture"), (mess3(sp.Symbol("p")), "symbolic"),
     (itertools.repeat(0.5), "256"), ([[0.7, 0.4]], "not square"), (None, "not a real"), ({0.5: 2}, "dict")],
)  # fmt: skip
def test_bad_input_is_named(source, cause):
    with pytest.raises(InputError, match=cause):
        conic.solve(source)


def test_attention_is_given_only_where_it_is_proved():
    cover = conic.solve([0.3, -0.5], first_lag=1, max_lag=8)
    for lag in (0, 9, -1, 1.5):
        with pytest.raises(InputError):
            cover.attention_at(lag)


def test_a_process_may_be_given_as_an_array_a_name_or_a_file(tmp_path):
    cycle = spectral.noisy_cycle()
    array = cycle.numeric().matrices
    np.save(path := tmp_path / "cycle.npy", array)
    for given_as in (array, array.tolist(), [array], list(array), cycle.matrices, path, str(path), "noisy_cycle(n=3)"):
        assert conic.solve(given_as, certify=False).curve == cycle.lag_curve()
    assert conic.solve([path, "mess3(zeta=0.9)"], certify=False).h_min == 3
    with pytest.raises(spectral.InputError, match="a path is needed"):
        conic.verify(conic.solve([0.5]))
    assert "leave out the 1" in conic.solve(np.linalg.eigvals([[0.8, 0.2], [0.3, 0.7]])).notes[-1]
