"""A sympy `Piecewise` that stays right on its boundaries when values are put in."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from spectral._shared import NumberLike, SymbolLike, ValuesLike, read_expression, symbol_name, value_pairs


class ExactPiecewise(sp.Piecewise):
    """A `Piecewise` whose `subs` reads floats exactly and heeds declared signs. Of one piece, it equals that value."""

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        """The symbols that can be given values, in alphabetical order."""
        return tuple(sorted(self.free_symbols, key=str))

    def subs(
        self, /, *values: ValuesLike | SymbolLike | NumberLike, simultaneous: bool = False, **named: NumberLike
    ) -> sp.Expr:
        """Return the count with values put in, read exactly. It is nan outside the domain and the declared signs.

        `values` and `simultaneous` are as for sympy's `subs`, and a symbol may be given by its name. Values may also be
        `named`, as in `subs(a=0.1)`.
        """
        known = {symbol_name(symbol.name): symbol for symbol in self.symbols}
        pairs = [(self._meant(old, known), _exact(new, known)) for old, new in value_pairs(values, named)]
        stand_ins = {old: sp.Dummy(old.name, real=True) for old, _ in pairs if has_declared_sign(old)}
        pairs = [(old.xreplace(stand_ins), new.xreplace(stand_ins)) for old, new in pairs]
        is_ordered = bool(values) and not isinstance(values[0], Mapping | sp.Dict | set)
        result = with_signs_stated(self.args, stand_ins).subs(
            pairs if is_ordered else dict(pairs), simultaneous=simultaneous
        )
        result = result.xreplace({stand_in: symbol for symbol, stand_in in stand_ins.items()})
        return as_piecewise(ExactPiecewise, result) if isinstance(result, sp.Piecewise) else result

    @property
    def func(self) -> type[sp.Piecewise]:
        """What sympy rebuilds it with."""
        return sp.Piecewise

    def __eq__(self, other: object) -> bool:
        return bool(self._plain == (other._plain if isinstance(other, ExactPiecewise) else other))

    def __hash__(self) -> int:
        return hash(self._plain)

    def __int__(self) -> int:
        return int(self._plain)

    @property
    def _plain(self) -> sp.Expr:
        return sp.Piecewise(*self.args, evaluate=False) if self.args[1:] else self.args[0].expr

    def _meant(self, old: sp.Basic | str, known: Mapping[str, sp.Symbol]) -> sp.Basic:
        """Return the formula's own symbol for a name, or for a symbol of that name with other assumptions."""
        if isinstance(old, str):
            return known.get(symbol_name(old), sp.Symbol(old))
        if type(old) is sp.Symbol and old not in self.symbols:
            return known.get(symbol_name(old.name), old)
        return sp.sympify(old, strict=True)


def as_piecewise(kind: type[ExactPiecewise], formula: sp.Expr) -> Any:
    """Return a plain `Piecewise` or a number as one of this kind. Its constructor would leave a number bare."""
    return sp.Basic.__new__(kind, *pieces_of(formula))


def pieces_of(formula: sp.Expr) -> tuple[ExprCondPair, ...]:
    """Return the pairs of a `Piecewise`, or the single one of a number."""
    return formula.args if isinstance(formula, sp.Piecewise) else (ExprCondPair(formula, True),)


def with_signs_stated(pairs: Iterable[ExprCondPair], stand_ins: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
    """Return the formula in stand-ins of no declared sign. It is nan where one has a sign that its symbol cannot."""
    pieces = [pair.xreplace(stand_ins) for pair in pairs]
    outside = [sp.Rel(stand_in, 0, _ruled_out(symbol)) for symbol, stand_in in stand_ins.items()]
    if pieces[0].expr is sp.nan:  # sympy would join two pieces of one value by multiplying their conditions out.
        outside.append(pieces.pop(0).cond)
    return sp.Piecewise((sp.nan, sp.Or(*outside)), *pieces)


def has_declared_sign(symbol: sp.Basic) -> bool:
    """Return whether this is a symbol whose assumptions rule out a sign, as `positive=True` does."""
    return isinstance(symbol, sp.Symbol) and bool(_ruled_out(symbol))


def _ruled_out(symbol: sp.Symbol) -> str:
    """Return how the values that the symbol cannot have compare with 0, such as "<=" for a positive one."""
    facts = {"<": symbol.is_negative, ">": symbol.is_positive, "=": symbol.is_zero}
    marks = "".join(mark for mark, holds in facts.items() if holds is False)
    return "==" if marks == "=" else marks


def _exact(value: NumberLike, known: Mapping[str, sp.Symbol]) -> sp.Expr:
    """Return a value with its text or its floats read exactly. sympy's own, such as infinity, stay as they are."""
    return value if isinstance(value, sp.Basic) and not value.has(sp.Float) else read_expression(value, [], known)


# sympy picks a printer by the class's name, and would take any other name for that of an unknown function.
ExactPiecewise.__name__ = "Piecewise"
