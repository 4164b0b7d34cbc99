"""From a span of lag profiles to non-negative heads.

A profile that is positive at every lag can lift any other above 0. So a span that holds one has a non-negative basis.
It has many, and all have the same loss.
"""

import itertools

import numpy as np
from scipy.optimize import linprog

from conic._tradeoff.low_rank import LowRank
from spectral._support import Floats


def plain_heads(layer: Floats, low_rank: LowRank) -> Floats | None:
    """Return a positive head, and the leading profiles lifted by it. None if the span holds no positive profile.

    The layer's rows are orthonormal.
    """
    leading = low_rank.profiles[: len(layer)] @ layer.T @ layer / low_rank.envelope
    if np.linalg.matrix_rank(leading) < len(layer):
        return None
    leading = _peaked(leading)
    count, lags = leading.shape
    found = linprog(  # The mixture, with weights up to 1, whose least entry is largest.
        c=[0] * count + [-1],
        A_ub=np.column_stack([-leading.T, np.ones(lags)]),
        b_ub=np.zeros(lags),
        bounds=[(-1, 1)] * count + [(0, None)],
    )
    if not found.success or (found.x[:-1] @ leading).min() <= 1e-9:
        return None
    mixture = found.x[:-1]
    others = np.delete(leading, np.abs(mixture).argmax(), axis=0)
    return _peaked(low_rank.envelope * _lifted(mixture @ leading, others))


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
    return np.vstack([_peaked(used)[np.argsort(mean_lags)], heads[~heads.any(axis=1)]])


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
    found = linprog(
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
