"""Processes that people have fitted, counted or typed: how to give one, and how far its numbers can be trusted."""

from typing import cast

from spectral._matrices.reading import FittedModel, is_fitted_model, read_fitted_model, read_hmm
from spectral._matrices.shapes import MatrixLike, RowLike
from spectral._process.factored import FactoredProcess, factors_of
from spectral._process.process import Process
from spectral._support.errors import InputError
from spectral._support.notes import inexact_reason


def from_hmm(
    transition: MatrixLike | FittedModel,
    emission: MatrixLike | None = None,
    start: RowLike | None = None,
    counts: bool = False,
) -> Process:
    """Return the process of a transition and an emission matrix, or of a fitted hmmlearn model.

    The chain moves, and then the state that it entered emits: T^(x)[i, j] = transition[i, j] emission[j, x].

    Args:
        transition: A matrix [from, to], or an hmmlearn `CategoricalHMM`, whose `startprob_` is not used.
        emission: A matrix [state, token]. Without one, the process is a Markov chain whose tokens are its states.
        start: The distribution of the state before the first token. By default it is the stationary one.
        counts: Whether the rows are counts, or have any other scale. Each is then divided by its sum.

    Returns:
        The process, whose `notes` say how floats and rounded rows were read.

    Raises:
        InputError: As `Process` does, and if the model is not fitted or does not emit tokens.

    Example:
        >>> weather = from_hmm([[0.2, 0.8], [0.7, 0.3]], [[0.8, 0.2], [0.3, 0.7]])
        >>> weather.eigenvalues()
        {1: 1, -1/2: 1}
        >>> from_hmm([[30, 10], [20, 20]], counts=True).stationary
        Matrix([[2/3, 1/3]])
    """
    if not is_fitted_model(transition):
        reading = read_hmm(cast(MatrixLike, transition), emission, start, counts)
        return Process(reading, name="Markov chain" if emission is None else "HMM")
    if emission is not None:
        raise InputError("a fitted model has its own emission matrix; give the model alone")
    return Process(read_fitted_model(transition, start, counts), name=type(transition).__name__)


def why_inexact(process: Process | FactoredProcess) -> str | None:
    """Return why the numbers are only estimates, as a clause such as "the floats were rounded", or None if exact."""
    return inexact_reason(note for factor in factors_of(process) for note in factor.notes)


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
