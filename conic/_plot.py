"""The lag points inside their cone, and each head's attention by lag."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from conic._conditioning import scaled_rows
from conic._cover import Cover
from conic._lags import Lags
from conic._problem import Problem, rational_matrix

Floats = NDArray[np.float64]

_LAGS = 12
_LEGEND = 10


def cover_figure(cover: Cover) -> Figure:
    """The cone and the lag profiles. Past two modes, a third panel shows the modes that the plane hides."""
    problem = Problem.of(cover.certified.zeta, Lags(cover.first_lag, cover.max_lag))
    lags = problem.lags.head(_LAGS)
    panels = 3 if len(problem.modes) > 2 else 2
    figure = Figure(figsize=(5.2 * panels, 5.6), layout="constrained")
    heading = f"$H_{{\\min}}$ = {cover.h_min} on {problem.lags}".replace(">=", "\u2265")
    figure.suptitle(f"{heading}\n{textwrap.fill(cover.reason, 55 * panels)}", fontsize=11)
    if cover.h_min:
        axes = figure.subplots(1, panels)
        _draw_cone(axes[0], cover, problem, lags)
        if panels == 3:
            _draw_modes(axes[1], problem, lags)
        _draw_attention(axes[-1], cover, lags)
    return figure


def _deciding_modes(problem: Problem) -> list[int]:
    """The plane that shows whether the cone is pointed: the largest positive and negative eigenvalue."""
    negative = next((j for j, zeta in enumerate(problem.modes) if zeta < 0), None)
    order = [j for j in (problem.anchor, negative, *range(len(problem.modes))) if j is not None]
    return list(dict.fromkeys(order))[:2]


def _draw_cone(axes: Axes, cover: Cover, problem: Problem, lags: range) -> None:
    shown = _deciding_modes(problem)
    padding = [0] * (2 - len(shown))
    points = np.array([[float(problem.modes[j]) ** k for j in shown] + padding for k in lags])
    reach = 1.25 * (np.abs(points).max() or 1)

    columns = [cover.certified.zeta.index(problem.modes[j]) for j in shown]
    rays: dict[int, Any] = {h: (*cover.rays[h, columns], *padding) for h in range(cover.h_min)}
    rays = {h: ray for h, ray in rays.items() if any(ray)}
    directions, _ = scaled_rows(rational_matrix(list(rays.values()), 2))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    # With no positive mode, the shadow of a pointed cone of more dimensions may cover the whole plane.
    if len(problem.modes) == 2 or (len(shown) == 2 and (problem.anchor is not None or not cover.pointed)):
        _shade(axes, directions, points[0], 3 * reach)
    for head, direction in zip(rays, directions, strict=True):
        colour = _colour(head, cover.h_min)
        arrow = {"arrowstyle": "-|>", "color": colour, "linewidth": 2, "shrinkA": 0}
        axes.annotate("", 0.95 * reach * direction, (0, 0), arrowprops=arrow)
        axes.plot([], [], color=colour, linewidth=2, label=f"ray of head {head + 1}")

    axes.plot(*points.T, ":", color="0.5", linewidth=0.8)
    axes.scatter(points[:, 0], points[:, 1], color="black", s=18, zorder=4, label="lag points $p_k$")
    for lag, point in zip(lags, points, strict=True):
        if np.abs(point).max() > reach / 7 and lag < lags[0] + 6:
            axes.annotate(f"$p_{{{lag}}}$", point, xytext=(6, -3), textcoords="offset points", zorder=5)
    names = [f"$({float(problem.modes[j]):.6g})^k$" for j in shown]
    title = "The lag points inside the cone of the rays"
    if len(problem.modes) > 2:
        title = f"The cone, projected on 2 of the {len(problem.modes)} modes"
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel=names[0], title=title)
    if padding:
        axes.set_yticks([])
    else:
        axes.set_ylabel(names[1])
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=1)
    axes.axvline(0, color="0.8", linewidth=0.6, zorder=1)
    if len(rays) <= _LEGEND:
        axes.legend(loc="upper left", fontsize=8)


def _shade(axes: Axes, directions: Floats, inside: Floats, radius: float) -> None:
    """Fill the cone of the rays: all but a gap of a half turn or more that does not hold the point `inside`."""
    angles = np.sort(np.arctan2(directions[:, 1], directions[:, 0]))
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    offsets = (np.arctan2(inside[1], inside[0]) - angles) % (2 * np.pi)
    empty = (gaps > np.pi - 1e-9) & ~((offsets > 1e-9) & (offsets < gaps - 1e-9))
    start, gap = angles[empty.argmax()], gaps[empty.argmax()] * empty.any()
    arc = np.linspace(start + gap, start + 2 * np.pi, 90)
    axes.fill([0, *radius * np.cos(arc)], [0, *radius * np.sin(arc)], color="#dce9f5", linewidth=0, zorder=0)


def _draw_modes(axes: Axes, problem: Problem, lags: range) -> None:
    for j, zeta in reversed(list(enumerate(problem.modes))):
        ratio = float(zeta / problem.radius)
        colour = "black" if j == 0 else colormaps["viridis"](0.15 + 0.75 * j / len(problem.modes))
        axes.plot(lags, [ratio**k for k in lags], ".-", color=colour, label=f"$\\zeta$ = {float(zeta):.6g}")
    title = f"{len(problem.modes)} distinct modes span {problem.rank} dimensions"
    _label_lag_axes(axes, title, r"$\zeta^k / \rho^k$ ($\rho$: the largest modulus)", len(problem.modes))


def _draw_attention(axes: Axes, cover: Cover, lags: range) -> None:
    by_head = zip(*(cover.attention_at(lag) for lag in lags), strict=True)
    for head, weights in enumerate(by_head):
        peak = max(weights) or 1
        profile = [float(weight / peak) for weight in weights]
        axes.plot(lags, profile, "o-", markersize=4, color=_colour(head, cover.h_min), label=f"head {head + 1}")
    _label_lag_axes(axes, "Each head's attention is never negative", "$A_h(k)$, relative to its peak", cover.h_min)


def _label_lag_axes(axes: Axes, title: str, quantity: str, lines: int) -> None:
    axes.set(title=title, xlabel="lag $k$", ylabel=quantity)
    axes.axhline(0, color="0.8", linewidth=0.6, zorder=1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if lines <= _LEGEND:
        axes.legend(fontsize=8)


def _colour(head: int, heads: int) -> tuple[float, ...]:
    return tuple(colormaps["tab10"](head) if heads <= 10 else colormaps["turbo"](head / heads))
