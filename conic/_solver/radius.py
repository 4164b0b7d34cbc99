"""Whether the closed cone of all lag points is pointed: the Perron-Schaefer criterion, decided exactly.

It is pointed if and only if the minimal polynomial is a power of x, or its largest modulus is itself a root, whose
multiplicity no other root of that modulus exceeds. The largest positive root is called the anchor. Roots are enclosed
in balls that shrink until their moduli are told apart from the anchor or proved equal to it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from flint import acb, arb, ctx, fmpq, fmpq_poly

from conic._solver.frames import X, factor_polynomial
from spectral import InputError, LagCurve

_PRECISIONS = (128, 512, 2048, 8192, 32768)
_MAX_PERIOD = 120
_NEAR_TIE = 1e-9

Factors = list[tuple[fmpq_poly, int]]
"""Monic irreducible polynomials, each with its multiplicity."""


@dataclass(frozen=True)
class Root:
    """One root of a polynomial, known to lie in a ball that holds no other."""

    factor: fmpq_poly
    """Its monic irreducible polynomial."""
    multiplicity: int
    ball: acb

    @property
    def positive(self) -> bool:
        return bool(self.ball.imag.is_zero() and self.ball.real > 0)

    @property
    def modulus(self) -> arb:
        """A ball around its absolute value. A comparison of two balls is true only if it is certain."""
        return abs(self.ball)

    @property
    def is_rational(self) -> bool:
        return bool(self.factor.degree() == 1)

    def approximation(self, bits: int) -> fmpq:
        """Return a real root to `bits` bits, and exactly if it is rational."""
        if self.is_rational:
            return -self.factor[0]
        with ctx.workprec(bits + 8):
            balls = [ball for ball, _ in self.factor.complex_roots()]
            own = next(ball for ball in balls if ball.imag.is_zero() and ball.overlaps(self.ball))
        return exact(own.real, bits)


class RootOutside(NamedTuple):
    """The witness for a line: `factor` has a root that outgrows every positive one.

    With `order` 0, that root's modulus is above `radius`, and no positive root is. Otherwise `radius` is the anchor, of
    multiplicity `order`, and the root has the same modulus and a higher multiplicity.
    """

    factor: fmpq_poly
    order: int
    radius: fmpq


@dataclass(frozen=True)
class Radius:
    """What the roots of the largest modulus say about the cone of all lag points."""

    pointed: bool
    modulus: float
    """The largest modulus, roughly."""
    anchor: Root | None = None
    """The largest positive root."""
    outside: RootOutside | None = None
    """The witness for a line, where one can be written in rationals."""
    period: int = 1
    """The least power that makes every root of unity among the ties equal to the anchor."""
    near_tie: bool = False
    """Whether the largest other modulus is within 1e-9 of the anchor, but not equal to it."""


def spectral_radius(parts: Iterable[LagCurve]) -> Radius:
    all_factors = irreducible_factors(map(factor_polynomial, dict.fromkeys(parts)))
    factors = [(factor, multiplicity) for factor, multiplicity in all_factors if factor != X]
    if not factors:
        return Radius(pointed=True, modulus=0)
    for bits in _PRECISIONS:
        with ctx.workprec(bits):
            radius = _decide(roots_of(factors))
        if radius is not None:
            return radius
    raise InputError(f"the two largest moduli agree to {_PRECISIONS[-1]:,} bits, and proving a tie is out of reach")


def irreducible_factors(polynomials: Iterable[fmpq_poly]) -> Factors:
    """Return the factors of the polynomials' least common multiple."""
    multiplicities: dict[tuple[fmpq, ...], int] = {}  # By coefficients, since a polynomial has no hash.
    for polynomial in polynomials:
        _, factors = polynomial.factor()
        for factor, multiplicity in factors:
            monic = tuple((factor / factor[factor.degree()]).coeffs())
            multiplicities[monic] = max(multiplicity, multiplicities.get(monic, 0))
    return [(fmpq_poly(list(monic)), multiplicity) for monic, multiplicity in multiplicities.items()]


def roots_of(factors: Factors) -> list[Root]:
    """Return the roots by falling modulus, at the current precision."""
    roots = [Root(factor, multiplicity, ball) for factor, multiplicity in factors for ball, _ in factor.complex_roots()]
    return sorted(roots, key=lambda root: root.modulus.mid(), reverse=True)


def exact(value: arb, bits: int) -> fmpq:
    """Return the middle of a ball, cut to `bits` significant bits."""
    mantissa, exponent = map(int, value.mid().man_exp())
    spare = max(0, abs(mantissa).bit_length() - bits)
    return (mantissa >> spare) * fmpq(2) ** (exponent + spare)


def _decide(roots: list[Root]) -> Radius | None:
    """Apply the criterion to roots by falling modulus. Return None if the balls are too wide to tell."""
    largest = roots[0]
    modulus = float(largest.modulus)
    positives = [root for root in roots if root.positive]
    anchor = positives[0] if positives else None
    near_tie = anchor is not None and _nearly_ties(anchor, roots)

    if largest.modulus > 0 and all(largest.modulus > root.modulus for root in positives):
        outside = RootOutside(largest.factor, order=0, radius=_radius_between(positives, largest))
        return Radius(False, modulus, anchor=anchor, outside=outside, near_tie=near_tie)
    if anchor is None:
        return None

    ties = [root for root in roots if root is not anchor and not root.modulus < anchor.modulus]
    if not all(_tied_by_symmetry(root, anchor, ties) or _tied_by_closeness(root, anchor, modulus) for root in ties):
        return None
    rival = next((root for root in ties if root.multiplicity > anchor.multiplicity), None)
    if rival is None:
        period = math.lcm(*map(_order_of_direction, ties))
        return Radius(True, modulus, anchor=anchor, period=period, near_tie=near_tie)
    if not anchor.is_rational:
        return Radius(False, modulus, anchor=anchor)
    outside = RootOutside(rival.factor, order=anchor.multiplicity, radius=-anchor.factor[0])
    return Radius(False, modulus, anchor=anchor, outside=outside)


def _nearly_ties(anchor: Root, roots: list[Root]) -> bool:
    """Return whether the largest root that is not positive has nearly the anchor's modulus, but not quite."""
    other = next((root for root in roots if not root.positive), None)
    return other is not None and bool(0 < abs(other.modulus - anchor.modulus) < _NEAR_TIE)


def _tied_by_symmetry(root: Root, anchor: Root, ties: list[Root]) -> bool:
    """Return whether the form of the anchor's polynomial g proves that the root has the anchor's modulus.

    If g is a polynomial in x^m, then g(x) and g(-x) each have m roots of exactly that modulus. Those are among the
    ties, so if one of the two has no further root there, all of its roots there are such.
    """
    mirrored = anchor.factor(-X) * (-1) ** anchor.factor.degree()
    if root.factor not in (anchor.factor, mirrored):
        return False
    exponents = [exponent for exponent, coefficient in enumerate(anchor.factor.coeffs()) if coefficient != 0]
    siblings = [other for other in [anchor, *ties] if other.factor == root.factor]
    return len(siblings) == math.gcd(*exponents)


def _tied_by_closeness(root: Root, anchor: Root, largest_modulus: float) -> bool:
    """Return whether the two moduli are closer than unequal ones can be, by Liouville's bound.

    height (|root|^2 - anchor^2) is an algebraic integer of at most the degree below. Unless it is 0, its conjugates
    multiply to at least 1 in modulus, and none of them is large.
    """
    height = arb(root.factor.denom() * anchor.factor.denom()) ** 2
    degree = root.factor.degree() ** 2 * anchor.factor.degree()
    largest_conjugate = 2 * height * (1 + largest_modulus) ** 2
    difference = abs(root.modulus**2 - anchor.ball.real**2)
    return bool(difference.upper() < largest_conjugate**-degree)


def _order_of_direction(root: Root) -> int:
    """Return the order of the root's direction if that looks like a root of unity, and else 1.

    A wrong guess cannot change the count. It only guides the search for rays.
    """
    value = complex(root.ball)
    turns = Fraction(math.atan2(value.imag, value.real) / (2 * math.pi))
    guess = turns.limit_denominator(_MAX_PERIOD)
    return guess.denominator if abs(guess - turns) < 1e-13 else 1


def _radius_between(positives: list[Root], largest: Root) -> fmpq:
    """Return a short decimal above every positive root, and below the largest modulus."""
    bits = ctx.prec + 64
    low = exact(max([root.modulus.upper() for root in positives], default=arb(0)), bits)
    high = exact(largest.modulus.lower(), bits)
    unit = fmpq(1)
    while True:
        candidate = ((low / unit).floor() + 1) * unit
        if candidate < high or low >= high:
            return candidate
        unit /= 10
