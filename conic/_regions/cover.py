"""Rays and attention in symbols for one region: the constructions of docs/theory.md, and where they hold."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import sympy as sp
from flint import fmpq

from conic._problem.heads import heads_latex
from conic._problem.lags import Lags
from conic._regions.formula import Formula, JointRoot, carrier, joint_modes
from conic._regions.signs.cases import Case, all_cases, short_domain
from conic._regions.signs.polynomials import NEGATIVE, NON_POSITIVE, both, sign_of, value_at
from conic._regions.symbols import Ratio, Symbols
from conic._regions.writing import all_of, conditions_text
from spectral import InputError
from spectral._shared import MAX_LAG, NumberLike, read_integer, read_number, symbol_name, sympy_text
from spectral._support import Displayed, Document, Table, counted

_Heads: TypeAlias = tuple[list[sp.Expr], sp.Matrix, list[sp.Expr]]
"""The eigenvalues, the rays and the attention."""


@dataclass(frozen=True, eq=False, repr=False)
class SymbolicCover(Displayed):
    """The fewest heads for real eigenvalues in symbols, throughout one region. Made by `Regions.cover`."""

    h_min: int
    """The least number of heads at every point of the region."""
    region: sp.Basic
    """The condition on the symbols under which the rays and the attention hold, besides their declared signs."""
    eigenvalues: tuple[sp.Expr, ...]
    """The modes of each factor in turn. The lag point p_k is the row of their powers."""
    rays: sp.ImmutableMatrix
    """B (Eq. 44): a row for each head and a column for each of `eigenvalues`."""
    first_lag: int
    """The first lag that is covered. All later ones are too."""
    _lag: sp.Symbol
    _attention: sp.ImmutableMatrix
    _shown_region: list[sp.Rel]
    """The region with the declared signs."""

    def attention_at(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return the row A(k) >= 0 with A(k) `rays` = p_k (Eq. 47), for a symbol or a covered `lag` up to 10,000."""
        if not (isinstance(lag, sp.Expr) and lag.free_symbols):
            lag = read_integer(lag, "lag", 0, MAX_LAG)
            if lag < self.first_lag:
                raise InputError(f"lag {lag} is not covered: this cover is for all lags k >= {self.first_lag}")
        return self._attention.subs(self._lag, lag)

    def to_json(self) -> dict[str, Any]:
        """Return the fields, the symbol of the `lag` and the `attention`, as text that `sympy.sympify` reads.

        Text loses a symbol's assumptions, so the region states the declared signs too.
        """
        return {
            "h_min": self.h_min,
            "region": sympy_text(sp.And(*self._shown_region)),
            "first_lag": self.first_lag,
            "eigenvalues": [*map(sympy_text, self.eigenvalues)],
            "rays": [[*map(sympy_text, ray)] for ray in self.rays.tolist()],
            "lag": self._lag.name,
            "attention": [*map(sympy_text, self._attention)],
        }

    def __repr__(self) -> str:
        return f"SymbolicCover(h_min={self.h_min}, region={self.region})"

    def _latex(self, printer: Any) -> str:
        write = printer._print
        attention = [f"({write(self._lag)}) = {write(weight)}" for weight in self._attention]
        where = conditions_text([self._lag >= self.first_lag, *self._shown_region], write)
        return heads_latex(self.rays, attention, r",\; ".join(where), write)

    def _document(self) -> Document:
        where = f"where {all_of(self._shown_region)}" if self._shown_region else "at every value of the symbols"
        answer = f"H_min is {counted(self.h_min, 'head')} on all lags {self._lag} >= {self.first_lag}, {where}."
        rays = [f"({', '.join(map(str, ray))})" for ray in self.rays.tolist()]
        rows = list(zip(range(1, self.h_min + 1), rays, map(str, self._attention), strict=True))
        title = f"For the eigenvalues ({', '.join(map(str, self.eigenvalues))})"
        return Document([answer], reason=[Table(title, ["head", "ray", "attention"], rows, left=3)] if rows else [])


def find_cover(formula: Formula, lags: Lags, at: Mapping[sp.Symbol | str, NumberLike] | None) -> SymbolicCover:
    symbols = formula.symbols
    if lags.last is not None or not symbols.symbols:
        raise InputError("rays in symbols need a symbol and all lags; for numbers or a max lag, use conic.solve")
    lag = next(sp.Symbol(name) for name in "knmlt" if name not in map(str, symbols.symbols))
    build = partial(_heads_in, formula=formula, first_lag=lags.first, lag=lag)
    if at is None:
        defined = (found for found in all_cases(build, formula.domain, symbols.radicands) if found[1])
        (conditions, heads), *others = itertools.islice(defined, 2)
        if others:
            example = ", ".join(f"{str(symbol)!r}: ..." for symbol in symbols.symbols)
            raise InputError(f"the rays differ between regions; pick one by a point in it, as in cover({{{example}}})")
    else:
        case = Case(formula.domain, symbols.radicands, _read_point(at, formula))
        heads, conditions = build(case), case.conditions
    assert heads is not None
    eigenvalues, rays, attention = heads
    region = short_domain(both(formula.stated, conditions), symbols.assumed)
    shown = short_domain(both(symbols.assumed, region), {})
    return SymbolicCover(
        h_min=len(attention),
        region=sp.And(*symbols.relations(region)),
        eigenvalues=tuple(eigenvalues),
        rays=sp.ImmutableMatrix(rays),
        first_lag=lags.first,
        _lag=lag,
        _attention=sp.ImmutableMatrix(1, len(attention), attention),
        _shown_region=symbols.relations(shown),
    )


def _read_point(at: Mapping[sp.Symbol | str, NumberLike], formula: Formula) -> list[fmpq]:
    names = [symbol_name(str(symbol)) for symbol in formula.symbols.symbols]
    if not isinstance(at, Mapping) or sorted(symbol_name(str(symbol)) for symbol in at) != sorted(names):
        raise InputError(f"give the point as a dict with one value for each of {', '.join(names)}")
    values = {symbol_name(str(symbol)): read_number(value, []) for symbol, value in at.items()}
    point = [fmpq(*values[name].as_integer_ratio()) for name in names]
    if formula.count_at(lambda term: sign_of(value_at(term.polynomial, point))) is None:
        where = " and ".join(f"{name} = {values[name]}" for name in names)
        raise InputError(f"there is no count at {where}, which is outside the domain")
    return point


def _heads_in(case: Case, formula: Formula, first_lag: int, lag: sp.Symbol) -> _Heads | None:
    """Return the heads that serve throughout the case, or None if it has no count."""
    roots_by_factor = []
    for factor in formula.factors:
        if (found := factor(case)) is None:
            return None
        roots_by_factor.append(found)
    if any(mode.multiplicity > 1 for mode in joint_modes(case, roots_by_factor, 0)):
        raise InputError("two modes form a Jordan block here, so they are no plain powers; use conic.solve at a point")
    modes = joint_modes(case, roots_by_factor, first_lag)
    roots = list(itertools.chain(*roots_by_factor))
    rays, attention = _for_distinct_modes(case, modes, formula.symbols, lag)

    def is_copy(i: int, j: int) -> int:
        difference = modes[i].value.plus(roots[j], -1)
        return int(case.is_zero(difference.top))

    # Equal eigenvalues share a mode's column, and a 0 that was dropped gets a column of zeros.
    copies = sp.Matrix(len(modes), len(roots), is_copy)
    return [_expression(root, formula.symbols) for root in roots], rays * copies, attention


def _for_distinct_modes(
    case: Case, modes: list[JointRoot], symbols: Symbols, lag: sp.Symbol
) -> tuple[sp.Matrix, list[sp.Expr]]:
    """Return a head for each mode's axis. One that carries the negative modes is tilted by -c, or else is added."""
    values = [_expression(mode.value, symbols) for mode in modes]
    negative = [mode for mode in modes if case.has_sign(mode.value.signed, NEGATIVE)]
    if not negative:
        return sp.eye(len(modes)), [value**lag for value in values]
    if top := carrier(case, modes):
        radius = _expression(top.value, symbols)
        lift = radius**lag
    else:
        lowest = negative[0].value
        for mode in negative[1:]:
            lowest = lowest if case.has_sign(lowest.plus(mode.value, -1).signed, NON_POSITIVE) else mode.value
        radius = -_expression(lowest, symbols)
        lift = (radius**lag - (-radius) ** lag) / 2
    deficits = [-value / radius if mode in negative else 0 for mode, value in zip(modes, values, strict=True)]
    attention = [value**lag + deficit * lift for value, deficit in zip(values, deficits, strict=True)]
    rays = sp.eye(len(modes))
    if top is None:
        return rays.col_join(-sp.Matrix([deficits])), [*attention, lift]
    rays[modes.index(top), :] -= sp.Matrix([deficits])
    return rays, attention


def _expression(ratio: Ratio, symbols: Symbols) -> sp.Expr:
    shared = ratio.top.gcd(ratio.bottom) * ratio.bottom.leading_coefficient()
    return symbols.expression(ratio.top / shared) / symbols.expression(ratio.bottom / shared)
