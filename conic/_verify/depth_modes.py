"""The modes of the lag curve: the roots of a polynomial that cancels its points, each in a disc of its own.

For a polynomial f of degree n and any z, some root lies within n |f(z) / f'(z)| of z, because f'(z) / f(z) is the sum
of 1 / (z - root). So n disjoint discs that are that large hold one root each. The root in a disc around a real centre
is real, or the disc would hold its conjugate too.
"""

import itertools
from fractions import Fraction
from typing import NamedTuple

from .claim import Claim
from .exact import Json, Row, field, integer, items, number, plus_multiple, require, row


class Disc(NamedTuple):
    """A root within `radius` of real + imaginary j. If imaginary > 0, it stands for its conjugate too."""

    real: Fraction
    imaginary: Fraction
    radius: Fraction
    multiplicity: int

    @property
    def size(self) -> int:
        """The number of roots that one copy of it stands for."""
        return 2 if self.imaginary else 1

    @property
    def is_positive(self) -> bool:
        return self.imaginary == 0 and self.real > 0

    @property
    def is_negative(self) -> bool:
        return self.imaginary == 0 and self.real < 0

    @property
    def low(self) -> Fraction:
        """A lower bound on the root's squared modulus, from (|z| - radius)^2 and |z| <= |real| + imaginary."""
        return self.real**2 + self.imaginary**2 - 2 * self.radius * (abs(self.real) + self.imaginary)

    @property
    def high(self) -> Fraction:
        """An upper bound on the root's squared modulus, from (|z| + radius)^2."""
        return self.real**2 + self.imaginary**2 + 2 * self.radius * (abs(self.real) + self.imaginary) + self.radius**2


def read_modes(claim: Claim, stated: Json) -> list[Disc]:
    """Return the roots of the stated factors, in their order, once it is shown that the product cancels the points."""
    polynomials: list[Row] = []
    modes: list[Disc] = []
    room = len(claim.start)  # No minimal polynomial has a higher degree.
    for factor in items(stated):
        polynomial = row(field(factor, "polynomial"))
        multiplicity = integer(factor, "multiplicity", 1, len(claim.start))
        require(len(polynomial) > 1 and polynomial[-1] == 1, "a factor is constant, or not monic")
        room -= multiplicity * (len(polynomial) - 1)
        require(room >= 0, "the factors have more roots than the curve has coordinates")

        roots = [_read_root(root, multiplicity) for root in items(field(factor, "roots"))]
        require(sum(root.size for root in roots) == len(polynomial) - 1, "a factor does not list each of its roots")
        require(all(_holds_a_root(root, polynomial) for root in roots), "a disc is not shown to hold a root")
        polynomials += [polynomial] * multiplicity
        modes += roots

    require(all(_are_apart(a, b) for a, b in itertools.combinations(modes, 2)), "two discs overlap")
    _check_cancels(claim, polynomials, modes)
    return modes


def _read_root(stated: Json, multiplicity: int) -> Disc:
    """Return a disc whose centre tells whether its root is positive, 0, negative or not real."""
    real, imaginary = row(field(stated, "centre"), 2)
    radius = number(field(stated, "radius"))
    require(imaginary >= 0 and radius >= 0, "a disc has a negative radius, or lies below the real axis")
    require(radius == 0 or radius < (imaginary or abs(real)), "a disc reaches 0, or reaches the real axis from above")
    return Disc(Fraction(real), Fraction(imaginary), radius, multiplicity)


def _holds_a_root(disc: Disc, polynomial: Row) -> bool:
    """Return whether n |f(z)| <= radius |f'(z)| at the centre z."""
    derivative = [power * x for power, x in enumerate(polynomial)][1:]
    degree = len(derivative)
    return degree**2 * _squared_value(polynomial, disc) <= disc.radius**2 * _squared_value(derivative, disc)


def _squared_value(polynomial: Row, z: Disc) -> Fraction:
    """Return |f(z)|^2 at the centre of a disc, by Horner's rule."""
    real = imaginary = Fraction(0)
    for coefficient in reversed(polynomial):
        real, imaginary = real * z.real - imaginary * z.imaginary + coefficient, real * z.imaginary + imaginary * z.real
    return real**2 + imaginary**2


def _are_apart(a: Disc, b: Disc) -> bool:
    """Return whether even the squares around two discs are disjoint."""
    reach = a.radius + b.radius
    return abs(a.real - b.real) > reach or abs(a.imaginary - b.imaginary) > reach


def _check_cancels(claim: Claim, polynomials: list[Row], modes: list[Disc]) -> None:
    """Check that p_1 f(C) = 0 for the product f of the factors."""
    if claim.eigenvalues:  # The points are their powers, so it is enough that each, apart from 0, is a root.
        exact_roots = {(mode.real, mode.imaginary) for mode in modes if mode.radius == 0}
        needed = {(z.real, abs(z.imaginary)) for z in claim.eigenvalues if z.squared_modulus}
        require(needed <= exact_roots, "an eigenvalue is not among the roots")
        return
    point = claim.start
    for polynomial in polynomials:
        total: Row = [0] * len(point)
        for coefficient in reversed(polynomial):
            total = plus_multiple(claim.advance(total), coefficient, point)
        point = total
    require(not any(point), "the factors do not cancel the lag points")
