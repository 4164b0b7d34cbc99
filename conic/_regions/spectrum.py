"""Whatever `regions` is given, read as eigenvalues, processes or a lag curve in symbols."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy as sp

from conic._problem.spectrum import Spectrum, estimate_notes, read_spectrum
from spectral import FactoredProcess, InputError, LagCurve, Process, SpectrumLike
from spectral._shared import read_complex, read_expression, read_items, short_text
from spectral._support import Note, distinct_notes, info, note_about

Part: TypeAlias = sp.Expr | Process | LagCurve

_GENERALISED = (
    "The count takes it on trust that no word of two or more tokens has a negative probability, which cannot be "
    "decided for all values of the symbols."
)


@dataclass(frozen=True)
class SymbolicSpectrum:
    """What regions are found for."""

    parts: tuple[Part, ...]
    """All eigenvalues, all processes, or one lag curve."""
    name: str
    why_undefined: str
    """What is wrong at a point with no count, as a clause."""
    notes: tuple[Note, ...]
    exact: Spectrum | None = None
    """The same as `solve` reads it, if there is no symbol."""

    @property
    def symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*map(_symbols_in, self.parts))


def read_symbolic(given: SpectrumLike) -> SymbolicSpectrum:
    if isinstance(given, LagCurve) and given.eigenvalues:
        given = given.eigenvalues
    notes: list[Note] = []
    parts = [given] if isinstance(given, LagCurve) else [_read_part(item, notes) for item in read_items(given)]
    if not any(map(_symbols_in, parts)):
        exact = read_spectrum(given if isinstance(given, LagCurve) else parts, "belief", notes)
        return SymbolicSpectrum(tuple(parts), exact.name, "", distinct_notes([*notes, *estimate_notes(exact)]), exact)
    if isinstance(given, LagCurve):
        return SymbolicSpectrum((given,), "the lag curve", "an entry divides by 0", ())

    processes = [part for part in parts if isinstance(part, Process)]
    if not processes:
        name = f"zeta = ({', '.join(short_text(z) if isinstance(z, sp.Rational) else str(z) for z in parts)})"
        why = "an eigenvalue has a modulus above 1, or no value"
        return SymbolicSpectrum(tuple(parts), name, why, distinct_notes(notes))
    if len(processes) < len(parts):
        raise InputError("give either eigenvalues or processes, not a mixture")
    for process in processes:
        notes += [note_about(process.name, note) for note in process.notes]
        if process.generalised and process.free_symbols:
            notes.append(note_about(process.name, info("generalised_on_trust", _GENERALISED)))
    why = "a probability is out of range, or the stationary distribution is not unique"
    return SymbolicSpectrum(tuple(parts), FactoredProcess(processes).name, why, distinct_notes(notes))


def _read_part(item: Any, notes: list[Note]) -> Part:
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
