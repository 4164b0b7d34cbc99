"""The modes of the lag updates as far as floats resolve them. Rounding can split a mode or excite a silent one."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from spectral._numeric.arrays import NumericProcess
from spectral._support.floats import Floats


def float_modes(
    factors: Sequence[NumericProcess], tolerance: float, predictive: bool = False
) -> NDArray[np.complex128]:
    """Return the roots of the minimal polynomial of the G_k, ignoring directions shorter than `tolerance`."""
    starts, steps = [], []
    for factor in factors:
        seen = _observable(factor, tolerance) if predictive else np.eye(len(factor.stationary))
        # Updates have mass 0. Left in, the direction of the eigenvalue 1 would grow from rounding and outlast the rest.
        _, _, directions = np.linalg.svd(factor.normaliser[None] @ seen)  # Only the first of them has any mass.
        seen = seen @ directions[1:].T
        start = factor.displacements @ seen
        if (length := np.linalg.norm(start)) > tolerance:
            starts.append(start / length)
            steps.append(seen.T @ factor.transition @ seen)
    if not starts:
        return np.zeros(0, complex)

    def one_lag_later(updates: Floats) -> Floats:
        """Multiply each factor's part of the flattened updates by that factor's step."""
        parts = np.split(updates, np.cumsum([start.size for start in starts])[:-1])
        moved = [part.reshape(-1, len(step)) @ step for part, step in zip(parts, steps, strict=True)]
        return np.concatenate(moved, axis=None)

    first_update = np.concatenate(starts, axis=None)
    return _reached_modes(first_update, one_lag_later, tolerance, most=sum(map(len, steps)))


def _reached_modes(
    vector: Floats, step: Callable[[Floats], Floats], tolerance: float, most: int
) -> NDArray[np.complex128]:
    """Return the eigenvalues of a linear map on the span of a vector and its repeated images.

    This is Arnoldi's iteration. Unlike the rank of the images themselves, it does not lose a mode that decays fast.
    """
    basis, images = np.zeros((0, len(vector))), []
    while (length := np.linalg.norm(vector)) > tolerance and len(basis) < most:
        basis = np.vstack([basis, vector / length])
        vector = step(basis[-1])
        images.append(vector)
        for _ in range(2):  # Once leaves a remainder of rounding.
            vector = vector - (basis @ vector) @ basis
    return np.linalg.eigvals(np.array(images) @ basis.T).astype(complex)


def _observable(process: NumericProcess, tolerance: float) -> Floats:
    """Return orthonormal columns that span T^w tau over all words w."""
    span, rank = process.normaliser[:, None] / np.linalg.norm(process.normaliser), 0
    while span.shape[1] > rank:
        rank = span.shape[1]
        axes, sizes, _ = np.linalg.svd(np.hstack([span, *(process.matrices @ span)]), full_matrices=False)
        span = axes[:, sizes > tolerance]
    return span
