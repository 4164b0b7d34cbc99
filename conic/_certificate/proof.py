"""The certificate of a solution: built, and then confirmed by the verifier."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from conic._certificate.checking import verify
from conic._problem.heads import Heads, NoProofError
from conic._problem.question import Question
from conic._solver.count import Count
from conic._verify import FORMAT, FORMAT_VERSION, Verification
from spectral._numbers import exact_rows


@dataclass(frozen=True)
class Proof:
    heads: Heads | None
    certificate: dict[str, Any]
    verification: Verification
    missing: dict[str, str]
    """For each bound that has no certificate, why."""


def prove(question: Question, solution: Count) -> Proof:
    """The document of docs/certificates.md. A bound that is written down always verifies."""
    lags, heads, missing = solution.lags, None, {}
    claim = question.claim() | {"first_lag": lags.first, "max_lag": lags.last, "h_min": solution.h_min}
    lower: dict[str, Any] = {"rank": solution.rank, "modulus": _modulus(question, solution)}
    certificate = {"format": FORMAT, "format_version": FORMAT_VERSION, "claim": claim, "lower": lower}
    try:
        lower |= {} if solution.pointed else {"line": solution.line()}
    except NoProofError as error:
        missing["lower"] = str(error)
    try:
        heads = solution.heads()
        certificate["upper"] = _upper(heads)
    except NoProofError as error:
        missing["upper"] = str(error)
    verification = verify(certificate)
    if len(verification.failures) > len(missing):
        raise RuntimeError(f"a bug in conic-heads: its own proof failed ({'; '.join(verification.failures)})")
    return Proof(heads, certificate, verification, missing)


def _upper(heads: Heads) -> dict[str, Any]:
    upper: dict[str, Any] = {"rays": exact_rows(heads.rays), "attention": exact_rows(heads.attention)}
    if heads.transfer is not None:
        upper["transfer"] = exact_rows(heads.transfer)
    return upper | ({"ellipsoids": heads.ellipsoids} if heads.ellipsoids else {})


def _modulus(question: Question, solution: Count) -> int:
    """A prime under which the first points stay defined and independent. All but finitely many are."""
    curve, prime = question.curve, 2**30
    entries = [matrix.todok() for matrix in (curve.start, curve.step)]
    while True:
        prime = int(sp.prevprime(prime))
        if any(x.q % prime == 0 for matrix in entries for x in matrix.values()):
            continue
        start, step = ({ij: x.p * pow(x.q, -1, prime) % prime for ij, x in matrix.items()} for matrix in entries)
        if _rank_modulo(prime, start, step, curve.start.cols, solution) == solution.rank:
            return prime


def _rank_modulo(prime: int, start: dict, step: dict, width: int, solution: Count) -> int:
    points = np.zeros((solution.lags.first + solution.rank + 1, width), dtype=np.int64)
    points[0, [j for _, j in start]] = list(start.values())
    sources, targets = np.array(list(step), dtype=int).reshape(-1, 2).T
    values = np.array(list(step.values()), dtype=np.int64)
    for before, after in itertools.pairwise(points):
        np.add.at(after, targets, before[sources] * values % prime)
        after %= prime
    points = points[solution.lags.first : -1]
    for rank, row in enumerate(points):
        if not row.any():
            return rank
        pivot, later = row.argmax(), points[rank + 1 :]
        later[:] = (later * row[pivot] - later[:, pivot, None] * row) % prime
    return len(points)
