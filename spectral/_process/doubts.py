"""Why a count may not be the one that was expected of a process: its numbers, its layout, or its long runs."""

import itertools
import math

import numpy as np

from spectral._algebra.exact import echelon, long_run_projector
from spectral._algebra.powers import invariant_span
from spectral._matrices.reading import estimate_reason, read_matrices
from spectral._process.factored import FactoredProcess, factors_of
from spectral._process.process import Process, Target, process_of
from spectral._support import Note, info
from spectral._support.errors import InputError

_AXES = ("token", "from", "to")
_TYPED_MISS, _FLOAT_MISS = 0.05, 1e-4


def other_layouts(process: Process) -> list[tuple[str, Process]]:
    """Return each other process that the given array would be with its axes in another order, after that order.

    It is empty unless the process was given as one array of numbers.
    """
    given = process._reading.given_array
    if given is None or process.free_symbols:
        return []
    values, found = process._exact.floats.matrices, dict[Process, str]()
    entry, allowed_miss = given.flat[values.argmax()], _TYPED_MISS
    if isinstance(entry, float | np.floating) and not math.isclose(entry, float(f"{entry:.5g}"), rel_tol=2e-7):
        allowed_miss = _FLOAT_MISS  # With over five digits, rounding explains no miss of a typed table's size.
    # After [token, from, to], an array with the token last is the most common.
    for order in sorted(itertools.permutations(range(3)), key=lambda order: -order[0]):
        reordered = values.transpose(order)
        if order == (0, 1, 2) or reordered.shape[1] != reordered.shape[2]:
            continue
        if not np.allclose(reordered.sum((0, 2)), 1, atol=allowed_miss):
            continue
        try:
            other = process_of(read_matrices(given.transpose(order)), process.name)
        except InputError:
            continue
        if other.matrices != process.matrices:
            found.setdefault(other, f"[{', '.join(_AXES[order.index(axis)] for axis in range(3))}]")
    return [(layout, other) for other, layout in found.items()]


def why_no_modes(process: Process, target: Target = "belief") -> str | None:
    """Return a clause that says why the lag curve is empty, if the cause is that some states are left for good."""
    lasting = [str(state) for state, weight in enumerate(process.stationary) if weight != 0]
    if process.generalised or len(lasting) == process.state_count:
        return None
    if len(lasting) == 1:
        return f"state {lasting[0]} absorbs, and the stationary distribution lies in it"
    about = "the state" if target == "belief" else "later tokens"
    return (
        f"states {', '.join(lasting)} absorb, the stationary distribution lies in them, "
        f"and there single tokens say nothing about {about}"
    )


def long_run_count(process: Process) -> int:
    """Return how many independent stationary distributions there are. For an HMM, each is a closed class."""
    return process._exact.long_run_count


def mixture_note(process: Process) -> Note | None:
    """Return what a linear update can learn of the part of a mixture that was drawn, or None if it is no mixture.

    A belief's own long run holds its weights of the parts. Words move those in some directions, and single tokens in
    as many or fewer.
    """
    if long_run_count(process) == 1:
        return None
    exact = process._exact
    projector, reached = long_run_projector(exact.transition), invariant_span(exact.stationary, exact.matrices)
    assert projector is not None
    by_words = echelon(projector if reached is None else reached * projector)[0].shape[0] - 1
    by_tokens = echelon(exact.displacements("bayes") * projector)[0].shape[0]
    if by_words == 0:
        return None
    if by_tokens == 0:
        return info(
            "mixture_unseen",
            "The parts of this mixture have the same token frequencies, so no linear update can tell them apart. "
            "The count leaves out their weights, which Bayes learns from longer words.",
        )
    wording = "The parts of this mixture differ in their token frequencies, so 1 is a mode: a weight that never decays."
    if by_tokens != by_words:
        wording += (
            " But single tokens move the parts' weights in only {by_tokens} of {by_words} directions, so no linear "
            "update can tell all the parts apart."
        )
    return info("mixture_seen", wording, by_tokens=by_tokens, by_words=by_words)


def why_inexact(process: Process | FactoredProcess) -> str | None:
    """Return why the numbers may be estimates, as a clause such as "the floats were rounded", or None if exact."""
    factors = factors_of(process)
    from_file = "they were read from a file" if any(factor._reading.from_file for factor in factors) else None
    return estimate_reason(note for factor in factors for note in factor.notes) or from_file


def free_parameters(process: Process | FactoredProcess) -> int:
    """Return how many numbers a fit of this size is free to choose: n(n - 1) + n(V - 1) for each factor.

    A factor has n states and V tokens. A fit of k parameters to N tokens gains about k / (2N) nats from noise alone.
    """
    return sum(factor.state_count * (factor.state_count + factor.token_count - 2) for factor in factors_of(process))
