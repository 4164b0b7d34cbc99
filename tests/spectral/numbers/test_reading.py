from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from spectral import InputError
from spectral._numbers.reading import read_integer, read_number, split_numbers
from spectral._numbers.writing import exact_text, short_text


@pytest.mark.parametrize(
    "half",
    ["-0.5", "-.5", "-1/2", "-5e-1", "-5E-1", "\u22120.5", "\u20130.5", "-5e\u22121", " -0.50\n", "-1 / 2", "1/-2",
     -0.5, np.float32(-0.5), Fraction(-1, 2), Decimal("-0.5"), sp.Rational(-1, 2), sp.Float(-0.5)],
)  # fmt: skip
def test_every_spelling_of_a_number_is_exact(half):
    notes = []
    assert read_number(half, notes) == Fraction(-1, 2)
    assert notes == []


@pytest.mark.parametrize(
    ("text", "items"),
    [("0,0.7", ["0", "0.7"]), ("0.7,0", ["0.7", "0"]), ("1/2,1/3", ["1/2", "1/3"]), ("0,-1", ["0", "-1"]),
     ("0, 1", ["0", "1"]), ("0.7,0,0", ["0.7", "0", "0"]),
     ("5e-1,1", ["5e-1", "1"]), ("(0.7,)", ["0.7"]), ("0.7;\u00a00.1", ["0.7", "0.1"])],
)  # fmt: skip
def test_commas_that_cannot_be_decimal_separate(text, items):
    assert split_numbers(text) == items


@pytest.mark.parametrize("text", ["0,7", "-0,5", "0,7 0,4", "[0,7]", "0,7;-0,5", "0,1", "0.3, 0,25", "1,5e-1"])
def test_a_decimal_comma_is_named(text):
    with pytest.raises(InputError, match="decimal comma"):
        split_numbers(text)


@pytest.mark.parametrize("value", ["0.5\u00b2", "1_0", "0x1", "1/2/3", ".", "e5", "--1", True, None, 1j, sp.sqrt(2)])
def test_what_is_no_rational_is_refused(value):
    with pytest.raises(InputError):
        read_number(value, [])


def test_the_limit_on_digits_counts_the_exponent():
    assert read_number("1e-50", []) == Fraction(1, 10**50)
    assert read_number("0." + "3" * 50, []) == Fraction(int("3" * 50), 10**50)
    for value in ["1e-51", "0." + "3" * 51, "1e" + "9" * 5000, "1/" + "7" * 51, Fraction(1, 10**5000), 1e-300]:
        with pytest.raises(InputError, match="50 digits"):
            read_number(value, [])


def test_float_arithmetic_on_short_numbers_snaps_back():
    for thousandths in range(1, 501):
        assert read_number(1 - 3 * (thousandths / 1000), []) == 1 - Fraction(3 * thousandths, 1000)
    for hundredths in range(1, 51):
        assert read_number(1 - 3 * np.float32(hundredths / 100), []) == 1 - Fraction(3 * hundredths, 100)


def test_snapping_is_noted_only_where_digits_change():
    notes = []
    assert read_number(0.500000000001, notes) == Fraction("0.500000000001")
    assert read_number(1e-20, notes) == Fraction(1, 10**20)
    assert read_number(np.float32(0.7), notes) == Fraction(7, 10)
    assert notes == []
    assert read_number(1 / 3, notes) == Fraction(1, 3)
    assert notes == ["The float 0.3333333333333333 was read as 1/3."]


@given(st.floats(1e-20, 1))
def test_snapping_moves_a_float_by_a_few_ulp_at_most(value):
    assert abs(read_number(value, []) - Fraction(value)) <= 4 * 2**-53


@given(st.fractions(-1, 1, max_denominator=10**12))
def test_printed_numbers_read_back(number):
    assert read_number(short_text(number), []) == read_number(exact_text(number), []) == number


def test_integers_past_pythons_printing_limit_are_written():
    assert exact_text(Fraction(-1, 10**5000)) == "-1/1" + "0" * 5000


@pytest.mark.parametrize("text", ["10000", "1e4", "10,000", "10_000", "+10000", 1e4, np.int64(10000)])
def test_spellings_of_a_whole_number(text):
    assert read_integer(text, "lag", 0, 10000) == 10000
