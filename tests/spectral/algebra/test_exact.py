"""Entries are factored as sympy factors them, whatever their length."""

import random

import pytest
import sympy as sp

from spectral._algebra.exact import tidy

a, b, z = sp.symbols("a b z")


def random_fraction(seed):
    draw = random.Random(seed)
    parts = [1, a, b, z, a * b, z**2, sp.pi, sp.sin(b)]

    def factor():
        return sum(draw.choice([-3, -2, -1, 1, 2, 4]) * part for part in draw.sample(parts, draw.randint(1, 3)))

    top, bottom = (sp.prod(factor() for _ in range(draw.randint(0, 2))) for _ in range(2))
    return sp.expand(top) / sp.expand(bottom * draw.randint(1, 3))


@pytest.mark.parametrize(
    "entry", [0, a / 2, 1 - a, 2 - 2 * a, (a - 1) / 3, 2 / (1 - a), sp.expand((1 - a) * (a + b + z + 2) ** 7)]
)
def test_special_shapes(entry):
    assert tidy(sp.Matrix([entry, a]))[0] == sp.factor(entry)


def test_random_fractions():
    entries = [*map(random_fraction, range(40))]
    assert list(tidy(sp.Matrix(entries))) == [sp.factor(sp.cancel(entry)) for entry in entries]
