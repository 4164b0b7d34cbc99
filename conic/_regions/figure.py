"""The phase diagram: H_min over one or two symbols, and on request the cost of the last head."""

import itertools
import re
import textwrap
from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
from flint import fmpq
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, to_rgb
from matplotlib.patches import Patch
from scipy import ndimage

from conic._problem.lags import PAPER_WINDOW, Lags
from conic._regions.diagram import Diagram, Mark
from conic._regions.formula import Formula
from conic._regions.spectrum import SymbolicSpectrum
from conic._tradeoff.estimator import excess_by_shape
from spectral import InputError, LagCurve, Process
from spectral._shared import read_factors
from spectral._support import counted, progress

_CELLS = 120
_LINE_POINTS = 300
_COST_CELLS = {1: 48, 2: 14}  # By the number of symbols.
_LEAST_COST = 1e-12  # What floats resolve in the estimate.
_COLOURS = ("#bdbdbd", "#f0e442", "#56b4e9", "#e69f00", "#cc79a7", "#4fc9a4", "#b39ddb", "#ff8a65")

_Colours = dict[int | None, tuple[float, float, float]]
_Cost = Callable[[Sequence[fmpq]], float]


def draw_diagram(axes: Axes, formula: Formula, spectrum: SymbolicSpectrum, lags: Lags, with_cost: bool) -> None:
    diagram, symbols = Diagram(formula), formula.symbols.symbols
    colours = _colours([piece.count for piece in formula.pieces if piece.count is not None])

    def cost(point: Sequence[fmpq]) -> float:
        heads = diagram.count_at(point)
        values = {symbol: sp.Rational(int(x.p), int(x.q)) for symbol, x in zip(symbols, point, strict=True)}
        nats = cost_of_last_head(spectrum, values, heads, lags) if heads else None
        return np.nan if nats is None else max(nats, _LEAST_COST)

    heading = f"What the last head gains on {costed_lags(lags)}" if with_cost else f"$H_{{\\min}}$ on {lags}"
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
    on_boundary, *_ = np.histogramdd(places, _CELLS, [(float(low), float(high)) for low, high in diagram.box])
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
    ends = sorted({*diagram.box[0], *(fmpq(*mark.place[0].as_integer_ratio()) for mark in diagram.corners())})
    for left, right in itertools.pairwise(ends):
        if float(left) < float(right) and (count := diagram.count_at([(left + right) / 2])) is not None:
            axes.plot([float(left), float(right)], [count, count], color="C0", linewidth=2.5)
    for mark in diagram.corners():
        for count in {each for each in (mark.count, *mark.beside) if each is not None}:
            axes.plot(mark.place[0], count, "o", color="C0", markerfacecolor="C0" if count == mark.count else "white")
    counts = [count for count in colours if count is not None]
    axes.set(ylabel="heads", yticks=range(min(counts), max(counts) + 1), ylim=(min(counts) - 0.5, max(counts) + 0.5))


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
    is_simple = re.fullmatch(r"[A-Za-z]\w?", symbol.name, re.ASCII) or re.fullmatch(
        r"\\[a-z]+(_\{\d+\})?", sp.latex(symbol)
    )
    return f"${sp.latex(symbol)}$" if is_simple else symbol.name.replace("$", r"\$")


def costed_lags(lags: Lags) -> Lags:
    """Return the lags of the estimate, which needs a last one."""
    return Lags(lags.first, PAPER_WINDOW.last if lags.last is None else lags.last)


def cost_of_last_head(
    spectrum: SymbolicSpectrum, values: dict[sp.Symbol, sp.Rational], heads: int, lags: Lags
) -> float | None:
    """Return the estimated loss of `heads - 1` heads less that of `heads`, in nats a token.

    It is None for an eigenvalue that no Mess3 factor has.
    """
    parts = []
    for part in spectrum.parts:
        if isinstance(part, LagCurve):
            raise InputError("the cost of a head needs eigenvalues or a process, and a lag curve has no tokens")
        parts.append(part.subs({symbol: values[symbol] for symbol in part.free_symbols}))
    if not all(isinstance(part, Process) or -sp.S.Half <= part < 1 for part in parts):
        return None
    without, with_it = excess_by_shape(
        read_factors(parts), [(heads - 1,), (heads,)], costed_lags(lags).last, lags.first
    )
    return without - with_it
