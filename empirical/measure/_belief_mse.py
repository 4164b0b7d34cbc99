"""The mean squared error of the belief probes, which is the figure that Shai et al. (2024) quote."""

from empirical.measure._measurement import Measured, Measurement, Subject
from empirical.measure._probes import PROBES
from empirical.measure._results import table_of
from spectral._support import Document, Floats, Section


def _take(subject: Subject) -> Floats:
    """Return each layer's squared error in one state's probability, as a mean over the states and the positions."""
    probes = subject.found[PROBES]
    return (1 - probes.belief_r2) * probes.belief_variance


def _describe(errors: Floats, _: Measured) -> Document:
    title = "The mean squared error of a state's probability, on held-out sequences"
    table = table_of(title, {"after layer": range(len(errors)), "MSE": errors}, "belief-mse")
    return Document([], details=[Section("The probes' mean squared error", [table])])


BELIEF_MSE = Measurement("belief_mse", PROBES.needs, _take, {"probes.belief_mse": ""}, _describe, over_training=True)
