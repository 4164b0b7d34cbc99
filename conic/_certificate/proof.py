"""The certificate of a count: built, and then confirmed by the verifier."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from conic._certificate.checking import verify
from conic._certificate.modulus import find_modulus
from conic._problem.conditioning import condition_number
from conic._problem.heads import Heads, NoProofError
from conic._problem.question import Question
from conic._solver.count import Count
from conic._verify import FORMAT, Verification, format_version
from spectral import InputError
from spectral._numbers import exact_rows
from spectral._support import progress

MAX_CERTIFIED_RANK = 16
"""For processes. Their exact numbers grow with the square of the rank, and the work with its fifth power."""


@dataclass(frozen=True)
class Proof:
    """A certificate, with the heads that it holds and what the verifier made of it."""

    heads: Heads | None
    """None if the upper bound has no certificate."""
    certificate: dict[str, Any]
    verification: Verification
    missing: dict[str, str]
    """For each bound that has no certificate, why."""

    def require_heads(self) -> Heads:
        """Return the heads, or raise `InputError` with the reason why there are none."""
        if self.heads is None:
            raise InputError(f"there are no rays for this count: {self.missing['upper']}")
        return self.heads

    @cached_property
    def condition_number(self) -> sp.Float | None:
        """That of the rays, computed once."""
        return condition_number(self.require_heads().rays)


def proof_size(question: Question, solution: Count) -> int:
    """Return the number of modes that sets the cost of a proof: the rank, or a factor's width if that is larger."""
    return max(solution.rank, *(part.start.cols for part in question.parts))


def prove(question: Question, solution: Count) -> Proof:
    """Build the document of docs/certificates.md. A bound that is written down always verifies.

    Raises:
        InputError: The exact numbers would be out of reach.
    """
    size = proof_size(question, solution)
    if not question.has_explicit_eigenvalues and size > MAX_CERTIFIED_RANK:
        raise InputError(f"rays and certificates for processes are limited to {MAX_CERTIFIED_RANK} modes, not {size}")

    lags = solution.lags
    claim = question.claim() | {"first_lag": lags.first, "max_lag": lags.last, "h_min": solution.h_min}
    lower: dict[str, Any] = {"rank": solution.rank, "modulus": find_modulus(question.curve, lags.head(solution.rank))}
    certificate = {"format": FORMAT, "format_version": format_version(claim), "claim": claim, "lower": lower}

    missing = {}
    if not solution.pointed:
        try:
            lower["line"] = solution.line()
        except NoProofError as error:
            missing["lower"] = str(error)
    try:
        with progress("Building the rays"):
            heads = solution.heads()
            certificate["upper"] = _upper_bound(heads)
    except NoProofError as error:
        heads = None
        missing["upper"] = str(error)

    verification = verify(certificate)
    if len(verification.failures) > len(missing):
        raise RuntimeError(f"a bug in conic-heads: its own proof failed ({'; '.join(verification.failures)})")
    return Proof(heads, certificate, verification, missing)


def _upper_bound(heads: Heads) -> dict[str, Any]:
    """Return the heads as the certificate holds them."""
    upper: dict[str, Any] = {"rays": exact_rows(heads.rays), "attention": exact_rows(heads.attention)}
    if heads.transfer is not None:
        upper["transfer"] = exact_rows(heads.transfer)
    if heads.ellipsoids:
        upper["ellipsoids"] = heads.ellipsoids
    return upper
