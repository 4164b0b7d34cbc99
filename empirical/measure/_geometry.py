"""Belief geometry read linearly from parts of the residual stream."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from empirical._checkpoints.opening import ModelLike
from empirical.measure._figures import MAX_NAMED_HEADS, panels
from empirical.measure._measurement import Measured, nudge, of_one_layer
from empirical.measure._one_layer import OneLayer
from empirical.measure._regression import r_squared, readout, to_numpy
from empirical.measure._results import NOT_IN_JSON, PlottedByFactor, by_factor, head_name, plain
from empirical.measure._trial import Batch, states_by_factor
from spectral import ProcessLike
from spectral._shared import draw_beliefs
from spectral._support import Block, Document, Floats, Picture, Section, Table

_KEPT_SEQUENCES = 300


@dataclass(frozen=True, repr=False)
class Geometry(PlottedByFactor):
    """One regression from a part of the stream to a belief."""

    source: str
    """"L0H0", ..., "all heads" or "after the MLP"."""
    target: str
    """"constrained" or "Bayes"."""
    r2: Floats
    """(factors,), on sequences that the regression was not fitted on."""
    recovered: list[Floats] = field(metadata=NOT_IN_JSON)
    """For each factor, a sample of the regressed beliefs, of shape (points, states)."""
    truth: list[Floats] = field(metadata=NOT_IN_JSON)
    """The beliefs that those points stand for."""

    def _blocks(self) -> list[Block]:
        scores = by_factor(self.r2)
        found = f"is read with R^2 {scores}" if scores else "never changes"
        return [f"The {self.target} belief ({self.source}) {found}."]

    def _draw(self, axes: Axes, factor: int) -> None:
        draw_beliefs(axes, self.recovered[factor], self.truth[factor])
        axes.set_title(f"factor {factor + 1}, {self.source}\nR\u00b2 = {self.r2[factor]:.3f}", fontsize=9)


def belief_geometry(model: ModelLike, process: ProcessLike) -> list[Geometry]:
    """Return the constrained belief of a `process`, as read from the skip connection of a `model` plus each head.

    Then comes an entry for all heads (Appendix K) and, with an MLP, one for the Bayes belief after it (Figure 1).
    """
    subject = OneLayer.of(model, process)
    fitting, scoring = _sources(subject, subject.fitting), _sources(subject, subject.scoring)
    return [_regress(subject, source, fitting[source], scoring[source]) for source in fitting]


def _sources(subject: OneLayer, batch: Batch) -> dict[str, Tensor]:
    """Return each part of the stream that a belief is read from."""
    run = batch.run
    (layer,) = run.layers
    outputs = layer.head_outputs().unbind(2)
    sources = {head_name(0, h): run.embedding + output for h, output in enumerate(outputs)}
    assert layer.before_mlp is not None
    sources["all heads"] = layer.before_mlp
    if subject.model.architecture.mlp_width:
        sources["after the MLP"] = layer.after_mlp
    return sources


def _regress(subject: OneLayer, source: str, fitting: Tensor, scoring: Tensor) -> Geometry:
    is_bayes = source == "after the MLP"
    halves = subject.fitting.targets, subject.scoring.targets
    fitted, truth = (targets.bayes if is_bayes else targets.constrained for targets in halves)
    recovered = (scoring - fitting.mean(0)).double() @ readout(fitting, fitted) + fitted.mean(0)
    ours = [to_numpy(part) for part in states_by_factor(subject.oracle, recovered)]
    exact = [to_numpy(part) for part in states_by_factor(subject.oracle, truth)]
    return Geometry(
        source=source,
        target="Bayes" if is_bayes else "constrained",
        r2=np.array(list(map(r_squared, ours, exact))),
        recovered=[np.concatenate(part[:_KEPT_SEQUENCES]) for part in ours],
        truth=[np.concatenate(part[:_KEPT_SEQUENCES]) for part in exact],
    )


def _describe(geometries: list[Geometry], found: Measured) -> Document:
    heads = found.architecture.heads
    picture = Picture(
        "geometry",
        lambda: _figure([*geometries[: min(heads, MAX_NAMED_HEADS)], *geometries[heads:]]),
        caption="The constrained belief, as a linear fit reads it from the skip connection plus one head, and plus all "
        "heads. With an MLP, the last column is the Bayes belief after it. A point has the colour of its true belief.",
        look_for="Whether one head's output is enough for an R\u00b2 near 1, or only that of all heads together.",
        source="Figure 1 and Appendix K",
    )
    rows = []
    for geometry in geometries:
        rows += [plain([geometry.source, geometry.target, n + 1, r2]) for n, r2 in enumerate(geometry.r2)]
    file = Table("", ["source", "target", "factor", "R2"], rows, name="geometry", shown=False)
    return Document([], details=[Section("Beliefs by head", [picture, nudge(found), file])])


def _figure(geometries: list[Geometry]) -> Figure:
    figure, grid = panels(len(geometries[0].truth), len(geometries), 2.6, 2.7)
    for (n, column), axes in np.ndenumerate(grid):
        geometries[column].plot(axes, n)
    return figure


GEOMETRY = of_one_layer("geometry", belief_geometry, {"geometry": ""}, _describe)
