"""Figures of beliefs and of lag curves. matplotlib loads only when one is drawn."""

from __future__ import annotations

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectral._numeric.arrays import NumericProcess
from spectral._support import Floats, given_or_new_axes
from spectral._support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LENGTH = 12
_MAX_WORDS = 7000
_MAX_FACTORS = 12
_MAX_CORNERS = 12
_MAX_LABELS = 10
_ROUNDING = 1e-5


def belief_figure(factors: Sequence[tuple[str, NumericProcess]]) -> Figure:
    """Return a figure with a row for each named factor. A word has the colour of its Bayes belief in both panels."""
    from matplotlib.figure import Figure

    beliefs = _beliefs_by_name(factors)
    figure = Figure(figsize=(10, 0.6 + 5 * len(factors)), layout="constrained")
    rows = figure.subplots(len(factors), 2, sharex="row", sharey="row", squeeze=False)
    for (name, bayes, constrained), (left, right) in zip(beliefs, rows, strict=True):
        _draw(left, bayes, bayes, _bayes_title(name))
        _draw(right, constrained, bayes, "Constrained belief")
    return figure


def draw_factor_beliefs(axes: Axes | None, factors: Sequence[tuple[str, NumericProcess]]) -> Axes:
    """Draw the Bayes beliefs of each named factor, in a grid of panels that fills the axes."""
    beliefs, axes = _beliefs_by_name(factors), given_or_new_axes(axes)
    if len(factors) == 1:
        ((name, bayes, _),) = beliefs
        _draw(axes, bayes, bayes, _bayes_title(name))
        return axes
    axes.set_axis_off()
    columns = math.ceil(math.sqrt(len(factors)))
    rows = math.ceil(len(factors) / columns)
    for index, (name, bayes, _) in enumerate(beliefs):
        row, column = divmod(index, columns)
        panel = axes.inset_axes(((column + 0.12) / columns, 1 - (row + 0.88) / rows, 0.8 / columns, 0.65 / rows))
        _draw(panel, bayes, bayes, textwrap.fill(name, 72 // columns, max_lines=2, placeholder=" ..."))
        panel.title.set_fontsize("small")
        for axis in (panel.xaxis, panel.yaxis):  # A share of the variance would not fit.
            axis.set_label_text(axis.get_label_text().partition(" (")[0], fontsize="x-small")
    axes.set_title("Bayes beliefs")
    return axes


def _bayes_title(name: str) -> str:
    return f"{textwrap.fill(name, 52, max_lines=2, placeholder=' ...')}\nBayes belief"


def _beliefs_by_name(factors: Sequence[tuple[str, NumericProcess]]) -> list[tuple[str, Floats, Floats]]:
    """Return each factor's name, and its distinct pairs of a Bayes and a constrained belief after short words."""
    if len(factors) > _MAX_FACTORS:
        raise InputError(f"{len(factors)} factors is past the limit of {_MAX_FACTORS} in one plot")
    beliefs = []
    for name, process in factors:
        words, states = _possible_words(process), len(process.stationary)
        bayes = process.beliefs(words).reshape(-1, states)
        constrained = process.constrained_beliefs(words).reshape(-1, states)
        _, distinct = np.unique(np.hstack([bayes, constrained]).round(9), axis=0, return_index=True)
        beliefs.append((name, bayes[distinct], constrained[distinct]))
    return beliefs


def _possible_words(process: NumericProcess) -> NDArray[np.int64]:
    words = np.zeros((1, 0), dtype=np.int64)
    for _ in range(_LENGTH):
        prefix, token = np.nonzero(process.predictions(words)[:, -1])
        if len(prefix) > _MAX_WORDS and words.size:
            break
        words = np.column_stack([words[prefix], token])
    return words


def draw_beliefs(axes: Axes, points: Floats, truth: Floats) -> Plane:
    """Draw beliefs in the plane and the colours of the true ones, inside the outline of the simplex if there is one."""
    plane = _plane_of(truth)
    if plane.in_simplex:
        for edge in itertools.combinations(plane.axes, 2) if len(plane.axes) <= _MAX_CORNERS else ():
            axes.plot(*np.transpose(edge), color="0.8" if plane.labels else "0.4", linewidth=0.8, zorder=0)
    x, y = (points @ plane.axes).T
    size = np.clip(5000 / len(np.unique(points.round(6), axis=0)), 1.5, 40)
    axes.scatter(x, y, c=_colours_of(truth, plane), s=size, linewidths=0, rasterized=True)
    projected = truth @ plane.axes
    centre = projected.mean(axis=0)
    reach = np.ptp(projected, axis=0).max() / 4 or 0.5
    axes.update_datalim([centre - reach, centre + reach])  # Beliefs on a line must not flatten the panel.
    axes.set_aspect("equal")
    axes.autoscale_view()
    axes.set_axis_off()
    return plane


def _draw(axes: Axes, points: Floats, truth: Floats, title: str) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    plane = draw_beliefs(axes, points, truth)
    states_at: dict[tuple[float, ...], list[str]] = {}
    for state, corner in enumerate(plane.axes if plane.in_simplex and len(plane.axes) <= _MAX_CORNERS else []):
        states_at.setdefault(tuple(corner.round(2)), []).append(str(state))
    for (x, y), states in states_at.items():
        label = ("" if plane.labels else "state ") + ", ".join(states)
        shift = (0, 6 if y > 0 else -12)
        axes.annotate(label, (x, y), xytext=shift, textcoords="offset points", ha="center", bbox=backing)
    if plane.labels:
        axes.set_axis_on()
        axes.margins(0.12)
        axes.set(xlabel=plane.labels[0], ylabel=plane.labels[1])
    axes.set_title(title, pad=14, parse_math=False)


class Plane(NamedTuple):
    """A linear map from beliefs to the page."""

    axes: Floats
    """Of shape (states, 2). Where beliefs are distributions, row i is the place of certainty in state i."""
    in_simplex: bool
    """Whether the beliefs are distributions over the states."""
    labels: tuple[str, str] | None
    """What the two directions are, unless the plane is the simplex's own."""


def _plane_of(beliefs: Floats) -> Plane:
    """Return the simplex for up to three states, else the two coordinates that vary, else the principal components."""
    states = beliefs.shape[1]
    in_simplex = bool(beliefs.min() > -_ROUNDING and np.allclose(beliefs.sum(axis=1), 1, atol=_ROUNDING))
    if in_simplex and states <= 3:
        angles = 2 * np.pi * (np.arange(states) - 0.5) / states - np.pi / 2
        return Plane(np.column_stack([np.cos(angles), np.sin(angles)]), True, None)
    varying = np.flatnonzero(np.ptp(beliefs, axis=0) > _ROUNDING * np.abs(beliefs).max())
    if len(varying) == 2 and not in_simplex:
        return Plane(np.eye(states)[:, varying], False, (f"coordinate {varying[0]}", f"coordinate {varying[1]}"))
    extra_axes = int(states == 1)  # A plane has two axes.
    centred = np.pad(beliefs - beliefs.mean(axis=0), ((0, 0), (0, extra_axes)))
    variances, directions = np.linalg.eigh(centred.T @ centred)
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), range(len(directions))])
    shares = variances.clip(0) / (variances.clip(0).sum() or 1)
    first, second = (f"principal component {n} ({shares[-n]:.0%} of the variance)" for n in (1, 2))
    return Plane(directions[:states, [-1, -2]], in_simplex, (first, second))


def _colours_of(beliefs: Floats, plane: Plane) -> Floats:
    """Return RGB values: a mix of the states' hues, or outside a simplex, a hue for the direction from the centre."""
    from matplotlib.colors import hsv_to_rgb

    if plane.in_simplex:
        states = beliefs.shape[1]
        state_colours = hsv_to_rgb([(state / states, 1, 1) for state in range(states)])
        return np.asarray(beliefs @ state_colours).clip(0, 1)
    x, y = ((beliefs - beliefs.mean(axis=0)) @ plane.axes).T
    distance = np.hypot(x, y) / (np.hypot(x, y).max() or 1)
    hue = np.arctan2(y, x) / (2 * np.pi) % 1
    return hsv_to_rgb(np.column_stack([hue, distance, 0.5 + 0.4 * distance]))


def draw_lag_curve(axes: Axes | None, points: Floats, labels: Sequence[str]) -> Axes:
    """Draw a line for each column of `points`, whose rows are the lags from 0."""
    axes = given_or_new_axes(axes)
    axes.axhline(0, color="0.8", linewidth=0.8)
    for weights, label in zip(points.T, labels, strict=True):
        axes.plot(weights, marker="o", markersize=4, label=label)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="lag $k$", ylabel="weight", title="Lag curve")
    if 0 < len(labels) <= _MAX_LABELS:
        axes.legend()
    return axes
