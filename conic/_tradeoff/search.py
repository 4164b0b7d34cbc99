"""The best non-negative lag profiles for a shape, by bounded Levenberg-Marquardt steps from several starts.

The cost depends only on the span of each layer's heads. A span has a non-negative basis, or is a limit of spans that
do, exactly if it holds one non-negative profile. So a descent keeps only the first head of each layer non-negative, and
its result is turned into true attention at the end.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from conic._depth.construction import arranged, delays
from conic._depth.shapes import Shape, canonical, shape_text, virtual_heads
from conic._tradeoff.profiles import (
    Layers,
    complement,
    most_positive_mixture,
    nearby_heads,
    orthonormal,
    orthonormalising,
    plain_heads,
    virtual_profiles,
    virtual_slopes,
)
from conic._tradeoff.quadratic import RESOLUTION, Fit, Quadratic
from spectral._support import Floats, progress

_RANDOM_STARTS = 4  # For each layer.
_FINALISTS = 3
_MOST_COUPLED_FEATURES = 12  # With more, the starts are compared on the decoupled cost.
_WELL_CONDITIONED = 100  # Heads with a larger condition number need large writes that cancel.
SOLVED = 1e-17
"""An excess, in nats, that is not worth lowering."""

_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-13, 1e-2, 1e5


class Optimum(NamedTuple):
    """The best layers that were found for a shape, each head with a peak of 1 or else unused, and their excess."""

    layers: Layers
    excess: float


class Point(NamedTuple):
    """Layers with their cost, and the matrix that makes their virtual heads orthonormal."""

    layers: Layers
    fit: Fit
    mixing: Floats


class Search:
    """The optima of one cost. Each builds on those of the shapes that it contains, and so never loses more."""

    def __init__(self, cost: Quadratic) -> None:
        self._cost = cost
        self._cheap_cost = cost.decoupled() if cost.features > _MOST_COUPLED_FEATURES else cost
        self._optima: dict[Shape, Optimum] = {(): self._scored([])}

    def best(self, shape: Shape) -> Optimum:
        """Return the optimum for these heads by layer. Convolution commutes, so the layers' order changes nothing."""
        key = canonical(shape)
        if key not in self._optima:
            self._optima[key] = self._optimise(key)
        return Optimum(arranged(self._optima[key].layers, shape, self._cost.lags), self._optima[key].excess)

    def _optimise(self, shape: Shape) -> Optimum:
        if virtual_heads(shape) >= self._cost.lags:  # With a virtual head for each lag, every predictor is in reach.
            return Optimum(delays(shape, self._cost.lags), 0.0)
        inherited = list(self._inherited(shape))
        best = min(inherited, key=lambda optimum: optimum.excess)
        if best.excess < RESOLUTION / 100:
            return best
        with progress(f"Finding the best heads for the shape {shape_text(shape)}"):
            found = self._search(shape, inherited)
        return found if found.excess < best.excess else best

    def _inherited(self, shape: Shape) -> Iterator[Optimum]:
        """The optima of the shapes that this one contains: with one head unused, or with two layers as one."""
        for index in {heads: index for index, heads in enumerate(shape)}.values():
            fewer = self.best((*shape[:index], shape[index] - 1, *shape[index + 1 :]))
            layers = list(fewer.layers)
            layers[index] = np.vstack([layers[index], np.zeros(self._cost.lags)])
            yield Optimum(layers, fewer.excess)
        for one, other in dict.fromkeys(itertools.combinations(shape, 2)):
            rest = list(shape)
            rest.remove(one)
            rest.remove(other)
            merged = self.best((one + other, *rest))
            layers = [merged.layers[0][:one], merged.layers[0][one:], *merged.layers[1:]]
            in_order = arranged(layers, shape, self._cost.lags)
            yield Optimum(in_order, min(merged.excess, self._scored(layers).excess))

    def _search(self, shape: Shape, inherited: list[Optimum]) -> Optimum:
        """Take a few steps from every start, and follow the most promising to the end."""
        points, exact = [], []
        for start in self._starts(shape, inherited):
            point = descend(self._cheap_cost, start, steps=25, precision=1e-3)
            points.append(point)
            if point.fit.excess < SOLVED:
                # With no excess, many sets of heads may be as good. Look for one in which nothing cancels.
                exact.append(self._as_attention(self._on_true_cost(point)))
                if exact[-1].excess < RESOLUTION and _condition(exact[-1]) < _WELL_CONDITIONED:
                    break
        if exact:
            return min(exact, key=lambda optimum: (max(optimum.excess, RESOLUTION), _condition(optimum)))

        finalists = sorted(points, key=lambda point: point.fit.excess)[:_FINALISTS]
        finished = [descend(self._cheap_cost, point.layers, steps=200, precision=1e-8) for point in finalists]
        return self._as_attention(self._on_true_cost(min(finished, key=lambda point: point.fit.excess)))

    def _on_true_cost(self, point: Point) -> Point:
        if self._cheap_cost is self._cost:
            return point
        return descend(self._cost, point.layers, steps=10, precision=1e-3)

    def _starts(self, shape: Shape, inherited: list[Optimum]) -> Iterator[Layers]:
        """Layers to descend from. The first head of each is non-negative."""
        leading, envelope = self._cost.low_rank.profiles, self._cost.low_rank.envelope
        lags, heads = self._cost.lags, sum(shape)
        lag = np.arange(lags)

        # The best profiles of either sign, behind a non-negative one.
        basis = np.linalg.qr(leading[:heads].T)[0].T
        mixture = most_positive_mixture(basis)[0]
        non_negative = (mixture @ basis).clip(0) + 1e-9 * envelope
        yield _dealt(np.vstack([non_negative, complement(mixture) @ basis]), shape)
        for first in (envelope, leading[0].clip(0), (-leading[0]).clip(0)):
            yield _dealt(np.vstack([first + 1e-3 * envelope, leading[: heads - 1]]), shape)

        # A smaller shape's optimum, with any unused head put to work.
        for optimum in inherited:
            for extra in (envelope * (lag % 2), envelope * (1 - lag % 2)):
                yield [np.where(layer.any(axis=1, keepdims=True), layer, extra) for layer in optimum.layers]

        yield _dealt(envelope * (lag % heads == np.arange(heads)[:, None]), shape)
        random = np.random.default_rng(shape)
        for _ in range(_RANDOM_STARTS * len(shape)):
            yield _dealt(envelope * random.random((heads, lags)) ** 3, shape)

    def _as_attention(self, point: Point) -> Optimum:
        """Non-negative heads that keep the point's excess to five digits, with the least cancellation that does."""
        attempts = []
        for layers in self._non_negative_layers(point):
            attempts.append(self._scored(layers))
            if attempts[-1].excess <= point.fit.excess * (1 + 1e-5) + 10 * SOLVED:
                break
        return min(attempts, key=lambda optimum: optimum.excess)

    def _non_negative_layers(self, point: Point) -> Iterator[Layers]:
        """Heads for the point's spans: plain ones if there are any, and then ever nearer approximations."""
        low_rank = self._cost.low_rank
        plain = [plain_heads(layer, low_rank.profiles, low_rank.envelope) for layer in point.layers]
        if all(heads is not None for heads in plain):
            yield [heads for heads in plain if heads is not None]
        for slack in 10.0 ** -np.arange(2, 10):
            yield [nearby_heads(layer, slack) for layer in point.layers]

    def _scored(self, layers: Layers) -> Optimum:
        # Only each layer's span matters, and products of near copies would lose their differences to rounding.
        profiles = virtual_profiles([orthonormalising(layer) @ layer for layer in layers], self._cost.lags)
        return Optimum(layers, self._cost.fit(orthonormalising(profiles) @ profiles).excess)


def _condition(optimum: Optimum) -> float:
    return max(float(np.linalg.cond(layer)) for layer in optimum.layers)


def _dealt(profiles: Floats, shape: Shape) -> Layers:
    """The profiles shared among the layers in order, with each layer's first made non-negative."""
    layers = np.split(profiles, np.cumsum(shape)[:-1])
    return [np.vstack([np.abs(layer[0]), layer[1:]]) for layer in layers]


def descend(cost: Quadratic, start: Layers, steps: int, precision: float) -> Point:
    """Improve the layers for at most `steps` steps, or until one lowers the excess by less than a share `precision`."""
    point, damping = _evaluate(cost, start), _FIRST_DAMPING
    for _ in range(steps):
        if point.fit.excess < SOLVED or not len(point.mixing):
            break
        gradient, curvature = cost.slopes(point.fit)  # The chain rule takes these from the profiles to the layers.
        chain = np.tensordot(point.mixing, virtual_slopes(point.layers, cost.lags), axes=1)
        chain = chain.reshape(len(gradient), -1)
        gradient, curvature = gradient @ chain, chain.T @ curvature @ chain
        while (trial := _step(cost, point, gradient, curvature, damping)).fit.excess >= point.fit.excess:
            damping *= 8
            if damping > _MOST_DAMPING or trial.fit.excess - point.fit.excess < 1e-12 * point.fit.excess:
                return point
        converged = point.fit.excess - trial.fit.excess < precision * point.fit.excess
        point, damping = trial, max(damping / 6, _LEAST_DAMPING)
        if converged:
            break
    return point


def _evaluate(cost: Quadratic, layers: Layers) -> Point:
    layers = [orthonormal(layer) for layer in layers]
    profiles = virtual_profiles(layers, cost.lags)
    mixing = orthonormalising(profiles)
    return Point(layers, cost.fit(mixing @ profiles), mixing)


def _step(cost: Quadratic, point: Point, gradient: Floats, curvature: Floats, damping: float) -> Point:
    """The point that minimises the damped quadratic model, or the same point if the model gives none."""
    weights = np.concatenate(point.layers)
    # Heads differ in importance by many orders of magnitude, so each is damped on its own scale.
    scales = np.abs(curvature.diagonal()).reshape(weights.shape).max(axis=1)
    scales = np.repeat(scales + 1e-14 * scales.max() + 1e-6 * point.fit.excess, cost.lags)
    first_heads = np.concatenate([np.arange(len(layer)) == 0 for layer in point.layers])
    bounded = np.repeat(first_heads, cost.lags)
    while damping <= _MOST_DAMPING:
        try:
            moved = _bounded_minimum(weights.ravel(), gradient, curvature + np.diag(damping * scales), bounded)
        except (np.linalg.LinAlgError, RuntimeError):  # Rounding left the model singular, or nnls did not finish.
            damping *= 100
        else:
            ends = np.cumsum([len(layer) for layer in point.layers])
            return _evaluate(cost, np.split(moved.reshape(weights.shape), ends[:-1]))
    return point


def _bounded_minimum(origin: Floats, gradient: Floats, curvature: Floats, bounded: np.ndarray) -> Floats:
    """The x that minimises gᵀd + ½ dᵀCd, where d = x - origin and x >= 0 at the bounded entries."""
    order, free = np.argsort(bounded, kind="stable"), int((~bounded).sum())
    root = np.linalg.cholesky(curvature[order][:, order]).T
    # The problem is now to minimise |root x - goal|. The free entries come first, so they can meet their rows exactly.
    goal = root @ origin[order] - scipy.linalg.solve_triangular(root, gradient[order], trans="T", check_finite=False)
    bounded_root = root[free:, free:]
    scale = np.abs(bounded_root).max()
    non_negative = scipy.optimize.nnls(bounded_root / scale, goal[free:] / scale)[0]
    goal[free:] = bounded_root @ non_negative
    moved = np.empty_like(origin)
    moved[order] = scipy.linalg.solve_triangular(root, goal, check_finite=False)
    return moved
