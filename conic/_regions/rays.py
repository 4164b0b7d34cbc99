"""The rays of docs/theory.md for real eigenvalues in symbols, with the conditions that their construction rests on."""

import itertools
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import sympy as sp
from flint import fmpq

from conic._problem.lags import Lags
from conic._regions.count import Mode, carrier, joint_modes
from conic._regions.cover import SymbolicCover
from conic._regions.formula import Formula
from conic._regions.signs.cases import Case, all_cases
from conic._regions.signs.polynomials import NEGATIVE, NON_POSITIVE, both, sign_of, value_at
from conic._regions.signs.shortening import short_domain
from conic._regions.symbols import Ratio, Symbols
from spectral import InputError
from spectral._numbers import NumberLike, read_number, symbol_name


class _Heads(NamedTuple):
    eigenvalues: list[sp.Expr]
    rays: sp.Matrix
    attention: list[sp.Expr]


def find_cover(formula: Formula, lags: Lags, at: Mapping[sp.Symbol | str, NumberLike] | None) -> SymbolicCover:
    """Return the heads of the region around a point, or of the only region."""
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
    region = short_domain(both(formula.stated, conditions), symbols.assumed)
    shown = short_domain(both(symbols.assumed, region), {})
    return SymbolicCover(
        h_min=len(heads.attention),
        region=sp.And(*symbols.relations(region)),
        eigenvalues=tuple(heads.eigenvalues),
        rays=sp.ImmutableMatrix(heads.rays),
        first_lag=lags.first,
        _lag=lag,
        _attention=sp.ImmutableMatrix(1, len(heads.attention), heads.attention),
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
        if (found := factor.modes(case)) is None:
            return None
        roots_by_factor.append(found)
    if any(mode.multiplicity > 1 for mode in joint_modes(case, roots_by_factor, 0)):
        raise InputError("two modes form a Jordan block here, so they are no plain powers; use conic.solve at a point")
    modes, roots = joint_modes(case, roots_by_factor, first_lag), list(itertools.chain(*roots_by_factor))
    rays, attention = _for_distinct_modes(case, modes, formula.symbols, lag)
    # Equal eigenvalues share a mode's column, and a 0 that was dropped gets a column of zeros.
    copies = sp.Matrix(len(modes), len(roots), lambda i, j: int(case.is_zero(modes[i].value.plus(roots[j], -1).top)))
    return _Heads([_expression(root, formula.symbols) for root in roots], rays * copies, attention)


def _for_distinct_modes(
    case: Case, modes: list[Mode], symbols: Symbols, lag: sp.Symbol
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
