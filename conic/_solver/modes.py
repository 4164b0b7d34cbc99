"""The modes of a spectrum: which eigenvalues count towards H_min, and which no token excites."""

import itertools
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Self

from conic._problem.heads import Vector, fraction
from conic._problem.spectrum import Spectrum, eigenvalue_text

if TYPE_CHECKING:
    from conic._solver.radius import Factors


@dataclass(frozen=True)
class Mode:
    """An eigenvalue, with exact bounds on its modulus. A complex one stands for its conjugate too.

    It is within `error` of real + imaginary j, and that disc holds no other. Unless it is 0, the disc does not hold 0.
    So `real` and `imaginary` have the sign of a real eigenvalue, and show whether it is real.
    """

    value: complex = field(compare=False)
    """The eigenvalue in floats."""
    multiplicity: int
    """The size of its Jordan block in the lag curve, or 0 if it does not count."""
    real: Fraction = field(repr=False)
    imaginary: Fraction = field(repr=False)
    error: Fraction = field(repr=False)
    factor: Vector = field(repr=False)
    """Its irreducible polynomial, from the constant term up."""

    @classmethod
    def exactly(cls, real: Fraction, imaginary: Fraction = Fraction(0), multiplicity: int = 1) -> Self:
        """Return the mode of an eigenvalue with rational parts."""
        factor = (real**2 + imaginary**2, -2 * real, Fraction(1)) if imaginary else (-real, Fraction(1))
        return cls(complex(real, abs(imaginary)), multiplicity, real, abs(imaginary), Fraction(0), factor)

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

    @property
    def mirrored_factor(self) -> Vector:
        """The irreducible polynomial of its negative."""
        return tuple(x * (-1) ** (len(self.factor) - 1 - power) for power, x in enumerate(self.factor))

    @cached_property
    def low(self) -> Fraction:
        """A lower bound on the squared modulus."""
        return self.real**2 + self.imaginary**2 - 2 * self.error * (abs(self.real) + self.imaginary)

    @cached_property
    def high(self) -> Fraction:
        """An upper bound on the squared modulus."""
        return self.real**2 + self.imaginary**2 + self.error * (2 * (abs(self.real) + self.imaginary) + self.error)

    def to_json(self) -> dict[str, float]:
        """Return `real`, `imaginary` and `multiplicity`, as they stand under `modes` in the JSON of a cover."""
        return {"real": self.value.real, "imaginary": self.value.imag, "multiplicity": self.multiplicity}

    def __str__(self) -> str:
        block = f" (Jordan block of {self.multiplicity})" if self.multiplicity > 1 else ""
        return eigenvalue_text(self.value) + block


def find_modes(spectrum: Spectrum, first_lag: int) -> list[Mode]:
    """Return the distinct roots of the minimal polynomial from `first_lag` on, by falling modulus."""
    if spectrum.zeta is not None:
        modes = {Mode.exactly(*zeta) for zeta in spectrum.zeta}
    elif spectrum.curve.eigenvalues is not None:
        modes = {Mode.exactly(fraction(zeta)) for zeta in spectrum.curve.eigenvalues}
    else:
        return _by_falling_modulus(_enclosed_roots(_counted_factors(spectrum, first_lag)))
    return _by_falling_modulus({mode for mode in modes if mode.high or first_lag == 0})


def silent_modes(spectrum: Spectrum, counted: list[Mode]) -> list[Mode]:
    """Return the other eigenvalues of the processes' transition matrices, apart from one 1 each.

    Where rounding was undone there are none to give: the matrices' own roots are the split copies of those that count.
    """
    if not spectrum.factors or spectrum.merged:
        return []
    from conic._solver.frames import X, to_flint  # Typed eigenvalues do without python-flint.
    from conic._solver.radius import irreducible_factors

    transitions = (to_flint(each.transition.tolist(), each.state_count) for each in dict.fromkeys(spectrum.factors))
    factors = irreducible_factors(transition.charpoly() // (X - 1) for transition in transitions)
    known = {mode.factor for mode in counted}
    silent = [(factor, 0) for factor, _ in factors if tuple(map(fraction, factor.coeffs())) not in known]
    return _by_falling_modulus(_enclosed_roots(silent))


def _by_falling_modulus(modes: set[Mode]) -> list[Mode]:
    return sorted(modes, key=lambda mode: (mode.real**2 + mode.imaginary**2, mode.real), reverse=True)


def _counted_factors(spectrum: Spectrum, first_lag: int) -> "Factors":
    """Return the irreducible factors of the minimal polynomial. One root at 0 acts on lag 0 alone."""
    from conic._solver.frames import X, factor_polynomial
    from conic._solver.radius import irreducible_factors

    factors = irreducible_factors(map(factor_polynomial, dict.fromkeys(spectrum.parts)))
    lowered = [(factor, power - first_lag if factor == X else power) for factor, power in factors]
    return [(factor, power) for factor, power in lowered if power]


def _enclosed_roots(factors: "Factors") -> set[Mode]:
    """Return the roots, to as many digits as it takes to keep their discs well apart, and away from 0."""
    from flint import ctx

    from conic._solver.radius import exact, roots_of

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
        real, imaginary = (round(fraction(exact(x, 4 * digits)), digits) for x in (root.ball.real, root.ball.imag))
        if root.is_rational:
            modes.add(Mode.exactly(-factor[0], multiplicity=root.multiplicity))
        elif imaginary >= 0:
            value = complex(float(root.ball.real) if real else 0, float(root.ball.imag))
            modes.add(Mode(value, root.multiplicity, real, imaginary, error, factor))
    return modes
