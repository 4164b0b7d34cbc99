"""`regions`, and the sympy `Piecewise` that it returns, which stays right on its boundaries when values are put in."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from conic._problem.lags import Lags
from conic._regions.spectrum import SymbolicSpectrum, read_symbolic
from conic._regions.writing import all_of, cases_latex, cases_text, conditions_text
from spectral import InputError, SpectrumLike
from spectral._shared import NumberLike, SymbolLike, ValuesLike, read_expression, symbol_name, sympy_text, value_pairs
from spectral._support import (
    Column,
    Document,
    Note,
    Table,
    blocks_text,
    counted,
    given_or_new_axes,
    paragraph,
    progress,
)
from spectral._support import Formula as ShownFormula

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from conic._regions.cover import SymbolicCover
    from conic._regions.formula import Formula

_REASON = (
    "An eigenvalue z weights the token k steps back (at lag k) by z^k. Each such pattern that the tokens give rise to "
    "takes a head, and equal ones share it. Attention cannot be negative, so it takes one head more where {}."
)
_EXTRA_HEAD = {
    True: "a negative eigenvalue outlasts every positive one",
    False: "an eigenvalue is negative and none is positive. One head a lag is always enough",
}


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
        stand_ins = {old: sp.Dummy(old.name, real=True) for old, _ in pairs if _ruled_out(old)}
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


def pieces_of(formula: sp.Expr) -> tuple[ExprCondPair, ...]:
    return formula.args if isinstance(formula, sp.Piecewise) else (ExprCondPair(formula, True),)


def as_piecewise(kind: type[ExactPiecewise], formula: sp.Expr) -> Any:
    """Return a plain `Piecewise` or a number as one of this kind. Its constructor would leave a number bare."""
    return sp.Basic.__new__(kind, *pieces_of(formula))


def with_signs_stated(pairs: Iterable[ExprCondPair], stand_ins: Mapping[sp.Symbol, sp.Symbol]) -> sp.Expr:
    """Return the formula in stand-ins of no declared sign. It is nan where one has a sign that its symbol cannot."""
    pieces = [pair.xreplace(stand_ins) for pair in pairs]
    outside = [sp.Rel(stand_in, 0, _ruled_out(symbol)) for symbol, stand_in in stand_ins.items()]
    if pieces[0].expr is sp.nan:  # sympy would join two pieces of one value by multiplying their conditions out.
        outside.append(pieces.pop(0).cond)
    return sp.Piecewise((sp.nan, sp.Or(*outside)), *pieces)


def _ruled_out(symbol: sp.Basic) -> str:
    """Return how the values that a symbol cannot have compare with 0, such as "<=" for a positive one, if any."""
    if not isinstance(symbol, sp.Symbol):
        return ""
    facts = {"<": symbol.is_negative, ">": symbol.is_positive, "=": symbol.is_zero}
    marks = "".join(mark for mark, holds in facts.items() if holds is False)
    return "==" if marks == "=" else marks


def _exact(value: NumberLike, known: Mapping[str, sp.Symbol]) -> sp.Expr:
    """Return a value with its text or its floats read exactly. sympy's own, such as infinity, stay as they are."""
    return value if isinstance(value, sp.Basic) and not value.has(sp.Float) else read_expression(value, [], known)


# sympy picks a printer by the class's name, and would take any other name for that of an unknown function.
ExactPiecewise.__name__ = "Piecewise"


def regions(spectrum: SpectrumLike, first_lag: int = 0, *, max_lag: int | None = None) -> "Regions":
    """Return H_min as a sympy `Piecewise` in the symbols of a spectrum or a process.

    At every rational point, boundaries included, it is the count of `solve`. It is nan where there is none: where an
    eigenvalue has a modulus above 1, a probability is out of range or the stationary distribution is not unique.
    Symbols are real, and have the signs that they were declared with.

    Args:
        spectrum: Real eigenvalues, as numbers, sympy expressions or text such as "1 - a", or else one or more
            processes or a lag curve, whose entries may hold symbols.
        first_lag: 0, or 1 to leave lag 0 to the skip connection.
        max_lag: The last lag, at most 10,000. None means all lags.

    Raises:
        spectral.InputError: The input cannot be read, a mode is complex or has no closed form in square roots, or
            past the limits of docs/symbols.md, such as 4 symbols.

    Examples:
        >>> import sympy as sp
        >>> a, b = sp.symbols("a b")
        >>> heads = regions([a, b])
        >>> heads.args[1:]
        ((1, Eq(a, b) & (a >= 0)), (2, Eq(a, b) | (a + b >= 0)), (3, True))
        >>> heads.subs({a: sp.Rational(3, 10), b: sp.Rational(-1, 2)}), heads.subs({a: 2, b: 0})
        (3, nan)
    """
    lags = Lags.read(first_lag, max_lag)
    return regions_of(read_symbolic(spectrum), lags)


def require_drawable(spectrum: SymbolicSpectrum) -> None:
    if len(spectrum.symbols) not in (1, 2):
        advice = "give the others values" if spectrum.symbols else "write a symbol for a number"
        raise InputError(f"a phase diagram has one or two symbols, not {len(spectrum.symbols)}; {advice}")


def regions_of(spectrum: SymbolicSpectrum, lags: Lags) -> "Regions":
    from conic._regions.formula import find_formula  # Loads python-flint.

    with progress("Finding the regions"):
        formula = find_formula(spectrum, lags)
    result: Regions = as_piecewise(Regions, sp.Piecewise(*formula.pairs()))
    result._spectrum, result._lags, result._formula = spectrum, lags, formula
    return result


class Regions(ExactPiecewise):
    """H_min as a sympy `Piecewise`, in which the first condition that holds applies. Made by `regions`.

    Whatever sympy makes of it, as by `simplify`, is a plain expression. A count that is the same everywhere is a
    `Piecewise` of one piece, and equals that number.
    """

    _spectrum: SymbolicSpectrum
    _lags: Lags
    _formula: "Formula"

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        """The symbols of the input, in alphabetical order. The count need not depend on all of them."""
        return self._formula.symbols.symbols

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was assumed in reading the input. Each has a `kind` and a `severity`."""
        return self._spectrum.notes

    def cover(self, at: Mapping[sp.Symbol | str, NumberLike] | None = None) -> "SymbolicCover":
        """Return rays and attention in the symbols, and the region in which they hold and are the fewest.

        `at` gives each symbol a value, which picks the region around it if there are several. It needs all lags, and no
        Jordan block there. `sympy.latex` writes the result for a paper.

        >>> import conic
        >>> conic.regions(["a", "b"]).cover({"a": 0.7, "b": -0.5}).attention_at(sp.Symbol("k"))
        Matrix([[a**k, b**k - a**k*b/a]])
        """
        from conic._regions.cover import find_cover  # Loads python-flint.

        return find_cover(self._formula, self._lags, at)

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --regions --json` prints.

        - `symbols`, `first_lag`, `max_lag`, `notes`: the question, and what was assumed in reading it
        - `regions`: each `h_min` (null for no count) with its `condition`. The first that holds applies
        - `domain`: the conditions for there to be a count
        - `piecewise`, `latex`: the whole formula. `sympy.sympify` reads `piecewise` and each `condition`
        """
        # Text loses a symbol's assumptions, so its declared sign becomes a condition.
        plain = {symbol: sp.Symbol(symbol.name) for symbol in self.symbols if _ruled_out(symbol)}
        whole = with_signs_stated(self.args, plain)
        return {
            "symbols": [str(symbol) for symbol in self.symbols],
            "first_lag": self._lags.first,
            "max_lag": self._lags.last,
            "regions": [
                {"h_min": None if count is sp.nan else int(count), "condition": sympy_text(condition)}
                for count, condition in pieces_of(whole)
            ],
            "domain": conditions_text(self._domain),
            "piecewise": sympy_text(whole),
            "latex": sp.latex(self),
            "notes": [*map(str, self.notes)],
        }

    def table(self) -> Table:
        """Return a row for each count, with its condition. The first row that holds applies."""
        rows = [[count, ", or ".join(map(all_of, union)) or "otherwise"] for count, union in self._formula.cases()]
        title = f"H_min for {self._spectrum.name}, on {self._lags}. The first row that holds applies"
        remarks = [*self._scope(), *(note.labelled for note in self.notes)]
        return Table(title, [Column("heads", key="h_min"), "condition"], rows, remarks, left=2)

    def plot(self, ax: "Axes | None" = None, *, cost: bool = False) -> "Axes":
        """Return `ax`, or new axes, with the phase diagram of one or two symbols. Boundaries have their own counts.

        With `cost` it shows what the last head gains, as `tradeoff` estimates it on a coarse grid, up to `max_lag` or
        else lag 8. For this, eigenvalues stand for Mess3 factors with q = 0.6.
        """
        from conic._regions.figure import draw_diagram  # Loads matplotlib.

        require_drawable(self._spectrum)
        axes = given_or_new_axes(ax)
        draw_diagram(axes, self._formula, self._spectrum, self._lags, cost)
        return axes

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return regions_of, (self._spectrum, self._lags)

    def _document(self) -> Document:
        cases, about = self._formula.cases(), f"{self._spectrum.name} on {self._lags}"
        if cases[1:]:
            opening = paragraph(f"H_min for {about}: in theory, one layer of attention needs")
            answer = "\n  ".join([opening, *cases_text(cases)])
        else:
            count, always = cases[0][0] or 0, " throughout" if self.symbols else ""
            heads = counted(count, "attention head")
            answer = paragraph(f"H_min = {count} for {about}: in theory, one layer needs {heads}{always}.")
        reason = _REASON.format(_EXTRA_HEAD[self._lags.last is None]) if self.symbols else ""
        return Document([ShownFormula(answer, self._equation()), *self._scope()], self.notes, [reason])

    def _figure(self, with_cost: bool) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6.2 * (1 + with_cost), 4.9), layout="constrained")
        for index in range(1 + with_cost):
            self.plot(figure.add_subplot(1, 1 + with_cost, 1 + index), cost=index == 1)
        return figure

    @property
    def _domain(self) -> list[sp.Rel]:
        return self._formula.symbols.relations(self._formula.domain)

    def _scope(self) -> list[str]:
        """Return where the formula holds, unless that is everywhere."""
        elsewhere = f" Elsewhere there is no count: {self._spectrum.why_undefined}." if self._formula.stated else ""
        return [f"This holds for {all_of(self._domain)}.{elsewhere}"] if self._formula.domain else []

    def _equation(self) -> str:
        return cases_latex(self._formula.cases(), self._domain, sp.latex, r"H_{\min} = ")

    def _latex(self, printer: Any, **options: Any) -> str:
        if options:
            return printer._print(self._plain, **options)
        return cases_latex(self._formula.cases(), self._domain, printer._print)

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self._equation()}$"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(blocks_text(self._document().blocks()))


Regions.__name__ = ExactPiecewise.__name__  # For sympy's printers.
