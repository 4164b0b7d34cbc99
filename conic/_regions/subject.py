"""Whatever `regions` is given, read as eigenvalues, processes or a lag curve in symbols."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy as sp

from conic._problem.question import Question, read_question
from spectral import FactoredProcess, InputError, LagCurve, Process
from spectral._input import SpectrumLike, read_items
from spectral._numbers import read_complex, read_expression, short_text
from spectral._support import Note, distinct_notes, note_about

Part: TypeAlias = sp.Expr | Process | LagCurve

_GENERALISED = (
    "The count takes it on trust that no word of two or more tokens has a negative probability, which cannot be "
    "decided for all values of the symbols."
)


@dataclass(frozen=True)
class Subject:
    """What regions are found for."""

    parts: tuple[Part, ...]
    """All eigenvalues, all processes, or one lag curve."""
    name: str
    why_undefined: str
    """What is wrong at a point with no count, as a clause."""
    notes: tuple[Note, ...]
    question: Question | None = None
    """What `solve` would be asked, if there is no symbol."""

    @property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*map(_symbols_in, self.parts))


def read_subject(source: SpectrumLike) -> Subject:
    """Return the subject of `source`, or raise `InputError`."""
    if isinstance(source, LagCurve) and source.eigenvalues:
        source = source.eigenvalues
    notes: list[str] = []
    parts = [source] if isinstance(source, LagCurve) else [_read_part(item, notes) for item in read_items(source)]
    if not any(map(_symbols_in, parts)):
        question = read_question(source if isinstance(source, LagCurve) else parts, "belief", notes)
        return Subject(tuple(parts), question.subject, "", distinct_notes(notes), question)
    if isinstance(source, LagCurve):
        return Subject((source,), "the lag curve", "an entry divides by 0", ())

    processes = [part for part in parts if isinstance(part, Process)]
    if not processes:
        name = f"zeta = ({', '.join(short_text(z) if isinstance(z, sp.Rational) else str(z) for z in parts)})"
        why = "an eigenvalue has a modulus above 1, or no value"
        return Subject(tuple(parts), name, why, distinct_notes(notes))
    if len(processes) < len(parts):
        raise InputError("give either eigenvalues or processes, not a mixture")
    for process in processes:
        notes += [note_about(process.name, note) for note in process.notes]
        if process.generalised and process.free_symbols:
            notes.append(note_about(process.name, Note(_GENERALISED)))
    why = "a probability is out of range, or the stationary distribution is not unique"
    return Subject(tuple(parts), FactoredProcess(processes).name, why, distinct_notes(notes))


def _read_part(item: Any, notes: list[str]) -> Part:
    """Return a process as it is, and anything else as an expression or an exact number."""
    if isinstance(item, Process):
        return item
    try:
        real, imaginary = read_complex(item, notes)
    except InputError:
        expression = read_expression(item, notes)
        if expression.is_Rational and isinstance(item, str) and not any(map(str.isalpha, item)):
            raise  # As for `solve`, "0.7-0.5" is two eigenvalues that lost their space, and not 0.2.
        return expression
    return sp.Rational(real) + sp.I * sp.Rational(imaginary)


def _symbols_in(part: Part) -> frozenset[sp.Symbol]:
    if isinstance(part, LagCurve):
        return frozenset(part.start.free_symbols | part.step.free_symbols)
    return frozenset(part.free_symbols)
