"""The plane in which a set of beliefs is drawn."""

from typing import NamedTuple

import numpy as np

from spectral._support.floats import Floats

_ROUNDING = 1e-5


class Plane(NamedTuple):
    """A linear map from beliefs to the page."""

    axes: Floats
    """Of shape (states, 2). Where beliefs are distributions, row i is the place of certainty in state i."""
    in_simplex: bool
    """Whether the beliefs are distributions over the states."""
    labels: tuple[str, str] | None
    """What the two directions are, unless the plane is the simplex's own."""


def plane_of(beliefs: Floats) -> Plane:
    """Return the simplex for up to three states, else the two coordinates that vary, else the principal components."""
    states = beliefs.shape[1]
    in_simplex = bool(beliefs.min() > -_ROUNDING and np.allclose(beliefs.sum(axis=1), 1, atol=_ROUNDING))
    if in_simplex and states <= 3:
        angles = 2 * np.pi * (np.arange(states) - 0.5) / states - np.pi / 2
        return Plane(np.column_stack([np.cos(angles), np.sin(angles)]), True, None)
    varying = np.flatnonzero(np.ptp(beliefs, axis=0) > _ROUNDING * np.abs(beliefs).max())
    if len(varying) == 2 and not in_simplex:
        return Plane(np.eye(states)[:, varying], False, (f"coordinate {varying[0]}", f"coordinate {varying[1]}"))
    directions, shares = _principal_components(beliefs)
    first, second = (f"principal component {n + 1} ({shares[n]:.0%} of the variance)" for n in (0, 1))
    return Plane(directions[:, :2], in_simplex, (first, second))


def colours_of(beliefs: Floats, plane: Plane) -> Floats:
    """Return RGB values: a mix of the states' hues, or outside a simplex, a hue for the direction from the centre."""
    from matplotlib.colors import hsv_to_rgb

    if plane.in_simplex:
        states = beliefs.shape[1]
        return np.asarray(beliefs @ hsv_to_rgb([(state / states, 1, 1) for state in range(states)])).clip(0, 1)
    x, y = ((beliefs - beliefs.mean(axis=0)) @ plane.axes).T
    distance = np.hypot(x, y) / (np.hypot(x, y).max() or 1)
    return hsv_to_rgb(np.column_stack([np.arctan2(y, x) / (2 * np.pi) % 1, distance, 0.5 + 0.4 * distance]))


def _principal_components(beliefs: Floats) -> tuple[Floats, Floats]:
    """Return two or more directions as columns, each with its largest entry positive, and their shares of variance."""
    centred = beliefs - beliefs.mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    directions = directions * np.sign(directions[np.abs(directions).argmax(axis=0), range(len(directions))])
    shares = variances.clip(0) / (variances.clip(0).sum() or 1)
    return np.pad(directions[:, ::-1], ((0, 0), (0, 1))), np.pad(shares[::-1], (0, 1))
