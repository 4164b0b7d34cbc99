"""The verdict on a shape, and the search for the fewest heads."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from conic._certificate.proof import Proof, prove
from conic._depth.lower import why_too_small
from conic._depth.modes import Mode
from conic._depth.shapes import Shape, even_shape, falling_shapes, virtual_heads
from conic._depth.sharing import Share, share_modes
from conic._depth.spectrum import find_modes
from conic._problem.question import Question
from conic._solver.count import Count


@dataclass(frozen=True)
class Plan:
    """How a shape writes the lag curve."""

    kind: Literal["side by side", "delays", "shared modes"]
    """No head reads another; or each virtual head takes one lag of a window; or the layers share the modes."""
    shares: tuple[Share, ...] = ()


@dataclass(frozen=True, eq=False)
class Problem:
    """A lag curve from lag 1, with its count for one layer."""

    question: Question
    count: Count
    early_proof: Proof | None = None
    """The proof of that count, if it is at hand."""

    @cached_property
    def modes(self) -> list[Mode]:
        return find_modes(self.question)

    @cached_property
    def one_layer_proof(self) -> Proof:
        return self.early_proof or prove(self.question, self.count)

    def why_too_small(self, shape: Shape) -> str | None:
        """Return why the shape does not suffice, or None if that is not proved."""
        return why_too_small(shape, self.modes, self.count.h_min, self.count.lags.last)

    def plans(self, shape: Shape) -> Iterator[Plan]:
        """Yield the known ways in which the shape suffices, the simplest first."""
        max_lag = self.count.lags.last
        if virtual_heads(shape) < self.count.h_min:
            return
        if sum(shape) >= self.count.h_min:
            yield Plan("side by side")
        if max_lag is not None and virtual_heads(shape) >= max_lag:
            yield Plan("delays")
        shares = share_modes(shape, self.modes, on_window=max_lag is not None)
        if shares is not None:
            yield Plan("shared modes", shares)

    def plan(self, shape: Shape) -> Plan | None:
        """Return the simplest way in which the shape suffices, or None if that is not proved."""
        return next(self.plans(shape), None)

    def suffices(self, shape: Shape) -> bool | None:
        """Return True or False where that is proved, and None where the shape lies between the bounds."""
        if self.why_too_small(shape):
            return False
        return True if self.plan(shape) else None

    def fewest_possible(self, layers: int) -> int:
        """Return the fewest heads in all that are not ruled out.

        Only the most even shape need be tried: if it is too small, the others have too few virtual heads.
        """
        return next(total for total in itertools.count() if not self.why_too_small(even_shape(total, layers)))

    def smallest_shape(self, layers: int) -> Shape:
        """Return a shape that suffices with the fewest heads, in as few of the layers as that allows."""
        for total in range(self.fewest_possible(layers), self.count.h_min):
            for used in range(2, min(layers, total) + 1):
                for shape in falling_shapes(total, used, most=total):
                    if self.plan(shape):
                        return shape + (0,) * (layers - used)
        return (self.count.h_min,) + (0,) * (layers - 1)

    def per_layer_bounds(self, layers: int) -> tuple[int, int]:
        """Return the fewest heads for each layer that are not ruled out, and the fewest that are known to suffice."""
        low = next(heads for heads in itertools.count() if not self.why_too_small((heads,) * layers))
        high = next(heads for heads in itertools.count(low) if self.plan((heads,) * layers))
        return low, high

    def trimmed(self, shape: Shape) -> Shape:
        """Return a shape that suffices without the heads that it can spare. They are taken from the last layer on."""
        heads = [min(count, self.count.h_min) for count in shape]
        for layer in reversed(range(len(heads))):
            before, after = heads[:layer], heads[layer + 1 :]
            heads[layer] = next(count for count in range(heads[layer] + 1) if self.plan((*before, count, *after)))
        return tuple(heads)
