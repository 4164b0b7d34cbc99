"""Shows that a polynomial's largest modulus is not a root of it, or is one of too low a multiplicity.

Polynomials are lists of coefficients from the constant term up.
"""

import itertools
from fractions import Fraction
from typing import Any

from .exact import Row, field, integer, number, require, row


def check_radius_fails(polynomial: Row, proof: Any) -> None:
    """Some root of multiplicity above `order` has a modulus of t or more, and no real root that large is one."""
    t, order = number(field(proof, "radius")), integer(proof, "order", 0, len(polynomial))
    factor = row(field(proof, "factor"))
    require(t > 0 and len(factor) > 1 and factor[-1] == 1, "the radius is not positive, or the factor not monic")
    require(_strip(polynomial, factor)[1] > order, "the factor does not divide the polynomial often enough")
    require(_reaches_unit_circle([x * t**i for i, x in enumerate(factor)]), "the factor has no root that large")
    rest, multiplicity = _strip(polynomial, [-t, 1])
    require(multiplicity <= order and _real_roots_above(rest, t) == 0, "a positive root is large enough")


def _strip(polynomial: Row, factor: Row) -> tuple[Row, int]:
    """The polynomial divided by `factor` as often as that goes, and how often."""
    quotient, remainder = _divide(polynomial, factor)
    if remainder:
        return polynomial, 0
    rest, count = _strip(quotient, factor)
    return rest, count + 1


def _divide(dividend: Row, divisor: Row) -> tuple[Row, Row]:
    remainder, quotient = list(dividend), []
    while len(remainder) >= len(divisor):
        quotient.append(Fraction(remainder.pop()) / divisor[-1])
        for i, x in enumerate(divisor[:-1], start=len(remainder) - len(divisor) + 1):
            remainder[i] -= quotient[-1] * x
    while remainder and not remainder[-1]:
        remainder.pop()
    return quotient[::-1], remainder


def _reaches_unit_circle(polynomial: Row) -> bool:
    """The Schur-Cohn test: whether some root has a modulus of 1 or more."""
    while len(polynomial) > 1:
        ratio = Fraction(polynomial[0]) / polynomial[-1]
        if abs(ratio) >= 1:
            return True
        polynomial = [x - ratio * y for x, y in zip(polynomial, polynomial[::-1], strict=True)][1:]
    return False


def _real_roots_above(polynomial: Row, t: Fraction) -> int:
    """Sturm's theorem, for a t that is not a root."""
    chain = [polynomial, [i * x for i, x in enumerate(polynomial)][1:]]
    while chain[-1]:
        chain.append([-x for x in _divide(chain[-2], chain[-1])[1]])
    chain.pop()

    def sign_changes(values: Row) -> int:
        return sum((a > 0) != (b > 0) for a, b in itertools.pairwise(filter(None, values)))

    at_t = [sum(x * t**i for i, x in enumerate(member)) for member in chain]
    return sign_changes(at_t) - sign_changes([member[-1] for member in chain])
