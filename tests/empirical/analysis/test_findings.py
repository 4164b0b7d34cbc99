"""The opening sentences, for numbers that are set by hand."""

from dataclasses import replace

import numpy as np
import pytest

import empirical
from empirical._analysis.findings import answer, findings
from empirical._model.transformer import Architecture, untrained


@pytest.fixture(scope="module")
def analysis():
    return empirical.analyze(untrained(Architecture(9, 4, 8, 1, 4, 0, later_heads=(2, 1))), [0.7, -0.5], sequences=32)


def text(analysis, **changes):
    """The findings once each of the named results has some fields changed."""
    parts = {name: replace(getattr(analysis, name), **fields) for name, fields in changes.items()}
    changed = replace(analysis, **parts)
    return " ".join([answer(changed), *findings(changed)])


@pytest.mark.parametrize(
    ("by_layer", "joined", "tokens", "kl", "phrases"),
    [
        (
            [0.5, 0.985, 0.99],
            0.99,
            0.96,
            0.003,
            ["makes 99% of the gain", "after layer 2 with", "75% of", "so it is evidence"],
        ),
        ([0.4, 0.5, 0.6], 0.8, 0.15, 0.003, ["No single layer", "after layer 3, has", "joined probe explains 76%"]),
        ([0.4, 0.5, 0.8], 0.7, 0.15, 0.003, ["best probe explains 76%", "so it is evidence"]),
        ([0.97, 0.97, 0.97], 0.97, 0.95, 0.003, ["after layer 1 with", "little evidence", "that is not over half."]),
        ([0.99, 0.99, 0.99], 0.99, 0.95, 0.25, ["little evidence of Bayesian inference: the model's KL is not well"]),
        ([0.9, 0.9, 0.9], 0.9, 0.95, 0.4, ["worse than with no context", "none of the rest", "not over half, and"]),
        ([1, 1, 1], 1, 1, 0.003, ["the belief is a linear function of the tokens"]),
    ],
)
def test_the_probe_is_called_evidence_by_the_rule(analysis, by_layer, joined, tokens, kl, phrases):
    controls = replace(analysis.probes.controls, tokens=tokens)
    probes = {"belief_r2": np.array(by_layer), "belief_r2_joined": joined, "controls": controls}
    said = text(analysis, probes=probes, prediction={"trained_kl": kl, "context_free_kl": 0.3})
    assert [phrase for phrase in phrases if phrase not in said] == []


def test_the_heads_that_carry_a_factor_are_named(analysis):
    heads = np.zeros((4, 2, 3))
    heads[0, 0], heads[2, 0], heads[3, 1] = [5, 0.4, 0], [0, 0, -0.8], [1, 0.01, 0]
    said = text(analysis, kernels={"head": np.split(heads, [1, 3])})
    assert "Factor 1 is carried by layer 2 head 2 (80%, most at lag 2) and layer 1 head 1 (20%, most at lag 1)." in said
    assert "Factor 2 is carried linearly by no head" in said
    assert "3 layers of 1 + 2 + 1 heads" in said


@pytest.mark.parametrize(
    ("output", "remark"),
    [
        ([-0.34, -0.16, -0.06], " Lag 1 has the wrong sign: the model misses the alternation. "),
        ([-0.27, 0.001, 0], " Lag 1 has almost no weight: the model misses the alternation. "),
        ([0.001, -0.001, 0], " Lag 0 has almost no weight. "),
        ([-0.3, 0.05, 0.01], " "),
    ],
)
def test_a_missing_alternation_is_named(analysis, output, remark):
    said = text(analysis, kernels={"output": np.array([output] * 2), "bayes": np.array([[-0.28, 0.06, -0.01]] * 2)})
    assert f"Bayes by -0.28, 0.06, -0.01.{remark}For factor 2" in said


@pytest.mark.parametrize(("untrained", "mentioned"), [(0.985, True), (0.9, False)])
def test_an_untrained_model_that_does_as_well_is_mentioned(analysis, untrained, mentioned):
    controls = replace(analysis.probes.controls, tokens=0.5, untrained=untrained)
    assert ("But an untrained" in text(analysis, probes={"belief_r2_joined": 0.99, "controls": controls})) == mentioned
