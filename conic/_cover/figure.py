"""The lag points inside their cone, and each head's attention by lag."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from conic._problem.conditioning import scaled_rows
from conic._problem.heads import Rational, fraction, rational_matrix
from conic._solver.real.problem import RealProblem
from spectral._support import Floats

if TYPE_CHECKING:
    from conic._cover.cover import Cover

Panel = Callable[[Axes], None]

_LAGS = 12
_LEGEND = 10


def cover_figure(cover: "Cover") -> Figure:
    """Return the cone and the lag profiles. Where a plane cannot show the count, a panel shows the modes."""
    panels = cover_panels(cover)
    figure = Figure(figsize=(4.2 * max(len(panels), 1.4), 4.9), layout="constrained")
    heading = f"$H_{{\\min}}$ = {cover.h_min} on {cover._solution.lags}".replace(">=", "\u2265")
    if cover.h_tolerance is not None:
        heading += f" as given; {cover.h_tolerance} for all but a negligible loss"
    figure.suptitle(f"{heading}\n{textwrap.fill(cover.reason, 50 * len(panels))}", fontsize=10.5)
    for index, draw in enumerate(panels, start=1):
        draw(figure.add_subplot(1, len(panels), index))
    return figure


def cover_panels(cover: "Cover") -> list[Panel]:
    """Return a function for each panel of the figure. The first draws the one that decides the count."""
    proof = cover._built_proof
    spectrum = partial(_draw_spectrum, cover=cover)
    if cover.h_min == 0 or proof is None or proof.heads is None:
        return [spectrum]

    lags = cover._solution.lags.head(_LAGS)
    panels: list[Panel]
    if cover.curve.eigenvalues is not None:
        panels = _real_panels(cover, cover.curve.eigenvalues, lags)
    elif cover.curve.start.cols == 2:
        panels = [spectrum, partial(_draw_cone, cover=cover, lags=lags, columns={0: "coordinate 1", 1: "coordinate 2"})]
    else:
        panels = [spectrum]
    return [*panels, partial(_draw_attention, cover=cover, lags=lags)]


def _real_panels(cover: "Cover", eigenvalues: tuple[Rational, ...], lags: range) -> list[Panel]:
    """Return the cone in the plane of two real modes, and if there are more, a panel with all of them."""
    problem = RealProblem.of(map(fraction, eigenvalues), cover._solution.lags)
    modes = len(problem.modes)
    shown = [problem.modes[j] for j in _deciding_modes(problem)]
    columns = {eigenvalues.index(zeta): f"$({float(zeta):.6g})^k$" for zeta in shown}
    # With no positive mode, the shadow of a pointed cone of more dimensions may cover the whole plane.
    faithful = modes <= 2 or problem.anchor is not None or not cover.pointed
    cone = partial(_draw_cone, cover=cover, lags=lags, columns=columns, modes=modes, shade=faithful)
    return [cone] if modes <= 2 else [cone, partial(_draw_modes, problem=problem, lags=lags)]


def _draw_spectrum(axes: Axes, cover: "Cover") -> None:
    """Draw the modes in the complex plane, with the circle of the largest modulus among those that count."""
    counted = np.array([mode.value for mode in cover.modes if mode.multiplicity > 0])
    silent = np.array([mode.value for mode in cover.modes if mode.multiplicity == 0])
    for values, marker, colour, label in ((counted, "o", "black", "counts"), (silent, "x", "0.55", "does not count")):
        if len(values):
            with_conjugates = np.concatenate([values, values.conj()])
            axes.plot(with_conjugates.real, with_conjugates.imag, marker, color=colour, label=label)
    radius = np.abs(counted).max(initial=0)
    circle = radius * np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    if radius == 0:  # There is nothing to set the scale.
        axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    axes.plot(circle.real, circle.imag, "--", color="C0", linewidth=1, label="largest modulus")
    if cover.max_lag is None and len(counted):
        label = "a pointed cone has a mode here"
        axes.plot(radius, 0, "s", color="C2", markerfacecolor="none", markersize=12, label=label)
    axes.set(aspect="equal", xlabel="real part", ylabel="imaginary part", title="The modes")
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=1)
    axes.legend(fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False)


def _deciding_modes(problem: RealProblem) -> list[int]:
    """Return the plane that shows whether the cone is pointed: the largest positive and negative eigenvalue."""
    negative = next((j for j, zeta in enumerate(problem.modes) if zeta < 0), None)
    order = [j for j in (problem.anchor, negative, *range(len(problem.modes))) if j is not None]
    return list(dict.fromkeys(order))[:2]


def _draw_cone(
    axes: Axes, cover: "Cover", lags: range, columns: dict[int, str], modes: int = 2, shade: bool = True
) -> None:
    """Draw the points and the rays in one or two of the curve's coordinates, given with their names."""
    shown, padding = list(columns), [0] * (2 - len(columns))
    points = np.array([[*cover.curve.point(k)[0, shown], *padding] for k in lags], dtype=float)
    reach = 1.25 * (np.abs(points).max() or 1)

    rays = {head: (*cover.rays[head, shown], *padding) for head in range(cover.h_min)}
    rays = {head: ray for head, ray in rays.items() if any(ray)}
    directions, _ = scaled_rows(rational_matrix(list(rays.values()), 2))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    if shade and not padding:
        _shade(axes, directions, points[0], 3 * reach)
    for head, direction in zip(rays, directions, strict=True):
        _draw_ray(axes, 0.95 * reach * direction, _colour(head, cover.h_min), f"ray of head {head + 1}")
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


def _draw_ray(axes: Axes, tip: Floats, colour: tuple[float, ...], label: str) -> None:
    arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 2, "shrinkA": 0}
    axes.annotate("", (tip[0], tip[1]), (0, 0), arrowprops=arrow)
    axes.plot([], [], color=colour, linewidth=2, label=label)  # An arrow gets no entry in the legend.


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
    axes.fill([0, *radius * np.cos(arc)], [0, *radius * np.sin(arc)], color="#dce9f5", linewidth=0, zorder=0)


def _draw_modes(axes: Axes, problem: RealProblem, lags: range) -> None:
    """Draw each real mode by lag, relative to the largest modulus."""
    for j, zeta in reversed(list(enumerate(problem.modes))):
        ratio = float(zeta / problem.radius)
        colour = "black" if j == 0 else colormaps["viridis"](0.15 + 0.75 * j / len(problem.modes))
        axes.plot(lags, [ratio**k for k in lags], ".-", color=colour, label=f"$\\zeta$ = {float(zeta):.6g}")
    title = f"{len(problem.modes)} modes span {problem.rank} dimensions"
    _label_lag_axes(axes, title, r"$\zeta^k / \rho^k$ ($\rho$: the largest modulus)", len(problem.modes))


def _draw_attention(axes: Axes, cover: "Cover", lags: range) -> None:
    """Draw each head's weights by lag."""
    by_head = zip(*(cover.attention_at(lag) for lag in lags), strict=True)
    for head, weights in enumerate(by_head):
        peak = max(weights) or 1
        profile = [float(weight / peak) for weight in weights]
        axes.plot(lags, profile, "o-", markersize=4, color=_colour(head, cover.h_min), label=f"head {head + 1}")
    _label_lag_axes(axes, "Attention is never negative", "$A_h(k)$, relative to its peak", cover.h_min)


def _label_lag_axes(axes: Axes, title: str, quantity: str, lines: int) -> None:
    axes.set(title=title, xlabel="lag $k$", ylabel=quantity)
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if lines <= _LEGEND:
        axes.legend(fontsize=8)


def _colour(head: int, heads: int) -> tuple[float, ...]:
    return tuple(colormaps["tab10"](head) if heads <= 10 else colormaps["turbo"](head / heads))
