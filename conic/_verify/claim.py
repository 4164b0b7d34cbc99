"""The lag points that a claim is about, built from its eigenvalues, processes or curve alone."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .exact import Json, Matrix, Row, Sparse, field, identity, integer, items, number, require, row, rows, sparse, times
from .process import process_recurrence

_MAX_LAG = 10_000
_MAX_EIGENVALUES = 256
_MAX_DIGITS = 50


class Eigenvalue(NamedTuple):
    """A complex number with rational parts."""

    real: Fraction
    imaginary: Fraction = Fraction(0)

    @property
    def squared_modulus(self) -> Fraction:
        return self.real**2 + self.imaginary**2

    def __str__(self) -> str:
        """Return text such as "3/10 - 2/5 j"."""
        if self.imaginary == 0:
            return str(self.real)
        sign = "-" if self.imaginary < 0 else "+"
        return f"{self.real} {sign} {abs(self.imaginary)} j"


@dataclass(frozen=True)
class Claim:
    """The statement that the lag points from `first_lag` to `max_lag` need exactly `h_min` rays."""

    subject: str
    """What the claim is about, in a few words."""
    stated: dict[str, Json]
    """The same in full: every part of the certificate that the points are built from, and nothing else."""
    first_lag: int
    max_lag: int | None
    h_min: int
    start: Row
    """The point at the first lag."""
    step: Sparse
    """C, which takes each point to the next."""
    eigenvalues: list[Eigenvalue]
    """The eigenvalues if the points are their powers, and otherwise empty."""

    @property
    def lag_count(self) -> float:
        """How many lags the claim covers, which is infinite if it has no last lag."""
        return math.inf if self.max_lag is None else self.max_lag - self.first_lag + 1

    def advance(self, vector: Row, lags: int = 1) -> Row:
        """Return the vector times C^lags."""
        for _ in range(lags):
            vector = times(vector, self.step, len(vector))
        return vector


class _Factor(NamedTuple):
    """The coordinates of one independent factor: its point at lag 0, and its block of C."""

    origin: Row
    step: Matrix


class _Subject(NamedTuple):
    """What a claim is about: in words, as stated, as factors, and as eigenvalues where those are at hand."""

    text: str
    stated: dict[str, Json]
    factors: list[_Factor]
    eigenvalues: list[Eigenvalue]


def read_claim(stated: Json) -> Claim:
    """Return the claim that a certificate states, or raise `CertificateError` if it is not valid."""
    first_lag = integer(stated, "first_lag", 0, 1)
    max_lag = None if field(stated, "max_lag") is None else integer(stated, "max_lag", first_lag, _MAX_LAG)
    subject = _read_subject(stated)
    h_min = integer(stated, "h_min", 0, math.inf)
    origin, step = _side_by_side(subject.factors)
    start = times(origin, step, len(origin)) if first_lag == 1 else origin
    return Claim(subject.text, subject.stated, first_lag, max_lag, h_min, start, step, subject.eigenvalues)


def _read_subject(stated: Json) -> _Subject:
    require(len({"zeta", "processes", "curve"} & set(stated)) == 1, "the claim needs one subject")
    if "zeta" in stated:
        return _read_eigenvalues(stated["zeta"])
    if "processes" in stated:
        return _read_processes(stated["processes"], field(stated, "target"))
    return _read_curve(stated["curve"])


def _read_eigenvalues(stated: Json) -> _Subject:
    """Return the subject whose points are the powers of the listed eigenvalues."""
    zeta = [Eigenvalue(*row(z, 2)) if isinstance(z, list) else Eigenvalue(number(z)) for z in items(stated)]
    require(len(zeta) <= _MAX_EIGENVALUES, f"zeta is past the limit of {_MAX_EIGENVALUES} eigenvalues")
    require(all(z.squared_modulus <= 1 for z in zeta), "an eigenvalue has a modulus above 1")
    is_short = all(part.denominator <= 10**_MAX_DIGITS for z in zeta for part in z)
    require(is_short, f"an eigenvalue is past the limit of {_MAX_DIGITS} digits")
    return _Subject(f"zeta = ({', '.join(map(str, zeta))})", {"zeta": stated}, [_powers(z) for z in zeta], zeta)


def _powers(z: Eigenvalue) -> _Factor:
    """Return the factor whose point at lag k is z^k: one coordinate, or its real and its imaginary part."""
    if z.imaginary == 0:
        return _Factor([1], [[z.real]])
    return _Factor([1, 0], [[z.real, z.imaginary], [-z.imaginary, z.real]])


def _read_processes(stated: Json, target: Json) -> _Subject:
    """Return the subject whose points are the lag updates of independent processes."""
    require(target in ("belief", "predictive"), "'target' is neither 'belief' nor 'predictive'")
    factors = [_companion(process_recurrence(process, target)) for process in items(stated)]
    listed = [process["matrices"] if isinstance(process, dict) else process for process in stated]
    sizes = ", ".join(f"{len(matrices[0])} states and {len(matrices)} tokens" for matrices in listed)
    text = f"the {target} updates of the listed processes ({sizes})"
    return _Subject(text, {"processes": stated, "target": target}, factors, _plain_eigenvalues(factors))


def _companion(recurrence: Row) -> _Factor:
    """Return the factor whose first r points are the unit vectors, and whose next point is `recurrence`."""
    if not recurrence:
        return _Factor([], [])
    origin, *later_points = identity(len(recurrence))
    return _Factor(origin, [*later_points, recurrence])


def _read_curve(stated: Json) -> _Subject:
    """Return the subject whose p_0 and C are listed."""
    origin = row(field(stated, "start"))
    size = len(origin)
    factors = [_Factor(origin, rows(field(stated, "step"), size, size))]
    curve = {"start": stated["start"], "step": stated["step"]}
    return _Subject(f"the listed curve of {size} coordinates", {"curve": curve}, factors, _plain_eigenvalues(factors))


def _plain_eigenvalues(factors: list[_Factor]) -> list[Eigenvalue]:
    """Return the eigenvalues if every coordinate is the power of one real number, and otherwise none."""
    factors = [factor for factor in factors if factor.origin]
    if all(factor.origin == [1] for factor in factors):
        return [Eigenvalue(factor.step[0][0]) for factor in factors]
    return []


def _side_by_side(factors: list[_Factor]) -> tuple[Row, Sparse]:
    """Return p_0 and the block-diagonal C of independent factors."""
    origin: Row = []
    step: Sparse = []
    for factor in factors:
        offset = len(origin)
        origin += factor.origin
        step += [[(offset + column, x) for column, x in entries] for entries in sparse(factor.step)]
    return origin, step
