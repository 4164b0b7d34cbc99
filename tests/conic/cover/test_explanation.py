"""The reason in everyday words is true. Each claim is read back from the text, and checked on numbers."""

import re

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import conic
from conic._cover.explanation import decay_patterns
from spectral._process.lag_curve import curve_of_recurrence

PATTERN = r"(?:\(k\+1\)(?:\^\d)? )?\(?-?[\d.]+\)?\^k(?: (?:cos|sin)\([\d.]+ k\))?"
FAR = 400  # Lags that stand in for all.
PAIR, SLOW_PAIR = "0.3+0.4*I", "0.6+0.05*I"


def with_roots(*roots):
    """Return the lag curve whose minimal polynomial has these roots and their conjugates, repeats included."""
    x = sp.Dummy()
    values = [sp.sympify(root, rational=True) for root in roots]
    values += [value.conjugate() for value in values if not value.is_real]
    coefficients = sp.Poly(sp.prod(x - value for value in values), x).all_coeffs()[1:]
    return curve_of_recurrence([-c for c in reversed(coefficients)])


def values(name, lags):
    k = np.array(lags, float)
    if name.startswith("a spike"):
        return (k == int(name.split()[-1])) * 1.0
    formula = name.replace("^", "**").replace(" ", "*")
    return eval(formula, {"k": k, "cos": np.cos, "sin": np.sin})


def has_positive_combination(patterns):
    points = patterns / np.abs(patterns).max(axis=1, keepdims=True)
    size = points.shape[1]
    # The largest margin of a combination with weights within 1. Six digits of an angle leave up to about 1e-6.
    constraints = np.column_stack([-points, np.ones(len(points))])
    best = linprog([0] * size + [-1], constraints, np.zeros(len(points)), bounds=[(-1, 1)] * size + [(0, 1)])
    return -best.fun > 1e-6


def outlasts(first, second):
    """Whether the first pattern keeps growing against the second. The peaks are taken over many turns."""
    early, late = (
        np.abs(values(first, lags) / values(second, lags)).max() for lags in (range(100, 200), range(300, FAR))
    )
    return late > 1.2 * early


def check(cover):
    """Check every claim of the reason, and return the text."""
    text = cover.reason
    lags = range(cover.first_lag, FAR if cover.max_lag is None else cover.max_lag + 1)
    if "nothing to supply" in text:
        assert cover.h_min == 0
        return text
    names = decay_patterns(cover._count).names
    patterns = np.column_stack([values(name, lags) for name in names])
    points = np.array([list(cover.curve.point(lag)) for lag in lags[:12]], float)
    weights = np.linalg.lstsq(patterns[:12], points, rcond=None)[0]
    assert patterns[:12] @ weights == pytest.approx(points, abs=2e-4 * np.abs(points).max())
    assert np.linalg.matrix_rank(patterns) == cover.rank

    if re.search(r"only (one|\d+) lag", text):
        assert cover.h_min == len(lags)
        return text
    assert f"{cover.rank} decay pattern" in text
    assert ("one more head" in text) == (cover.h_min == cover.rank + 1)
    assert re.search(rf"\b{cover.h_min}( heads?)?( is| are|\.$)", text)
    if "never is" in text or "no pattern here ever is" in text:
        assert (patterns >= 0).all()
    else:
        changing = re.search(rf"(?:such as |, and )({PATTERN})(?:, needs| changes sign)", text)[1]
        assert values(changing, range(FAR)).min() < 0
    if found := re.search(rf"But ({PATTERN}) is always positive", text):
        assert (values(found[1], range(FAR)) > 0).all()
        assert not any(outlasts(name, found[1]) for name in names)
    if found := re.search(rf"The positive ({PATTERN}) would fall behind ({PATTERN})", text):
        assert (values(found[1], lags) > 0).all()
        assert outlasts(found[2], found[1])
    if found := re.search(rf"But ({PATTERN}) outlasts every positive", text):
        positive = [name for name in names if (values(name, range(FAR)) > 0).all()]
        assert positive
        assert all(outlasts(found[1], name) for name in positive)
    if "no pattern here is positive" in text or "No pattern stays positive" in text:
        assert not any((values(name, range(FAR)) > 0).all() for name in names)
    if "combination stays positive" in text or "no combination of the patterns" in text:
        assert has_positive_combination(patterns) == ("no combination" not in text)
    return text


@pytest.mark.parametrize(
    ("spectrum", "options", "words"),
    [
        ([0.7], {}, "this pattern never is"),
        ([0.7, 0.7, 0.4], {}, "2 heads are enough, one for each"),
        ([0.7, -0.5], {}, "But 0.7^k is always positive"),
        ([0.5, -0.5], {}, "But 0.5^k is always positive"),
        (["-0.79524314700323"], {}, "pattern, (-0.795243)^k"),
        ([1, -1], {}, "But 1^k is always positive"),
        ([0.3, -0.5], {}, "(-0.5)^k outlasts every positive pattern here, even 0.3^k"),
        ([0.3, -0.5], {"max_lag": 8}, "the lags stop at 8"),
        ([-0.5], {}, "no pattern here is positive"),
        ([-0.5, 0], {}, "no pattern here is positive"),
        ([-0.5, 0], {"max_lag": 2}, "no combination"),
        ([-0.5, -0.3], {"max_lag": 1}, "only 2 lags"),
        ([-0.5], {"first_lag": 1, "max_lag": 1}, "only one lag"),
        ([0], {}, "a spike at lag 0"),
        ([0], {"first_lag": 1}, "nothing to supply"),
        ([0.7, 0], {"first_lag": 1}, "1 decay pattern, 0.7^k"),
        (["0.3+0.4j"], {}, "0.5^k cos(0.927295 k), 0.5^k sin(0.927295 k)"),
        (["0.3-0.4j", 0.5], {}, "But 0.5^k is always positive"),
        (["0.3+0.4j", 0.4], {}, "cos(0.927295 k) outlasts"),
        (["0.3+0.4j", 0.4], {"max_lag": 9}, "would fall behind"),
        (["0.3+0.4j"], {"max_lag": 3}, "a combination stays positive"),
        (["0.3+0.4j"], {"max_lag": 4}, "no combination"),
        (with_roots("0.5", "0.5"), {}, "(k+1) 0.5^k, 0.5^k"),
        (with_roots("0.5", "0.5", "-0.5", "-0.5"), {}, "But (k+1) 0.5^k is always positive"),
        (with_roots("0.5", "-0.5", "-0.5"), {}, "(k+1) (-0.5)^k outlasts"),
        (with_roots("0", "0", "0"), {"first_lag": 1}, "a spike at lag 1, a spike at lag 2."),
    ],
)
def test_each_kind_of_case(spectrum, options, words):
    assert words in check(conic.solve(spectrum, certify=False, **options))


@given(
    st.lists(
        st.sampled_from(["0", "0.4", "0.5", "0.7", "-0.4", "-0.5", "-0.7", PAIR, SLOW_PAIR]), min_size=1, max_size=3
    ),
    st.sampled_from([0, 1]),
    st.sampled_from([None, None, 1, 3, 6]),
)
def test_any_roots_and_lags(roots, first_lag, max_lag):
    check(conic.solve(with_roots(*roots), first_lag=first_lag, max_lag=max_lag, certify=False))


def test_a_near_tie_is_shown_with_the_digits_that_decide_it():
    assert "even 0.49999999^k" in conic.solve(["0.3+0.4j", "0.49999999"], certify=False).reason
    assert "(-0.5000000000000000001)^k outlasts" in conic.solve(["0.5", "-0.5000000000000000001"]).reason
