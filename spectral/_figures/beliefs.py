"""The Bayes and the constrained belief geometry, side by side in the simplex."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from spectral._numeric.arrays import NumericProcess
from spectral._process.exact import Normalisation
from spectral._process.process import Process
from spectral._support.errors import InputError
from spectral._support.floats import Floats

_LENGTH = 12
_MAX_WORDS = 7000
_MAX_FACTORS = 12


def belief_geometry(factors: Sequence[Process], normalise: Normalisation) -> Figure:
    """A row for each factor. A word has the colour of its Bayes belief in both panels."""
    if len(factors) > _MAX_FACTORS:
        raise InputError(f"{len(factors)} factors is past the limit of {_MAX_FACTORS} in one plot")
    figure = Figure(figsize=(10, 0.6 + 5 * len(factors)), layout="constrained")
    rows = figure.subplots(len(factors), 2, sharex="row", sharey="row", squeeze=False)
    for factor, (left, right) in zip(factors, rows, strict=True):
        numeric = factor.numeric(normalise=normalise)
        words = _possible_words(numeric)
        bayes = numeric.beliefs(words).reshape(-1, factor.state_count)
        constrained = numeric.constrained_beliefs(words).reshape(-1, factor.state_count)
        _, distinct = np.unique(np.hstack([bayes, constrained]).round(9), axis=0, return_index=True)
        bayes, constrained = bayes[distinct], constrained[distinct]

        outside = ", partly outside the simplex" if constrained.min() < -1e-9 else ""
        _draw(left, bayes, bayes, f"{factor.name}\nBayes belief (Eq. 2), words of up to {words.shape[1]} tokens")
        _draw(right, constrained, bayes, f"Constrained belief (Eq. 3){outside}")
    return figure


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
