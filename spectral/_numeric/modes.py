"""The eigenvalues that tokens excite, as far as rounded entries determine them.

One rule decides every question. The entries are shaken by the most that rounding can have moved them, several times
over. Eigenvalues that then run into each other are one, and whatever is no larger than its own scatter is 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectral._numeric.arrays import NumericProcess
from spectral._support.floats import Floats

_COPIES = 16
_ARITHMETIC = 1e-14  # Every entry of T is shaken by this much too, so that our own rounding shows as scatter.
_OUT_OF_REACH = 1e-9


class Disc(NamedTuple):
    """Where an eigenvalue lies. A complex one stands for its conjugate too."""

    centre: complex
    radius: float
    power: int
    """How often it is a root of the lag updates' least recurrence."""


def excited_discs(process: NumericProcess, digits: int, predictive: bool, long_runs: int) -> list[Disc] | None:
    """Return the modes of a process whose entries have so many significant digits, or None to leave it as it is.

    That is so where the entries leave even the long run in doubt. It is also so for an HMM with a very rare state or a
    very slow mode, which its entries determine but doubles do not.
    """
    eigenvalues, stationary = np.linalg.eigvals(process.transition), process.stationary
    has_slow_modes = (np.abs(eigenvalues - 1) < _OUT_OF_REACH).sum() > long_runs
    if not process.generalised and (has_slow_modes or stationary[stationary > 0].min() < _OUT_OF_REACH):
        return None

    random = np.random.default_rng(0)
    matrices = process.matrices * random.normal(1, 10.0 ** (1 - digits), (_COPIES, *process.matrices.shape))
    if not process.generalised:
        matrices /= matrices.sum((1, 3), keepdims=True)
    steps = matrices.sum(1) + random.normal(0, _ARITHMETIC, matrices[:, 0].shape)
    values, right = np.linalg.eig(steps)
    left = np.linalg.inv(right)
    groups, groups_of_copies = _groups(eigenvalues, values)

    one = groups[np.abs(eigenvalues - 1).argmin()]
    if (groups == one).sum() > long_runs:
        return None
    lasting = groups_of_copies == one
    long_run = ((right * lasting[:, None]) @ left).real
    pi, tau = (stationary @ long_run)[:, None], (long_run @ process.normaliser)[..., None]
    after_token = (pi[:, None] @ matrices)[:, :, 0]
    updates = after_token - after_token @ tau @ pi / (pi @ tau)  # Row x is g(x) times the chance of x.
    seen = _futures(matrices, tau, random) if predictive else np.eye(len(stationary))

    discs, remainder, excited, observed = [], updates, updates @ right, left @ seen
    for group in np.unique(groups):
        members, centre = groups_of_copies == group, complex(eigenvalues[groups == group].mean())
        centres = np.mean(values, axis=1, where=members, keepdims=True)
        power, weights = 0, members.astype(complex)
        while power < (groups == group).sum() and not _is_scatter((excited * weights[:, None]) @ observed):
            power, weights = power + 1, weights * (values - centres)
            remainder = remainder @ steps - centre * remainder
        radius = float(np.abs(centres - centre).max())
        if power and centre.imag >= -radius:
            discs.append(Disc(centre if centre.imag > radius else centre.real, radius, power))
    return discs if _is_scatter(remainder @ seen) else None  # The updates must obey the recurrence of these modes.


def overlapping(centres: np.ndarray, radii: Floats) -> NDArray[np.intp]:
    """Return a label for each disc or interval, shared by those that overlap directly or through others."""
    linked = np.abs(centres[:, None] - centres) <= radii[:, None] + radii
    for _ in range(len(centres).bit_length()):
        linked = linked.astype(np.float32) @ linked > 0
    return linked.argmax(axis=1)


def _groups(eigenvalues: np.ndarray, shaken: np.ndarray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the label of each eigenvalue, and of each one of the shaken copies."""
    distances = np.abs(shaken[..., None] - eigenvalues)
    nearest, radii = distances.argmin(axis=2), distances.min(axis=1).max(axis=0)
    np.maximum.at(radii, nearest, distances.min(axis=2))
    groups = overlapping(eigenvalues, radii)
    return groups, groups[nearest]


def _futures(matrices: Floats, tau: Floats, random: np.random.Generator) -> Floats:
    """Return for each length a random mixture of the columns T^w tau. What is 0 on all of those affects no word."""
    columns = [tau]
    for _ in range(tau.shape[1]):
        column = np.tensordot(random.normal(size=matrices.shape[1]), matrices, (0, 1)) @ columns[-1]
        columns.append(column / np.linalg.norm(column[0]))
    return np.concatenate(columns[1:], axis=2)


def _is_scatter(copies: np.ndarray) -> bool:
    """Return whether the copies of a matrix differ by more than their mean, in each token's row."""
    mean = copies.mean(axis=0)
    return bool((np.abs(mean).max(axis=1) <= np.abs(copies - mean).max(axis=(0, 2))).all())
