"""Draws the pictures of the concepts page. Run: python docs/figures/concepts.py"""

import itertools
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch, Polygon, Wedge

import conic
import spectral

STATE_COLOURS = ["#f2b8a8", "#a9d9b4", "#a9c8ee"]
CORNERS = np.array([[-0.866, -0.5], [0.866, -0.5], [0.0, 1.0]])
LAGS = range(9)


def process_figure() -> Figure:
    """Return the states of a sticky and of a restless Mess3, each above a sample."""
    figure = Figure(figsize=(9, 4.3), layout="constrained")
    columns = figure.subplots(2, 2, height_ratios=[7, 1]).T
    for (above, below), zeta, habit in zip(columns, ["0.7", "-0.5"], ["tends to stay", "never stays"], strict=True):
        process = spectral.mess3(zeta=zeta).numeric()
        above.set_title(f"ζ = {zeta}: the state {habit}")
        draw_states(above, process.transition)
        draw_sample(below, process)
    return figure


def draw_states(axes: Axes, transition: np.ndarray) -> None:
    """Draw each state as a disc, and the chance of each move on an arrow."""
    for state, corner in enumerate(CORNERS):
        axes.add_patch(Circle(corner, 0.3, color=STATE_COLOURS[state]))
        axes.text(*corner, f"state {state}\nstays: {transition[state, state]:.2g}", ha="center", va="center", size=9)
    for first, second in itertools.combinations(range(3), 2):
        step = CORNERS[second] - CORNERS[first]
        ends = CORNERS[first] + 0.2 * step, CORNERS[second] - 0.2 * step
        chance = transition[first, second]
        axes.add_patch(FancyArrowPatch(*ends, arrowstyle="<|-|>", mutation_scale=14, color="0.3", lw=0.5 + 4 * chance))
        axes.text(*(0.7 * (CORNERS[first] + CORNERS[second])), f"{chance:.2g}", ha="center", va="center")
    axes.set(xlim=(-1.3, 1.3), ylim=(-0.9, 1.35), aspect="equal")
    axes.set_axis_off()


def draw_sample(axes: Axes, process: spectral.NumericProcess, length: int = 18) -> None:
    """Draw a run of the process: its hidden states above the tokens that they emitted."""
    random = np.random.default_rng(0)
    state, steps = 0, []
    for _ in range(length):
        chances = process.matrices[:, state, :]
        token, state = np.unravel_index(random.choice(chances.size, p=chances.ravel()), chances.shape)
        steps.append((state, token))
    rows = np.array(steps).T
    axes.pcolormesh(rows, cmap=ListedColormap(STATE_COLOURS), vmin=0, vmax=2, edgecolors="white")
    for (row, column), value in np.ndenumerate(rows):
        axes.text(column + 0.5, row + 0.5, value, ha="center", va="center", size=9)
    axes.set(aspect="equal", frame_on=False, xticks=[], xlabel="time →", ylim=(2, 0))
    axes.set_yticks([0.5, 1.5], ["hidden state", "token"])
    axes.tick_params(length=0)


def belief_figure() -> Figure:
    """Return the path of the belief over three tokens, among all the beliefs after seven."""
    process = spectral.mess3(zeta="0.7").numeric()
    figure = Figure(figsize=(5.6, 4.6), layout="constrained")
    axes = figure.add_subplot(aspect="equal")
    axes.add_patch(Polygon(CORNERS, fill=False, color="0.4"))
    for state, corner in enumerate(CORNERS):
        place = corner + np.array([0, 0.06 if corner[1] > 0 else -0.1])
        axes.text(*place, f"sure of state {state}", ha="center", backgroundcolor=STATE_COLOURS[state], size=9)

    words = np.array(list(itertools.product(range(3), repeat=7)))
    axes.scatter(*(process.beliefs(words)[:, -1] @ CORNERS).T, s=2, color="0.7", linewidths=0)

    path = process.beliefs(np.array([[0, 0, 2]]))[0] @ CORNERS
    for start, end in itertools.pairwise(path):
        axes.add_patch(FancyArrowPatch(start, end, arrowstyle="-|>", mutation_scale=13, color="black", shrinkB=3))
    labels = {"no tokens yet": (8, -3), "after 0": (6, -10), "after 0 0": (-14, -15), "after 0 0 2": (8, 0)}
    for point, (label, shift) in zip(path, labels.items(), strict=True):
        axes.plot(*point, "o", color="black", markersize=4)
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        axes.annotate(label, point, xytext=shift, textcoords="offset points", bbox=backing)
    axes.set_axis_off()
    return figure


def lag_figure() -> Figure:
    """Return how far a token 0 moves the belief in state 0, at each lag."""
    figure = Figure(figsize=(9, 3), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, zeta, habit in zip(panels, ["0.7", "-0.5"], ["fades", "fades and alternates"], strict=True):
        process = spectral.mess3(zeta=zeta)
        moves = [float(process.lag_update(lag)[0, 0]) for lag in LAGS]
        draw_bars(axes, moves, f"ζ = {zeta}: the effect {habit}", "0.35")
    panels[0].set_ylabel("change in the chance of state 0,\nfrom a token 0 at this lag")
    return figure


def negative_figure() -> Figure:
    """Return the pattern (-0.5)^k as the difference of two heads' attention."""
    cover = conic.solve(["-0.5"])
    attention = np.array([list(cover.attention_at(lag)) for lag in LAGS], dtype=float)
    signs = np.array(cover.rays, dtype=float).ravel()
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    *heads, total = figure.subplots(1, 3, sharey=True)
    for head, axes in enumerate(heads):
        verb = "adds" if signs[head] > 0 else "subtracts"
        draw_bars(axes, attention[:, head], f"Head {head + 1} attends here, and {verb}", f"C{head}")
    heads[0].set_ylabel("weight")
    draw_bars(total, attention @ signs, "Together: $(-0.5)^k$", [f"C{head}" for head in attention.argmax(axis=1)])
    return figure


def draw_bars(axes: Axes, heights: np.ndarray | list[float], title: str, colour: str | list[str]) -> None:
    """Draw one bar a lag."""
    axes.bar(LAGS, heights, color=colour)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set(xlabel="lag k", xticks=LAGS)
    axes.set_title(title, size=11)
    axes.spines[["top", "right"]].set_visible(False)


def cone_figure() -> Figure:
    """Return the directions of the lag points and the heads' rays, for a spectrum of two heads and one of three."""
    figure = Figure(figsize=(7.6, 5.4), layout="constrained")
    for axes, first in zip(figure.subplots(1, 2), ["0.7", "0.3"], strict=True):
        cover = conic.solve([first, "-0.5"])
        draw_rays(axes, np.array(cover.rays, dtype=float))
        draw_directions(axes, np.array([list(cover.curve.point(lag)) for lag in range(20)], dtype=float))
        axes.set(xlim=(-0.35, 1.55), ylim=(-1.5, 1.5), aspect="equal", xticks=[], yticks=[])
        axes.set(xlabel=f"weight for factor 1: ${first}^k$", ylabel="weight for factor 2: $(-0.5)^k$")
        axes.set_title(f"({first}, -0.5) needs {cover.h_min} heads")
    return figure


def draw_rays(axes: Axes, rays: np.ndarray) -> None:
    """Draw an arrow for each ray, and shade their cone. The rays must lie in the right half of the plane."""
    angles = np.degrees(np.arctan2(rays[:, 1], rays[:, 0]))
    axes.add_patch(Wedge((0, 0), 3, angles.min(), angles.max(), color="#e3edf7"))
    for head, ray in enumerate(rays):
        tip, colour = 1.3 * ray / np.linalg.norm(ray), f"C{head}"
        axes.add_patch(FancyArrowPatch((0, 0), tip, arrowstyle="-|>", mutation_scale=16, color=colour, lw=2, shrinkA=0))
        shift = (0, -14 if tip[1] < 0 else 8)
        axes.annotate(f"head {head + 1}", tip, xytext=shift, textcoords="offset points", ha="center", color=colour)


def draw_directions(axes: Axes, points: np.ndarray) -> None:
    """Draw each lag point at distance 1 from the origin, and number the first five."""
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    axes.scatter(*directions.T, color="black", s=16, zorder=3)
    for lag, direction in enumerate(directions[:5]):
        axes.plot(*np.transpose([(0, 0), direction]), ":", color="0.6", linewidth=0.8, zorder=1)
        shift = (3, np.sign(direction[1]) * 10) if direction[0] < 0.5 else (9, 0)
        axes.annotate(f"k={lag}", direction, xytext=shift, textcoords="offset points", va="center", size=9)


def main() -> None:
    figures = {
        "process": process_figure,
        "belief": belief_figure,
        "lag": lag_figure,
        "negative": negative_figure,
        "cone": cone_figure,
    }
    for name, draw in figures.items():
        draw().savefig(Path(__file__).with_name(f"concept_{name}.png"), dpi=110)


if __name__ == "__main__":
    main()
