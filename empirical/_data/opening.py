"""From whatever a user gives as a source to a `Source`."""

from typing import Any, TypeAlias

from empirical._data.source import ProcessSource, Source
from empirical._data.tokens import TokenSource
from spectral import InputError, ProcessLike
from spectral._shared import NumberLike, TokensLike, is_token_data, read_factors

SourceLike: TypeAlias = Source | ProcessLike | TokensLike


def read_source(given: SourceLike, q: NumberLike | None = None) -> Source:
    """Return a source as it is. Token data, processes, or the eigenvalues of Mess3 factors of fidelity `q` give one."""
    if isinstance(given, Source):
        return given
    either: Any = given
    if not is_token_data(either):
        return ProcessSource(read_factors(either, q))
    if q is not None:
        raise InputError("q goes with eigenvalues, and these are token data")
    return TokenSource(either)
