"""What a layer's units are. Any basis of the shared patterns would do, so we take the one closest to real heads.

Unit r is the pattern that one real head, its anchor, runs on once the layer is cut. The anchors are chosen one at a
time, each the head whose pattern is best kept and least like those before it (a pivoted QR decomposition).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from empirical._units.statistics import Statistics
from spectral._support import Floats

SAME_PATTERN = 0.9
"""A head runs on one unit if that unit gives this share of its pattern's sum of squares, before and after the cut."""
_IN_USE = 0.1  # A head whose new pattern is weaker than this, relative to its own, takes part in no unit.


@dataclass(frozen=True)
class Unit:
    """One of the patterns that a layer's heads share."""

    anchor: int
    """The head whose pattern it is, once the layer runs on its units."""
    heads: tuple[int, ...]
    """The heads that run on it alone, and so act as one. The anchor is among them."""
    is_one_head: bool
    """Whether it is the anchor's own pattern, and no other head draws on it: that head is a unit by itself."""
    attention_by_lag: Floats
    """Its mean attention at lags 0, 1, 2 and so on, without the first position. It is signed."""
    weights: Floats
    """The multiple of it in each head's pattern."""
    shares: Floats
    """The share of each head's own pattern that it supplies, which may be negative.

    A head's shares sum to the part of that pattern which its new one explains: 1 at most, and little if it is idle."""


def find_basis(matrix: Floats, count: int, statistics: Statistics) -> tuple[tuple[Unit, ...], Floats]:
    """Return the units of a mixing matrix of this rank, and the share of each head's own pattern that they keep."""
    mixing, own = matrix[:, :-1], _as_vectors(statistics.overlaps)
    mixed = mixing @ own
    size, change = np.linalg.norm(mixed, axis=1), np.linalg.norm(mixed - own, axis=1)
    kept = 1 - change**2 / (own**2).sum(1)
    *_, order = linalg.qr((mixed / (size + change)[:, None]).T, pivoting=True)
    anchors = np.sort(order[:count])
    weights = np.linalg.lstsq(mixed[anchors].T, mixed.T)[0].T

    # The cut may give an idle head any pattern at no cost, so only its likeness to the head's own says what that does.
    own_size, divisor = np.linalg.norm(own, axis=1), size.clip(min=1e-100)
    likeness = ((mixed * own).sum(1) / (divisor * own_size)).clip(min=0) ** 2
    in_use = size > _IN_USE * own_size
    units = []
    for anchor, weight in zip(anchors.tolist(), weights.T, strict=True):
        supplied = weight[:, None] * mixed[anchor]
        alone = in_use & (((mixed - supplied) ** 2).sum(1) <= (1 - SAME_PATTERN) * size**2)
        alone &= likeness >= SAME_PATTERN
        draws = in_use & ((supplied**2).sum(1) > (1 - SAME_PATTERN) * size**2)
        alone[anchor] = draws[anchor] = True
        unit = Unit(
            anchor=anchor,
            heads=tuple(np.flatnonzero(alone).tolist()),
            is_one_head=bool(draws.sum() == 1 and kept[anchor] >= SAME_PATTERN),
            attention_by_lag=matrix[anchor] @ statistics.by_lag,
            weights=weight,
            shares=likeness * (supplied * mixed).sum(1) / divisor**2,
        )
        units.append(unit)
    return tuple(units), kept


def _as_vectors(overlaps: Floats) -> Floats:
    """Return a row for each head with the inner products of the patterns, less their part at the current position."""
    among_heads, with_current = overlaps[:-1, :-1], overlaps[:-1, -1]
    gram = among_heads - np.outer(with_current, with_current) / overlaps[-1, -1]
    sizes, directions = np.linalg.eigh(gram)
    return directions * np.sqrt(sizes.clip(min=1e-10))
