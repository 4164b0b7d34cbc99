"""`--verify` shows in full what it verified, and nothing that it did not."""

import json
import re
from fractions import Fraction

import pytest
import sympy as sp

import conic
import spectral
from conic._command.hmin import main

TYPED = [[["0.63", "0.07"], ["1e-18", "0.3"]], [["0.2", "0.1"], ["0.299999999999999999", "0.4"]]]
JORDAN = spectral.LagCurve(sp.ImmutableMatrix([[1, 0]]), sp.ImmutableMatrix([["1/3", 1], [0, "1/3"]]))


@pytest.fixture
def verified(command, tmp_path):
    def run(document, *flags):
        (tmp_path / "proof.json").write_text(json.dumps(document))
        return command(main, "--verify", tmp_path / "proof.json", *flags).out

    return run


def printed_rows(text):
    return [[Fraction(cell) for cell in line.split()] for line in re.findall(r"^    (.*)", text, re.MULTILINE)]


def test_every_matrix_is_printed_exactly_and_in_order(verified):
    factors = [spectral.Process(TYPED), spectral.mess3(zeta="-1/7")]
    text = verified(conic.solve(factors).certificate())
    assert printed_rows(text) == [row for f in factors for matrix in f.matrices for row in matrix.tolist()]
    assert "0.63 " in text
    assert re.findall(r"factor \d|Token \d", text) == [
        *("factor 1", "Token 0", "Token 1"),
        *("factor 2", "Token 0", "Token 1", "Token 2"),
    ]


def test_a_curve_is_printed_also_when_its_proof_fails(verified):
    document = conic.solve(JORDAN).certificate()
    document["claim"]["h_min"] = 1
    text = verified(document)
    assert text.startswith("NOT verified")
    assert printed_rows(text) == [[1, 0], *JORDAN.step.tolist()]


@pytest.mark.parametrize("source", [[0.7, 0.3 + 0.4j], spectral.even_ones(), JORDAN])
def test_the_json_holds_the_claim_without_what_was_not_read(verified, source):
    document = conic.solve(source, first_lag=1, max_lag=5).certificate()
    claim = json.loads(json.dumps(document["claim"]))
    document["claim"]["name"] = "the genome"
    document["claim"].get("curve", {})["name"] = "the genome"
    printed = json.loads(verified(document, "--json"))
    assert printed["claim"] == claim
    assert printed == conic.verify(document).to_json()
    assert "genome" not in verified(document)


def test_a_result_keeps_its_claim_when_the_document_changes():
    document = conic.solve([0.7]).certificate()
    result = conic.verify(document)
    document["claim"]["zeta"][0] = "1/2"
    result.to_json()["claim"]["zeta"].clear()
    assert result.claim["zeta"] == ["7/10"]
    assert result in {result}


def test_the_verdict_names_every_eigenvalue_and_every_factor():
    result = conic.verify(conic.solve([0.7, 0.3 + 0.4j, -0.1 - 0.2j]).certificate())
    assert result.subject == "zeta = (7/10, 3/10 + 2/5 j, -1/10 - 1/5 j)"
    result = conic.verify(conic.solve([spectral.even_ones(), spectral.mess3(zeta="0.7")]).certificate())
    assert result.subject.endswith("(2 states and 2 tokens, 3 states and 3 tokens)")
