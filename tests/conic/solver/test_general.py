"""Any HMM, and curves with complex, repeated and defective spectra."""

import itertools
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import conic
import spectral
from conic._command.hmin import main
from conic._verify.roots import _reaches_unit_circle, _real_roots_above
from spectral import InputError, Process
from spectral._process.lag_curve import curve_of_recurrence

CASES = json.loads((Path(__file__).parents[2] / "data" / "processes.json").read_text())
NAMED = {case["name"]: case["matrices"] for case in CASES}
x = sp.Symbol("x")
R = sp.Rational


@st.composite
def hmms(draw):
    """Small and sparse, so that periods, ties and Jordan blocks turn up."""
    states, tokens = draw(st.integers(2, 4)), draw(st.integers(2, 3))
    weights = np.array(
        draw(st.lists(st.sampled_from([0, 0, 1, 1, 2]), min_size=tokens * states**2, max_size=tokens * states**2))
    )
    weights = weights.reshape(tokens, states, states)
    weights[0, range(states), np.roll(range(states), 1)] += 1  # A cycle through all states.
    return weights * np.array([[Fraction(1, int(total))] for total in weights.sum((0, 2))])


def curve_of(polynomial):
    return curve_of_recurrence([-c for c in sp.Poly(polynomial, x).monic().all_coeffs()[:0:-1]])


def assert_rebuilds(cover):
    last = 40 if cover.max_lag is None else cover.max_lag
    for k in {*range(cover.first_lag, min(last, 4)), last}:
        assert all(weight >= 0 for weight in cover.attention_at(k))
        assert cover.attention_at(k) * cover.rays == cover.curve.point(k)


def brute_force(process, lags):
    """On the lag updates themselves: the rank, plus one if a minimal relation among them has one sign."""
    points = [list(update) for k in lags if any(update := process.lag_update(k))]
    rank = sp.Matrix(points).rank()
    subsets = (subset for size in range(2, rank + 2) for subset in itertools.combinations(points, size))
    return rank + any(len(y := sp.Matrix(subset).T.nullspace()) == 1 and min(y[0]) > 0 for subset in subsets)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_cases_from_json_and_from_float32(case, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps({"matrices": case["matrices"]}))
    np.save(tmp_path / "p.npy", np.vectorize(lambda text: np.float32(Fraction(text)))(case["matrices"]))
    process = spectral.load_process(tmp_path / "p.json")
    assert spectral.load_process(tmp_path / "p.npy") == process
    covers = [conic.solve(process, **options) for options in ({}, {"max_lag": 9}, {"target": "predictive"})]
    assert [cover.h_min for cover in covers] == [case["h_min"], case["h_min_lags_0_to_9"], case["h_min_predictive"]]
    assert any("for the target" in note for note in covers[0].notes) == (case["h_min"] != case["h_min_predictive"])
    for cover in covers:
        assert conic.verify(json.loads(json.dumps(cover.certificate())))
        assert_rebuilds(cover)


@settings(max_examples=100)
@given(st.lists(hmms(), min_size=1, max_size=2), st.integers(0, 1), st.sampled_from(["belief", "predictive"]))
def test_every_certificate_verifies(arrays, first_lag, target):
    cover = conic.solve([Process(array) for array in arrays], first_lag=first_lag, target=target)
    assert cover.verify()
    assert_rebuilds(cover)


@given(hmms(), st.data())
def test_relabelling_changes_nothing(array, data):
    tokens, states = (data.draw(st.permutations(range(size))) for size in array.shape[:2])
    before, after = (conic.solve(Process(a), certify=False) for a in (array, array[np.ix_(tokens, states, states)]))
    assert (before.h_min, before.curve) == (after.h_min, after.curve)


@given(hmms(), st.integers(0, 1), st.integers(1, 6))
def test_a_window_agrees_with_brute_force(array, first_lag, max_lag):
    cover = conic.solve(Process(array), first_lag=first_lag, max_lag=max_lag)
    assert cover.h_min == brute_force(Process(array), range(first_lag, max_lag + 1))
    assert cover.verify()


@given(st.lists(st.integers(-5, 9), min_size=1, max_size=3), st.sampled_from(["0", "0.2", "0.6", "1"]))
def test_mess3_as_a_process_agrees_with_its_eigenvalues(tenths, q):
    zeta = [Fraction(n, 10) for n in tenths]
    by_zeta, by_process = conic.solve(zeta), conic.solve([spectral.mess3(zeta=z, q=q) for z in zeta])
    assert (by_process.h_min, by_process.h_modes) == (by_zeta.h_min, by_zeta.h_modes)


@given(
    st.lists(st.integers(-6, 6), min_size=2, max_size=4, unique=True), st.integers(0, 1), st.none() | st.integers(1, 9)
)
def test_the_general_path_agrees_with_the_one_for_real_eigenvalues(tenths, first_lag, max_lag):
    zeta, lags = [R(n, 10) for n in tenths], {"first_lag": first_lag, "max_lag": max_lag}
    general, real = conic.solve(curve_of(sp.prod(x - z for z in zeta)), **lags), conic.solve(zeta, **lags)
    assert (general.h_min, general.h_modes, general.verify()) == (real.h_min, real.h_modes, True)


HALF, CIRCLING, GOLDEN = x - R(1, 2), x**2 - R(3, 5) * x + R(1, 4), 4 * x**2 - 2 * x - 1


@pytest.mark.parametrize(
    ("polynomial", "pointed"),
    [
        (x**3, True),
        (HALF**3 * (x + R(1, 3)), True),
        (HALF * (x + R(1, 2)) ** 2, False),
        (HALF**2 * (x + R(1, 2)), True),
        (HALF**2 * (x**2 + R(1, 4)) ** 2, True),
        (HALF * CIRCLING * (x + R(1, 5)), True),
        (HALF * CIRCLING**2, False),
        ((HALF - R(1, 10**20)) * CIRCLING, True),
        ((HALF + R(1, 10**20)) * CIRCLING, False),
        ((x**2 - R(1, 8)) * (x + R(1, 4)), True),
        ((x**3 - R(1, 5)) ** 2 * (x + R(1, 3)), True),
        (GOLDEN * GOLDEN.subs(x, -x), True),
        (GOLDEN.subs(x, x**2) * (x + R(1, 7)), True),
        (GOLDEN.subs(x, -x), False),
    ],
    ids=str,
)
def test_ties_and_jordan_blocks(polynomial, pointed):
    cover = conic.solve(curve_of(polynomial), certify=True)
    assert (cover.h_min, cover.verify()) == (sp.degree(polynomial) + (not pointed), True)
    assert_rebuilds(cover)


@pytest.mark.parametrize(
    ("polynomial", "h_min", "missing"),
    [
        (GOLDEN**2 * (x + R(1, 2)), 5, "upper"),
        (GOLDEN * GOLDEN.subs(x, -x) ** 2, 7, "lower"),
        (HALF**2 * CIRCLING**2, 6, "upper"),
    ],
)
def test_a_bound_without_a_certificate_is_named(polynomial, h_min, missing):
    cover = conic.solve(curve_of(polynomial))
    assert (cover.h_min, cover.verify()) == (h_min, False)
    assert (cover.certified.lower, cover.certified.upper) == (missing != "lower", missing != "upper")
    assert any(f"its {missing} bound has no certificate" in note for note in cover.notes)


@pytest.mark.parametrize("with_lp", [True, False])
@pytest.mark.parametrize("zeta", ["0.3+0.4j", "0.9+0.1j", "-0.5+0.1j", "0.5j"])
def test_a_rotation_needs_a_third_head_from_half_a_turn_on(zeta, with_lp, monkeypatch):
    if not with_lp:
        monkeypatch.setattr("conic._solver.lp._cvxpy", lambda: None)
    half_turn = int(np.ceil(np.pi / np.angle(complex(zeta)) - 1e-12))
    for max_lag, h_min in ((half_turn - 1, 2), (half_turn, 3), (10_000, 3)):
        cover = conic.solve([zeta], max_lag=max_lag)
        assert (cover.h_min, cover.verify()) == (h_min, True)


@pytest.mark.parametrize(
    "zeta", ["0.3+0.4j", "(0.3+0.4j)", "0.3 + 0.4i", "3/10+2/5j", "3e-1+4e-1J", [0.3 + 0.4j], [R(3, 10) + 2 * sp.I / 5]]
)
def test_spellings_of_a_complex_eigenvalue(zeta):
    assert conic.solve(zeta).certificate()["claim"]["zeta"] == [["3/10", "2/5"]]


@pytest.mark.parametrize(("positive", "h_min"), [("0.7", 3), ("0.5", 3), ("0.49", 4)])
def test_complex_eigenvalues_have_two_columns(command, positive, h_min):
    answer = json.loads(command(main, "--zeta", "0.3-0.4j", positive, "0.3+0.4j", "--json").out)
    assert (answer["h_min"], answer["h_modes"], answer["certified"]) == (h_min, None, {"lower": True, "upper": True})
    z = R(3, 10) - 2 * sp.I / 5
    points = [[*(z**k).as_real_imag(), R(positive) ** k, *(z.conjugate() ** k).as_real_imag()] for k in range(10)]
    assert sp.Matrix(answer["attention"]) * sp.Matrix(answer["rays"]) == sp.Matrix(points)


def test_the_output_says_which_modes_count_and_that_rrxor_is_predicted_badly(command):
    out = " ".join(command(main, "--process", "rrxor", "--explain").out.split())
    assert (
        "Eigenvalues that count: only the eigenvalue 0 Eigenvalues that no single token sets off: -0.5 ± 0.866025i"
        in out
    )
    assert "predicts this process badly" in out
    assert "count: none" in command(main, "--process", "rrxor", "--first-lag", 1, "--explain").out
    answer = json.loads(command(main, "--process", "noisy_cycle(3,0.2)", "even_ones(0.5)", "--json").out)
    assert (answer["h_min"], [mode["real"] for mode in answer["modes"]]) == (4, pytest.approx([-0.4, -0.5]))


@pytest.mark.parametrize("max_lag", [None, 3])
def test_a_curve_that_stays_at_zero_needs_no_head(max_lag):
    curve = spectral.LagCurve(sp.ImmutableMatrix([[0]]), sp.ImmutableMatrix([["-1/2"]]))
    cover = conic.solve(curve, max_lag=max_lag)
    assert (cover.h_min, cover.verify()) == (0, True)


@pytest.mark.parametrize("first_lag", [0, 1])
def test_a_weak_positive_mode_keeps_a_window_of_complex_ones_pointed(first_lag):
    cover = conic.solve(["0.3-0.4j", "-0.6", "0.2", "0.1+0.1j", "0.2"], first_lag=first_lag, max_lag=30)
    assert (cover.h_min, cover.verify()) == (6, True)
    assert_rebuilds(cover)


def test_a_large_process_is_certified_only_on_request():
    weights = np.random.default_rng(1).multinomial(1000, np.full(36, 1 / 36), size=12).reshape(12, 3, 12)
    process = Process(weights.transpose(1, 0, 2) / 1000)
    cover = conic.solve(process)
    assert "only on request" in cover.notes[-1]
    top = max(np.linalg.eigvals(process.numeric().transition - 1 / 12), key=abs)
    assert (cover.h_min, cover.verify()) == (11 + (top.imag != 0 or top.real < 0), True)
    with pytest.raises(InputError, match="limited to 16 modes"):
        conic.solve(spectral.noisy_cycle(20), certify=True)


@pytest.mark.parametrize("words", [["--process", "noisy_cycle"], ["--zeta", "0.5", "0.3+0.4j"], ["--process", "coin"]])
def test_any_cover_is_drawn(command, tmp_path, words):
    assert command(main, *words, "--plot", tmp_path / "cone.png").status == 0


@pytest.mark.parametrize(
    ("pointed", "other"),
    [(HALF * CIRCLING, (x - R(49, 100)) * CIRCLING), (HALF**2 * (x + R(1, 2)), HALF * (x + R(1, 2)) ** 2)],
)
def test_a_proof_does_not_carry_over_to_a_curve_with_another_count(pointed, other):
    for ours, theirs in itertools.permutations([pointed, other]):
        document = conic.solve(curve_of(ours)).certificate()
        document["claim"]["curve"] = conic.solve(curve_of(theirs)).certificate()["claim"]["curve"]
        assert not conic.verify(document)


def test_no_ellipsoid_covers_attention_that_turns_negative():
    """The rays of a window fit the next lags too, but with negative weights, whatever ellipsoid is offered."""
    document = conic.solve(["0.49", "0.3+0.4j"], max_lag=20).certificate()
    document["claim"]["max_lag"] = None
    (weights,) = document["upper"]["attention"]
    inside = {"scale": "1", "direction": ["0"] * 3}
    image = sp.Matrix([weights]) * sp.Matrix(document["upper"]["transfer"]) - sp.Matrix([weights]) * R("0.49")
    for size, rate, shifts in itertools.product(
        [R(1, 10**6), R(1, 2), 1, 100], ["0", "1/5", "1/4", "1"], [[], ["1/2"]]
    ):
        shape = sp.diag(*(R(w) ** 2 * size for w in weights))
        document["upper"]["ellipsoids"] = [
            {
                "shifts": shifts,
                "centre": weights,
                "shape": [[*map(str, row)] for row in shape.tolist()],
                "rate": rate,
                "start": inside,
                "image": {"scale": "49/100", "direction": [*map(str, image * shape.inv())]},
            }
        ]
        assert not conic.verify(document).upper


@pytest.mark.parametrize("radius", ["1/4", "1/2", "3/4"])
@pytest.mark.parametrize("order", [0, 1])
def test_no_root_witness_adds_a_head_to_a_pointed_cone(radius, order):
    polynomial = sp.Poly(HALF**2 * (x + R(1, 2)) ** 2, x)
    document = conic.solve(curve_of(polynomial)).certificate()
    document["claim"]["h_min"] = 5
    witness = {"polynomial": [*map(str, polynomial.all_coeffs()[::-1])], "factor": ["1/2", "1"], "order": order}
    document["lower"]["line"] = {"kind": "root outside", "radius": radius} | witness
    assert not conic.verify(document).lower


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=5))
def test_the_verifiers_root_counts_agree_with_sympy(coefficients):
    polynomial = sp.Poly([3, *coefficients], x)
    ascending, t = [Fraction(int(c)) for c in polynomial.all_coeffs()[::-1]], Fraction(2, 7)
    assert _real_roots_above(ascending, t) == polynomial.count_roots(R(t))
    largest = max(abs(root) for root in polynomial.sqf_part().nroots(30))
    assert _reaches_unit_circle(ascending) == (largest > 1 - 1e-15)
