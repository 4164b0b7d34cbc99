"""Whether the closed cone of all lag points is pointed: the Perron-Schaefer criterion, decided exactly.

It is pointed if and only if the minimal polynomial is a power of x, or its largest modulus is itself a root, whose
multiplicity no other root of that modulus exceeds. The largest positive root is called the anchor. Roots are enclosed
in balls that shrink until their moduli are told apart from the anchor or proved equal to it.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from flint import acb, arb, ctx, fmpq, fmpq_poly

from conic._problem.heads import fraction
from conic._problem.spectrum import Mode, Spectrum, by_falling_modulus
from conic._solver.frames import X, factor_polynomial, to_flint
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

    def approximation(self, bits: int) -> fmpq:
        """Return a real root to `bits` bits, and exactly if it is rational."""
        if self.factor.degree() == 1:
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


@lru_cache(maxsize=8)
def spectral_radius(parts: tuple[LagCurve, ...]) -> Radius:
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
    other = next((root for root in roots if not root.positive), None)
    near_tie = bool(anchor and other and 0 < abs(other.modulus - anchor.modulus) < _NEAR_TIE)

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
    if anchor.factor.degree() > 1:
        return Radius(False, modulus, anchor=anchor)
    outside = RootOutside(rival.factor, order=anchor.multiplicity, radius=-anchor.factor[0])
    return Radius(False, modulus, anchor=anchor, outside=outside)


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


def counted_modes(spectrum: Spectrum, first_lag: int) -> list[Mode]:
    """Return the distinct roots of the minimal polynomial. One root at 0 acts on lag 0 alone."""
    factors = irreducible_factors(map(factor_polynomial, dict.fromkeys(spectrum.parts)))
    lowered = [(factor, power - first_lag if factor == X else power) for factor, power in factors]
    return _enclosed_roots([(factor, power) for factor, power in lowered if power])


def other_modes(spectrum: Spectrum, counted: list[Mode]) -> list[Mode]:
    """Return the other eigenvalues of the processes' transition matrices, apart from one 1 each."""
    transitions = (to_flint(each.transition.tolist(), each.state_count) for each in dict.fromkeys(spectrum.factors))
    factors = irreducible_factors(transition.charpoly() // (X - 1) for transition in transitions)
    known = {mode.factor for mode in counted}
    return _enclosed_roots([(factor, 0) for factor, _ in factors if tuple(map(fraction, factor.coeffs())) not in known])


def _enclosed_roots(factors: Factors) -> list[Mode]:
    """Return the roots, to as many digits as it takes to keep their discs well apart, and away from 0."""
    degree = sum(factor.degree() * max(power, 1) for factor, power in factors)
    origin = [0] if all(factor[0] for factor, _ in factors) else []
    digits = 30
    while True:
        # Rounding moves a root by less than 10^-digits. The verifier's bound on that is up to 2 * degree times larger.
        error = Fraction(2 * degree, 10**digits)
        with ctx.workprec(4 * digits):
            roots = roots_of(factors)
            points = [root.ball for root in roots] + origin
            gaps = (abs(a - b) * error.denominator for a, b in itertools.combinations(points, 2))
            if all(gap > 4 * error.numerator for gap in gaps):
                break
        digits *= 2

    modes = set()
    for root in roots:
        factor = tuple(map(fraction, root.factor.coeffs()))
        parts = (fraction(exact(x, 4 * digits)) for x in (root.ball.real, root.ball.imag))
        real, imaginary = (round(part, digits) for part in parts)
        if root.factor.degree() == 1:
            modes.add(Mode.exactly(-factor[0], multiplicity=root.multiplicity))
        elif imaginary >= 0:
            value = complex(float(root.ball.real) if real else 0, float(root.ball.imag))
            modes.add(Mode(value, root.multiplicity, real, imaginary, error, factor))
    return by_falling_modulus(modes)
