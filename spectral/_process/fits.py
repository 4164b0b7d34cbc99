"""Processes whose numbers are estimates: a fit, counts, or a table that was rounded."""

from spectral._process.factored import FactoredProcess, factors_of
from spectral._process.process import Process
from spectral._support.notes import warnings_among


def why_inexact(process: Process | FactoredProcess) -> str | None:
    """Return why the numbers are only estimates, as a clause such as "the floats were rounded", or None if exact."""
    rounded = any(warnings_among(factor.notes) for factor in factors_of(process))
    return "the floats were rounded" if rounded else None


def free_parameters(process: Process | FactoredProcess) -> int:
    """Return how many numbers a fit of this size is free to choose: n(n - 1) + n(V - 1) for each factor.

    A factor has n states and V tokens. A fit of k parameters to N tokens gains about k / (2N) nats from noise alone.

    >>> import spectral
    >>> free_parameters(spectral.mess3(zeta="0.7"))
    12
    """
    return sum(
        factor.state_count * (factor.state_count - 1) + factor.state_count * (factor.token_count - 1)
        for factor in factors_of(process)
    )
