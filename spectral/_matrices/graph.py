"""Which states lead to which."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from numpy.typing import NDArray


def possible_moves(matrices: Sequence[sp.ImmutableMatrix]) -> NDArray[np.bool_]:
    """Return for each pair of states whether some token's matrix has an entry for it."""
    moves = np.zeros(matrices[0].shape, dtype=bool)
    for matrix in matrices:
        for source, targets in matrix.to_DM().to_dod().items():
            moves[source, list(targets)] = True
    return moves


def closed_classes(moves: NDArray[np.bool_]) -> list[list[int]]:
    """Return the sets of states that reach each other and nothing else. `moves[i, j]` says that i can go to j.

    >>> closed_classes(np.array([[1, 1, 1], [0, 1, 0], [0, 0, 1]], dtype=bool))
    [[1], [2]]
    """
    if (moves | np.eye(len(moves), dtype=bool)).all():  # The usual case needs no graph, and scipy is slow to load.
        return [list(range(len(moves)))]
    from scipy.sparse.csgraph import connected_components

    count, component = connected_components(moves, connection="strong")
    sources, targets = np.nonzero(moves)
    leaking = component[sources[component[sources] != component[targets]]]
    return sorted(np.flatnonzero(component == label).tolist() for label in range(count) if label not in leaking)
