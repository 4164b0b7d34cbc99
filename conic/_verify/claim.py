"""The lag points that a claim is about, built from its eigenvalues or processes alone."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from .exact import Row, Sparse, field, integer, items, number, require, row, rows, sparse, times, transposed

Block = tuple[Row, list[Row]]  # One factor's p_0 and C.


@dataclass(frozen=True)
class Claim:
    subject: str
    first: int
    last: int | None
    h_min: int
    start: Row  # The point at the first lag.
    step: Sparse  # C
    zeta: list[Row] | None  # The real and imaginary part of each eigenvalue, where those are at hand.

    @property
    def lags(self) -> float:
        return math.inf if self.last is None else self.last - self.first + 1

    def next(self, point: Row) -> Row:
        return times(point, self.step, len(point))


def read_claim(stated: Any) -> Claim:
    first = integer(stated, "first_lag", 0, 1)
    last = None if field(stated, "max_lag") is None else integer(stated, "max_lag", first, 10_000)
    require(len({"zeta", "processes", "curve"} & set(stated)) == 1, "the claim needs one subject")
    zeta: list[Row] | None = None
    if "zeta" in stated:
        zeta = [row(z, 2) if isinstance(z, list) else [number(z), 0] for z in items(stated["zeta"])]
        require(len(zeta) <= 256, "zeta is past the limit of 256 eigenvalues")
        require(all(a * a + b * b <= 1 for a, b in zeta), "an eigenvalue has a modulus above 1")
        require(all(x.denominator <= 10**50 for z in zeta for x in z), "an eigenvalue is past the limit of 50 digits")
        # A complex eigenvalue has two coordinates: the real and the imaginary part of its powers.
        blocks: list[Block] = [([1, 0], [[a, b], [-b, a]]) if b else ([1], [[a]]) for a, b in zeta]
        subject = "zeta = ({})".format(", ".join(f"{a} {'+-'[b < 0]} {abs(b)} j" if b else str(a) for a, b in zeta))
    elif "processes" in stated:
        target = field(stated, "target")
        require(target in ("belief", "predictive"), "the target is unknown")
        blocks = [_process_block(matrices, target) for matrices in items(stated["processes"])]
        sizes = ", ".join(f"{len(m[0])} states and {len(m)} tokens" for m in stated["processes"])
        subject = f"the {target} updates of the listed processes ({sizes})"
    else:
        origin = row(field(stated["curve"], "start"))
        blocks = [(origin, rows(field(stated["curve"], "step"), len(origin), len(origin)))]
        subject = f"the listed curve of {len(origin)} coordinates"

    if all(origin in ([], [1]) for origin, _ in blocks):
        zeta = [[matrix[0][0], 0] for origin, matrix in blocks if origin]
    start: Row = []
    step: Sparse = []
    for origin, matrix in blocks:  # Independent factors lie side by side.
        step += [[(len(start) + j, x) for j, x in entries] for entries in sparse(matrix)]
        start += origin
    start = times(start, step, len(start)) if first else start
    return Claim(subject, first, last, integer(stated, "h_min", 0, math.inf), start, step, zeta)


def _process_block(stated: Any, target: str) -> Block:
    """G_k[x] = (pi T^(x) / (pi T^(x) 1) - pi) T^k, in the basis of the first G_k that are independent."""
    require(
        len(items(stated)) > 0 and 0 < len(items(stated[0])) <= 64, "a process has no tokens, or not 1 to 64 states"
    )
    size = len(stated[0])
    matrices = [rows(matrix, size, size) for matrix in stated]
    total = [[sum(matrix[i][j] for matrix in matrices) for j in range(size)] for i in range(size)]
    require(all(x >= 0 for matrix in matrices for vector in matrix for x in vector), "a probability is negative")
    require(all(sum(vector) == 1 for vector in total), "the probabilities out of a state do not sum to 1")

    span, relations = _Span(), []
    for i in range(size):  # pi (T - I) = 0
        if (relation := span.add([x - (i == j) for j, x in enumerate(total[i])])) is not None:
            relations.append([*(-x for x in relation), 1, *[0] * (size - 1 - i)])
    require(len(relations) == 1, "the stationary distribution is not unique")
    pi = [Fraction(x) / sum(relations[0]) for x in relations[0]]
    joint = [times(pi, sparse(matrix), size) for matrix in matrices]
    update = [[x / sum(vector) - p for x, p in zip(vector, pi, strict=True)] for vector in joint if any(vector)]

    # The target "predictive" sees an update only through the probabilities of future words, T^w 1.
    probes: list[Row] = [[int(i == j) for j in range(size)] for i in range(size)]
    if target == "predictive":
        probes, span, waiting = [], _Span(), [[1] * size]
        while waiting and len(probes) < size:
            if span.add(probe := waiting.pop(0)) is None:
                probes.append(probe)
                waiting += [times(probe, sparse(transposed(matrix)), size) for matrix in matrices]

    span, seen, transition = _Span(), sparse(transposed(probes)), sparse(total)
    while (relation := span.add([x for g in update for x in times(g, seen, len(probes))])) is None:
        update = [times(g, transition, size) for g in update]
    units = [[int(i == j) for j in range(len(relation))] for i in range(len(relation))]
    return (units[0], [*units[1:], relation]) if relation else ([], [])


class _Span:
    """Gaussian elimination, one vector at a time."""

    def __init__(self) -> None:
        self._count = 0
        self._reduced: list[tuple[int, Row, Row]] = []  # A pivot, a vector, and that vector in terms of those added.

    def add(self, vector: Row) -> Row | None:
        """None if the vector is independent of those before it, and else its coefficients in them."""
        self._count += 1
        terms: Row = [0] * (self._count - 1) + [1]
        for pivot, other, other_terms in self._reduced:
            if factor := Fraction(vector[pivot]) / other[pivot]:
                vector = [x - factor * y for x, y in zip(vector, other, strict=True)]
                terms[: len(other_terms)] = [x - factor * y for x, y in zip(terms, other_terms, strict=False)]
        if not any(vector):
            return [-x for x in terms[:-1]]
        self._reduced.append((next(j for j, x in enumerate(vector) if x), vector, terms))
        return None
