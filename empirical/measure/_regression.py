"""Least squares from sums that are gathered batch by batch, so that memory does not grow with the data."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from spectral._support import Floats

READOUT_RIDGE = 1e-5
_RIDGES = torch.logspace(-9, 3, 25, dtype=torch.float64)  # Relative to the variance of one input.


class Affine(NamedTuple):
    """A fitted map. Call it on inputs whose last axis holds the features."""

    weights: Tensor
    intercept: Tensor

    def __call__(self, inputs: Tensor) -> Tensor:
        return inputs.double() @ self.weights + self.intercept


class Regression:
    """The sums that regress some targets on the same inputs. All have the shape (sequences, positions, features).

    They are the regression's parts: the inputs are part 0, and the targets follow.
    """

    def __init__(self) -> None:
        self.sequences = 0
        self.sums: list[Tensor] = []  # Of each part, at each position.
        self.products: list[Tensor] = []  # Of the inputs with each part.

    def add(self, inputs: Tensor, *targets: Tensor) -> None:
        """Take in one batch."""
        parts = [part.double() for part in (inputs, *targets)]
        if not self.sums:
            self.sums = [part.new_zeros(part.shape[1:]) for part in parts]
            self.products = [part.new_zeros(inputs.shape[-1], part.shape[-1]) for part in parts]
        self.sequences += len(inputs)
        for part, sums, products in zip(parts, self.sums, self.products, strict=True):
            sums += part.sum(0)
            products.addmm_(parts[0].flatten(0, 1).T, part.flatten(0, 1))

    def slopes(self, ridge: float = READOUT_RIDGE) -> list[Tensor]:
        """Return each target's linear map, with an intercept for each position and a ridge relative to the trace."""
        gram, *crossed = (
            products - self.sums[0].T @ sums / self.sequences
            for products, sums in zip(self.products, self.sums, strict=True)
        )
        # The second term outweighs the rounding of the sums, for inputs that do not vary at all.
        gram.diagonal().add_(ridge * gram.trace() + 1e-15 * self.products[0].trace() + 1e-30)
        return [torch.linalg.solve(gram, products) for products in crossed]

    @property
    def samples(self) -> int:
        return self.sequences * len(self.sums[0])

    def mean(self, part: int) -> Tensor:
        """Return a part's mean over all sequences and positions."""
        return self.sums[part].sum(0) / self.samples

    def covariance(self, part: int = 0) -> Tensor:
        """Return the covariance of the inputs with a part, over all sequences and positions."""
        return torch.addr(self.products[part], self.mean(0), self.mean(part), beta=1 / self.samples, alpha=-1)


class ValidatedRegression:
    """A regression to affine maps, whose ridge is the one that best carries over from some sequences to the others.

    The ridge is next to nothing where samples far outnumber the inputs. Where they do not, as for a language model's
    few long sequences, it keeps the map from learning the quirks of each sequence.
    """

    def __init__(self, same_units: bool = False) -> None:
        """`same_units` is for inputs such as one-hot codes, of which a rare one must not be scaled up to the rest."""
        self._same_units = same_units
        self._all, self._alternate = Regression(), Regression()

    def add(self, inputs: Tensor, *targets: Tensor) -> None:
        """Take in one batch."""
        every_other = slice(self._all.sequences % 2, None, 2)
        self._alternate.add(inputs[every_other], *(target[every_other] for target in targets))
        self._all.add(inputs, *targets)

    def covariance(self) -> Tensor:
        """Return the covariance of the inputs."""
        return self._all.covariance()

    def affine_maps(self) -> list[Affine]:
        """Return each target's map, fitted on all sequences and the same at all positions."""
        scale = self._scale()[:, None]
        maps = []
        for target, ridge in enumerate(self._best_ridges(scale), start=1):
            correlations = self.covariance().mul_(scale).mul_(scale.T)
            correlations.diagonal().add_(ridge)
            weights = scale * torch.linalg.solve(correlations, scale * self._all.covariance(target))
            maps.append(Affine(weights, self._all.mean(target) - self._all.mean(0) @ weights))
        return maps

    def _scale(self) -> Tensor:
        """Return what to multiply each input by, so that the ridge treats the large ones like the typical ones."""
        variances = self.covariance().diagonal().clone()
        rounding = 1e-12 * self._all.products[0].diagonal().mean() / self._all.samples
        varies = variances > rounding
        if not varies.any():
            return torch.zeros_like(variances)
        typical = variances.max() if self._same_units else variances[varies].median()
        return torch.where(varies, variances.clamp(min=typical).rsqrt(), 0)

    def _best_ridges(self, scale: Tensor) -> list[float]:
        """Return each target's ridge: fit alternate sequences with each one, and score it on the rest."""
        fitted = self._alternate
        variances, directions = torch.linalg.eigh(fitted.covariance().mul_(scale).mul_(scale.T))
        directions *= scale
        ridges = []
        for target in range(1, len(fitted.sums)):
            along = directions.T @ fitted.covariance(target)
            errors = []
            for ridge in _RIDGES:
                weights = directions @ (along / (variances.clamp(min=0) + ridge)[:, None])
                candidate = Affine(weights, fitted.mean(target) - fitted.mean(0) @ weights)
                errors.append(_error(self._all, target, candidate) - _error(fitted, target, candidate))
            ridges.append(float(_RIDGES[torch.stack(errors).argmin()]))
        return ridges


def readout(stream: Tensor, target: Tensor) -> Tensor:
    """Return the read-out f of Eq. 6: the linear map from a stream to a target, both centred at each position."""
    regression = Regression()
    regression.add(stream, target)
    return regression.slopes()[0]


def to_numpy(tensor: Tensor) -> Floats:
    """Return a tensor as a float64 array."""
    return tensor.detach().double().cpu().numpy()


def r_squared(estimate: Floats, truth: Floats) -> float:
    """Return 1 - SSE/SST along the first axis, with no fitted scale. It is NaN if the truth does not vary."""
    spread = ((truth - truth.mean(0)) ** 2).sum()
    return float(1 - ((estimate - truth) ** 2).sum() / spread) if spread > 1e-20 else np.nan


def _error(regression: Regression, target: int, affine: Affine) -> Tensor:
    """Return a map's summed squared error on a regression's data, less the target's own sum of squares."""
    weights, intercept = affine
    linear = (weights * (regression.products[0] @ weights - 2 * regression.products[target])).sum()
    mean_miss = regression.mean(0) @ weights - regression.mean(target)
    return linear + regression.samples * intercept @ (intercept + 2 * mean_miss)
