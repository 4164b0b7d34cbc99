"""The heads of a deep model as numbers: their attention by lag, their value maps and the read-out."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from conic._depth.shapes import Shape, shape_text, virtual_heads
from spectral._support import Block, Displayed, Floats, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Construction(Displayed):
    """Heads in several layers that write a lag curve, in floats. Made by `Depth.construction`.

    The stream has one slot for each path through the layers. Slot 0 holds the token's own displacement. A head reads
    every slot that was filled before its layer, and writes each to a new slot. `readout` then combines the slots.

    Examples:
        >>> import conic
        >>> heads = conic.depth([0.9, 0.45, -0.5], layers=2).construction(max_lag=8)
        >>> heads.shape, heads.paths
        ((1, 1), ((0, 0), (1, 0), (0, 1), (1, 1)))
        >>> (heads.kernels[:, 2] @ heads.readout).round(6).tolist()  # The lag point p_2.
        [0.81, 0.2025, 0.25]
    """

    attention: tuple[Floats, ...] = field(repr=False)
    """For each layer, an array (heads, lags) of the weights at lags 1, 2, ... None is negative. A row sums to 1."""
    points: Floats = field(repr=False)
    """The lag points that are written, as an array (lags from 0, coordinates of the curve)."""
    scales: Floats = field(repr=False)
    """How much each coordinate matters. For a process, coordinate j stands for the update at lag j, which decays."""

    @property
    def shape(self) -> Shape:
        """The heads of each layer."""
        return tuple(len(layer) for layer in self.attention)

    @property
    def paths(self) -> tuple[tuple[int, ...], ...]:
        """For each slot, the head that its path takes in each layer, counted from 1. A 0 skips the layer."""
        choices = [range(1 + heads) for heads in reversed(self.shape)]
        return tuple(path[::-1] for path in itertools.product(*choices))

    @cached_property
    def values(self) -> tuple[Floats, ...]:
        """For each layer, an array (heads, slot read, slot written) of zeros and ones: each head's value map."""
        slots = 1 + virtual_heads(self.shape)
        maps = []
        for layer, heads in enumerate(self.shape):
            filled = 1 + virtual_heads(self.shape[:layer])
            value = np.zeros((heads, slots, slots))
            for head in range(heads):
                value[head, range(filled), (1 + head) * filled + np.arange(filled)] = 1
            maps.append(value)
        return tuple(maps)

    @cached_property
    def kernels(self) -> Floats:
        """An array (slots, lags from 0): the weight in each slot of the token that lies so many steps back."""
        lag_count = len(self.points)
        kernels = [np.eye(1, lag_count)[0]]
        for layer in self.attention:
            kernels += [np.convolve(kernel, [0, *head])[:lag_count] for head in layer for kernel in kernels]
        return np.array(kernels)

    @cached_property
    def readout(self) -> Floats:
        """An array (slots, coordinates): the ray of each slot, so that `kernels.T @ readout` is `points`."""
        return np.linalg.lstsq(self.kernels.T, self.points, rcond=1e-14)[0].astype(np.float64)

    @property
    def error(self) -> float:
        """The largest scaled difference between what is written and a lag point. It is 0 but for rounding."""
        return float(np.abs((self.kernels.T @ self.readout - self.points) * self.scales).max(initial=0))

    @property
    def cancellation(self) -> float:
        """The largest sum of the absolute scaled rays in one coordinate. It multiplies rounding in the stream."""
        return float(np.abs(self.readout * self.scales).sum(0).max(initial=0))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how the heads compose: the attention by lag of each head, and of each path through several.

        Args:
            ax: The axes to draw into. The default is those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> import conic
            >>> from matplotlib.figure import Figure
            >>> conic.depth([0.9, 0.45, -0.5], layers=2).construction().plot(Figure().subplots()).get_xlabel()
            'Lag'
        """
        from conic._depth.figure import draw_paths  # Loads matplotlib.

        return draw_paths(self.paths, self.kernels, ax)

    def to_json(self) -> dict[str, Any]:
        """Return the numbers as lists, under the names of the attributes.

        Examples:
            >>> import conic
            >>> conic.depth([0.5], layers=1).construction(max_lag=1).to_json()["attention"]
            [[[1.0]]]
        """
        return {
            "shape": list(self.shape),
            "attention": [layer.tolist() for layer in self.attention],
            "paths": [list(path) for path in self.paths],
            "readout": self.readout.tolist(),
            "error": self.error,
        }

    def __repr__(self) -> str:
        return f"Construction(shape={self.shape}, lags=1..{len(self.points) - 1}, error={self.error:.1g})"

    def _display(self) -> list[Block]:
        return [
            f"Heads of the shape {shape_text(self.shape)} make {counted(virtual_heads(self.shape), 'virtual head')}. "
            f"They write lags 1..{len(self.points) - 1} with an error of {self.error:.1g}."
        ]


def normalised(attention: Sequence[Floats]) -> tuple[Floats, ...]:
    """Return each layer's attention with rows that sum to 1. A head with no weight at all attends to lag 1."""
    layers = []
    for layer in attention:
        weights = np.maximum(layer, 0)  # Rounding can leave a weight of 0 slightly below it.
        weights[~weights.any(1), 0] = 1
        layers.append(weights / weights.sum(1, keepdims=True))
    return tuple(layers)
