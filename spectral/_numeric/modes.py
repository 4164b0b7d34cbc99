"""The modes of the lag updates as far as floats resolve them. Rounding can split a mode or excite a silent one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spectral._numeric.arrays import NumericProcess
from spectral._support.floats import Floats


def float_modes(
    factors: Sequence[NumericProcess], tolerance: float, predictive: bool = False
) -> NDArray[np.complex128]:
    """Return the roots of the minimal polynomial of the G_k, ignoring directions shorter than `tolerance`.

    This is Arnoldi's iteration. Unlike the rank of the G_k themselves, it does not lose a mode that decays fast.
    """
    starts, steps = [], []
    for factor in factors:
        seen = _observable(factor, tolerance) if predictive else np.eye(len(factor.stationary))
        # Updates have mass 0. Left in, the direction of the eigenvalue 1 would grow from rounding and outlast the rest.
        seen = seen @ np.linalg.svd(factor.normaliser[None] @ seen)[2][1:].T
        start = factor.displacements @ seen
        if (length := np.linalg.norm(start)) > tolerance:
            starts.append(start / length)
            steps.append(seen.T @ factor.transition @ seen)
    if not starts:
        return np.zeros(0, complex)

    def advanced(vector: Floats) -> Floats:
        parts = np.split(vector, np.cumsum([start.size for start in starts])[:-1])
        return np.concatenate([(p.reshape(-1, len(step)) @ step).ravel() for p, step in zip(parts, steps, strict=True)])

    vector = np.concatenate([start.ravel() for start in starts])
    basis, images = np.zeros((0, len(vector))), []
    while (length := np.linalg.norm(vector)) > tolerance and len(basis) < sum(map(len, steps)):
        basis = np.vstack([basis, vector / length])
        images.append(vector := advanced(basis[-1]))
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
