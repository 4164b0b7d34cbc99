"""What an estimator finds for each number of heads, and for each shape."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conic._depth.shapes import Shape, shape_text, shapes_with_one_head_fewer, shapes_with_one_more_head, virtual_heads
from conic._depth.verdicts import Judge
from conic._tradeoff.estimator import LagOnly
from spectral import FactoredProcess
from spectral._shared import along_displacement
from spectral._support import Displayed, Document, Floats, counted

_LOSS = "the estimated loss is {:.3g} nats a token above the best linear predictor's."


@dataclass(frozen=True)
class Budget(Displayed):
    """The best use that was found for a number of heads in one layer."""

    heads: int
    excess_kl: float
    """Nats a token above the best linear predictor's KL."""
    lower_bound: float
    """No attention that depends on lag alone has a smaller excess, within the second-order model."""
    attention: Floats = field(repr=False)
    """(lags, heads). A head has a peak of 1, or is all 0 if it is of no use."""
    rays: Floats = field(repr=False)
    """(heads, factors): each write as a multiple of the effect of g(z). For Mess3 that is the whole write."""
    writes: list[Floats] = field(repr=False)
    """For each factor, (heads, tokens, tokens): how a unit of attention on a token shifts the next one's chances."""

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain lists and numbers."""
        return {
            "heads": self.heads,
            "excess_kl": self.excess_kl,
            "lower_bound": self.lower_bound,
            "rays": self.rays.tolist(),
            "attention": self.attention.tolist(),
            "writes": [write.tolist() for write in self.writes],
        }

    def _document(self) -> Document:
        return Document([f"With {counted(self.heads, 'head')}, {_LOSS.format(self.excess_kl)}"])


@dataclass(frozen=True)
class ShapeBudget(Displayed):
    """The best use that was found for a shape: a number of heads in each layer."""

    heads_by_layer: Shape
    """Widest first, and (0,) for no heads. The estimate is the same in any order, and with empty layers between."""
    excess_kl: float
    """Nats a token above the best linear predictor's KL."""
    lower_bound: float
    """That of one layer with a head for each virtual head."""
    suffices: bool | None
    """Whether the shape writes the lag curve of Eq. 3 exactly on these lags, as `Depth.suffices` says."""
    attention: list[Floats] = field(repr=False)
    """For each layer, (lags, heads). A head has a peak of 1, or is all 0 if it is of no use."""

    @property
    def heads(self) -> int:
        """The heads of all layers together."""
        return sum(self.heads_by_layer)

    @property
    def virtual_heads(self) -> int:
        """The paths through at least one head: ∏(1 + H_l) - 1."""
        return virtual_heads(self.heads_by_layer)

    @property
    def name(self) -> str:
        """The shape as text, such as "2 + 1"."""
        return shape_text(self.heads_by_layer)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain lists and numbers."""
        return {
            "heads_by_layer": list(self.heads_by_layer),
            "heads": self.heads,
            "virtual_heads": self.virtual_heads,
            "excess_kl": self.excess_kl,
            "lower_bound": self.lower_bound,
            "suffices": self.suffices,
            "attention": [layer.tolist() for layer in self.attention],
        }

    def _document(self) -> Document:
        return Document([f"With the shape {self.name} (the heads of each layer), {_LOSS.format(self.excess_kl)}"])


def find_budgets(process: FactoredProcess, estimator: LagOnly, h_window: int, tolerance: float) -> list[Budget]:
    """Return one layer of 0 to `h_window` heads, and of more until the excess is below the tolerance."""
    factors = [factor.numeric() for factor in process.factors]
    budgets: list[Budget] = []
    while len(budgets) <= h_window or budgets[-1].excess_kl >= tolerance:
        heads = len(budgets)
        (attention,), excess = estimator.optimum((heads,))
        writes = estimator.writes(attention)
        rays = np.column_stack([*map(along_displacement, factors, writes)])
        budgets.append(Budget(heads, excess, estimator.lower_bound((heads,)), attention.T, rays, writes))
    return budgets


def find_shapes(estimator: LagOnly, layers: int, judge: Judge, tolerance: float) -> Iterator[ShapeBudget]:
    """Yield the shapes by rising heads, leaving out each that holds a smaller one which is enough.

    As for one layer, a small excess is not enough while the exact theory may ask for more.
    """
    short: set[Shape] = set()
    candidates: list[Shape] = [()]
    while candidates:
        for candidate in candidates:
            shape = candidate or (0,)
            heads, excess = estimator.optimum(shape)
            suffices = judge.suffices(shape)
            yield ShapeBudget(shape, excess, estimator.lower_bound(shape), suffices, [layer.T for layer in heads])
            if excess >= tolerance or not suffices:
                short.add(candidate)
        grown = {larger for shape in candidates for larger in shapes_with_one_more_head(shape, layers)}
        candidates = [shape for shape in grown if shapes_with_one_head_fewer(shape) <= short]
        candidates.sort(key=lambda shape: (len(shape), virtual_heads(shape), shape))
