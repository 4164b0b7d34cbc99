"""Checks a certificate in exact arithmetic. It uses the standard library and nothing of the solver.

The claim: the least number of rays whose cone holds every lag point p_k, for first_lag <= k <= max_lag (null: no
end), is h_min. Vectors are rows, and p_(k+1) = p_k C. `claim` builds p and C, and `upper` and `lower` check a bound
each. For real eigenvalues that is all; `ellipsoid` and `roots` serve other spectra.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .claim import Claim, read_claim
from .exact import CertificateError, field, integer, require
from .lower import check_lower
from .upper import check_upper

FORMAT = "conic-heads certificate"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Verification:
    """Which bounds on `h_min` a certificate proves. It is true only if both hold."""

    subject: str
    """The eigenvalues or processes that the claim is about."""
    first_lag: int
    max_lag: int | None
    h_min: int
    lower: bool
    upper: bool
    failures: tuple[str, ...]
    """Why each bound that does not hold fails."""

    def __bool__(self) -> bool:
        return self.lower and self.upper


def check(certificate: Any) -> Verification:
    """Check both bounds. Raises `CertificateError` if the document does not even state a claim."""
    stated = isinstance(certificate, dict) and certificate.get("format")
    require(stated == FORMAT, f"it is not a certificate, whose 'format' is '{FORMAT}'")
    version = integer(certificate, "format_version", 1, math.inf)
    require(version == FORMAT_VERSION, f"format version {version} needs a newer conic-heads")
    claim = read_claim(field(certificate, "claim"))
    lower = _failure(check_lower, claim, certificate, "lower")
    upper = _failure(check_upper, claim, certificate, "upper")
    failures = tuple(failure for failure in (lower, upper) if failure)
    return Verification(claim.subject, claim.first, claim.last, claim.h_min, not lower, not upper, failures)


def _failure(check_bound: Callable[[Claim, Any], None], claim: Claim, document: Any, name: str) -> str:
    try:
        check_bound(claim, field(document, name))
    except CertificateError as error:
        return f"{name} bound: {error}"
    return ""
