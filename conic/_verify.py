"""Checks a certificate in exact arithmetic. It uses the standard library and nothing of the solver.

The claim: the least number of rays whose cone holds every point p_k = (zeta_1^k, ..., zeta_N^k), for
first_lag <= k <= max_lag (null: no end), is h_min. Vectors are rows, and p_(k+1) = p_k C with C = diag(zeta).
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

FORMAT = "conic-heads certificate"
FORMAT_VERSION = 1

Row = list[Any]
Sparse = list[list[tuple[int, Any]]]  # For each row, its nonzero entries with their columns.


class CertificateError(ValueError):
    """A certificate, or one of its bounds, is malformed or proves nothing."""


@dataclass(frozen=True)
class Verification:
    """Which bounds on `h_min` a certificate proves. It is true only if both hold."""

    zeta: tuple[Fraction, ...]
    first_lag: int
    max_lag: int | None
    h_min: int
    lower: bool
    upper: bool
    failures: tuple[str, ...]
    """Why each bound that does not hold fails."""

    def __bool__(self) -> bool:
        return self.lower and self.upper


@dataclass(frozen=True)
class _Claim:
    zeta: Row
    start: Row  # The point at the first lag.
    step: Sparse  # C
    lags: float  # How many there are; infinite for all lags.
    h_min: int


def check(certificate: Any) -> Verification:
    """Check both bounds. Raises `CertificateError` if the document does not even state a claim."""
    _require(isinstance(certificate, dict) and certificate.get("format") == FORMAT, "it is not a certificate")
    version = _integer(certificate, "format_version", 1, math.inf)
    _require(version == FORMAT_VERSION, f"format version {version} needs a newer conic-heads")
    stated = _field(certificate, "claim")
    zeta = _row(_field(stated, "zeta"), None)
    _require(len(zeta) <= 256, "zeta is past the limit of 256 eigenvalues")
    _require(all(abs(z) <= 1 for z in zeta), "an eigenvalue has a modulus above 1")
    _require(all(z.denominator <= 10**50 for z in zeta), "an eigenvalue is past the limit of 50 digits")
    first = _integer(stated, "first_lag", 0, 1)
    last = None if _field(stated, "max_lag") is None else _integer(stated, "max_lag", first, 10_000)
    claim = _Claim(
        zeta=zeta,
        start=[z**first for z in zeta],
        step=[[(j, z)] for j, z in enumerate(zeta)],
        lags=math.inf if last is None else last - first + 1,
        h_min=_integer(stated, "h_min", 0, math.inf),
    )
    lower = _failure(_check_lower, claim, certificate, "lower")
    upper = _failure(_check_upper, claim, certificate, "upper")
    failures = tuple(failure for failure in (lower, upper) if failure)
    return Verification(tuple(zeta), first, last, claim.h_min, not lower, not upper, failures)


def _check_upper(claim: _Claim, proof: Any) -> None:
    """Rays B and attention A_k >= 0 with A_k B = p_k at every lag show that h_min rays are enough."""
    width = len(claim.zeta)
    rays = _rows(_field(proof, "rays"), width)
    heads, sparse_rays = len(rays), _sparse(rays)
    _require(heads <= claim.h_min, f"it uses {heads} rays")

    # The first m lags are listed.
    attention = _rows(_field(proof, "attention"), heads)
    _require(len(attention) > 0, "it lists no attention")
    point = claim.start
    for weights in attention:
        _require(min(weights, default=0) >= 0, "an attention weight is negative")
        _require(_times(weights, sparse_rays, width) == point, "the attention does not rebuild a lag point")
        point = _times(point, claim.step, width)
    period = len(attention)
    if period >= claim.lags:
        return

    # If B C^m = M B, then A_(k+m) = A_k M rebuilds every later point.
    transfer = _rows(_field(proof, "transfer"), heads)
    _require(len(transfer) == heads, "the transfer matrix is not square")
    for ray, weights in zip(rays, transfer, strict=True):
        for _ in range(period):
            ray = _times(ray, claim.step, width)
        _require(_times(weights, sparse_rays, width) == ray, "B C^m is not M B")

    # That attention is never negative if M >= 0. Otherwise follow it through the window, one lag at a time.
    if all(x >= 0 for row in transfer for x in row):
        return
    _require(claim.lags < math.inf, "the transfer matrix has a negative entry")
    scaled_transfer, recent = _sparse(_integers(transfer)), _integers(attention)
    for index in range(period, int(claim.lags)):
        recent[index % period] = _times(recent[index % period], scaled_transfer, heads)
        _require(min(recent[index % period]) >= 0, "the attention turns negative inside the window")


def _check_lower(claim: _Claim, proof: Any) -> None:
    """r independent points need r rays. Exactly r rays are then independent, so their cone holds no line."""
    rank = _integer(proof, "rank", 0, min(claim.lags, len(claim.zeta)))
    _check_independent(claim, rank, _integer(proof, "modulus", 2, 2**64))
    if rank >= claim.h_min:
        return
    _require(rank + 1 == claim.h_min, f"a rank of {rank} cannot prove {claim.h_min}")
    line = _field(proof, "line")
    if _field(line, "kind") == "dominant negative":
        # p_k / |zeta|^k tends to v on even lags and to -v on odd ones, and a cone of finitely many rays is closed.
        zeta = _number(_field(line, "zeta"))
        _require(claim.lags == math.inf, "a dominant eigenvalue proves nothing on a window")
        _require(zeta < 0 and zeta in claim.zeta, "the dominant eigenvalue is not a negative one of the claim")
        _require(all(z == zeta or abs(z) < -zeta for z in claim.zeta), "the eigenvalue is not dominant")
    else:
        _require(line["kind"] == "cancelling weights", "the line is of an unknown kind")
        _check_cancellation(claim, _row(_field(line, "weights"), None))


def _check_cancellation(claim: _Claim, weights: Row) -> None:
    """If y >= 0 and sum y_k p_k = 0, the cone holds -p_k as well as p_k, for any k with y_k > 0."""
    _require(len(weights) <= claim.lags, "the weights reach past the last lag")
    _require(min(weights, default=0) >= 0, "a cancelling weight is negative")
    point, total, nontrivial = claim.start, [0] * len(claim.zeta), False
    for weight in weights:
        total = [t + weight * x for t, x in zip(total, point, strict=True)]
        nontrivial = nontrivial or (weight > 0 and any(point))
        point = _times(point, claim.step, len(point))
    _require(nontrivial and not any(total), "the weights do not cancel nonzero points")


def _check_independent(claim: _Claim, rank: int, modulus: int) -> None:
    """Eliminate on the first `rank` points modulo an integer. Invertible pivots give a minor that is not 0."""
    _require(all(math.gcd(z.denominator, modulus) == 1 for z in claim.zeta), "the modulus divides by zero")

    def residue(x: Fraction) -> int:
        return x.numerator * pow(x.denominator, -1, modulus) % modulus

    step = [[(j, residue(x)) for j, x in row] for row in claim.step]
    rows = [[residue(x) for x in claim.start]]
    while len(rows) < rank:
        rows.append([x % modulus for x in _times(rows[-1], step, len(step))])
    for _ in range(rank):
        pivot_row = rows.pop()
        column = next((j for j, x in enumerate(pivot_row) if math.gcd(x, modulus) == 1), -1)
        _require(column >= 0, f"the first {rank} points are not shown to be independent")
        inverse = pow(pivot_row[column], -1, modulus)
        for row in rows:
            factor = row[column] * inverse % modulus
            row[:] = [(x - factor * y) % modulus for x, y in zip(row, pivot_row, strict=True)]


def _times(row: Row, matrix: Sparse, width: int) -> Row:
    product = [0] * width
    for x, entries in zip(row, matrix, strict=True):
        for j, y in entries if x else ():
            product[j] += x * y
    return product


def _sparse(rows: list[Row]) -> Sparse:
    return [[(j, x) for j, x in enumerate(row) if x] for row in rows]


def _integers(rows: list[Row]) -> list[Row]:
    """The rows times one positive number that clears their denominators. No sign changes."""
    common = math.lcm(*{x.denominator for row in rows for x in row})
    return [[x and x.numerator * (common // x.denominator) for x in row] for row in rows]


def _failure(check_bound: Callable[[_Claim, Any], None], claim: _Claim, document: Any, name: str) -> str:
    try:
        check_bound(claim, _field(document, name))
    except CertificateError as error:
        return f"{name} bound: {error}"
    return ""


def _require(condition: object, failure: str) -> None:
    if not condition:
        raise CertificateError(failure)


def _field(document: Any, key: str) -> Any:
    _require(isinstance(document, dict) and key in document, f"'{key}' is missing")
    return document[key]


def _integer(document: Any, key: str, low: int, high: float) -> int:
    value = _field(document, key)
    _require(type(value) is int and low <= value <= high, f"'{key}' is not an integer from {low} to {high}")
    return int(value)


def _rows(value: Any, width: int) -> list[Row]:
    _require(isinstance(value, list), "a matrix is not a list of rows")
    return [_row(row, width) for row in value]


def _row(value: Any, width: int | None) -> Row:
    _require(isinstance(value, list) and width in (None, len(value)), "a row is not a list of the right length")
    return [0 if text == "0" else _number(text) for text in value]


def _number(text: Any) -> Fraction:
    exact = isinstance(text, str) and re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", text)
    _require(exact, 'a number is not an exact string such as "-5/7"')
    return Fraction(*(int(Decimal(part)) for part in text.split("/")))  # int() alone stops at 4,300 digits.
