"""What this release is: its version, its paper, and the formats that it writes."""

from importlib import metadata
from typing import Any

PAPER = "When Is an Attention Head a Computational Unit? Shared Circuits Despite Orthogonal Representations"

FORMAT_VERSIONS = {
    "process": 1,
    "derivation": 1,
    "run": 2,
    "model": 2,
    "checkpoint": 1,
    "result": 2,
    "measurements": 1,
    "units": 1,
    "mixing": 1,
}
"""A certificate's version is in `conic._verify`, which imports nothing of ours."""


def version() -> str:
    try:
        return metadata.version("conic-heads")
    except metadata.PackageNotFoundError:
        return "unknown (not installed)"


def stamp(kind: str) -> dict[str, Any]:
    """Return the keys that open a stored document."""
    return {"format": f"conic-heads {kind}", "format_version": FORMAT_VERSIONS[kind]}
