"""Processes with several long runs, such as mixtures, and how far single tokens tell those apart."""

from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import echelon
from spectral._algebra.krylov import invariant_span
from spectral._algebra.long_run import fixed_rows, long_run_projector
from spectral._process.process import Process
from spectral._support.notes import Note


def long_run_count(process: Process) -> int:
    """Return how many independent stationary distributions there are. For an HMM, each is a closed class."""
    return 1 if process._start is None else int(fixed_rows(process._exact.transition).shape[0])


def mixture_note(process: Process) -> Note | None:
    """Return what a linear update can learn of the part of a mixture that was drawn, or None if it is no mixture.

    A belief's own long run holds its weights of the parts. Words move those in some directions, and single tokens in
    as many or fewer.

    >>> from spectral import mess3, mixture
    >>> mixture_note(mixture([mess3("0.1"), mess3("0.2")])).split(".")[0]
    'The parts of this mixture have the same token frequencies, so no linear update can tell them apart'
    """
    if long_run_count(process) == 1:
        return None
    exact = process._exact
    projector, reached = long_run_projector(exact.transition), invariant_span(exact.stationary, exact.matrices)
    assert projector is not None
    by_words = _rank(projector if reached is None else reached * projector) - 1
    by_tokens = _rank(exact.displacements("bayes") * projector)
    if by_words == 0:
        return None
    if by_tokens == 0:
        return Note(
            "The parts of this mixture have the same token frequencies, so no linear update can tell them apart. "
            "The count leaves out their weights, which Bayes learns from longer words."
        )
    lasting = "The parts of this mixture differ in their token frequencies, so 1 is a mode: a weight that never decays."
    if by_tokens == by_words:
        return Note(lasting)
    return Note(
        f"{lasting} But single tokens move the parts' weights in only {by_tokens} of {by_words} directions, so no "
        "linear update can tell all the parts apart."
    )


def _rank(matrix: DomainMatrix) -> int:
    return int(echelon(matrix)[0].shape[0])
