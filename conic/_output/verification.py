"""What the verifier found, as text and as JSON."""

from typing import Any

from conic._problem.lags import Lags
from conic._verify import Verification


def verification_json(result: Verification) -> dict[str, Any]:
    """Return the object that `conic-hmin --verify --json` prints."""
    return {
        "valid": bool(result),
        "subject": result.subject,
        "h_min": result.h_min,
        "first_lag": result.first_lag,
        "max_lag": result.max_lag,
        "certified": {"lower": result.lower, "upper": result.upper},
        "notes": list(result.failures),
    }


def verification_text(result: Verification) -> str:
    """Return the verdict on the claim, and then a line for each bound."""
    verdict = "Verified" if result else "NOT verified"
    lags = Lags(result.first_lag, result.max_lag)
    lines = [f"{verdict}: H_min = {result.h_min} for {result.subject} on {lags}"]
    if result.lower:
        lines.append(f"  The lower bound holds: H_min >= {result.h_min}.")
    if result.upper:
        lines.append(f"  The upper bound holds: H_min <= {result.h_min}.")
    lines += [f"  Failed {failure}." for failure in result.failures]
    return "\n".join(lines)
