"""A mode of a lag curve, with exact bounds on its modulus."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Self


@dataclass(frozen=True)
class Mode:
    """A root of the minimal polynomial. A complex one stands for its conjugate too.

    The root is within `error` of real + imaginary j, and that disc holds no other root. Unless the root is 0, the disc
    does not hold 0. So `real` and `imaginary` have the sign of a real root, and show whether the root is real.
    """

    real: Fraction
    imaginary: Fraction
    error: Fraction
    multiplicity: int
    factor: tuple[Fraction, ...]
    """Its irreducible polynomial, from the constant term up."""

    @classmethod
    def exactly(cls, real: Fraction, imaginary: Fraction = Fraction(0), multiplicity: int = 1) -> Self:
        """Return the mode of a root with rational parts."""
        factor = (real**2 + imaginary**2, -2 * real, Fraction(1)) if imaginary else (-real, Fraction(1))
        return cls(real, abs(imaginary), Fraction(0), multiplicity, factor)

    @property
    def size(self) -> int:
        """How many dimensions one copy of it spans."""
        return 2 if self.imaginary else 1

    @property
    def is_positive(self) -> bool:
        return not self.imaginary and self.real > 0

    @property
    def is_negative(self) -> bool:
        return not self.imaginary and self.real < 0

    @cached_property
    def low(self) -> Fraction:
        """A lower bound on the squared modulus."""
        return self.real**2 + self.imaginary**2 - 2 * self.error * (abs(self.real) + self.imaginary)

    @cached_property
    def high(self) -> Fraction:
        """An upper bound on the squared modulus."""
        return self.real**2 + self.imaginary**2 + self.error * (2 * (abs(self.real) + self.imaginary) + self.error)

    @property
    def value(self) -> complex:
        return complex(self.real, self.imaginary)

    def __str__(self) -> str:
        real, imaginary = self.value.real, self.value.imag
        return f"{real:.6g}±{imaginary:.6g}j" if imaginary else f"{real:.6g}"
