"""The Perron-Schaefer criterion, decided exactly.

Over all lags the closed cone is pointed if and only if the minimal polynomial is a power of x, or its largest modulus
is a root whose multiplicity no other root of that modulus exceeds. Roots are enclosed in balls that shrink until the
moduli are told apart or proved equal.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from flint import acb, arb, ctx, fmpq, fmpq_poly

from conic._solver.general.frames import X, factor_polynomial
from spectral import InputError, LagCurve

_PRECISIONS = (128, 512, 2048, 8192, 32768)
_MAX_PERIOD = 120


@dataclass(frozen=True)
class Root:
    factor: fmpq_poly
    """Its monic irreducible polynomial."""
    multiplicity: int
    ball: acb

    @property
    def positive(self) -> bool:
        return bool(self.ball.imag.is_zero() and self.ball.real > 0)

    def approximation(self, bits: int) -> fmpq:
        """A real root to `bits` bits, and exactly if it is rational."""
        if self.factor.degree() == 1:
            return -self.factor[0]
        with ctx.workprec(bits + 8):
            ball = next(z for z, _ in self.factor.complex_roots() if z.imag.is_zero() and z.overlaps(self.ball))
        return exact(ball.real, bits)

    def __str__(self) -> str:
        z = complex(self.ball)
        return f"{z.real:.6g}" if self.ball.imag.is_zero() else f"{round(z.real, 15) + 0:.6g}+-{abs(z.imag):.6g}j"


@dataclass(frozen=True)
class Radius:
    pointed: bool
    modulus: float
    """The largest modulus, roughly."""
    anchor: Root | None = None
    """The largest positive root."""
    rival: Root | None = None
    """The root that makes the cone hold a line."""
    outside: tuple[fmpq_poly, int, fmpq] | None = None
    """The factor, order and radius of the witness for that line."""
    period: int = 1
    """The least power that makes every root of unity among the ties equal to the anchor."""
    near_tie: bool = False

    def cause(self) -> str:
        if self.pointed:
            return f"the positive eigenvalue {self.anchor} has the largest modulus"
        if self.outside is not None and not self.outside[1]:
            return f"the largest modulus belongs to {self.rival} and to no positive eigenvalue"
        return f"{self.rival} has the modulus of {self.anchor} and a larger Jordan block, so it outgrows it"


def spectral_radius(parts: Iterable[LagCurve]) -> Radius:
    factors = irreducible_factors(map(factor_polynomial, dict.fromkeys(parts)))
    factors = [(factor, multiplicity) for factor, multiplicity in factors if factor != X]
    if not factors:
        return Radius(True, 0)
    for bits in _PRECISIONS:
        with ctx.workprec(bits):
            if radius := _decide(roots_of(factors)):
                return radius
    raise InputError(f"the two largest moduli agree to {_PRECISIONS[-1]:,} bits, and proving a tie is out of reach")


def irreducible_factors(polynomials: Iterable[fmpq_poly]) -> list[tuple[fmpq_poly, int]]:
    """Those of the lcm, monic, with their multiplicities."""
    found: dict[tuple[fmpq, ...], int] = {}
    for factor, multiplicity in (pair for polynomial in polynomials for pair in polynomial.factor()[1]):
        key = tuple((factor / factor[factor.degree()]).coeffs())
        found[key] = max(multiplicity, found.get(key, 0))
    return [(fmpq_poly(list(key)), multiplicity) for key, multiplicity in found.items()]


def roots_of(factors: list[tuple[fmpq_poly, int]]) -> list[Root]:
    """By falling modulus, at the current precision."""
    roots = [Root(factor, count, ball) for factor, count in factors for ball, _ in factor.complex_roots()]
    return sorted(roots, key=lambda root: abs(root.ball).mid(), reverse=True)


def exact(value: arb, bits: int) -> fmpq:
    """The middle of a ball, cut to `bits` significant bits."""
    mantissa, exponent = map(int, value.mid().man_exp())
    spare = max(0, abs(mantissa).bit_length() - bits)
    return (mantissa >> spare) * fmpq(2) ** (exponent + spare)


def _decide(roots: list[Root]) -> Radius | None:
    """None if the balls are too wide to tell."""
    top, positives = roots[0], [root for root in roots if root.positive]
    anchor, modulus = next(iter(positives), None), float(abs(top.ball))
    size = abs(anchor.ball) if anchor else arb(0)
    gaps = [abs(abs(root.ball) - size) for root in roots if not root.positive]
    near_tie = anchor is not None and any(gap > 0 for gap in gaps[:1] if gap < 1e-9)
    if abs(top.ball) > size and all(abs(top.ball) > abs(root.ball) for root in positives):
        low = max([abs(root.ball).upper() for root in positives], default=arb(0))
        between = _short_between(exact(low, ctx.prec + 64), exact(abs(top.ball).lower(), ctx.prec + 64))
        return Radius(False, modulus, anchor, top, (top.factor, 0, between), near_tie=near_tie)
    if anchor is None:
        return None

    ties = [root for root in roots if root is not anchor and not abs(root.ball) < size]
    if not all(_tied(root, anchor, ties, modulus) for root in ties):
        return None
    for root in ties:
        if root.multiplicity > anchor.multiplicity:
            is_rational = anchor.factor.degree() == 1
            outside = (root.factor, anchor.multiplicity, -anchor.factor[0]) if is_rational else None
            return Radius(False, modulus, anchor, root, outside)
    return Radius(True, modulus, anchor, period=math.lcm(*map(_order, ties)), near_tie=near_tie)


def _tied(root: Root, anchor: Root, candidates: list[Root], modulus: float) -> bool:
    """Whether it is proved that |root| = anchor."""
    # If the anchor's polynomial g is one in x^m, then g(x) and g(-x) each have m roots of exactly its modulus.
    mirrored = anchor.factor(-X) * (-1) ** anchor.factor.degree()
    if root.factor in (anchor.factor, mirrored):
        symmetry = math.gcd(*(i for i, coefficient in enumerate(anchor.factor.coeffs()) if coefficient))
        if sum(other.factor == root.factor for other in [anchor, *candidates]) == symmetry:
            return True
    # Otherwise by Liouville's bound: H (|root|^2 - anchor^2) is an algebraic integer of degree at most D, so unless
    # it is 0 its conjugates multiply to at least 1 in modulus.
    height = arb(root.factor.denom() * anchor.factor.denom()) ** 2
    degree = root.factor.degree() ** 2 * anchor.factor.degree()
    difference = abs(abs(root.ball) ** 2 - anchor.ball.real**2)
    return bool(difference.upper() < (2 * height * (1 + modulus) ** 2) ** -degree)


def _order(root: Root) -> int:
    """The order of the root's direction if that looks like a root of unity, and else 1. It only guides the rays."""
    z = complex(root.ball)
    turn = math.atan2(z.imag, z.real) / (2 * math.pi)
    guess = Fraction(turn).limit_denominator(_MAX_PERIOD)
    return guess.denominator if abs(guess - Fraction(turn)) < 1e-13 else 1


def _short_between(low: fmpq, high: fmpq) -> fmpq:
    """A short decimal strictly between two numbers."""
    unit = fmpq(1)
    while (candidate := ((low / unit).floor() + 1) * unit) >= high and low < high:
        unit /= 10
    return candidate
