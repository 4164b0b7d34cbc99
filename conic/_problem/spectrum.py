"""Whatever `solve` is given, read as a lag curve together with the claim that a certificate makes about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Self

import sympy as sp

from conic._problem.heads import Vector
from spectral import FactoredProcess, InputError, LagCurve, Process, SpectrumLike
from spectral._shared import (
    MAX_EIGENVALUES,
    Target,
    exact_rows,
    exact_text,
    is_rational,
    lag_curves,
    long_run_count,
    mixture_note,
    read_complex,
    read_expression,
    read_items,
    require_numbers,
    short_text,
    why_inexact,
    why_no_modes,
)
from spectral._support import Note, info, note_about, require_choice, warning


class Eigenvalue(NamedTuple):
    """An exact eigenvalue. A complex one stands for its conjugate too."""

    real: Fraction
    imaginary: Fraction

    @property
    def curve(self) -> LagCurve:
        """Its powers: one coordinate, or the real and the imaginary part."""
        a, b = self
        if not b:
            return LagCurve.from_eigenvalues([sp.Rational(a)])
        return LagCurve(sp.ImmutableMatrix([[1, 0]]), sp.ImmutableMatrix([[a, b], [-b, a]]))

    def __str__(self) -> str:
        if not self.imaginary:
            return short_text(self.real)
        sign = "-" if self.imaginary < 0 else "+"
        return f"{short_text(self.real)}{sign}{short_text(abs(self.imaginary))}j"


@dataclass(frozen=True)
class Mode:
    """An eigenvalue, with exact bounds on its modulus. A complex one stands for its conjugate too.

    It is within `error` of real + imaginary j, and that disc holds no other. Unless it is 0, the disc does not hold 0.
    So `real` and `imaginary` have the sign of a real eigenvalue, and show whether it is real.
    """

    value: complex = field(compare=False)
    """The eigenvalue in floats."""
    multiplicity: int
    """The size of its Jordan block in the lag curve, or 0 if it does not count."""
    real: Fraction = field(repr=False)
    imaginary: Fraction = field(repr=False)
    error: Fraction = field(repr=False)
    factor: Vector = field(repr=False)
    """Its irreducible polynomial, from the constant term up."""

    @classmethod
    def exactly(cls, real: Fraction, imaginary: Fraction = Fraction(0), multiplicity: int = 1) -> Self:
        """Return the mode of an eigenvalue with a rational `real` and `imaginary` part, and its `multiplicity`."""
        factor = (real**2 + imaginary**2, -2 * real, Fraction(1)) if imaginary else (-real, Fraction(1))
        return cls(complex(real, abs(imaginary)), multiplicity, real, abs(imaginary), Fraction(0), factor)

    @property
    def size(self) -> int:
        """How many dimensions one copy of it spans."""
        return 2 if self.imaginary else 1

    @property
    def is_positive(self) -> bool:
        """Whether it is real and above 0."""
        return not self.imaginary and self.real > 0

    @property
    def is_negative(self) -> bool:
        """Whether it is real and below 0."""
        return not self.imaginary and self.real < 0

    @cached_property
    def low(self) -> Fraction:
        """A lower bound on the squared modulus."""
        return self.real**2 + self.imaginary**2 - 2 * self.error * (abs(self.real) + self.imaginary)

    @cached_property
    def high(self) -> Fraction:
        """An upper bound on the squared modulus."""
        margin = self.error * (2 * (abs(self.real) + self.imaginary) + self.error)
        return self.real**2 + self.imaginary**2 + margin

    def to_json(self) -> dict[str, float]:
        """Return `real`, `imaginary` and `multiplicity`, as they stand under `modes` in the JSON of a cover."""
        return {"real": self.value.real, "imaginary": self.value.imag, "multiplicity": self.multiplicity}

    def __str__(self) -> str:
        block = f" (Jordan block of {self.multiplicity})" if self.multiplicity > 1 else ""
        return eigenvalue_text(self.value) + block


@dataclass(frozen=True)
class Spectrum:
    """What heads are counted for: typed eigenvalues, processes, or a bare lag curve."""

    parts: tuple[LagCurve, ...]
    """The curve of each factor."""
    zeta: tuple[Eigenvalue, ...] | None = None
    """The eigenvalues, if those were given."""
    factors: tuple[Process, ...] = ()
    """The processes, if those were given."""
    target: Target = "belief"
    merged: bool = False
    """Whether eigenvalues that rounding cannot tell apart were made one. The curve is then not exactly the factors'."""

    @cached_property
    def curve(self) -> LagCurve:
        """The factors' curves side by side."""
        return LagCurve.direct_sum(self.parts)

    @property
    def has_explicit_eigenvalues(self) -> bool:
        """Whether each mode has coordinates of its own, which keeps a proof cheap at any rank."""
        return self.zeta is not None or self.curve.eigenvalues is not None

    @property
    def name(self) -> str:
        """Its name, as it stands in a sentence."""
        if self.zeta is not None:
            return f"zeta = ({', '.join(map(str, self.zeta))})"
        names = FactoredProcess(self.factors).name if self.factors else "the lag curve"
        return names if self.target == "belief" else f"the predictions of {names}"

    def claim(self) -> dict[str, Any]:
        """Return the part of a certificate's claim that says what it is about."""
        if self.zeta is not None:
            return {"zeta": [[*map(exact_text, z)] if z.imaginary else exact_text(z.real) for z in self.zeta]}
        if self.factors and not self.merged:
            return {"processes": [*map(_stated, self.factors)], "target": self.target}
        return {"curve": {"start": [*map(exact_text, self.curve.start)], "step": exact_rows(self.curve.step)}}


def estimate_notes(spectrum: Spectrum) -> list[Note]:
    """Return a warning for a result that has no `h_tolerance` of its own, if its numbers may be estimates."""
    wording = "The numbers may be estimates: {cause}. Far fewer heads may matter, as `h_tolerance` of one layer says."
    cause = why_inexact(FactoredProcess(spectrum.factors)) if spectrum.factors else None
    return [warning("may_be_estimates", wording, cause=cause)] if cause else []


def _stated(factor: Process) -> Any:
    """Return a process as a claim holds it: its matrices, and whatever else the verifier cannot derive from them."""
    matrices = [*map(exact_rows, factor.matrices)]
    if not factor.generalised and long_run_count(factor) == 1:
        return matrices
    stated = {"matrices": matrices, "stationary": exact_rows(factor.stationary)[0]}
    return stated | ({"normaliser": exact_rows(factor.normaliser.T)[0]} if factor.generalised else {})


def read_spectrum(given: SpectrumLike, target: Target, notes: list[Note]) -> Spectrum:
    """Return what a user gave, read exactly. What was assumed in reading it is added to `notes`."""
    require_choice("the target", target, Target)
    if isinstance(given, LagCurve):
        if not all(entry.is_Rational for entry in [*given.start, *given.step]):
            raise InputError("the lag curve is symbolic or irrational; give its symbols rational values")
        if not given.eigenvalues:
            return Spectrum((given,))
        given = given.eigenvalues
    items = read_items(given)
    if not items:
        raise InputError("no eigenvalues were given")
    refuse_symbols(items)
    if all(isinstance(item, Process) for item in items):
        return _of_processes(tuple(items), target, notes)
    if any(isinstance(item, Process) for item in items):
        raise InputError("give either eigenvalues or processes, not a mixture")
    return _of_eigenvalues(items, target, notes)


def refuse_symbols(items: Iterable[Any]) -> None:
    """Raise an `InputError` that points to `regions`, if an eigenvalue or a process holds a symbol."""
    for item in items:
        try:
            require_numbers(item) if isinstance(item, Process) else read_complex(item, [])
        except InputError as error:
            try:
                is_symbolic = isinstance(item, Process) or read_expression(item, []).free_symbols
            except InputError:
                continue
            if is_symbolic:
                advice = "For a formula in the symbols, add --regions or call conic.regions"
                raise InputError(f"{error}. {advice}") from None


def _of_eigenvalues(items: list[Any], target: Target, notes: list[Note]) -> Spectrum:
    zeta = tuple(Eigenvalue(*read_complex(item, notes)) for item in items)
    for z in zeta:
        if z.real**2 + z.imaginary**2 > 1:
            raise InputError(f"the eigenvalue {z} has a modulus above 1, which no stochastic matrix has")
    if target != "belief":
        wording = "Eigenvalues alone do not say which modes affect predictions, so all of them count."
        notes.append(info("target_ignored", wording))
    return Spectrum(tuple(z.curve for z in zeta), zeta)


def _of_processes(factors: tuple[Process, ...], target: Target, notes: list[Note]) -> Spectrum:
    for factor in factors:
        numbers = (*factor.matrices, factor.stationary, factor.normaliser)
        if not all(map(is_rational, numbers)):
            raise InputError(f"{factor.name} has irrational entries; H_min is solved for rational ones")
    modes = sum(factor.state_count - 1 for factor in set(factors))
    if modes > 2 * MAX_EIGENVALUES:
        raise InputError(f"the factors have {modes} eigenvalues besides 1, past the limit of {2 * MAX_EIGENVALUES}")
    parts, merged = lag_curves(factors, target)
    notes += [merged] if merged else []
    for n, (factor, part) in enumerate(zip(factors, parts, strict=True), start=1):
        notes += [note_about(factor.name, note) for note in factor.notes]
        if remark := mixture_note(factor):
            notes.append(note_about(factor.name, remark))
        if part.start.cols == 0:
            notes.append(_why_no_head(factor, n, target))
    return Spectrum(parts, None, factors, target, merged is not None)


def _why_no_head(factor: Process, number: int, target: Target) -> Note:
    cause = why_no_modes(factor, target)
    if cause is not None:
        wording = "Factor {number}, {name}, needs no head in the long run: {cause}."
        return info("no_modes", wording, number=number, name=factor.name, cause=cause)
    about = "its state" if target == "belief" else "later tokens"
    wording = "Single tokens of factor {number}, {name}, say nothing about {about}, so it needs no head."
    return info("silent_tokens", wording, number=number, name=factor.name, about=about)


def eigenvalue_text(value: complex) -> str:
    """Return six digits of an eigenvalue and its conjugate. One that would pass for 1 is given by its distance."""
    if value.imag != 0:
        real = round(value.real, 15)
        return f"{real:.6g} ± {abs(value.imag):.6g}i" if real else f"±{abs(value.imag):.6g}i"
    text = f"{value.real:.6g}"
    return f"1-{1 - value.real:.2g}" if text == "1" and value.real < 1 else text


def by_falling_modulus(modes: Iterable[Mode]) -> list[Mode]:
    return sorted(modes, key=lambda mode: (mode.real**2 + mode.imaginary**2, mode.real), reverse=True)
