"""The best way to run a layer on fewer patterns, by a second-order estimate of the KL. It only proposes.

A mixing matrix P has a row for each of the H heads, and H + 1 columns: the heads' patterns, and then the current
position. Running on P costs about ½ vec(P - I)ᵀ F vec(P - I), where F is the Fisher information of P.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from spectral._support import Floats

_RIDGE = 1e-7  # Relative to F's mean diagonal. Heads with one pattern leave F singular.
_MAX_SWEEPS = 200
_SWEEP_WORK = 1e11  # Sweeps times H^6, which a sweep's time follows.
_SETTLED = 1e-4  # A sweep that lowers the cost by less than this share is the last.
_NOTHING = 1e-9  # Nats. A matrix that costs less is not improved.
_BEAM_WORK = 10_000  # Sets of heads that are kept while pruning, times H^2.


@dataclass(frozen=True)
class Cost:
    """The estimated KL of a layer's mixing matrices."""

    fisher: Floats
    """F, of shape (H, H + 1, H, H + 1)."""

    @property
    def heads(self) -> int:
        return len(self.fisher)

    @property
    def unchanged(self) -> Floats:
        """The matrix that changes nothing."""
        return np.eye(self.heads, self.heads + 1)

    @cached_property
    def square(self) -> Floats:
        """F as a positive definite matrix."""
        square = self.fisher.reshape(self.unchanged.size, -1).copy()
        square[np.diag_indices_from(square)] += _RIDGE * (square.diagonal().mean() or 1)
        return square

    @cached_property
    def pull(self) -> Floats:
        """F vec(I), the right side of every least-squares problem, shaped as P."""
        return (self.square @ self.unchanged.ravel()).reshape(self.unchanged.shape)

    def __call__(self, matrix: Floats) -> float:
        change = (matrix - self.unchanged).ravel()
        return max(0.0, float(change @ self.fisher.reshape(change.size, -1) @ change) / 2)


def shared(cost: Cost) -> list[Floats]:
    """Return the best matrix that was found for each number of units, from 0 to all heads."""
    starts = _real_heads(cost)
    between = [_alternate(cost, starts[count], count) for count in range(1, cost.heads)]
    return [starts[0], *between, cost.unchanged]


def pruned(cost: Cost) -> list[Floats]:
    """Return the best matrix that was found for each number of heads that are kept, rescaled, from 0 to all.

    Every head may still attend to the current position, as when sharing. A beam search drops one head at a time.
    """
    heads = cost.heads
    rows = np.tile(np.arange(heads), 2)
    columns = np.r_[np.arange(heads), np.full(heads, heads)]
    free = rows * (heads + 1) + columns
    square, pull = cost.square[np.ix_(free, free)], cost.pull.ravel()[free]

    matrices, beam = [cost.unchanged], [tuple(range(heads))]
    for _ in range(heads):
        subsets = sorted({kept[:place] + kept[place + 1 :] for kept in beam for place in range(len(kept))})
        entries = np.array([[*kept, *range(heads, 2 * heads)] for kept in subsets])
        systems = square[entries[:, :, None], entries[:, None]]
        values = np.linalg.solve(systems, pull[entries][..., None])[..., 0]
        order = np.argsort(-(values * pull[entries]).sum(1))
        beam = [subsets[index] for index in order[: _BEAM_WORK // heads**2 + 1]]
        matrix = np.zeros_like(cost.unchanged)
        matrix.flat[free[entries[order[0]]]] = values[order[0]]
        matrices.append(matrix)
    return matrices[::-1]


def _real_heads(cost: Cost) -> list[Floats]:
    """Return, for each count, a matrix in which all heads share the patterns of that many real heads.

    The cheapest column is set to 0 in turn, and the others make up for it, as in Optimal Brain Surgeon.
    """
    heads, matrix = cost.heads, cost.unchanged
    inverse = linalg.inv(cost.square, assume_a="pos")
    blocks = inverse.reshape(cost.fisher.shape)  # A view, which follows the updates.
    matrices, left = [matrix], list(range(heads))
    while left:
        forces = {column: np.linalg.solve(blocks[:, column, :, column], matrix[:, column]) for column in left}
        column = min(left, key=lambda column: forces[column] @ matrix[:, column])
        left.remove(column)
        coupling = blocks[:, :, :, column].reshape(-1, heads)
        matrix = matrix - (coupling @ forces[column]).reshape(matrix.shape)
        matrix[:, :heads] *= np.isin(np.arange(heads), left)
        inverse -= coupling @ np.linalg.solve(blocks[:, column, :, column], coupling.T)
        matrices.append(matrix)
    return matrices[::-1]


def _alternate(cost: Cost, matrix: Floats, count: int) -> Floats:
    """Return a better matrix with `count` units: in turn, fit what the units are and how much each head takes."""
    last = cost(matrix)
    sweeps = int(np.clip(_SWEEP_WORK / cost.heads**6, 1, _MAX_SWEEPS))
    for _ in range(sweeps if last > _NOTHING else 0):
        takes = np.linalg.svd(matrix[:, :-1])[0][:, :count]
        matrix = _best_given_takes(cost, takes)
        units = np.linalg.svd(matrix[:, :-1])[2][:count]
        matrix = _best_given_units(cost, linalg.block_diag(units, 1))
        now = cost(matrix)
        if now >= (1 - _SETTLED) * last:
            break
        last = now
    return matrix


def _best_given_units(cost: Cost, units: Floats) -> Floats:
    """Return the best matrix whose rows are mixtures of the rows of `units`."""
    fisher = cost.square.reshape(cost.fisher.shape)
    reduced = np.einsum("rj,hjgk,sk->hrgs", units, fisher, units, optimize=True)
    pull = cost.pull @ units.T
    return _solve(reduced.reshape(pull.size, -1), pull.ravel()).reshape(pull.shape) @ units


def _best_given_takes(cost: Cost, takes: Floats) -> Floats:
    """Return the best matrix whose columns, but for the last, are mixtures of the columns of `takes`."""
    fisher = cost.square.reshape(cost.fisher.shape)
    pull = takes.T @ cost.pull[:, :-1]
    among_units = np.einsum("hr,hjgk,gs->rjsk", takes, fisher[:, :-1, :, :-1], takes, optimize=True)
    with_current = np.einsum("hr,hjg->rjg", takes, fisher[:, :-1, :, -1]).reshape(pull.size, -1)
    among_current = fisher[:, -1, :, -1]
    reduced = np.block([[among_units.reshape(pull.size, -1), with_current], [with_current.T, among_current]])
    reduced_pull = np.r_[pull.ravel(), cost.pull[:, -1]]
    units, current = np.split(_solve(reduced, reduced_pull), [pull.size])
    return np.c_[takes @ units.reshape(pull.shape), current]


def _solve(square: Floats, right: Floats) -> Floats:
    return linalg.cho_solve(linalg.cho_factor(square, check_finite=False), right, check_finite=False)
