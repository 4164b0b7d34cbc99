"""However values reach a formula, it gives the count of `solve` or none."""

import itertools
import pickle

import pytest
import sympy as sp

import conic
import spectral
from spectral import InputError

a, b = sp.symbols("a b")
POSITIVE_A, POSITIVE_B = sp.symbols("a b", positive=True)
SIGNS = ["positive", "nonnegative", "negative", "nonpositive", "nonzero", "zero"]


@pytest.fixture(scope="module")
def chain():
    return conic.regions(spectral.from_hmm([[1 - POSITIVE_A, POSITIVE_A], [POSITIVE_B, 1 - POSITIVE_B]]))


def test_floats_stay_on_a_curved_boundary_one_symbol_at_a_time():
    formula = conic.regions([a, b**3])
    for n in range(1, 10):
        rest = formula.subs(a, n**3 / 1000)
        assert rest.subs(b, n / 10) == pickle.loads(pickle.dumps(rest)).subs(b, n / 10) == 1


def test_declared_signs_outlast_a_first_substitution(chain):
    assert chain.subs(a=0.5).subs(b=0.5) == 1
    assert chain.subs(a=0.5).subs(b=0) is sp.nan
    assert chain.subs(a="1 - b").subs(b=1) is sp.nan
    assert chain.subs([(POSITIVE_A, 1 - POSITIVE_B), (POSITIVE_B, 1)]) is sp.nan
    assert chain.subs(a="t").subs(b=0.5).subs(t=0) is sp.nan


def test_a_sign_counts_even_if_the_formula_has_no_symbol():
    formula = conic.regions([POSITIVE_A / (1 + POSITIVE_A)])
    assert (formula.subs(a=3), formula.subs(a=-0.25)) == (1, sp.nan)


@pytest.mark.parametrize("sign", SIGNS)
def test_json_states_the_declared_signs(sign):
    formula = conic.regions([sp.Symbol("a", **{sign: True}), b])
    written = formula.to_json()
    whole = sp.sympify(written["piecewise"])
    rows = [(row["h_min"], sp.sympify(row["condition"])) for row in written["regions"]]
    for point in itertools.product([-sp.S.Half, sp.S.Zero, sp.S.Half], repeat=2):
        values = dict(zip((a, b), point, strict=True))
        count = conic.solve(point).h_min if getattr(point[0], f"is_{sign}") else None
        assert next(heads for heads, condition in rows if condition.subs(values)) == count
        assert whole.subs(values) == formula.subs(values) == (sp.nan if count is None else count)


def test_a_covers_json_states_them_too(chain):
    region = sp.sympify(chain.cover({"a": 0.2, "b": 0.2}).to_json()["region"])
    assert [bool(region.subs({a: x, b: sp.S.Half})) for x in (-1, 0, sp.S.Half)] == [False, False, True]


def test_symbols_match_by_name_as_for_a_process(chain):
    assert chain.subs({a: 0.7, b: 0.4}) == chain.subs(a=0.7, b=0.4, unused=1) == 2
    greek, point = conic.regions(["zeta", "lambda"]), {"\u03b6": 0.3, "\u03bb": -0.5}
    assert greek.subs(point) == greek.cover(point).h_min == 3


def test_sympys_own_ways_still_work():
    formula = conic.regions([a, b / 2])
    plain = sp.Piecewise(*formula.args)
    swap = {a: b, b: a}
    assert formula.subs(swap, simultaneous=True) == plain.subs(swap, simultaneous=True)
    assert formula.subs([(b, a), (a, 0)]) == formula.subs(sp.Dict({a: 0, b: 0})) == 1
    assert formula.subs([(a, 0), (b, a)]) == plain.subs([(a, 0), (b, a)])
    assert formula.subs(sp.Dummy("a"), 0) == formula.subs(sp.sin(a), 0) == formula


@pytest.mark.parametrize("arguments", [(a,), ([a, b], [0.1, 0.2]), ([0.1, 0.2],)])
def test_other_arguments_are_refused_with_the_ways_to_write_them(arguments):
    with pytest.raises(InputError, match="give the values as in"):
        conic.regions([a, b]).subs(*arguments)
