"""Belief geometry read linearly from parts of the residual stream."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from empirical._model.transformer import Transformer
from empirical.measure._data import OneLayer
from empirical.measure._regression import readout
from empirical.measure._results import PlottedByFactor, by_factor, r_squared, to_numpy
from empirical.measure._targets import states_by_factor
from empirical.measure._trial import Batch
from spectral._figures import draw_beliefs
from spectral._input import ProcessLike
from spectral._support import Block, Floats

_KEPT_SEQUENCES = 300


@dataclass(frozen=True, repr=False)
class Geometry(PlottedByFactor):
    """One regression from a part of the stream to a belief."""

    source: str
    """"head 1", ..., "all heads" or "after the MLP"."""
    target: str
    """"constrained" or "Bayes"."""
    r2: Floats
    """(factors,), on sequences that the regression was not fitted on."""
    recovered: list[Floats]
    """For each factor, a sample of the regressed beliefs, of shape (points, states)."""
    truth: list[Floats]
    """The beliefs that those points stand for."""

    def _numbers(self) -> dict[str, Any]:
        return {"source": self.source, "target": self.target, "r2": self.r2}

    def _display(self) -> list[Block]:
        scores = by_factor(self.r2)
        found = f"is read with R^2 {scores}" if scores else "never changes"
        return [f"The {self.target} belief ({self.source}) {found}."]

    def _draw(self, axes: Axes, factor: int) -> None:
        draw_beliefs(axes, self.recovered[factor], self.truth[factor])
        axes.set_title(
            f"factor {factor + 1}, {self.source}\n{self.target}, R\u00b2 = {self.r2[factor]:.3f}", fontsize=9
        )


def belief_geometry(model: Transformer, process: ProcessLike) -> list[Geometry]:
    """Regress the constrained belief from the skip connection plus each head, and plus all heads (Appendix K).

    Args:
        model: A transformer of one layer.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.

    Returns:
        An entry for each head and one for all. With an MLP, a last one has the Bayes belief after it (Figure 1).

    Raises:
        InputError: If the model has several layers, or its vocabulary does not fit the process.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1))
    >>> [(result.source, round(float(result.r2[0]), 3)) for result in belief_geometry(model, [0.7])]
    [('head 1', 1.0), ('all heads', 1.0)]
    """
    subject = OneLayer.of(model, process)
    fitting, scoring = _sources(subject, subject.fitting), _sources(subject, subject.scoring)
    return [_regress(subject, source, fitting[source], scoring[source]) for source in fitting]


def _sources(subject: OneLayer, batch: Batch) -> dict[str, Tensor]:
    """Return each part of the stream that a belief is read from."""
    run = subject.run(batch)
    (layer,) = run.layers
    sources = {f"head {h}": run.embedding + output for h, output in enumerate(layer.head_outputs().unbind(2), start=1)}
    sources["all heads"] = layer.before_mlp
    if subject.model.architecture.mlp_width:
        sources["after the MLP"] = layer.after_mlp
    return sources


def _regress(subject: OneLayer, source: str, fitting: Tensor, scoring: Tensor) -> Geometry:
    is_bayes = source == "after the MLP"
    fitted, truth = (
        batch.targets.bayes if is_bayes else batch.targets.constrained for batch in (subject.fitting, subject.scoring)
    )
    recovered = (scoring - fitting.mean(0)).double() @ readout(fitting, fitted) + fitted.mean(0)
    ours = [to_numpy(part) for part in states_by_factor(subject.process, recovered)]
    exact = [to_numpy(part) for part in states_by_factor(subject.process, truth)]
    return Geometry(
        source=source,
        target="Bayes" if is_bayes else "constrained",
        r2=np.array(list(map(r_squared, ours, exact))),
        recovered=[np.concatenate(part[:_KEPT_SEQUENCES]) for part in ours],
        truth=[np.concatenate(part[:_KEPT_SEQUENCES]) for part in exact],
    )
