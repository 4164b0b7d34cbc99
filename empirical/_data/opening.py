"""From whatever a user gives as a source to a `Source`."""

from empirical._data.source import ProcessSource, Source
from spectral import ProcessLike
from spectral._shared import NumberLike, read_factors

SourceLike = Source | ProcessLike


def read_source(given: SourceLike, q: NumberLike | None = None) -> Source:
    """Return a source as it is, and processes or the eigenvalues of Mess3 factors of fidelity `q` as one."""
    return given if isinstance(given, Source) else ProcessSource(read_factors(given, q))
