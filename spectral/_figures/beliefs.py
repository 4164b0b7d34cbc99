"""The Bayes and the constrained belief geometry, side by side in the simplex."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from spectral._numeric.arrays import NumericProcess
from spectral._support.errors import InputError
from spectral._support.floats import Floats

_LENGTH = 12
_MAX_WORDS = 7000
_MAX_FACTORS = 12


def belief_geometry(factors: Sequence[tuple[str, NumericProcess]]) -> Figure:
    """Return a figure with a row for each named factor. A word has the colour of its Bayes belief in both panels."""
    if len(factors) > _MAX_FACTORS:
        raise InputError(f"{len(factors)} factors is past the limit of {_MAX_FACTORS} in one plot")
    figure = Figure(figsize=(10, 0.6 + 5 * len(factors)), layout="constrained")
    rows = figure.subplots(len(factors), 2, sharex="row", sharey="row", squeeze=False)
    for (name, process), (left, right) in zip(factors, rows, strict=True):
        bayes, constrained, length = _both_beliefs(process)
        outside = ", partly outside the simplex" if constrained.min() < -1e-9 else ""
        _draw(left, bayes, bayes, _bayes_title(name, length))
        _draw(right, constrained, bayes, f"Constrained belief (Eq. 3){outside}")
    return figure


def draw_bayes_beliefs(axes: Axes | None, name: str, process: NumericProcess) -> Axes:
    """Draw the left panel of `belief_geometry` alone, into the axes or a new pyplot figure."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.figure(layout="constrained").add_subplot()
    bayes, _, length = _both_beliefs(process)
    _draw(axes, bayes, bayes, _bayes_title(name, length))
    return axes


def _bayes_title(name: str, length: int) -> str:
    return f"{name}\nBayes belief (Eq. 2), words of up to {length} tokens"


def _both_beliefs(process: NumericProcess) -> tuple[Floats, Floats, int]:
    """Return the distinct pairs of a Bayes and a constrained belief after short words, and the longest length."""
    words, states = _possible_words(process), len(process.stationary)
    bayes = process.beliefs(words).reshape(-1, states)
    constrained = process.constrained_beliefs(words).reshape(-1, states)
    _, distinct = np.unique(np.hstack([bayes, constrained]).round(9), axis=0, return_index=True)
    return bayes[distinct], constrained[distinct], words.shape[1]


def _possible_words(process: NumericProcess) -> NDArray[np.int64]:
    words = np.zeros((1, 0), dtype=np.int64)
    for _ in range(_LENGTH):
        prefix, token = np.nonzero(process.predictions(words)[:, -1])
        if len(prefix) > _MAX_WORDS and words.size:
            break
        words = np.column_stack([words[prefix], token])
    return words


def draw_beliefs(axes: Axes, points: Floats, colours: Floats) -> Floats:
    """Beliefs in a regular polygon with a corner a state, coloured by other beliefs. Returns the corners."""
    states = points.shape[1]
    angles = 2 * np.pi * (np.arange(states) - 0.5) / states - np.pi / 2
    corners = np.column_stack([np.cos(angles), np.sin(angles)])
    palette = hsv_to_rgb([(state / states, 1, 1) for state in range(states)])
    axes.fill(*corners.T, facecolor="none", edgecolor="0.4", linewidth=0.8)
    x, y = (points @ corners).T
    size = np.clip(5000 / len(points), 1.5, 40)
    axes.scatter(x, y, c=(colours @ palette).clip(0, 1), s=size, linewidths=0, rasterized=True)
    axes.set_aspect("equal")
    axes.update_datalim([(-0.5, -0.5), (0.5, 0.5)])  # The simplex of two states is a line.
    axes.set_axis_off()
    return corners


def _draw(axes: Axes, points: Floats, colours: Floats, title: str) -> None:
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    corners = draw_beliefs(axes, points, colours)
    for state, corner in enumerate(corners if len(corners) <= 12 else []):
        shift = (0, 6 if corner[1] > 1e-9 else -12)
        axes.annotate(f"state {state}", corner, xytext=shift, textcoords="offset points", ha="center", bbox=backing)
    axes.set_title(title, pad=14, parse_math=False)
