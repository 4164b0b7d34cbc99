"""Polynomials with rational coefficients, and conditions on their signs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TypeAlias

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

PARAMETERS = range(4)
"""The variables that stand for a user's symbols."""
SQUARE_ROOTS = range(4, 7)
"""Those that stand for square roots."""
UNKNOWN = 7
"""That of a characteristic polynomial."""
RING = fmpq_mpoly_ctx.get(("x", UNKNOWN + 1), "deglex")
ONE = RING.constant(1)

Polynomial: TypeAlias = fmpq_mpoly
Signs: TypeAlias = frozenset[int]

NEGATIVE, ZERO, POSITIVE = frozenset({-1}), frozenset({0}), frozenset({1})
NON_NEGATIVE, NON_POSITIVE, NON_ZERO = ZERO | POSITIVE, ZERO | NEGATIVE, NEGATIVE | POSITIVE
ANY = NON_ZERO | ZERO


@dataclass(frozen=True)
class Term:
    """A polynomial that can be the key of a dict, and that remembers its factors."""

    text: str
    polynomial: Polynomial = field(compare=False)

    @classmethod
    def of(cls, polynomial: Polynomial) -> "Term":
        return _first_seen(cls(str(polynomial), polynomial))

    @cached_property
    def factored(self) -> tuple[int, tuple[tuple["Term", int], ...]]:
        """The sign of the constant, and the irreducible factors with their powers, the simplest first."""
        constant, factors = self.polynomial.factor()
        powers = [(Term.of(factor), int(power)) for factor, power in factors]
        return sign_of(constant), tuple(sorted(powers, key=lambda pair: pair[0].complexity))

    @property
    def factors(self) -> list["Term"]:
        return [factor for factor, _ in self.factored[1]]

    @cached_property
    def degree(self) -> int:
        return int(self.polynomial.total_degree())

    @cached_property
    def variables(self) -> frozenset[int]:
        return variables_of(self.polynomial)

    @cached_property
    def complexity(self) -> tuple[int, int, str]:
        """A key that sorts the easiest to read first."""
        return self.degree, len(self.polynomial), self.text


Conditions: TypeAlias = dict[Term, Signs]
"""The points at which every one of these polynomials has one of its signs."""


def both(first: Conditions, second: Conditions) -> Conditions:
    """Return the conditions for lying in both sets."""
    return first | {term: signs & first.get(term, ANY) for term, signs in second.items()}


def sign_of(number: fmpq) -> int:
    return int(number > 0) - int(number < 0)


def value_at(polynomial: Polynomial, point: Sequence[fmpq]) -> fmpq:
    """Return the value of a polynomial in the first variables."""
    return polynomial(*point, *[0] * (RING.nvars() - len(point)))


def scaled(signs: Signs, sign: int) -> Signs:
    return frozenset(sign * each for each in signs)


def variables_of(polynomial: Polynomial) -> frozenset[int]:
    return frozenset(variable for variable, degree in enumerate(polynomial.degrees()) if degree > 0)


def coefficients(polynomial: Polynomial, variable: int) -> list[Polynomial]:
    """Return the coefficients of the powers of one variable, from the constant one up."""
    found: list[Polynomial] = []
    while not found or not polynomial.is_zero():
        polynomial, remainder = divmod(polynomial, RING.gen(variable))
        found.append(remainder)
    return found


@lru_cache(maxsize=2**15)
def _first_seen(term: Term) -> Term:
    """Return an equal term that was seen before, whose factors may be known already."""
    return term
