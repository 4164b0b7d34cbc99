"""Least squares from sums that are gathered batch by batch, so that memory does not grow with the data."""

from typing import NamedTuple

import torch
from torch import Tensor

READOUT_RIDGE = 1e-5
_RIDGES = torch.logspace(-9, 2, 23, dtype=torch.float64)  # Relative to the variance of one input.


class Affine(NamedTuple):
    """A fitted map. Call it on inputs whose last axis holds the features."""

    weights: Tensor
    intercept: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return inputs.double() @ self.weights + self.intercept


class Regression:
    """The sums that regress some targets on the same inputs. All have the shape (sequences, positions, features)."""

    def __init__(self) -> None:
        self._sequences = 0
        self._sums: list[Tensor] = []  # At each position: of the inputs, and then of each target.
        self._products: list[Tensor] = []  # Of the inputs with themselves, and then with each target.
        self._squares: list[float] = []  # Of each, over all its entries.

    def add(self, inputs: Tensor, *targets: Tensor) -> None:
        """Take in one batch."""
        parts = [part.double() for part in (inputs, *targets)]
        if not self._sequences:
            self._sums = [part.new_zeros(part.shape[1:]) for part in parts]
            self._products = [part.new_zeros(inputs.shape[-1], part.shape[-1]) for part in parts]
            self._squares = [0.0] * len(parts)
        self._sequences += len(inputs)
        for i, part in enumerate(parts):
            self._sums[i] += part.sum(0)
            self._products[i].addmm_(parts[0].flatten(0, 1).T, part.flatten(0, 1))
            self._squares[i] += float(torch.linalg.vector_norm(part)) ** 2

    def slopes(self, ridge: float = READOUT_RIDGE) -> list[Tensor]:
        """Return each target's linear map, with an intercept for each position and a ridge relative to the trace."""
        gram, *crossed = (
            products - self._sums[0].T @ sums / self._sequences
            for products, sums in zip(self._products, self._sums, strict=True)
        )
        # The second term outweighs the rounding of the sums, for inputs that do not vary at all.
        gram.diagonal().add_(ridge * gram.trace() + 1e-15 * self._squares[0] + 1e-30)
        return [torch.linalg.solve(gram, products) for products in crossed]

    def affine_maps(self) -> list[Affine]:
        """Return each target's affine map, the same at all positions.

        The ridge is chosen by generalised cross-validation. It is next to nothing where samples far outnumber
        the inputs, and keeps a wide stream from being overfitted where they do not.
        """
        gram = self.covariance()
        varies = gram.diagonal() > 1e-12 * self._squares[0] / self._samples / len(gram)
        scale = torch.where(varies, gram.diagonal().rsqrt(), 0)
        variances, directions = torch.linalg.eigh(gram.mul_(scale).mul_(scale[:, None]))
        variances = variances.clamp(min=0)

        maps = []
        for target in range(1, len(self._sums)):
            crossed = directions.T @ (scale[:, None] * self.covariance(target))
            total = self._squares[target] / self._samples - self._mean(target).square().sum()
            ridge = self._best_ridge(variances, crossed.square().sum(1), total)
            weights = scale[:, None] * (directions @ (crossed / (variances + ridge)[:, None]))
            maps.append(Affine(weights, self._mean(target) - self._mean(0) @ weights))
        return maps

    def covariance(self, part: int = 0) -> Tensor:
        """Return the covariance of the inputs with themselves, or with target number `part`, counted from 1."""
        return torch.addr(self._products[part], self._mean(0), self._mean(part), beta=1 / self._samples, alpha=-1)

    @property
    def _samples(self) -> int:
        return self._sequences * len(self._sums[0])

    def _mean(self, part: int) -> Tensor:
        return self._sums[part].sum(0) / self._samples

    def _best_ridge(self, variances: Tensor, crossed_squares: Tensor, total: Tensor) -> Tensor:
        """Return the ridge whose training error, inflated for the freedom that it leaves, is least."""
        damped = variances + _RIDGES[:, None]
        explained = (crossed_squares * (2 * damped - variances) / damped**2).sum(1)
        freedom = 1 + (variances / damped).sum(1)
        error = (total - explained).clamp(min=0) / (1 - freedom / self._samples) ** 2
        return _RIDGES[torch.where(freedom < 0.9 * self._samples, error, torch.inf).argmin()]


def readout(stream: Tensor, target: Tensor) -> Tensor:
    """Return the read-out f of Eq. 6: the linear map from a stream to a target, both centred at each position."""
    regression = Regression()
    regression.add(stream, target)
    return regression.slopes()[0]
