"""Which states lead to which."""

import numpy as np
from numpy.typing import NDArray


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
