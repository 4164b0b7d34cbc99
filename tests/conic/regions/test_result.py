"""What `regions` returns and refuses, and the formulas that a reader knows."""

import pickle

import pytest
import sympy as sp

import conic
import spectral
from spectral import InputError, from_hmm

a, b, q = sp.symbols("a b q")
HALF = sp.S.Half


def chain(a, b):
    return from_hmm([[1 - a, a], [b, 1 - b]])


def test_the_two_state_chain():
    a, b = sp.symbols("a b", positive=True)
    formula = conic.regions(chain(a, b))
    assert formula.args == ((sp.nan, (a > 1) | (b > 1)), (1, a + b <= 1), (2, True))
    assert formula.subs({a: 0, b: HALF}) is sp.nan


@pytest.mark.parametrize(
    ("point", "from_lag_0", "from_lag_1"),
    [((0, 0), sp.nan, sp.nan), ((0, 1), 0, 0), ((HALF, 0), 0, 0), ((HALF, HALF), 1, 0), ((1, 1), 2, 2)],
)
def test_its_edges(point, from_lag_0, from_lag_1):
    values = dict(zip((a, b), point, strict=True))
    assert [conic.regions(chain(a, b), first).subs(values) for first in (0, 1)] == [from_lag_0, from_lag_1]


def test_mess3():
    formula = conic.regions(spectral.mess3(zeta=a, q=q))
    assert formula.args[1:] == ((0, sp.Eq(q, sp.Rational(1, 3))), (1, a >= 0), (2, True))
    assert formula.to_json()["domain"] == ["-1/2 <= a < 1", "0 <= q <= 1"]


def test_a_value_is_put_into_the_other_conditions():
    assert conic.regions([a, b], first_lag=1).args[1] == (0, sp.Eq(a, 0) & sp.Eq(b, 0))


def test_conditions_that_leave_one_value_name_it():
    formula = conic.regions([a, a * b, -(b**2)])
    assert formula.args[1] == (1, sp.Eq(a, 0) & sp.Eq(b, 0))
    assert sp.Eq(a, 1) & sp.Eq(b, 1) in formula.args[2].cond.args


def test_latex_follows_the_callers_settings():
    formula, names = conic.regions([a, b]), {a: "X", b: "Y", sp.Symbol("k"): "N"}
    assert r"X + Y \geq 0" in sp.latex(formula, symbol_names=names)
    cover = sp.latex(formula.cover({a: 0.7, b: -0.5}), symbol_names=names)
    assert all(part in cover for part in (r"\frac{Y}{X}", "A_{1}(N) = X^{N}", r"N \geq 0", "Y < 0"))
    assert r"A_{1}(N) = \left(\frac{1}{2}\right)^{N}" in sp.latex(conic.solve([0.5]), symbol_names=names)


def test_a_table_in_latex_has_the_signs_of_mathematics():
    assert r"a + b $\leq$ 1" in conic.regions(chain(a, b)).table().to_latex()


def test_it_is_a_piecewise_to_sympy():
    formula = conic.regions([a, b])
    plain = sp.Piecewise(*formula.args)
    assert isinstance(formula, sp.Piecewise)
    assert (formula, hash(formula), str(formula)) == (plain, hash(plain), str(plain))
    assert sp.lambdify((a, b), formula, "math")(0.3, -0.5) == 3
    assert formula.subs(b, -a) == plain.subs(b, -a)
    assert (2 * formula).subs({a: HALF, b: HALF}) == 2
    assert pickle.loads(pickle.dumps(formula)).to_json() == formula.to_json()


@pytest.mark.parametrize("spectrum", [[a, b / 2], [a, b**2], [a * b, -b / 3], [1 - a, 2 * b], chain(a, b / 2)])
def test_it_equals_what_it_prints(spectrum):
    formula = conic.regions(spectrum)
    assert formula == sp.Piecewise(*formula.args) == sp.sympify(str(formula))
    assert formula == sp.sympify(formula.to_json()["piecewise"])


def test_floats_and_names_land_on_the_boundary():
    formula = conic.regions([a + b, "0.3"])
    assert formula.subs({a: 0.1, "b": 0.2}) == formula.subs([(a, "1/10"), (b, "0.2")]) == 1


@pytest.mark.parametrize("spectrum", [[0.7, -0.5], [1 / (2 + a**2), sp.Rational(3, 4)]])
def test_a_constant_count_is_a_piecewise_that_equals_it(spectrum):
    formula = conic.regions(spectrum)
    assert isinstance(formula, sp.Piecewise)
    assert (formula, int(formula), formula.subs(a, 5), sp.latex(formula)) == (2, 2, 2, "2")


def test_json_reads_back_whatever_the_symbols_are_called():
    formula = conic.regions(["zeta", "lambda", "E"])
    assert sp.sympify(formula.to_json()["piecewise"]) == formula


@pytest.mark.parametrize(
    ("spectrum", "message"),
    [
        ("noisy_cycle(3, e)", "no real closed form.*complex"),
        (from_hmm([[1 - a, a, 0], [0, 1 - b, b], [HALF, 0, HALF]]), "complex, for example where"),
        ("matching_parens([1, a, b, c, d])", "no real closed form.*does not factor"),
        ([a, "0.3+0.4j"], "complex"),
        ([sp.sqrt(a)], "complex for some values"),
        ([sp.exp(-a)], "a symbol of its own"),
        (["a", "0.7-0.5"], "not a number"),
        ([a, 2], "at every value"),
        ([a, "mess3(p)"], "not a mixture"),
        ([a, sp.Symbol("a", positive=True)], "two symbols are called"),
        (list("abcde"), "limited to 4 symbols"),
        ([a**13], "degree 12"),
        ([(a + b) ** 10**9], "degree 12"),
        ([a / n for n in range(1, 18)], "limited to 16 different"),
    ],
)
def test_refusals(spectrum, message):
    with pytest.raises(InputError, match=message):
        conic.regions(spectrum)


def test_work_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("conic._regions.formula.MAX_STEPS", 20)
    with pytest.raises(InputError, match="out of reach"):
        conic.regions([a * b / 7, a - b / 11])
