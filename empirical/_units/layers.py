"""Each layer's count of units. The estimate proposes counts, and they are measured until each answer is bracketed."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from empirical._model.interface import Model
from empirical._model.passes import Estimate, Sample, edit_costs
from empirical._model.patterns import PatternEdit, mix_pattern
from empirical._units import proposals
from empirical._units.basis import Unit, find_basis
from empirical._units.curve import Curve
from empirical._units.statistics import Statistics, gather_statistics
from spectral._support import Floats, progress

LEAST_TOLERANCE = 1e-5
SHARE_OF_WORTH = 1e-3
_ALWAYS_MEASURED = 8  # A layer with no more heads has its whole curve measured, which takes about as many passes.
_ABOVE_ROUNDING = 3


@dataclass(frozen=True)
class Point:
    """What it costs to cut one layer to a count, in nats a token."""

    count: int
    """The number of units, or of heads that pruning keeps."""
    kl: float
    """The KL from the unchanged model when the heads share that many patterns."""
    pruned_kl: float
    """The KL when only that many heads are kept, rescaled."""
    measured: bool
    """Whether both were measured on held-out sequences. Otherwise they are estimates."""
    kl_error: float | None
    """The standard error of `kl`, if it was measured."""
    pruned_kl_error: float | None
    """That of `pruned_kl`."""


@dataclass(frozen=True)
class LayerUnits:
    """The patterns that one layer's heads share. Each KL is from the unchanged model, with only this layer cut."""

    layer: int
    """Its number, from 0."""
    heads: int
    """How many heads it has."""
    worth: float
    """The KL with no units."""
    tolerance: float
    """The KL that counts as no change."""
    units: int
    """The fewest patterns that its heads can share within the tolerance, or the `count` that was asked for."""
    kl: float
    """The KL with that many units."""
    kl_error: float
    """The standard error of `kl`."""
    pruned_heads: int
    """The fewest heads that pruning can keep within the tolerance."""
    units_90: int
    """The fewest units that keep 90% of the worth."""
    units_99: int
    """The fewest units that keep 99% of the worth."""
    curve: tuple[Point, ...] = field(repr=False)
    """A point for each count, from 0 to all heads."""
    basis: tuple[Unit, ...] = field(repr=False)
    """What each unit is."""
    kept: Floats = field(repr=False)
    """For each head, the share of its own pattern's sum of squares that the units keep."""
    matrix: Floats = field(repr=False)
    """The mixing matrix that makes the layer run on its units, for `mix_heads`."""
    pruned_matrix: Floats = field(repr=False)
    """The one that keeps as many real heads."""

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as plain values, but for the two matrices."""
        numbers = {name: value for name, value in vars(self).items() if isinstance(value, int | float)}
        basis = [{name: np.asarray(value).tolist() for name, value in vars(unit).items()} for unit in self.basis]
        curve = [dict(vars(point)) for point in self.curve]
        return numbers | {"curve": curve, "basis": basis, "kept": self.kept.tolist()}


class _Search:
    """One layer's two curves, while they are measured."""

    def __init__(self, layer: int, statistics: Statistics, tolerance: float | None, count: int | None) -> None:
        cost = proposals.Cost(statistics.fisher)
        self.shared, self.pruned = (
            Curve(matrices, [cost(matrix) for matrix in matrices], {cost.heads: Estimate(0.0, 0.0)})
            for matrices in (proposals.shared(cost), proposals.pruned(cost))
        )
        self.layer, self.heads, self.statistics = layer, cost.heads, statistics
        self._tolerance, self._count = tolerance, None if count is None else min(count, cost.heads)
        self.rounding = 0.0

    @property
    def worth(self) -> float:
        return self.shared.measured[0].mean

    @property
    def tolerance(self) -> float:
        default = max(LEAST_TOLERANCE, SHARE_OF_WORTH * self.worth, _ABOVE_ROUNDING * self.rounding)
        return default if self._tolerance is None else self._tolerance

    def keeping(self, share: float) -> float:
        """Return the KL up to which this share of the worth is kept."""
        return max((1 - share) * self.worth, LEAST_TOLERANCE, _ABOVE_ROUNDING * self.rounding)

    def ways(self, count: int) -> list[Curve]:
        """Return the curves to measure at a count. With no units there is nothing to keep, so they are the same."""
        return [self.shared, self.pruned] if count else [self.shared]

    def settle(self, count: int) -> None:
        """Pruning is one way to share, so where it measured better, it is what the layer shares."""
        pruned = self.pruned.measured.setdefault(count, self.shared.measured[count])
        if pruned.mean < self.shared.measured[count].mean:
            self.shared.matrices[count], self.shared.measured[count] = self.pruned.matrices[count], pruned

    def wanted(self) -> Iterator[int | None]:
        """Yield the counts that the answers rest on, as far as what is measured shows them."""
        yield from range(self.heads) if self.heads <= _ALWAYS_MEASURED else [0]
        if self._count is not None:
            yield from (self._count, max(self._count - 1, 0))
        if 0 in self.shared.measured:
            yield self.pruned.next_to_measure(self.tolerance)
            yield from map(self.shared.next_to_measure, (self.tolerance, self.keeping(0.99), self.keeping(0.9)))

    def result(self) -> LayerUnits:
        units = self.shared.fewest(self.tolerance) if self._count is None else self._count
        basis, kept = find_basis(self.shared.matrices[units], units, self.statistics)
        curve = []
        both_kls = zip(self.shared.values(), self.pruned.values(), strict=True)
        for count, (kl, pruned_kl) in enumerate(both_kls):
            measured = count in self.shared.measured
            errors = [way.measured[count].error if measured else None for way in (self.shared, self.pruned)]
            curve.append(Point(count, float(kl), float(pruned_kl), measured, *errors))
        return LayerUnits(
            layer=self.layer,
            heads=self.heads,
            worth=self.worth,
            tolerance=self.tolerance,
            units=units,
            kl=self.shared.measured[units].mean,
            kl_error=self.shared.measured[units].error,
            pruned_heads=self.pruned.fewest(self.tolerance),
            units_90=self.shared.fewest(self.keeping(0.9)),
            units_99=self.shared.fewest(self.keeping(0.99)),
            curve=tuple(curve),
            basis=basis,
            kept=kept,
            matrix=self.shared.matrices[units],
            pruned_matrix=self.pruned.matrices[units],
        )


def find_layer_units(
    model: Model, fitting: Sample, held_out: Sample, layers: Sequence[int], tolerance: float | None, count: int | None
) -> tuple[LayerUnits, ...]:
    """Return the units of each of these layers, fitted on one sample and measured on the other."""
    searches = []
    with progress("Solving for the units", len(layers)) as advance:
        for layer, statistics in gather_statistics(model, fitting, layers).items():
            searches.append(_Search(layer, statistics, tolerance, count))
            advance()
    _measure_rounding(model, held_out, searches)

    rounds = itertools.count(1)
    while points := [(search, count) for search in searches for count in _missing(search)]:
        trials = [(search, count, way) for search, count in points for way in search.ways(count)]
        mixings = [{search.layer: way.matrices[count]} for search, count, way in trials]
        results = measure(model, held_out, mixings, f"round {next(rounds)}")
        for (_, count, way), result in zip(trials, results, strict=True):
            way.measured[count] = result
        for search, count in points:
            search.settle(count)
    return tuple(search.result() for search in searches)


def measure(model: Model, held_out: Sample, mixings: Sequence[dict[int, Floats]], stage: str) -> list[Estimate]:
    """Return the KL from the unchanged model under each mixing."""
    return edit_costs(model, held_out, list(map(_as_edit, mixings)), f"Measuring on held-out sequences ({stage})")


def _as_edit(mixing: dict[int, Floats]) -> PatternEdit:
    return PatternEdit(lambda layer, pattern: mix_pattern(pattern, torch.tensor(mixing[layer])), frozenset(mixing))


def _missing(search: _Search) -> list[int]:
    return sorted({count for count in search.wanted() if count is not None} - set(search.shared.measured))


def _measure_rounding(model: Model, held_out: Sample, searches: Sequence[_Search]) -> None:
    """Find the KL that a change in each layer's last bit causes. Below float32, no smaller one can be resolved."""
    precision = torch.finfo(model.dtype).eps
    if precision <= torch.finfo(torch.float32).eps:
        return
    nudged = [{search.layer: (1 + precision / 2) * search.shared.matrices[-1]} for search in searches]
    for search, result in zip(searches, measure(model, held_out, nudged, "rounding"), strict=True):
        search.rounding = result.mean
