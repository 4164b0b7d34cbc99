"""Recognising a run of floats that the first release rounded to other fractions than this one does.

That release rounded to a fixed number of decimals, and said how many in the warnings of the run's prediction.
"""

import re
from collections.abc import Iterable

import numpy as np

from spectral import FactoredProcess, Process
from spectral._process import definition, why_inexact


def stored_decimals(warnings: Iterable[str]) -> int | None:
    """Return the fewest decimals that a stored run's floats were rounded to, or None if they were not rounded so."""
    return min(map(int, re.findall(r"they were rounded to (\d+) decimals", " ".join(warnings))), default=None)


def same_process(stored: FactoredProcess, given: FactoredProcess, decimals: int | None) -> bool:
    """Return whether a run's process is the one given, or is the same floats rounded to so many decimals."""
    if stored == given:
        return True
    if decimals is None or stored.token_order != given.token_order or len(stored.factors) != len(given.factors):
        return False
    pairs = zip(stored.factors, given.factors, strict=True)
    return all(old == new or _within_rounding(old, new, decimals) for old, new in pairs)


def _within_rounding(stored: Process, given: Process, decimals: int) -> bool:
    old, new = stored.numeric(), given.numeric()
    if not why_inexact(given) or old.matrices.shape != new.matrices.shape:
        return False
    # One entry of each row of T took up that row's error, and one token's share of each move did the same.
    tolerance = 2 * (stored.state_count + stored.token_count) * 10.0**-decimals
    matrices_alone = definition(stored).keys() == definition(given).keys() == {"matrices"}  # As all were then.
    return matrices_alone and bool(np.abs(old.matrices - new.matrices).max() <= tolerance)
