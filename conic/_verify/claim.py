"""The lag points that a claim is about, built from its eigenvalues, processes or curve alone.

For a process, T^(x) is the matrix of token x, and T is their sum. It fixes the column tau, all ones for a hidden Markov
model, and the row pi. Seeing x changes the belief k lags later by G_k[x] = (pi T^(x) / (pi T^(x) tau) - pi) T^k. The
lag point G_k lists these rows for all tokens.
"""

import math
from collections import deque
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .exact import (
    Json,
    Matrix,
    Row,
    Sparse,
    field,
    identity,
    integer,
    is_non_negative,
    items,
    number,
    plus_multiple,
    require,
    row,
    rows,
    sparse,
    times,
    transposed,
)

_MAX_LAG = 10_000
_MAX_EIGENVALUES = 256
_MAX_DIGITS = 50
_MAX_STATES = 64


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
    require(len({"zeta", "processes", "curve"} & set(stated)) == 1, "the claim needs one subject")
    if "zeta" in stated:
        subject = _read_eigenvalues(stated["zeta"])
    elif "processes" in stated:
        subject = _read_processes(stated["processes"], field(stated, "target"))
    else:
        subject = _read_curve(stated["curve"])
    h_min = integer(stated, "h_min", 0, math.inf)
    origin, step = _side_by_side(subject.factors)
    start = times(origin, step, len(origin)) if first_lag == 1 else origin
    return Claim(subject.text, subject.stated, first_lag, max_lag, h_min, start, step, subject.eigenvalues)


def _read_eigenvalues(stated: Json) -> _Subject:
    """Return the subject whose points are the powers of the listed eigenvalues."""
    zeta = [Eigenvalue(*row(z, 2)) if isinstance(z, list) else Eigenvalue(number(z)) for z in items(stated)]
    require(len(zeta) <= _MAX_EIGENVALUES, f"zeta is past the limit of {_MAX_EIGENVALUES} eigenvalues")
    require(all(z.squared_modulus <= 1 for z in zeta), "an eigenvalue has a modulus above 1")
    is_short = all(part.denominator <= 10**_MAX_DIGITS for z in zeta for part in z)
    require(is_short, f"an eigenvalue is past the limit of {_MAX_DIGITS} digits")
    # The point at lag k is (a + bj)^k: its real and its imaginary part, or one coordinate.
    factors = [_Factor([1, 0], [[a, b], [-b, a]]) if b else _Factor([1], [[a]]) for a, b in zeta]
    return _Subject(f"zeta = ({', '.join(map(str, zeta))})", {"zeta": stated}, factors, zeta)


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
    text = f"the listed curve of {size} coordinate{'' if size == 1 else 's'}"
    curve = {"start": stated["start"], "step": stated["step"]}
    return _Subject(text, {"curve": curve}, factors, _plain_eigenvalues(factors))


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


def process_recurrence(stated: Json, target: str) -> Row:
    """Return the a_i in G_r = a_0 G_0 + ... + a_(r-1) G_(r-1), for the least r that has them.

    The target "belief" sees all of an update. "predictive" sees only its effect on the probabilities of future words.
    """
    keys = stated if isinstance(stated, dict) else {"matrices": stated}
    require(set(keys) <= {"matrices", "stationary", "normaliser"}, "a process has an unknown key")
    listed = items(field(keys, "matrices"))
    size = len(items(listed[0])) if listed else 0
    require(1 <= size <= _MAX_STATES, f"a process has no tokens, or not 1 to {_MAX_STATES} states")
    matrices = [rows(matrix, size, size) for matrix in listed]
    transition = [[sum(matrix[i][j] for matrix in matrices) for j in range(size)] for i in range(size)]
    normaliser = _read_normaliser(keys, matrices, transition)
    updates = _first_updates(matrices, _read_stationary(keys, transition, normaliser), normaliser)
    probes = _word_probes(matrices, normaliser) if target == "predictive" else identity(size)

    step, probe_columns = sparse(transition), sparse(transposed(probes))
    span = _Span()
    while True:
        point = [x for update in updates for x in times(update, probe_columns, len(probes))]
        recurrence = span.add(point)
        if recurrence is not None:
            return recurrence
        updates = [times(update, step, size) for update in updates]


def _read_normaliser(keys: Json, matrices: list[Matrix], transition: Matrix) -> Row:
    """Return the tau with T tau = tau. Where none is stated, the entries are probabilities and it is all ones."""
    if "normaliser" in keys:
        normaliser = row(keys["normaliser"], len(transition))
        require([_dot(vector, normaliser) for vector in transition] == normaliser, "T does not fix the normaliser")
        return normaliser
    require(all(is_non_negative(vector) for matrix in matrices for vector in matrix), "a probability is negative")
    require(all(sum(vector) == 1 for vector in transition), "the probabilities out of a state do not sum to 1")
    return [1] * len(transition)


def _read_stationary(keys: Json, transition: Matrix, normaliser: Row) -> Row:
    """Return the pi with pi T = pi and pi tau = 1. A hidden Markov model that has only one need not state it."""
    if set(keys) == {"matrices"}:
        return _stationary_distribution(transition)
    size = len(transition)
    stationary = row(field(keys, "stationary"), size)
    require(times(stationary, sparse(transition), size) == stationary, "T does not fix the stationary row")
    require(_dot(stationary, normaliser) == 1, "the stationary row is not normalised")
    require("normaliser" in keys or is_non_negative(stationary), "a stationary probability is below 0")
    return stationary


def _dot(vector: Row, other: Row) -> Fraction:
    return sum((x * y for x, y in zip(vector, other, strict=True) if x), Fraction(0))


def _stationary_distribution(transition: Matrix) -> Row:
    """Return the pi with pi (T - I) = 0. It is the one linear relation among the rows of T - I, scaled to sum to 1."""
    size = len(transition)
    span = _Span()
    relations = []
    for vector, unit in zip(transition, identity(size), strict=True):
        coefficients = span.add(plus_multiple(vector, -1, unit))
        if coefficients is not None:
            relations.append([*coefficients, -1])
    require(len(relations) == 1, "the stationary distribution is not unique")
    (relation,) = relations
    total = sum(relation)
    return [Fraction(x) / total for x in relation] + [0] * (size - len(relation))


def _first_updates(matrices: list[Matrix], stationary: Row, normaliser: Row) -> Matrix:
    """Return G_0[x], the belief after x less the stationary one, for each token x that can occur."""
    updates = []
    for matrix in matrices:
        joint = times(stationary, sparse(matrix), len(stationary))
        probability = _dot(joint, normaliser)
        if probability:
            belief = [Fraction(x) / probability for x in joint]
            updates.append(plus_multiple(belief, -1, stationary))
    return updates


def _word_probes(matrices: list[Matrix], normaliser: Row) -> Matrix:
    """Return a basis of the columns T^(w) tau, which give the probability of a word w from each state."""
    size = len(matrices[0])
    prepend_token = [sparse(transposed(matrix)) for matrix in matrices]
    span = _Span()
    probes: Matrix = []
    waiting = deque([normaliser])  # That of the empty word.
    while waiting and len(probes) < size:
        probe = waiting.popleft()
        if span.add(probe) is None:
            probes.append(probe)
            waiting.extend(times(probe, matrix, size) for matrix in prepend_token)
    return probes


class _Span:
    """Gaussian elimination, one vector at a time."""

    def __init__(self) -> None:
        self._count = 0
        self._echelon: list[tuple[Row, int, Row]] = []
        """Each row, its pivot column, in which later rows are 0, and its terms in the vectors added up to then."""

    def add(self, vector: Row) -> Row | None:
        """Add a vector. Return its coefficients in the vectors before it, or None if it is independent of them."""
        terms: Row = [0] * self._count + [1]
        self._count += 1
        for earlier, pivot, earlier_terms in self._echelon:
            if factor := Fraction(vector[pivot]) / earlier[pivot]:
                vector = plus_multiple(vector, -factor, earlier)
                known = len(earlier_terms)
                terms[:known] = plus_multiple(terms[:known], -factor, earlier_terms)
        if not any(vector):
            return [-x for x in terms[:-1]]
        pivot = next(column for column, x in enumerate(vector) if x)
        self._echelon.append((vector, pivot, terms))
        return None
