"""Checks a certificate in exact arithmetic. It uses the standard library and nothing of the solver.

A certificate claims that `h_min` is the least number of rays whose cone holds every lag point p_k, for
first_lag <= k <= max_lag (null: no end). Vectors are rows, and p_(k+1) = p_k C. To audit the check, read:

    exact       how numbers are read and multiplied
    claim       how p and C are built from the claim alone
    upper       why h_min rays are enough
    lower       why fewer are not, with `roots` where the eigenvalues are known only as those of a polynomial
    depth       the bounds for several layers, which a claim may also state

Every condition of the proof is one call of `require`.
"""

import copy
import dataclasses
import html
import math
from collections.abc import Callable
from typing import Any

from .claim import Claim, read_claim
from .depth import depth_failures, read_depth_claim
from .exact import CertificateError, Json, field, integer, require
from .lower import check_lower
from .upper import check_upper

FORMAT = "conic-heads certificate"
FORMAT_VERSION = 1
DEPTH_FORMAT_VERSION = 2
"""That of a claim with parts that version 1 lacks, so that a verifier which does not know them refuses it."""


@dataclasses.dataclass(frozen=True)
class Verification:
    """What a certificate claims, and which of its two bounds hold. `conic.verify` returns it.

    It is true only if both bounds hold. A bound that does not hold is unproved, and need not be false.

    Attributes:
        subject: The eigenvalues, processes or curve that the claim is about, in words.
        first_lag: The first lag that the claim covers, 0 or 1.
        max_lag: The last lag that it covers, or None for all lags.
        h_min: The number of heads that the certificate claims.
        lower: Whether it proves that at least `h_min` heads are needed, and any lower bounds in `depth`.
        upper: Whether it proves that `h_min` heads are enough, and any upper bounds in `depth`.
        failures: One line for each bound that does not hold, with the reason.
        claim: The claim in full, as `conic.verify` describes it: the eigenvalues, matrices or curve, the lags
            and `h_min`. It holds exactly the keys that were read, so any other key of the certificate is not verified.
    """

    subject: str
    first_lag: int
    max_lag: int | None
    h_min: int
    lower: bool
    upper: bool
    failures: tuple[str, ...]
    claim: dict[str, Any] = dataclasses.field(default_factory=dict, repr=False, hash=False)

    def __bool__(self) -> bool:
        return self.lower and self.upper

    @property
    def depth(self) -> dict[str, Any] | None:
        """The bounds for several layers that the certificate claims, as `Depth.to_json` has them, or None."""
        return copy.deepcopy(self.claim.get("depth"))

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --verify --json` prints.

        - `valid`: whether both bounds hold
        - `certified`: `lower` and `upper`, each true if it holds. `notes` says why any other fails
        - `claim`, `subject`, `h_min`, `first_lag`, `max_lag`: as the attributes
        - `depth`: the bounds for several layers, if any are claimed. `valid` and `certified` then cover them too
        """
        return {
            "valid": bool(self),
            "subject": self.subject,
            "h_min": self.h_min,
            "first_lag": self.first_lag,
            "max_lag": self.max_lag,
            "certified": {"lower": self.lower, "upper": self.upper},
            "notes": list(self.failures),
            "claim": copy.deepcopy(self.claim),
        } | ({"depth": self.depth} if self.depth else {})

    @property
    def _verdict(self) -> str:
        lags = f"all lags k >= {self.first_lag}" if self.max_lag is None else f"lags {self.first_lag}..{self.max_lag}"
        return f"{'Verified' if self else 'NOT verified'}: H_min = {self.h_min} for {self.subject} on {lags}"

    def _repr_html_(self) -> str:
        lines = [self._verdict, *(f"Failed {failure}." for failure in self.failures)]
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def check(certificate: Json) -> Verification:
    """Check both bounds of a parsed certificate. Raise `CertificateError` for another format, or no valid claim."""
    is_certificate = isinstance(certificate, dict) and certificate.get("format") == FORMAT
    require(is_certificate, f"it is not a certificate, whose 'format' is '{FORMAT}'")
    version = integer(certificate, "format_version", 1, math.inf)
    stated = certificate.get("claim")
    has_depth = isinstance(stated, dict) and "depth" in stated
    require(version <= format_version(stated), f"format version {version} needs a newer conic-heads")

    claim = read_claim(field(certificate, "claim"))
    read: dict[str, Any] = claim.stated | {"first_lag": claim.first_lag, "max_lag": claim.max_lag, "h_min": claim.h_min}
    lower = _failures(check_lower, claim, certificate, "lower")
    upper = _failures(check_upper, claim, certificate, "upper")
    if has_depth:
        read["depth"] = read_depth_claim(claim, stated["depth"])
        deep_lower, deep_upper = depth_failures(claim, read["depth"], certificate, not lower, not upper)
        lower += deep_lower
        upper += deep_upper
    return Verification(
        subject=claim.subject,
        first_lag=claim.first_lag,
        max_lag=claim.max_lag,
        h_min=claim.h_min,
        lower=not lower,
        upper=not upper,
        failures=(*lower, *upper),
        claim=copy.deepcopy(read),
    )


def format_version(stated: Json) -> int:
    """Return the version that a claim needs: 2 if it has several layers, or a process with more than its matrices."""
    processes = stated.get("processes") if isinstance(stated, dict) else None
    has_more = isinstance(processes, list) and any(isinstance(process, dict) for process in processes)
    return DEPTH_FORMAT_VERSION if has_more or (isinstance(stated, dict) and "depth" in stated) else FORMAT_VERSION


def _failures(check_bound: Callable[[Claim, Json], None], claim: Claim, certificate: Json, name: str) -> list[str]:
    """Return a line that says why the bound called `name` fails, or no line if it holds."""
    try:
        check_bound(claim, field(certificate, name))
    except CertificateError as error:
        return [f"{name} bound: {error}"]
    return []
