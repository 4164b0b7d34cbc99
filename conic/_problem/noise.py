"""The loss that a fit to a finite sample cannot tell from 0."""

from spectral import FactoredProcess, Process
from spectral._numbers import NumberLike, read_integer
from spectral._process import free_parameters

_MAX_SAMPLE_SIZE = 10**18
_FLOAT_RESOLUTION = 1e-12


def read_sample_size(sample_size: NumberLike) -> int:
    """Return the number of tokens that a user gave, or raise `InputError`."""
    return read_integer(sample_size, "sample size", 1, _MAX_SAMPLE_SIZE)


def noise_level(process: Process | FactoredProcess, sample_size: NumberLike) -> float:
    """Return k / (2N), the nats a token that a fit of k free parameters to N tokens gains from noise alone.

    It is never below 1e-12, which is all that floats resolve of a loss.

    >>> import spectral
    >>> noise_level(spectral.mess3(zeta="0.7"), 30_000)
    0.0002
    """
    return max(free_parameters(process) / (2 * read_sample_size(sample_size)), _FLOAT_RESOLUTION)
