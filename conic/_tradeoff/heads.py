"""From a span of lag profiles to non-negative heads that are as unlike each other as it allows."""

import itertools

import numpy as np
from scipy.optimize import linprog

from spectral._support import Floats


def non_negative_heads(layer: Floats, slack: float) -> Floats:
    """Return heads with a peak of 1 whose span is within about `slack` of the layer's.

    The layer's rows are orthonormal, and the first is non-negative. A profile that is positive at every lag can lift
    the others above 0. If the span has none, one is made by raising the zeros a little. The heads are then near copies.
    """
    if len(layer) == 1:
        return _peaked(layer.clip(0))
    envelope = np.linalg.norm(layer, axis=0) + 1e-30
    mixture, margin = most_positive_mixture(layer, slack)
    positive = np.maximum(mixture @ layer, max(margin, slack) / 10 * envelope)
    others = np.linalg.svd(mixture[None])[2][1:] @ layer
    heads = np.vstack([positive, others - (others / positive).min(axis=1, keepdims=True) * positive]).clip(0)

    for head, other in itertools.permutations(heads, 2):
        attended = other > 1e-14 * other.max()
        head -= (head[attended] / other[attended]).min() * other
        head.clip(0, out=head)
    heads = _peaked(heads)
    return heads[np.argsort(heads @ np.arange(heads.shape[1]) / heads.sum(axis=1))]


def most_positive_mixture(profiles: Floats, slack: float = 0) -> tuple[Floats, float]:
    """Return the mixture of orthonormal profiles that stays furthest above `-slack`, and its margin.

    The margin is a share of the profiles' size at each lag. It is negative if no mixture stays above.
    """
    count, lags = profiles.shape
    envelope = np.linalg.norm(profiles, axis=0) + 1e-30
    size = envelope + slack
    found = linprog(
        c=[0] * count + [-1],
        A_ub=np.column_stack([-profiles.T, envelope]) / size[:, None],
        b_ub=np.full(lags, slack) / size,
        A_eq=[[*profiles.sum(axis=1), 0]],
        b_eq=[envelope.sum()],
        bounds=(None, None),
    )
    return (found.x[:-1], float(found.x[-1])) if found.success else (np.eye(count)[0], 0.0)


def _peaked(heads: Floats) -> Floats:
    return heads / heads.max(axis=1, keepdims=True)
