"""What the measurements conclude, from numbers that are set by hand."""

from dataclasses import replace

import numpy as np
import pytest

import empirical
from empirical._model.transformer import Architecture, untrained
from empirical.measure._evidence import caveats, objections
from empirical.measure._kernels import missed_lag
from empirical.measure._probes import finding


@pytest.fixture(scope="module")
def analysis():
    found = empirical.analyze(untrained(Architecture(9, 4, 8, (1, 2, 1), 4, 0)), [0.7, -0.5], sequences=32)
    return replace(found, results=found.results | {"diagnosis": []})


def changed(analysis, **changes):
    """The analysis once each of the named results has some fields changed."""
    parts = {name: replace(analysis.results[name], **fields) for name, fields in changes.items()}
    return replace(analysis, results=analysis.results | parts)


@pytest.mark.parametrize(
    ("by_layer", "joined", "tokens", "kl", "where", "reasons"),
    [
        ([0.5, 0.985, 0.99], 0.99, 0.96, 0.003, ("belief-held", 1), []),
        ([0.4, 0.5, 0.6], 0.8, 0.15, 0.003, ("belief-spread", 2), []),
        ([0.4, 0.5, 0.8], 0.5, 0.15, 0.003, ("belief-spread", 2), []),
        ([0.97, 0.97, 0.97], 0.97, 0.95, 0.003, ("belief-held", 0), ["near-tokens"]),
        ([0.99, 0.99, 0.99], 0.99, 0.95, 0.25, ("belief-held", 0), ["near-context-free"]),
        ([0.9, 0.9, 0.9], 0.9, 0.95, 0.4, ("belief-held", 0), ["near-tokens", "near-context-free"]),
        ([1, 1, 1], 1, 1, 0.003, ("belief-held", 0), ["linear-belief"]),
    ],
)
def test_the_probe_is_called_evidence_by_the_rule(analysis, by_layer, joined, tokens, kl, where, reasons):
    controls = replace(analysis.probes.controls, tokens=tokens)
    probes = {"belief_r2": np.array(by_layer), "belief_r2_joined": joined, "controls": controls}
    found = changed(analysis, probes=probes, prediction={"trained_kl": kl, "context_free_kl": 0.3})
    note = finding(found.probes)
    assert (note.kind, note.values["layer"]) == where
    assert [reason.kind for reason in objections(found)] == reasons


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        ([-0.34, -0.16, -0.06], ("wrong-sign", {"lag": 1, "alternates": True})),
        ([-0.27, 0.001, 0], ("no-weight", {"lag": 1, "alternates": True})),
        ([0.001, -0.001, 0], ("no-weight", {"lag": 0, "alternates": False})),
        ([-0.3, 0.05, 0.01], None),
    ],
)
def test_a_missing_alternation_is_named(output, fault):
    note = missed_lag(np.array(output), np.array([-0.28, 0.06, -0.01]))
    assert (note and (note.kind, note.values)) == fault


@pytest.mark.parametrize(("untrained", "mentioned"), [(0.985, True), (0.9, False), (None, False)])
def test_an_untrained_model_that_does_as_well_is_mentioned(analysis, untrained, mentioned):
    controls = replace(analysis.probes.controls, tokens=0.5, untrained=untrained)
    found = changed(analysis, probes={"belief_r2_joined": 0.99, "controls": controls})
    assert ("untrained-as-good" in [note.kind for note in caveats(found)]) == mentioned
