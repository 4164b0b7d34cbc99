"""Processes that are made of others: mixtures, chains of dependent factors, and noisy channels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

import sympy as sp

from spectral._algebra.exact import tidy
from spectral._matrices import rows, shapes
from spectral._matrices.reading import NOT_STATIONARY, FittedModel, Reading, exact_reading, with_words_checked
from spectral._matrices.shapes import RowLike
from spectral._numbers.reading import NumberLike, read_probability
from spectral._numbers.writing import parameter_text
from spectral._process.factored import FactoredProcess
from spectral._process.process import Process, one_process, process_of
from spectral._support import Note, info
from spectral._support.errors import InputError, described

Part: TypeAlias = Process | FactoredProcess | FittedModel
"""A process. Independent factors stand for their joint process."""


def mixture(parts: Iterable[Part], weights: RowLike | None = None) -> Process:
    """Return the process that draws one of the parts for a whole sequence.

    Its matrices are block diagonal, with the states of the parts one after the other, and its start holds the weights.
    Where the parts' token frequencies differ, 1 is a mode.
    Token x is the same in each part, and a part with fewer tokens never emits the rest. Weights are equal by default.
    """
    processes = _processes(parts, "the parts")
    tokens, notes = max(part.token_count for part in processes), _notes_of(processes)
    shapes.check_size(tokens, sum(part.state_count for part in processes))
    shares = _read_weights(weights, len(processes), notes)
    if any(part.token_count < tokens for part in processes):
        notes.append(info("shared_tokens", "The parts have different numbers of tokens. They share the first ones."))

    def block(part: Process, token: int) -> sp.Matrix:
        return part.matrices[token] if token < part.token_count else sp.zeros(part.state_count)

    matrices = [sp.diag(*(block(part, token) for part in processes)) for token in range(tokens)]
    start = sp.Matrix.hstack(*(share * part.start for share, part in zip(shares, processes, strict=True)))
    normaliser = sp.Matrix.vstack(*(part.normaliser for part in processes))
    name = f"mixture([{_names(processes)}], [{', '.join(map(parameter_text, shares))}])"
    return process_of(_reading(matrices, start, normaliser, processes, notes), name)


def chain(parent: Part, variants: Iterable[Part]) -> Process:
    """Return two dependent factors, in which the parent's token x picks the child's matrices in the same step.

    T^(x, y) is the Kronecker product of T^(x) and U_x^(y). The joint token is x times the child's token count, plus y,
    as with `token_order="simplexity"`. It starts stationary if the parent and the variants do, else from their starts.
    `variants` has the child once for each token of the parent, all with the same tokens, states and normaliser.
    """
    first, children = joint(parent), _processes(variants, "the variants")
    _check_variants(first, children)
    shapes.check_size(first.token_count * children[0].token_count, first.state_count * children[0].state_count)
    parts, average = [first, *children], _average_child(first, children)
    matrices = [
        sp.kronecker_product(own, picked)
        for own, child in zip(first.matrices, children, strict=True)
        for picked in child.matrices
    ]
    start = sp.kronecker_product(first.start, average.start)
    normaliser = sp.kronecker_product(first.normaliser, average.normaliser)
    reading = _settled(_reading(matrices, start, normaliser, parts, _notes_of(parts)), parts)
    if len(set(children)) > 1 and average.generalised:  # Switching between valid variants need not be valid.
        reading = with_words_checked(reading)
    both = process_of(reading, f"chain({first.name}, [{_names(children)}])")
    both._independent = FactoredProcess([first, average], "simplexity")
    return both


def noisy(process: Part, epsilon: NumberLike) -> Process:
    """Return a process seen through a channel that replaces each token by a uniform one with probability epsilon.

    The matrices are (1 - epsilon) T^(x) + epsilon T / V, for V tokens. For independent factors the channel replaces the
    joint token, which makes them dependent.
    """
    source = joint(process)
    notes = _notes_of([source])
    noise = read_probability("epsilon", epsilon, notes)
    uniform = source.transition * (noise / source.token_count)
    matrices = [(1 - noise) * matrix + uniform for matrix in source.matrices]
    reading = _reading(matrices, source.start, source.normaliser, [source], notes)
    heard = process_of(reading, f"noisy({source.name}, {parameter_text(noise)})")
    factors = process if isinstance(process, FactoredProcess) else independent_factors(source)
    if factors is not None and len(factors.factors) > 1:
        heard._independent = FactoredProcess([noisy(part, noise) for part in factors.factors], factors.token_order)
    return heard


def joint(process: Part) -> Process:
    """Return independent factors as one process, with one belief over the joint states (Eq. 38).

    Its modes are the factors' modes and all their products, so it can need more heads than they do. A single
    process is returned as it is.
    """
    if not isinstance(process, FactoredProcess):
        return one_process(process)
    shapes.check_size(process.token_count, process.state_count)
    normaliser = sp.kronecker_product(*(factor.normaliser for factor in process.factors))
    reading = _reading(process.matrices, process.start, normaliser, process.factors, _notes_of(process.factors))
    return process_of(reading, f"joint({_names(process.factors)})")


def independent_factors(process: Process) -> FactoredProcess | None:
    """Return the factors of a chain or of noisy joint tokens with the dependence taken out, and None for others."""
    return process._independent


def _average_child(parent: Process, children: Sequence[Process]) -> Process:
    """Return the child that picks its variants as often as the parent does, but independently of it."""
    if len(set(children)) == 1:
        return children[0]
    frequencies = tidy(sp.Matrix([parent.stationary * matrix * parent.normaliser for matrix in parent.matrices]))

    def mean(matrices: Iterable[sp.ImmutableMatrix]) -> sp.ImmutableMatrix:
        first, *rest = (frequency * matrix for frequency, matrix in zip(frequencies, matrices, strict=True))
        return sum(rest, first)

    matrices = [mean(same_token) for same_token in zip(*(child.matrices for child in children), strict=True)]
    reading = _reading(matrices, mean(child.start for child in children), children[0].normaliser, children, [])
    return process_of(_settled(reading, children), "the average variant")


def _check_variants(parent: Process, children: Sequence[Process]) -> None:
    if len(children) != parent.token_count:
        raise InputError(f"the parent has {parent.token_count} tokens, so give as many variants, not {len(children)}")
    first = children[0]
    for number, child in enumerate(children):
        if (child.token_count, child.state_count) != (first.token_count, first.state_count):
            raise InputError(
                f"variant {number} has {child.token_count} tokens and {child.state_count} states, and variant 0 has "
                f"{first.token_count} and {first.state_count}; they must agree"
            )
        if child.normaliser != first.normaliser:
            raise InputError(f"variants 0 and {number} have different normalisers; write them in one basis")
    if not all(child.starts_stationary for child in children) and len({child.start for child in children}) > 1:
        raise InputError("the variants have different starts, but the child starts only once; give all the same")


def _read_weights(weights: RowLike | None, count: int, notes: list[Note]) -> list[sp.Expr]:
    if weights is None:
        return [sp.Rational(1, count)] * count
    given = shapes.as_array(weights, "the weights", ("row {}",))
    if given.size != count:
        raise InputError(f"give a weight for each of the {count} parts, not {given.size}")
    shares, how = rows.read_shares(given, rows.WEIGHTS, False, "The weights")
    notes += how
    return list(map(sp.sympify, shares.flat))


def _reading(
    matrices: Iterable[sp.MatrixBase],
    start: sp.MatrixBase,
    normaliser: sp.MatrixBase,
    parts: Sequence[Process],
    notes: list[Note],
) -> Reading:
    """Return the process that was built from the parts. It is generalised if one of them is."""
    column = tidy(normaliser) if any(part.generalised for part in parts) else None
    reading = exact_reading(tuple(map(tidy, matrices)), tidy(start), column, notes)
    return replace(reading, from_file=any(part._reading.from_file for part in parts))


def _settled(reading: Reading, parts: Sequence[Process]) -> Reading:
    """Return the reading with its start moved to its long run, if all the parts start in theirs."""
    if not all(part.starts_stationary for part in parts):
        return reading
    notes = [note for note in reading.notes if note != NOT_STATIONARY]
    settled = exact_reading(reading.matrices, process_of(reading, "").stationary, reading.normaliser, [])
    return replace(reading, start=settled.start, notes=notes)


def _processes(parts: Iterable[Part], name: str) -> list[Process]:
    if isinstance(parts, str) or not isinstance(parts, Iterable):
        raise InputError(f"{name} must be a list of processes, not {described(parts)}")
    if not (processes := [joint(part) for part in parts]):
        raise InputError(f"{name} are an empty list; give one or more processes")
    return processes


def _notes_of(parts: Iterable[Process]) -> list[Note]:
    """Return what was assumed in reading the parts. Whether the start is stationary is found anew."""
    return [note for part in parts for note in part.notes if note != NOT_STATIONARY]


def _names(parts: Iterable[Process]) -> str:
    return ", ".join(part.name for part in parts)
