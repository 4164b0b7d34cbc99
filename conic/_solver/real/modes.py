"""Real eigenvalues on a set of lags, and exact evidence for whether their cone is pointed (Gordan's alternative)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

import sympy as sp

from conic._problem.heads import Vector
from conic._problem.lags import Lags
from spectral import InputError
from spectral._support import counted

_SETTLING_LAGS = 512
MAX_POINT_DIGITS = 200_000
# Each limit on work is about half a minute on the machine of docs/benchmarks.md.
_MAX_STEPPING_WORK = 2e11
_MAX_LISTING_WORK = 3e11


@dataclass(frozen=True)
class RealModes:
    """Cover the points p_k = (zeta_1^k, ..., zeta_n^k) on `lags`."""

    values: Vector
    """The distinct eigenvalues that are not 0 on every lag, by falling modulus; of a pair, the positive first."""
    lags: Lags

    @classmethod
    def of(cls, eigenvalues: Iterable[Fraction], lags: Lags) -> Self:
        modes = {zeta for zeta in eigenvalues if zeta != 0 or lags.first == 0}
        return cls(tuple(sorted(modes, key=lambda zeta: (-abs(zeta), -zeta))), lags)

    @property
    def rank(self) -> int:
        """The dimension of the points' span: any n consecutive points form a Vandermonde matrix."""
        return len(self.lags.head(len(self.values)))

    @property
    def independent(self) -> bool:
        """Whether there are no more lags than modes, so that the points are linearly independent."""
        return self.lags.count <= len(self.values)

    @property
    def radius(self) -> Fraction:
        """rho, the largest modulus."""
        return abs(self.values[0]) if self.values else Fraction(0)

    @property
    def negative_dominates(self) -> bool:
        """Whether the largest modulus belongs to a negative eigenvalue only."""
        return bool(self.values) and self.values[0] < 0

    @property
    def anchor(self) -> int | None:
        """The index of the largest positive eigenvalue, if there is one."""
        return next((j for j, zeta in enumerate(self.values) if zeta > 0), None)

    def point(self, lag: int) -> Vector:
        """Return p_k."""
        return tuple(zeta**lag for zeta in self.values)

    def unit(self, index: int) -> Vector:
        return tuple(Fraction(j == index) for j in range(len(self.values)))

    def limit_directions(self) -> list[Vector]:
        """Return the limits of p_k / rho^k along even and odd k. A window has none."""
        radius = self.radius
        if self.lags.last is not None or not radius:
            return []
        odd = tuple(zeta / radius if abs(zeta) == radius else Fraction(0) for zeta in self.values)
        even = tuple(abs(entry) for entry in odd)
        return [even] if even == odd else [even, odd]


class Witness(NamedTuple):
    """Whether the closed cone holds no line."""

    pointed: bool
    weights: Vector = ()
    """For a line on a window, y >= 0 with sum y_k p_k = 0, from the first lag on."""


def separates(modes: RealModes, w: Vector) -> bool:
    """Return whether w . p > 0 is proved for every nonzero lag point and every limit direction."""
    for direction in modes.limit_directions():
        if sum(weight * x for weight, x in zip(w, direction, strict=True)) <= 0:
            return False
    weighted_modes = [(weight, zeta) for weight, zeta in zip(w, modes.values, strict=True) if weight != 0]
    if not weighted_modes:
        return False
    _, slowest_mode = weighted_modes[0]
    for lag in modes.lags.head(_SETTLING_LAGS):
        slowest, *others = [weight * zeta**lag for weight, zeta in weighted_modes]
        if slowest + sum(others) <= 0:
            return lag > 0 and modes.radius == 0  # With 0 as the only mode, later points are all zero.
        if slowest_mode > 0 and slowest > sum(map(abs, others)):
            return True  # The slowest term is positive and outweighs the rest, so it does at every later lag.
    return modes.lags.count <= _SETTLING_LAGS


def is_pointed(modes: RealModes) -> bool:
    """Apply the exact criterion for real eigenvalues, proved in docs/theory.md."""
    if not modes.negative_dominates or modes.independent:
        return True
    return modes.lags.last is not None and modes.anchor is not None


def exact_witness(modes: RealModes) -> Witness:
    """Return the witness from signs alone, for where the linear program cannot find one."""
    if is_pointed(modes) or modes.lags.last is None:
        return Witness(is_pointed(modes))
    # No mode is positive, so prod (x - zeta) has no negative coefficient, and it vanishes on every mode.
    x = sp.Dummy()
    product = sp.prod(sp.Poly([zeta.denominator, -zeta.numerator], x) for zeta in modes.values)
    return Witness(False, tuple(Fraction(int(y)) for y in reversed(product.all_coeffs())))


def exact_count(modes: RealModes) -> int:
    """Return H_min by the exact criterion, without rays: for the comparisons that the notes make."""
    return modes.rank if is_pointed(modes) else modes.rank + 1


def require_within_reach(modes: RealModes) -> None:
    """Raise `InputError` for a window whose numbers grow too long. Over all lags every job is cheap."""
    last, size = modes.lags.last, len(modes.values)
    if last is None or not size:
        return
    digits = max(math.log10(zeta.denominator) for zeta in modes.values)
    if digits * last > MAX_POINT_DIGITS or _share_of_work_limit(modes, last, digits) > 1:
        raise InputError(
            f"out of reach: {counted(size, 'eigenvalue')} of up to {math.ceil(digits)} digits to lag "
            f"{last:,} need exact numbers of about {math.ceil(digits * last):,} digits; reduce the max lag, "
            "the digits or the number of eigenvalues, or ask for all lags"
        )


def _share_of_work_limit(modes: RealModes, last: int, digits: float) -> float:
    """Return the estimated work over its limit, for eigenvalues with denominators of up to so many digits."""
    size = len(modes.values)
    if modes.rank == size and not modes.negative_dominates:
        return 0  # The rays for all lags serve.
    if is_pointed(modes) and not modes.independent:
        # The verifier steps through the window in integers, over a common denominator.
        common = math.log10(math.lcm(*(zeta.denominator for zeta in modes.values))) + 1
        return size * last**2 * (common * (1 + common / 4) + 4 * digits**2) / _MAX_STEPPING_WORK
    # The certificate lists the points, or weights that cancel them; a product of fractions is quadratic.
    lags = len(modes.lags.head(size + 1))
    return size * lags * (digits * lags + 1000) ** 2 / _MAX_LISTING_WORK
