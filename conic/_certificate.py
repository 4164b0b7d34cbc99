"""Certificates as JSON documents: writing them, and reading them for the verifier."""

import json
import os
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from conic._problem import Problem, Vector
from conic._rays import Heads
from conic._verify import FORMAT, FORMAT_VERSION, CertificateError, Verification, check
from conic._witness import Line, Witness
from spectral import InputError
from spectral._files import user_path
from spectral._numbers import exact_text


def verify(certificate: Mapping[str, Any] | str | os.PathLike[str]) -> Verification:
    """Check a certificate, or the file that holds one, in exact arithmetic.

    The result is true only if both bounds hold. What is not a certificate at all raises `spectral.InputError`.

    >>> import conic
    >>> certificate = conic.solve([0.3, -0.5]).certificate()
    >>> certificate["claim"]["h_min"] = 2
    >>> result = verify(certificate)
    >>> bool(result), result.lower, result.failures
    (False, True, ('upper bound: it uses 3 rays',))
    """
    name = "the document" if isinstance(certificate, Mapping) else repr(str(certificate))
    try:
        return check(dict(certificate) if isinstance(certificate, Mapping) else _load(user_path(certificate)))
    except CertificateError as error:
        raise InputError(f"cannot verify {name}: {error}") from None


def build_certificate(eigenvalues: Vector, problem: Problem, witness: Witness, heads: Heads) -> dict[str, Any]:
    """The document of docs/certificates.md. The rays of `heads` have a column for each of `eigenvalues`."""
    lower: dict[str, Any] = {"rank": problem.rank, "modulus": _modulus(problem)}
    if isinstance(witness, Line) and problem.lags.last is None:
        lower["line"] = {"kind": "dominant negative", "zeta": exact_text(problem.modes[0])}
    elif isinstance(witness, Line):
        lower["line"] = {"kind": "cancelling weights", "weights": [exact_text(y) for y in witness.weights]}
    upper = {"rays": exact_rows(heads.rays), "attention": exact_rows(heads.attention)}
    if heads.transfer is not None:
        upper["transfer"] = exact_rows(heads.transfer)
    claim = {
        "zeta": [exact_text(zeta) for zeta in eigenvalues],
        "first_lag": problem.lags.first,
        "max_lag": problem.lags.last,
        "h_min": problem.rank + isinstance(witness, Line),
    }
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "claim": claim,
        "lower": lower,
        "upper": upper,
    }


def exact_rows(matrix: DomainMatrix) -> list[list[str]]:
    return [[exact_text(x) if x else "0" for x in row] for row in matrix.to_list()]


def _modulus(problem: Problem) -> int:
    """A prime under which the Vandermonde minor stays nonzero: the modes stay defined, distinct and not 0."""
    values = {*problem.modes, Fraction(0)}
    prime = 2**30
    while True:
        prime = int(sp.prevprime(prime))
        residues = {z.numerator * pow(z.denominator, -1, prime) % prime for z in values if z.denominator % prime}
        if len(residues) == len(values):
            return prime


def _load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_unique_keys)
    except OSError as error:
        raise CertificateError(error.strerror) from None
    except (ValueError, RecursionError) as error:
        raise CertificateError(f"it is not valid JSON ({error})") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A repeated key could show a reader one claim and the verifier another."""
    document = dict(pairs)
    if len(document) < len(pairs):
        raise ValueError("a key appears twice")
    return document
