"""The Bayes and the constrained belief geometry, side by side in the simplex."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from spectral._errors import InputError
from spectral._numeric import Floats, NumericProcess
from spectral._process import Normalisation, Process

_CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])
_LENGTH = 8
_MAX_FACTORS = 12


def belief_geometry(factors: Sequence[Process], normalise: Normalisation) -> Figure:
    """A row for each three-state factor. A word has the colour of its Bayes belief in both panels."""
    if len(factors) > _MAX_FACTORS:
        raise InputError(f"{len(factors)} factors is past the limit of {_MAX_FACTORS} in one plot")
    figure = Figure(figsize=(10, 0.6 + 5 * len(factors)), layout="constrained")
    figure.suptitle(f"Beliefs after every possible word of up to {_LENGTH} tokens")
    rows = figure.subplots(len(factors), 2, sharex="row", sharey="row", squeeze=False)
    for factor, (left, right) in zip(factors, rows, strict=True):
        numeric = factor.numeric(normalise=normalise)
        words = _possible_words(numeric)
        bayes = numeric.beliefs(words).reshape(-1, 3)
        constrained = numeric.constrained_beliefs(words).reshape(-1, 3)
        _, distinct = np.unique(np.hstack([bayes, constrained]).round(9), axis=0, return_index=True)
        bayes, constrained = bayes[distinct], constrained[distinct]

        outside = ", partly outside the simplex" if constrained.min() < -1e-9 else ""
        _draw(left, bayes, bayes, f"{factor.name}\nBayes belief (Eq. 2)")
        _draw(right, constrained, bayes, f"Constrained belief (Eq. 3){outside}")
    return figure


def _possible_words(process: NumericProcess) -> NDArray[np.int64]:
    words = np.zeros((1, 0), dtype=np.int64)
    for _ in range(_LENGTH):
        prefix, token = np.nonzero(process.predictions(words)[:, -1])
        words = np.column_stack([words[prefix], token])
    return words


def _draw(axes: Axes, points: Floats, colours: Floats, title: str) -> None:
    axes.fill(*_CORNERS.T, facecolor="none", edgecolor="0.4", linewidth=0.8)
    size = np.clip(8000 / len(points), 1.5, 40)
    x, y = (points @ _CORNERS).T
    axes.scatter(x, y, c=colours.clip(0, 1), s=size, linewidths=0, rasterized=True)
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    for state, (corner, shift) in enumerate(zip(_CORNERS, (-12, -12, 6), strict=True)):
        axes.annotate(
            f"state {state}", corner, xytext=(0, shift), textcoords="offset points", ha="center", bbox=backing
        )
    axes.set_title(title, pad=14)
    axes.set_aspect("equal")
    axes.set_axis_off()
