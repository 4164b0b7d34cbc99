"""The search for one process on one window, with its results as budgets."""

from collections.abc import Iterator

import numpy as np

from conic._depth.problem import Problem
from conic._depth.shapes import Shape, virtual_heads
from conic._tradeoff.heads import nearby_heads, orthonormal
from conic._tradeoff.layers import shapes_with_one_head_fewer, shapes_with_one_more_head
from conic._tradeoff.pairs import PairStatistics
from conic._tradeoff.predictor import Predictor
from conic._tradeoff.quadratic import RESOLUTION, Quadratic
from conic._tradeoff.result import Budget, ShapeBudget
from conic._tradeoff.search import Optimum, Search
from spectral import FactoredProcess
from spectral._prediction import along_displacement
from spectral._support import Floats

_UNTRAINABLE_RAY = 1000


class Estimator:
    """Finds the best heads for any budget or shape, and keeps what it has found."""

    def __init__(self, process: FactoredProcess, first_lag: int, max_lag: int) -> None:
        self._factors = [factor.numeric() for factor in process.factors]
        self._statistics = [PairStatistics.of_process(factor, max_lag) for factor in self._factors]
        self._cost = Quadratic.of(self._statistics, first_lag)
        self._search = Search(self._cost)

    def optimum(self, shape: Shape) -> Optimum:
        """Return the best layers that the search finds, with an excess of 0 where floats cannot tell it from that."""
        found = self._search.best(shape)
        return found._replace(excess=_resolved(found.excess))

    def budgets(self, h_min: int, tolerance: float) -> Iterator[Budget]:
        """Yield one layer of 0 to `h_min` heads, and go on until the excess is below the tolerance."""
        heads = 0
        while True:
            budget = self._budget(heads)
            yield budget
            if heads >= h_min and budget.excess_kl < tolerance:
                return
            heads += 1

    def shapes(self, layers: int, exact: Problem, tolerance: float) -> Iterator[ShapeBudget]:
        """Yield the shapes by rising heads, leaving out each that holds a smaller one which is enough.

        As with `budgets`, a small excess is not enough while the exact theory may ask for more.
        """
        short: set[Shape] = set()
        candidates: list[Shape] = [()]
        while candidates:
            for shape in candidates:
                budget = self._shape_budget(shape or (0,), exact)
                yield budget
                if budget.excess_kl >= tolerance or not budget.suffices:
                    short.add(shape)
            grown = {larger for shape in candidates for larger in shapes_with_one_more_head(shape, layers)}
            candidates = [shape for shape in grown if shapes_with_one_head_fewer(shape) <= short]
            candidates.sort(key=lambda shape: (len(shape), virtual_heads(shape), shape))

    def gentle_start(self, heads: int) -> tuple[Floats, list[Floats]]:
        """Return the best attention and writes, or those of nearby heads if the writes are too large to train."""
        budget = self._budget(heads)
        if np.abs(budget.rays).max() < _UNTRAINABLE_RAY:
            return budget.attention, budget.writes
        nearby = nearby_heads(orthonormal(budget.attention.T), slack=0.1)
        return nearby.T, self._writes(nearby)

    def _writes(self, heads: Floats) -> list[Floats]:
        """For each factor, the best writes of these heads, from tokens to tokens."""
        return [factor.code @ Predictor.fit(factor, heads).writes @ factor.decode for factor in self._statistics]

    def _budget(self, heads: int) -> Budget:
        (attention,), excess = self.optimum((heads,))
        writes = self._writes(attention)
        rays = [along_displacement(factor, write) for factor, write in zip(self._factors, writes, strict=True)]
        return Budget(
            heads=heads,
            excess_kl=excess,
            lower_bound=self._lower_bound(heads),
            attention=attention.T,
            rays=np.column_stack(rays),
            writes=writes,
        )

    def _shape_budget(self, shape: Shape, exact: Problem) -> ShapeBudget:
        layers, excess = self.optimum(shape)
        return ShapeBudget(
            heads_by_layer=shape,
            excess_kl=excess,
            lower_bound=self._lower_bound(virtual_heads(shape)),
            suffices=exact.suffices(shape),
            attention=[layer.T for layer in layers],
        )

    def _lower_bound(self, profiles: int) -> float:
        return _resolved(self._cost.low_rank.lower_bound(profiles)) if profiles else self.optimum(()).excess


def _resolved(nats: float) -> float:
    return float(nats) if nats > RESOLUTION else 0.0
