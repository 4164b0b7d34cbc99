"""Formulas as people type them."""

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from spectral import InputError
from spectral._numbers.formulas import expanded_size
from spectral._numbers.reading import read_expression, split_numbers

a, b, zeta = sp.symbols("a b zeta")
HALF = sp.Rational(1, 2)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1*a + .2", a / 10 + sp.Rational(1, 5)),
        ("a*0.12345678901234567890123", a * sp.Rational("0.12345678901234567890123")),
        ("1 \u2212 a^2", 1 - a**2),
        ("-a**2", -(a**2)),
        ("2^-1^2", HALF),
        ("a^2/2 + a^-1/b", a**2 / 2 + 1 / (a * b)),
        ("1 - a\u00b2", 1 - a**2),
        ("a\u207b\u00b9", 1 / a),
        ("1-3a", 1 - 3 * a),
        ("2e-1a", a / 5),
        ("2(1-a)(1-b)", 2 * (1 - a) * (1 - b)),
        ("(1/2)a", a / 2),
        ("\u00bda", a / 2),
        ("a\u00b7b \u00d7 [1 - a]", a * b * (1 - a)),
        ("\u03b6 + zeta", 2 * zeta),
        ("\u03b6\u2081", sp.Symbol("zeta1")),
        ("\u03bb*lambda", sp.Symbol("lambda") ** 2),
        ("E*I*S*N*beta*gamma*e*i", sp.prod(sp.symbols("E I S N beta gamma e i"))),
        ("\u03c0/2", sp.pi / 2),
        ("2\u221a51", 2 * sp.sqrt(51)),
        ("sqrt(0.25) * 007", 7 * HALF),
        ("cos(a)^2 + exp(-b)", sp.cos(a) ** 2 + sp.exp(-b)),
        ("\u00a0a\n+ b ", a + b),
    ],
)
def test_a_formula_is_exact_however_it_is_typed(text, value):
    assert read_expression(text, []) == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9**9**9", "limit of 50 for an exponent"),
        ("(a+b+c+d)**99", "limit"),
        ("(a+b+c+d)**20", "multiplied out"),
        ("((a^9)^9)^9", "multiplied out"),
        ("((9^9)^9)^9", "50 digits"),
        ("1e999999999*a", "50 digits"),
        ("exp(exp(exp(9)))", "limit"),
        ("cos(pi/1000003)", "roots"),
        ("sqrt(2)+sqrt(3)+sqrt(5)+sqrt(7)+sqrt(11)", "roots"),
        ("(" * 17 + "a" + ")" * 17, "nested"),
        ("-" * 500 + "a", "three signs"),
        ("a+" * 400 + "a", "limit of 600"),
        ("a" * 10**6, "characters"),
        ("a^b", "exponent must be"),
        ("e^(-a)", r"write exp\(x\)"),
        ("a^1/2", "needs brackets"),
        ("1 - 3b*a^-1/2", "needs brackets"),
        ("(-8)^(1/3)", "complex"),
        ("1/2a", "a/2 or"),
        ("2\u00bd", "is missing between"),
        ("a(1-b)", "write a[*]"),
        ("a b", "between a and b"),
        ("\u03b1\u03b2", "between alpha and beta"),
        ("0.O5", "is missing between"),
        ("0x1", "is missing between"),
        ("1.2.3", "is missing between"),
        ("sqrt 2", "needs brackets"),
        ("(1-a", "missing"),
        ("()", "missing"),
        ("sqrt(*a)", "missing"),
        ("a//2", "missing"),
        ("a*0,5", "decimal comma"),
        ("1/((a+1)^2 - a^2 - 2a - 1)", "divides by zero"),
        ("sqrt(-2)", "complex"),
        ("0.3+0.4j", "complex"),
        ("nan", "finite"),
        ("a.real", "character '.'"),
        ("a if a else b", "is missing between"),
        ("__import__('os')", "character '_'"),
        ("print(1)", "none of the functions"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_bad_formula_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_expression(text, [])


def test_the_longest_formulas_fit_the_stack():
    assert read_expression("+".join(["a"] * 300), []) == 300 * a
    assert read_expression("^".join(["1"] * 300), []) == 1


FORMULAS = st.recursive(
    st.sampled_from([a, b, zeta, HALF, sp.Integer(3)]),
    lambda parts: st.builds(
        lambda x, y, n: [x + y, x - y, x * y, x / (1 + y**2), x**2][n], parts, parts, st.integers(0, 4)
    ),
    max_leaves=5,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(FORMULAS)
def test_what_sympy_prints_reads_back_and_is_no_larger_than_its_bound(formula):
    assert sp.cancel(read_expression(str(formula), []) - formula) == 0
    for polynomial in sp.fraction(sp.cancel(formula)):
        assert len(sp.Add.make_args(polynomial.expand())) <= max(size.terms for size in expanded_size(formula))


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("a 1 - a -b", ["a", "1-a", "-b"]),
        ("(1 - a) * (1 - b)", ["(1-a)*(1-b)"]),
        ("[( 1 -a ) / 2, sqrt (2)]", ["(1-a)/2", "sqrt(2)"]),
        ("0.3 + 0.4j -0.5", ["0.3+0.4j", "-0.5"]),
    ],
)
def test_a_list_keeps_each_formula_whole(text, items):
    assert split_numbers(text) == items
