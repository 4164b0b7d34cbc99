"""The lag updates of a hidden Markov model, or a generalised one, and the recurrence that they satisfy.

T^(x) is the matrix of token x, and T is their sum. It fixes the column tau, all ones for a hidden Markov model, and the
row pi. Seeing x changes the belief k lags later by G_k[x] = (pi T^(x) / (pi T^(x) tau) - pi) T^k. The lag point G_k
lists these rows for all tokens.
"""

from collections import deque
from fractions import Fraction
from typing import NamedTuple

from .exact import (
    Json,
    Matrix,
    Row,
    field,
    identity,
    is_non_negative,
    items,
    plus_multiple,
    require,
    row,
    rows,
    sparse,
    times,
    transposed,
)

_MAX_STATES = 64


def process_recurrence(stated: Json, target: str) -> Row:
    """Return the a_i in G_r = a_0 G_0 + ... + a_(r-1) G_(r-1), for the least r that has them.

    The target "belief" sees all of an update. "predictive" sees only its effect on the probabilities of future words.
    """
    keys = stated if isinstance(stated, dict) else {"matrices": stated}
    require(set(keys) <= {"matrices", "stationary", "normaliser"}, "a process has an unknown key")
    matrices = _read_matrices(field(keys, "matrices"))
    size = len(matrices[0])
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


def _read_matrices(stated: Json) -> list[Matrix]:
    """Return the square matrix T^(x) of each token."""
    size = len(items(stated[0])) if items(stated) else 0
    require(1 <= size <= _MAX_STATES, f"a process has no tokens, or not 1 to {_MAX_STATES} states")
    return [rows(matrix, size, size) for matrix in stated]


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


class _Reduced(NamedTuple):
    """A row of the echelon form."""

    vector: Row
    pivot: int
    """The first column in which `vector` is not 0. Every later row is 0 there."""
    terms: Row
    """The coefficients that make `vector` from the vectors added up to then."""


class _Span:
    """Gaussian elimination, one vector at a time."""

    def __init__(self) -> None:
        self._count = 0
        self._echelon: list[_Reduced] = []

    def add(self, vector: Row) -> Row | None:
        """Add a vector. Return its coefficients in the vectors before it, or None if it is independent of them."""
        terms: Row = [0] * self._count + [1]
        self._count += 1
        for earlier in self._echelon:
            factor = Fraction(vector[earlier.pivot]) / earlier.vector[earlier.pivot]
            if factor:
                vector = plus_multiple(vector, -factor, earlier.vector)
                known = len(earlier.terms)
                terms[:known] = plus_multiple(terms[:known], -factor, earlier.terms)
        if not any(vector):
            return [-x for x in terms[:-1]]
        pivot = next(column for column, x in enumerate(vector) if x)
        self._echelon.append(_Reduced(vector, pivot, terms))
        return None
