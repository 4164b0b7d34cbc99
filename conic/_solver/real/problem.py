"""The covering problem for real eigenvalues, reduced to one coordinate for each distinct mode."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from conic._problem.heads import Vector
from conic._problem.lags import Lags


@dataclass(frozen=True)
class RealProblem:
    """Cover the points p_k = (zeta_1^k, ..., zeta_n^k) on `lags`."""

    modes: Vector
    """The distinct eigenvalues that are not 0 on every lag, by falling modulus; of a pair, the positive first."""
    lags: Lags

    @classmethod
    def of(cls, eigenvalues: Iterable[Fraction], lags: Lags) -> Self:
        """Return the problem for these eigenvalues, in any order and with any repeats."""
        modes = {zeta for zeta in eigenvalues if zeta != 0 or lags.first == 0}
        return cls(tuple(sorted(modes, key=lambda zeta: (-abs(zeta), -zeta))), lags)

    @property
    def rank(self) -> int:
        """The dimension of the points' span: any n consecutive points form a Vandermonde matrix."""
        return len(self.lags.head(len(self.modes)))

    @property
    def independent(self) -> bool:
        """Whether there are no more lags than modes, so that the points are linearly independent."""
        return self.lags.count <= len(self.modes)

    @property
    def radius(self) -> Fraction:
        """rho, the largest modulus."""
        return abs(self.modes[0]) if self.modes else Fraction(0)

    @property
    def negative_dominates(self) -> bool:
        """Whether the largest modulus belongs to a negative eigenvalue only."""
        return bool(self.modes) and self.modes[0] < 0

    @property
    def anchor(self) -> int | None:
        """The index of the largest positive eigenvalue, if there is one."""
        return next((j for j, zeta in enumerate(self.modes) if zeta > 0), None)

    def point(self, lag: int) -> Vector:
        """Return p_k."""
        return tuple(zeta**lag for zeta in self.modes)

    def unit(self, index: int) -> Vector:
        """Return the unit vector of one mode."""
        return tuple(Fraction(j == index) for j in range(len(self.modes)))

    def limit_directions(self) -> list[Vector]:
        """Return the limits of p_k / rho^k along even and odd k. A window has none."""
        radius = self.radius
        if self.lags.last is not None or not radius:
            return []
        odd = tuple(zeta / radius if abs(zeta) == radius else Fraction(0) for zeta in self.modes)
        even = tuple(abs(entry) for entry in odd)
        return [even] if even == odd else [even, odd]

    def per_mode_count(self) -> int | None:
        """Return H_min(modes) of Table 1: for each magnitude, 2 if a negative eigenvalue has it and else 1."""
        if self.lags != Lags(0, None) or 0 in self.modes:
            return None
        return sum(2 if -magnitude in self.modes else 1 for magnitude in set(map(abs, self.modes)))
