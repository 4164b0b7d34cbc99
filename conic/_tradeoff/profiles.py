"""Lag profiles: the virtual heads that layers compose into, and non-negative heads for a span of profiles.

A layer is an array (heads, lags). A later head that reads an earlier one applies the convolution of the two, and the
skip connection lets a path pass any layer. So H_1, ..., H_L heads make ∏(1 + H_l) - 1 paths through at least one head.

A profile that is positive at every lag can lift any other above 0. So a span that holds one has a non-negative basis.
It has many, and all have the same loss.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy

from spectral._support import Floats

Layers = Sequence[Floats]

_INDEPENDENT = 1e-10  # A direction that is smaller than this share of the largest is lost in rounding.


def virtual_profiles(layers: Layers, lags: int) -> Floats:
    """Return the virtual heads' profiles, of shape (virtual heads, lags). Those of one layer are its heads."""
    return path_profiles(layers, lags)[1:, 1:]


def virtual_slopes(layers: Layers, lags: int) -> Floats:
    """Return the derivative of `virtual_profiles` in the layers' weights, of shape (virtual heads, lags, weights)."""
    sizes, parts = [1 + len(layer) for layer in layers], []
    for index, layer in enumerate(layers):
        # A path through this layer's head is that head convolved with a path through the other layers.
        other_layers = [*layers[:index], *layers[index + 1 :]]
        others = _convolution(path_profiles(other_layers, lags))[:, 1:, 1:]
        others = others.reshape(math.prod(sizes[:index]), -1, lags, lags)
        through = np.eye(1 + len(layer))[:, 1:]
        parts.append(np.einsum("bakj,ph->bpajhk", others, through).reshape(math.prod(sizes), lags, -1))
    return np.concatenate(parts, axis=2)[1:]


def orthonormalising(profiles: Floats) -> Floats:
    """Return the matrix whose product with the profiles is an orthonormal basis of their span."""
    left, values, _ = np.linalg.svd(profiles, full_matrices=False)
    kept = values > _INDEPENDENT * values.max(initial=0)
    return (left[:, kept] / values[kept]).T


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


def plain_heads(layer: Floats, wanted: Floats, envelope: Floats) -> Floats | None:
    """Return a positive head, and the wanted profiles lifted by it. None if the span holds no positive profile.

    The layer's rows are orthonormal. `wanted` and `envelope` are those of the cost's `LowRank`.
    """
    leading = wanted[: len(layer)] @ layer.T @ layer / envelope
    if np.linalg.matrix_rank(leading) < len(layer):
        return None
    leading = _peaked(leading)
    count, lags = leading.shape
    found = scipy.optimize.linprog(  # The mixture, with weights up to 1, whose least entry is largest.
        c=[0] * count + [-1],
        A_ub=np.column_stack([-leading.T, np.ones(lags)]),
        b_ub=np.zeros(lags),
        bounds=[(-1, 1)] * count + [(0, None)],
    )
    if not found.success or (found.x[:-1] @ leading).min() <= 1e-9:
        return None
    mixture = found.x[:-1]
    others = np.delete(leading, np.abs(mixture).argmax(), axis=0)
    return _peaked(envelope * _lifted(mixture @ leading, others))


def nearby_heads(layer: Floats, slack: float) -> Floats:
    """Return heads whose span is within about `slack` of the layer's.

    The layer's rows are orthonormal, and the first is non-negative. If the span holds no positive profile, one is made
    by raising the zeros a little. The heads are then near copies.
    """
    if len(layer) == 1:
        return _peaked(layer.clip(0))
    envelope = np.linalg.norm(layer, axis=0) + 1e-30
    mixture, margin = most_positive_mixture(layer, slack)
    positive = np.maximum(mixture @ layer, max(margin, slack) / 10 * envelope)
    return separated(_lifted(positive, complement(mixture) @ layer))


def separated(heads: Floats) -> Floats:
    """Return heads with the same span that are less alike, by their mean lag. Unused heads stay 0, and come last."""
    used = heads[heads.any(axis=1)]
    for head, other in itertools.permutations(used, 2):  # Take from each as much of another as it can spare.
        attended = other > 1e-14 * other.max()
        head -= (head[attended] / other[attended]).min() * other
        head.clip(0, out=head)
    mean_lags = used @ np.arange(used.shape[1]) / used.sum(axis=1)
    in_order = _peaked(used)[np.argsort(mean_lags)]
    unused = heads[~heads.any(axis=1)]
    return np.vstack([in_order, unused])


def orthonormal(layer: Floats) -> Floats:
    """Return an orthonormal basis of the layer's span, whose first row is the first head."""
    basis = np.linalg.qr(layer.T)[0].T
    basis[0] = np.abs(basis[0])
    return basis


def complement(mixture: Floats) -> Floats:
    """Return orthonormal rows that span everything orthogonal to the vector."""
    return np.linalg.svd(mixture[None])[2][1:]


def most_positive_mixture(profiles: Floats, slack: float = 0) -> tuple[Floats, float]:
    """Return the mixture of orthonormal profiles that stays furthest above `-slack`, and its margin.

    The margin is a share of the profiles' size at each lag. It is negative if no mixture stays above.
    """
    count, lags = profiles.shape
    envelope = np.linalg.norm(profiles, axis=0) + 1e-30
    size = envelope + slack
    found = scipy.optimize.linprog(
        c=[0] * count + [-1],
        A_ub=np.column_stack([-profiles.T, envelope]) / size[:, None],
        b_ub=np.full(lags, slack) / size,
        A_eq=[[*profiles.sum(axis=1), 0]],
        b_eq=[envelope.sum()],
        bounds=(None, None),
    )
    return (found.x[:-1], float(found.x[-1])) if found.success else (np.eye(count)[0], 0.0)


def _lifted(positive: Floats, others: Floats) -> Floats:
    """The positive profile, and each other plus just enough of it to be non-negative."""
    lowest = (others / positive).min(axis=1, keepdims=True)
    return np.vstack([positive, others - lowest * positive]).clip(0)


def _peaked(profiles: Floats) -> Floats:
    return profiles / np.abs(profiles).max(axis=1, keepdims=True)
