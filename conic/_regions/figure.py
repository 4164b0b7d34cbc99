"""The phase diagram: H_min over one or two symbols, and on request the cost of the last head.

Its points are a grid, the boundaries and their crossings, each with its own count.
"""

import itertools
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from flint import fmpq
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgb
from matplotlib.patches import Patch
from scipy import ndimage

from conic._problem.lags import PAPER_WINDOW, Lags
from conic._regions.formula import Formula
from conic._regions.signs.feasibility import implies, projected, real_roots
from conic._regions.signs.polynomials import ANY, NON_NEGATIVE, NON_POSITIVE, RING, Polynomial, Term, sign_of, value_at
from conic._regions.spectrum import SymbolicSpectrum
from conic._tradeoff.estimator import excess_by_shape
from spectral import InputError, LagCurve, Process
from spectral._shared import read_factors
from spectral._support import counted, progress

_ROUNDING = fmpq(1, 10**11)  # At an irrational point, which is known to 15 digits, a smaller value is 0.

_Root = tuple[fmpq, fmpq]
"""An interval around a coordinate. Its ends are equal if the coordinate is rational."""
_CELLS = 120
_LINE_POINTS = 300
_COST_CELLS = {1: 48, 2: 14}  # By the number of symbols.
_LEAST_COST = 1e-12  # What floats resolve in the estimate.
_COLOURS = ("#bdbdbd", "#f0e442", "#56b4e9", "#e69f00", "#cc79a7", "#4fc9a4", "#b39ddb", "#ff8a65")

_Colours = dict[int | None, tuple[float, float, float]]
_Cost = Callable[[Sequence[fmpq]], float]


@dataclass(frozen=True)
class Mark:
    """A point on a boundary."""

    place: tuple[float, ...]
    count: int | None
    beside: tuple[int | None, ...]
    """The counts as the polynomials that are 0 here turn negative or positive. For one of them, in that order."""
    curves: tuple[Term, ...]
    """Those polynomials."""


class Diagram:
    """A formula in one or two symbols, within a box around its domain."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        self._variables = range(len(formula.symbols.symbols))
        self._curves = list(dict.fromkeys(factor for term in formula.terms for factor in term.factors))
        self._counts: dict[tuple[int, ...], int | None] = {}

    @cached_property
    def box(self) -> list[tuple[fmpq, fmpq]]:
        """The range of each symbol: that of the domain, or where that has no end, 1 past the last event."""
        ranges = []
        for variable in self._variables:
            events = self._events[variable] or [(fmpq(0), fmpq(0))]
            lows = [low for low, _ in events if self._keeps_side(variable, low, NON_NEGATIVE)]
            highs = [high for _, high in events if self._keeps_side(variable, high, NON_POSITIVE)]
            low = max(lows, default=events[0][0] - 1)
            high = min(highs, default=events[-1][1] + 1)
            ranges.append((low, high) if low < high else (low - 1, high + 1))
        return ranges

    def centres(self, variable: int, cells: int) -> list[fmpq]:
        """Return the centres of so many equal parts of a symbol's range."""
        low, high = self.box[variable]
        return [low + (high - low) * fmpq(2 * index + 1, 2 * cells) for index in range(cells)]

    def count_at(self, point: Sequence[fmpq]) -> int | None:
        return self._count(tuple(sign_of(value_at(curve.polynomial, point)) for curve in self._curves))

    def boundaries(self, cells: int) -> Iterator[Mark]:
        """Yield the points where the lines of a grid in two symbols meet a boundary at which the count changes."""
        for fixed, free in ((0, 1), (1, 0)):
            for value in self.centres(fixed, cells):
                for root in real_roots(self._curves, free, {fixed: value}):
                    mark = self._mark([(value, value), root] if fixed == 0 else [root, (value, value)])
                    if mark and len(mark.curves) == 1:
                        yield mark

    def corners(self) -> Iterator[Mark]:
        """Yield the points that may have a count of their own: where boundaries cross, or for one symbol, lie."""
        for place in itertools.product(*self._events):
            mark = self._mark(place)
            if mark and (len(mark.curves) >= len(place) or self._is_singular(mark.curves[0], place)):
                yield mark

    @cached_property
    def _events(self) -> list[list[_Root]]:
        """For each symbol, the values at which boundaries cross, turn back or end."""
        events = []
        for variable in self._variables:
            terms = set(self._curves)
            for other in set(self._variables) - {variable}:
                terms = projected(terms, other)
            events.append(real_roots(terms, variable, {}))
        return events

    def _keeps_side(self, variable: int, value: fmpq, signs: frozenset[int]) -> bool:
        return implies(self._formula.domain, Term.of(RING.gen(variable) - value), signs)

    def _mark(self, place: Sequence[_Root]) -> Mark | None:
        """Return the mark of a point in the box, unless the count is the same all around it."""
        if any(high < start or low > end for (low, high), (start, end) in zip(place, self.box, strict=True)):
            return None
        signs = [_sign_at(curve.polynomial, place) for curve in self._curves]
        count = self._count(tuple(signs))
        sides = ([sign] if sign else [-1, 1] for sign in signs)
        beside = tuple(map(self._count, itertools.product(*sides)))
        if set(beside) == {count}:
            return None
        zeros = [index for index, sign in enumerate(signs) if sign == 0]
        if len(zeros) == 2:  # Often one of the two is a boundary only somewhere else.
            zeros = [one for one, other in (zeros, zeros[::-1]) if self._matters(one, other, signs)]
        point = tuple(float(low) for low, _ in place)
        return Mark(point, count, beside, tuple(self._curves[n] for n in zeros))

    def _matters(self, one: int, other: int, signs: list[int]) -> bool:
        """Return whether the sign of one curve changes the count, for some sign of the other."""

        def count(changes: dict[int, int]) -> int | None:
            return self._count(tuple(changes.get(index, sign) for index, sign in enumerate(signs)))

        return any(len({count({one: x, other: y}) for x in ANY}) > 1 for y in ANY)

    def _is_singular(self, curve: Term, place: Sequence[_Root]) -> bool:
        return not any(_sign_at(curve.polynomial.derivative(variable), place) for variable in self._variables)

    def _count(self, signs: tuple[int, ...]) -> int | None:
        """Return H_min where the boundaries' polynomials have these signs."""

        def sign(term: Term) -> int:
            constant, powers = term.factored
            return constant * math.prod(signs[self._curves.index(factor)] ** power for factor, power in powers)

        if signs not in self._counts:
            self._counts[signs] = self._formula.count_at(sign)
        return self._counts[signs]


def _sign_at(polynomial: Polynomial, place: Sequence[_Root]) -> int:
    value = value_at(polynomial, [low for low, _ in place])
    is_rounded = any(low != high for low, high in place)
    is_lost = is_rounded and abs(value) < _ROUNDING * max(map(abs, polynomial.coeffs()), default=1)
    return 0 if is_lost else sign_of(value)


def draw_diagram(axes: Axes, formula: Formula, spectrum: SymbolicSpectrum, lags: Lags, with_cost: bool) -> None:
    diagram, symbols = Diagram(formula), formula.symbols.symbols
    colours = _colours([count for count in formula.pieces if count is not None])

    window = Lags(lags.first, PAPER_WINDOW.last if lags.last is None else lags.last)
    given = [part for part in spectrum.parts if not isinstance(part, LagCurve)]
    if with_cost and not given:
        raise InputError("the cost of a head needs eigenvalues or a process, and a lag curve has no tokens")

    def cost(point: Sequence[fmpq]) -> float:
        """Return what the last head gains by estimate, or nan for an eigenvalue that no Mess3 factor has."""
        if not (heads := diagram.count_at(point)):
            return np.nan
        values = {symbol: sp.Rational(int(x.p), int(x.q)) for symbol, x in zip(symbols, point, strict=True)}
        parts = [part.subs({symbol: values[symbol] for symbol in part.free_symbols}) for part in given]
        if not all(isinstance(part, Process) or -sp.S.Half <= part < 1 for part in parts):
            return np.nan
        without, with_it = excess_by_shape(read_factors(parts), [(heads - 1,), (heads,)], window.last, window.first)
        return max(without - with_it, _LEAST_COST)

    heading = f"What the last head gains on {window}" if with_cost else f"$H_{{\\min}}$ on {lags}"
    name = textwrap.shorten(spectrum.name, 56, placeholder=" ...").replace("$", r"\$").replace("zeta =", r"$\zeta$ =")
    axes.set_title(f"{heading.replace('>=', '≥')}\n{name}", fontsize=10.5)
    axes.locator_params(axis="x", nbins=6)
    axes.set_xlabel(_label(symbols[0]))
    if len(symbols) == 2:
        axes.set_ylabel(_label(symbols[1]))
        boundaries = list(diagram.boundaries(_LINE_POINTS))
        if with_cost:
            _shade_cost(axes, diagram, cost)
        else:
            _shade_counts(axes, diagram, boundaries, colours)
        _draw_boundaries(axes, diagram, boundaries, colours)
    elif with_cost:
        _draw_cost_curve(axes, diagram, cost)
    else:
        _draw_steps(axes, diagram, colours)
    for limits, (low, high) in zip(("xlim", "ylim"), diagram.box, strict=False):
        margin = (high - low) / 25
        axes.update({limits: (float(low - margin), float(high + margin))})


def _shade_counts(axes: Axes, diagram: Diagram, boundaries: list[Mark], colours: _Colours) -> None:
    """Colour the grid by count, and write each region's count at the point furthest inside it."""
    xs, ys = diagram.centres(0, _CELLS), diagram.centres(1, _CELLS)
    counts = np.array([[diagram.count_at((x, y)) for x in xs] for y in ys], dtype=object)
    image = [[colours[count] for count in row] for row in counts]
    axes.imshow(image, origin="lower", extent=_extent(diagram), aspect="auto", interpolation="nearest")
    places = np.reshape([mark.place for mark in (*boundaries, *diagram.corners())], (-1, 2))
    limits = [(float(low), float(high)) for low, high in diagram.box]
    on_boundary, *_ = np.histogramdd(places, _CELLS, limits)
    for count in colours.keys() - {None}:
        parts, number = ndimage.label(np.pad((counts == count) & (on_boundary.T == 0), 1))
        depth = ndimage.distance_transform_edt(parts)
        for row, column in ndimage.maximum_position(depth, parts, range(1, number + 1)) if number else ():
            if depth[row, column] > _CELLS / 20:
                axes.text(float(xs[column - 1]), float(ys[row - 1]), str(count), size=15, ha="center", va="center")
    labels = {count: "no count" if count is None else counted(count, "head") for count in colours}
    patches = [Patch(facecolor=colours[count], edgecolor="black", label=label) for count, label in labels.items()]
    title = "Lines and dots have\ntheir own counts"
    axes.legend(handles=patches, title=title, title_fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _shade_cost(axes: Axes, diagram: Diagram, cost: _Cost) -> None:
    # The two grids differ, so that a diagonal such as a = b passes through few centres and colours few cells.
    xs, ys = diagram.centres(0, _COST_CELLS[2]), diagram.centres(1, _COST_CELLS[2] - 1)
    with progress("Estimating the cost of the last head"):
        nats = np.array([[cost((x, y)) for x in xs] for y in ys])
    shown = nats[np.isfinite(nats)]
    scale = LogNorm(shown.min(initial=1e-3), shown.max(initial=10 * _LEAST_COST))
    image = axes.imshow(nats, norm=scale, cmap="magma", origin="lower", extent=_extent(diagram), aspect="auto")
    axes.figure.colorbar(image, ax=axes, label=f"nats a token (at least {_LEAST_COST:g}; white: no estimate)")


def _draw_boundaries(axes: Axes, diagram: Diagram, marks: list[Mark], colours: _Colours) -> None:
    """Draw each boundary as a row of close dots with a black edge, and write a count that neither side has."""
    xs, ys = ([mark.place[axis] for mark in marks] for axis in (0, 1))
    for size, fill in ((32, ["black"] * len(marks)), (18, [colours[mark.count] for mark in marks])):
        axes.scatter(xs, ys, s=size, color=fill, linewidths=0, rasterized=True)
    stretches: dict[tuple, list[Mark]] = {}
    for mark in marks:
        if mark.count is not None and mark.count not in mark.beside:
            stretches.setdefault((mark.count, mark.beside, mark.curves), []).append(mark)
    for stretch in stretches.values():
        middle = sorted(stretch, key=lambda mark: mark.place)[len(stretch) * 2 // 5]
        _write_count(axes, middle.place, middle.count, colours, "square")
    for mark in diagram.corners():
        _write_count(axes, mark.place, mark.count, colours, "circle")


def _write_count(axes: Axes, place: Sequence[float], count: int | None, colours: _Colours, shape: str) -> None:
    frame = {"boxstyle": f"{shape},pad=0.2", "facecolor": colours[count], "linewidth": 0.8}
    text = " " if count is None else str(count)
    axes.text(place[0], place[1], text, size=8, ha="center", va="center", bbox=frame, zorder=4)


def _draw_steps(axes: Axes, diagram: Diagram, colours: _Colours) -> None:
    """Draw the count over one symbol. A step ends in a full dot if it holds that point, and else in an empty one."""
    corners = (fmpq(*mark.place[0].as_integer_ratio()) for mark in diagram.corners())
    ends = sorted({*diagram.box[0], *corners})
    for left, right in itertools.pairwise(ends):
        if float(left) < float(right) and (count := diagram.count_at([(left + right) / 2])) is not None:
            axes.plot([float(left), float(right)], [count, count], color="C0", linewidth=2.5)
    for mark in diagram.corners():
        for count in {each for each in (mark.count, *mark.beside) if each is not None}:
            axes.plot(mark.place[0], count, "o", color="C0", markerfacecolor="C0" if count == mark.count else "white")
    counts = [count for count in colours if count is not None]
    fewest, most = min(counts), max(counts)
    axes.set(ylabel="heads", yticks=range(fewest, most + 1), ylim=(fewest - 0.5, most + 0.5))


def _draw_cost_curve(axes: Axes, diagram: Diagram, cost: _Cost) -> None:
    xs = diagram.centres(0, _COST_CELLS[1])
    with progress("Estimating the cost of the last head"):
        axes.plot([float(x) for x in xs], [cost([x]) for x in xs], ".", color="C0")
    for mark in diagram.corners():
        axes.axvline(mark.place[0], color="0.6", linewidth=0.8, linestyle="--")
    axes.set(ylim=(_LEAST_COST / 3, 1), yscale="log", ylabel=f"nats a token (at least {_LEAST_COST:g})")


def _colours(counts: list[int]) -> _Colours:
    """Return a light colour for each count, the same in every diagram where the counts are few, and white for none."""
    if max(counts) - min(counts) < len(_COLOURS):
        colours: _Colours = {count: to_rgb(_COLOURS[count % len(_COLOURS)]) for count in counts}
    else:
        colours = {count: to_rgb(colormaps["Spectral"](0.1 + 0.8 * n / len(counts))) for n, count in enumerate(counts)}
    return colours | {None: to_rgb("white")}


def _extent(diagram: Diagram) -> tuple[float, float, float, float]:
    (left, right), (bottom, top) = diagram.box
    return float(left), float(right), float(bottom), float(top)


def _label(symbol: sp.Symbol) -> str:
    """Return a symbol as mathematics if its name is simple, and else as text."""
    is_greek = re.fullmatch(r"\\[a-z]+(_\{\d+\})?", sp.latex(symbol))
    is_simple = is_greek or re.fullmatch(r"[A-Za-z]\w?", symbol.name, re.ASCII)
    return f"${sp.latex(symbol)}$" if is_simple else symbol.name.replace("$", r"\$")
