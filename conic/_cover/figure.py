"""The lag points inside their cone, and each head's attention by lag."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from conic._problem.heads import Heads, rational_matrix, scaled_rows
from conic._problem.spectrum import eigenvalue_text
from conic._solver.count import Count
from spectral._support import Floats

Panel = Callable[[Axes], None]

_LAGS = 12
_LEGEND = 10
_NAMED_MODES = 4


def cover_figure(count: Count, heads: Heads | None, h_tolerance: int | None) -> Figure:
    """Return the cone and the lag profiles. Where a plane cannot show the count, a panel shows the modes."""
    panels = cover_panels(count, heads)
    figure = Figure(figsize=(4.2 * max(len(panels), 1.4), 4.5), layout="constrained")
    heading = f"$H_{{\\min}}$ = {count.h_min} on {count.lags}".replace("k >=", r"$k \geq$")
    if h_tolerance is not None and h_tolerance < count.h_min:
        heading += f"; {h_tolerance} within the tolerance"
    figure.suptitle(heading)
    for index, draw in enumerate(panels, start=1):
        draw(figure.add_subplot(1, len(panels), index))
    return figure


def cover_panels(count: Count, heads: Heads | None) -> list[Panel]:
    """Return a function for each panel of the figure. The first draws the one that decides the count."""
    modes = partial(_draw_spectrum, count=count)
    if count.h_min == 0 or heads is None:
        return [modes]
    cone, attention = partial(_draw_cone, count=count, heads=heads), partial(_draw_attention, count=count, heads=heads)
    eigenvalues = count.spectrum.curve.eigenvalues
    if eigenvalues is None:
        is_plane = count.spectrum.curve.start.cols == 2
        return [modes, *[partial(cone, columns={0: "coordinate 1", 1: "coordinate 2"})] * is_plane, attention]

    # The plane of the largest positive and the largest negative eigenvalue shows whether the cone is pointed.
    positive = [mode for mode in count.modes if mode.is_positive]
    negative = [mode for mode in count.modes if mode.is_negative]
    preferred = dict.fromkeys([*positive[:1], *negative[:1], *count.modes])
    shown = [mode.real for mode in preferred][:2]
    columns = {eigenvalues.index(zeta): f"$({float(zeta):.6g})^k$" for zeta in shown}
    # With no positive mode, the shadow of a pointed cone of more dimensions may cover the whole plane.
    size = len(count.modes)
    cone = partial(cone, columns=columns, modes=size, shade=size <= 2 or bool(positive) or not count.pointed)
    return [cone, attention] if size <= 2 else [cone, modes, attention]


def _draw_spectrum(axes: Axes, count: Count) -> None:
    """Draw the modes in the complex plane, with the circle of the largest modulus among those that count."""
    counted = np.array([mode.value for mode in count.modes])
    silent = np.array([mode.value for mode in count.silent_modes])
    for values, marker, colour, label in ((counted, "o", "black", "counts"), (silent, "x", "0.55", "does not count")):
        if len(values):
            with_conjugates = np.concatenate([values, values.conj()])
            axes.plot(with_conjugates.real, with_conjugates.imag, marker, color=colour, label=label)
    for value in counted if len(counted) <= _NAMED_MODES else ():
        rounded = complex(round(value.real, 3), round(value.imag, 3))
        name = eigenvalue_text(rounded).replace("±", r"\pm ")
        axes.annotate(f"${name}$", (value.real, value.imag), (0, 8), textcoords="offset points", ha="center", size=8)
    axes.margins(0.2)
    radius = np.abs(counted).max(initial=0)
    circle = radius * np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    if radius == 0:  # There is nothing to set the scale.
        axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    axes.plot(circle.real, circle.imag, "--", color="C0", linewidth=1, label="largest modulus")
    if count.lags.last is None and len(counted):
        label = "a pointed cone has a mode here"
        axes.plot(radius, 0, "s", color="C2", markerfacecolor="none", markersize=12, label=label)
    axes.set(aspect="equal", xlabel="real part", ylabel="imaginary part", title="The modes")
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=1)
    axes.legend(fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)


def _draw_cone(
    axes: Axes, count: Count, heads: Heads, columns: dict[int, str], modes: int = 2, shade: bool = True
) -> None:
    """Draw the points and the rays in one or two of the curve's coordinates, given with their names."""
    lags, curve = count.lags.head(_LAGS), count.spectrum.curve
    shown, padding = list(columns), [0] * (2 - len(columns))
    points = np.array([[*curve.point(k)[0, shown], *padding] for k in lags], dtype=float)
    reach = 1.25 * (np.abs(points).max() or 1)

    in_plane = heads.rays.extract(range(count.h_min), shown).to_list()
    rays = {head: (*ray, *padding) for head, ray in enumerate(in_plane) if any(ray)}
    directions, _ = scaled_rows(rational_matrix(list(rays.values()), 2))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    if shade and not padding:
        _shade(axes, directions, points[0], 3 * reach)
    for head, direction in zip(rays, directions, strict=True):
        style: dict[str, Any] = {"color": _colour(head, count.h_min), "linewidth": 2}
        axes.annotate("", 0.95 * reach * direction, (0, 0), arrowprops=style | {"arrowstyle": "-|>", "shrinkA": 0})
        axes.plot([], [], label=f"ray of head {head + 1}", **style)  # An arrow gets no entry in the legend.
    _draw_points(axes, points, lags, reach)

    names = list(columns.values())
    title = f"The cone, on 2 of {modes} modes" if modes > 2 else "The lag points in the cone"
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel=names[0], title=title)
    if padding:
        axes.set_yticks([])
    else:
        axes.set_ylabel(names[1])
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=1)
    axes.axvline(0, color="0.8", linewidth=0.6, zorder=1)
    if len(rays) <= _LEGEND:
        axes.legend(loc="upper left", fontsize=8)


def _draw_points(axes: Axes, points: Floats, lags: range, reach: float) -> None:
    """Draw the lag points, and name the first six unless they crowd around the origin."""
    axes.plot(*points.T, ":", color="0.5", linewidth=0.8)
    axes.scatter(points[:, 0], points[:, 1], color="black", s=18, zorder=4, label="lag points $p_k$")
    for lag, point in zip(lags[:6], points[:6], strict=True):
        if np.abs(point).max() > reach / 7:
            axes.annotate(f"$p_{{{lag}}}$", point, xytext=(0, 7), textcoords="offset points", ha="center", zorder=5)


def _shade(axes: Axes, directions: Floats, inside: Floats, radius: float) -> None:
    """Fill the cone of the rays: all but a gap of a half turn or more that does not hold the point `inside`."""
    angles = np.sort(np.arctan2(directions[:, 1], directions[:, 0]))
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    offsets = (np.arctan2(inside[1], inside[0]) - angles) % (2 * np.pi)
    holds_point = (offsets > 1e-9) & (offsets < gaps - 1e-9)
    empty = (gaps > np.pi - 1e-9) & ~holds_point
    start, gap = (angles[empty][0], gaps[empty][0]) if empty.any() else (angles[0], 0)
    arc = np.linspace(start + gap, start + 2 * np.pi, 90)
    xs = [0, *radius * np.cos(arc)]
    ys = [0, *radius * np.sin(arc)]
    axes.fill(xs, ys, color="#dce9f5", linewidth=0, zorder=0)


def _draw_attention(axes: Axes, count: Count, heads: Heads) -> None:
    lags = count.lags.head(_LAGS)
    by_head = zip(*(heads.attention_after(steps).to_Matrix() for steps in range(len(lags))), strict=True)
    for head, weights in enumerate(by_head):
        peak = max(weights) or 1
        profile = [float(weight / peak) for weight in weights]
        axes.plot(lags, profile, "o-", markersize=4, color=_colour(head, count.h_min), label=f"head {head + 1}")
    axes.set(title="Attention is never negative", xlabel="lag $k$", ylabel="$A_h(k)$, relative to its peak")
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if count.h_min <= _LEGEND:
        axes.legend(fontsize=8)


def _colour(head: int, heads: int) -> tuple[float, ...]:
    return tuple(colormaps["tab10"](head) if heads <= 10 else colormaps["turbo"](head / heads))
