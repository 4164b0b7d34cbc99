"""Layers of lag-only heads, and the virtual heads that they compose into.

A layer is an array (heads, lags). A later head that reads an earlier one applies the convolution of the two, and the
skip connection lets a path pass any layer. So H_1, ..., H_L heads make ∏(1 + H_l) - 1 paths through at least one head.
"""

import math
from collections.abc import Sequence

import numpy as np

from conic._depth.shapes import Shape
from spectral._support import Floats

Layers = Sequence[Floats]

_INDEPENDENT = 1e-10  # A direction that is smaller than this share of the largest is lost in rounding.


def canonical(shape: Shape) -> Shape:
    """Return the layers that have heads, widest first. Convolution commutes, so this shape has the same loss."""
    return tuple(sorted((heads for heads in shape if heads), reverse=True))


def shapes_with_one_head_fewer(shape: Shape) -> set[Shape]:
    """Return the canonical shapes that are left when one head is taken away."""
    return {canonical((*shape[:index], heads - 1, *shape[index + 1 :])) for index, heads in enumerate(shape)}


def shapes_with_one_more_head(shape: Shape, layers: int) -> set[Shape]:
    """Return the canonical shapes of at most so many layers that one more head makes."""
    padded = (*shape, 0)[:layers]
    return {canonical((*padded[:index], heads + 1, *padded[index + 1 :])) for index, heads in enumerate(padded)}


def virtual_profiles(layers: Layers, lags: int) -> Floats:
    """Return the virtual heads' profiles, of shape (virtual heads, lags). Those of one layer are its heads."""
    return path_profiles(layers, lags)[1:, 1:]


def virtual_slopes(layers: Layers, lags: int) -> Floats:
    """Return the derivative of `virtual_profiles` in the layers' weights, of shape (virtual heads, lags, weights)."""
    sizes, parts = [1 + len(layer) for layer in layers], []
    for index, layer in enumerate(layers):
        # A path through this layer's head is that head convolved with a path through the other layers.
        others = _convolution(path_profiles([*layers[:index], *layers[index + 1 :]], lags))[:, 1:, 1:]
        others = others.reshape(math.prod(sizes[:index]), -1, lags, lags)
        through = np.eye(1 + len(layer))[:, 1:]
        parts.append(np.einsum("bakj,ph->bpajhk", others, through).reshape(math.prod(sizes), lags, -1))
    return np.concatenate(parts, axis=2)[1:]


def spanned_profiles(layers: Layers, lags: int) -> Floats:
    """Return orthonormal profiles with the span of the virtual heads."""
    # Only each layer's span matters, and products of near copies would lose their differences to rounding.
    separated = [orthonormalising(layer) @ layer for layer in layers]
    profiles = virtual_profiles(separated, lags)
    return orthonormalising(profiles) @ profiles


def orthonormalising(profiles: Floats) -> Floats:
    """Return the matrix whose product with the profiles is an orthonormal basis of their span."""
    left, values, _ = np.linalg.svd(profiles, full_matrices=False)
    kept = values > _INDEPENDENT * values.max(initial=0)
    return (left[:, kept] / values[kept]).T


def counting_layers(shape: Shape, lags: int) -> list[Floats]:
    """Return layers whose virtual heads attend to one lag each, as the digits of a number count up from 1."""
    layers, stride = [], 1
    for heads in shape:
        attended = [min(stride * digit, lags + 1) for digit in range(1, heads + 1)]
        layers.append(np.eye(lags + 2)[attended, 1:-1])
        stride *= 1 + heads
    return layers


def path_profiles(layers: Layers, lags: int) -> Floats:
    """Return every path's profile from lag 0. The first path skips all layers, and the last layer varies fastest."""
    paths = np.eye(1, lags + 1)
    for layer in layers:
        choices = np.eye(1 + len(layer), lags + 1)
        choices[1:, 1:] = layer
        paths = (choices @ _convolution(paths)).reshape(-1, lags + 1)
    return paths


def _convolution(profiles: Floats) -> Floats:
    """For each profile p, the matrix M such that x @ M is the convolution of x and p, cut to the window."""
    lag = np.arange(profiles.shape[1])
    delay = lag - lag[:, None]
    return profiles[:, delay] * (delay >= 0)
