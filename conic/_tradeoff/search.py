"""The best non-negative lag profiles for a shape. The problem is not convex, so it has several starts."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from conic._depth.shapes import Shape, shape_text, virtual_heads
from conic._tradeoff.descent import SOLVED, Point, descend
from conic._tradeoff.heads import complement, most_positive_mixture, nearby_heads, plain_heads
from conic._tradeoff.layers import Layers, canonical, counting_layers, spanned_profiles
from conic._tradeoff.quadratic import RESOLUTION, Quadratic
from spectral._support import Floats, progress

_RANDOM_STARTS = 4  # For each layer.
_FINALISTS = 3
_MOST_COUPLED_FEATURES = 12  # With more, the starts are compared on the decoupled cost.
_WELL_CONDITIONED = 100  # Heads with a larger condition number need large writes that cancel.


class Optimum(NamedTuple):
    """The best layers that were found for a shape, each head with a peak of 1 or else unused, and their excess."""

    layers: Layers
    excess: float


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
        return Optimum(_arranged(self._optima[key].layers, shape, self._cost.lags), self._optima[key].excess)

    def _optimise(self, shape: Shape) -> Optimum:
        if virtual_heads(shape) >= self._cost.lags:  # With a virtual head for each lag, every predictor is in reach.
            return Optimum(counting_layers(shape, self._cost.lags), 0.0)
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
            yield Optimum(_arranged(layers, shape, self._cost.lags), min(merged.excess, self._scored(layers).excess))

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
        yield _dealt(np.vstack([(mixture @ basis).clip(0) + 1e-9 * envelope, complement(mixture) @ basis]), shape)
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
        plain = [plain_heads(layer, self._cost.low_rank) for layer in point.layers]
        if all(heads is not None for heads in plain):
            yield [heads for heads in plain if heads is not None]
        for slack in 10.0 ** -np.arange(2, 10):
            yield [nearby_heads(layer, slack) for layer in point.layers]

    def _scored(self, layers: Layers) -> Optimum:
        return Optimum(layers, self._cost.fit(spanned_profiles(layers, self._cost.lags)).excess)


def _condition(optimum: Optimum) -> float:
    """The largest condition number of a layer's heads."""
    return max(float(np.linalg.cond(layer)) for layer in optimum.layers)


def _arranged(layers: Layers, shape: Shape, lags: int) -> Layers:
    """The layers in the order of `shape`, with an empty one for each 0."""
    by_size = {heads: iter([layer for layer in layers if len(layer) == heads]) for heads in shape}
    return [next(by_size[heads]) if heads else np.zeros((0, lags)) for heads in shape]


def _dealt(profiles: Floats, shape: Shape) -> Layers:
    """The profiles shared among the layers in order, with each layer's first made non-negative."""
    layers = np.split(profiles, np.cumsum(shape)[:-1])
    return [np.vstack([np.abs(layer[0]), layer[1:]]) for layer in layers]
