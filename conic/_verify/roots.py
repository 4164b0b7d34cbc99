"""Shows that a polynomial's largest modulus is not a root of it, or is a root of too low a multiplicity.

A polynomial is the list of its coefficients from the constant term up. The last is not 0, and [] is the polynomial 0.
"""

import itertools
from fractions import Fraction

from .exact import Json, Row, field, integer, number, plus_multiple, require, row


def check_radius_fails(polynomial: Row, proof: Json) -> None:
    """Raise `CertificateError` unless the proof shows both of these, for its radius t > 0 and its order j.

    1. Some root has a modulus of t or more, and a multiplicity above j.
    2. No real root is above t, and t itself is a root at most j times.

    So the largest modulus is either above t and no root, or it is t and another root on that circle is repeated more.
    """
    radius = number(field(proof, "radius"))
    order = integer(proof, "order", 0, len(polynomial))
    factor = row(field(proof, "factor"))
    require(radius > 0 and len(factor) > 1 and factor[-1] == 1, "the radius is not positive, or the factor not monic")

    _, factor_count = _divide_out(polynomial, factor)
    require(factor_count > order, "the factor does not divide the polynomial often enough")
    scaled_factor = [x * radius**power for power, x in enumerate(factor)]  # Its roots are the factor's, over t.
    require(_reaches_unit_circle(scaled_factor), "the factor has no root that large")

    rest, radius_count = _divide_out(polynomial, [-radius, 1])
    require(radius_count <= order and _real_roots_above(rest, radius) == 0, "a positive root is large enough")


def _divide_out(polynomial: Row, factor: Row) -> tuple[Row, int]:
    """Return the polynomial divided by `factor` as often as that goes, and how often it went."""
    count = 0
    while True:
        quotient, remainder = _divide(polynomial, factor)
        if remainder:
            return polynomial, count
        polynomial = quotient
        count += 1


def _divide(dividend: Row, divisor: Row) -> tuple[Row, Row]:
    """Return the quotient and the remainder of long division."""
    remainder = list(dividend)
    quotient: Row = []
    while len(remainder) >= len(divisor):
        power = len(remainder) - len(divisor)
        coefficient = Fraction(remainder.pop()) / divisor[-1]
        remainder[power:] = plus_multiple(remainder[power:], -coefficient, divisor[:-1])
        quotient.insert(0, coefficient)
    while remainder and remainder[-1] == 0:
        remainder.pop()
    return quotient, remainder


def _reaches_unit_circle(polynomial: Row) -> bool:
    """Return whether some root has a modulus of 1 or more, by the Schur-Cohn test.

    The ratio of the end coefficients is the product of the roots, up to sign. While it is below 1 in size, subtracting
    that multiple of the reversed polynomial and dividing by x lowers the degree and keeps the answer.
    """
    while len(polynomial) > 1:
        ratio = Fraction(polynomial[0]) / polynomial[-1]
        if abs(ratio) >= 1:
            return True
        polynomial = plus_multiple(polynomial, -ratio, polynomial[::-1])[1:]
    return False


def _real_roots_above(polynomial: Row, t: Fraction) -> int:
    """Return the number of distinct real roots above t, which must not be a root, by Sturm's theorem."""
    chain = [polynomial]  # Then come its derivative, and the negated remainder of each member by the next.
    member = [power * x for power, x in enumerate(polynomial)][1:]
    while member:
        _, remainder = _divide(chain[-1], member)
        chain.append(member)
        member = [-x for x in remainder]
    at_t = [sum(x * t**power for power, x in enumerate(member)) for member in chain]
    at_infinity = [member[-1] for member in chain]
    return _sign_changes(at_t) - _sign_changes(at_infinity)


def _sign_changes(values: Row) -> int:
    """Return how often the sign changes along the values, with zeros left out."""
    signs = [x > 0 for x in values if x]
    return sum(a != b for a, b in itertools.pairwise(signs))
