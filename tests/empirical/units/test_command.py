"""`empirical-units` on a stored model: its text, its JSON, its report and its mixing file."""

import json

import pytest
import torch

import empirical
from empirical._command.units import main

MODEL = "tests/data/transformer_lens/trained.pt"


@pytest.mark.slow
def test_the_json_the_report_and_the_mixing_file_agree(command, tmp_path):
    result = command(main, MODEL, "--count", 1, "--layer", 0, "--sequences", 200, "--out", tmp_path, "--json")
    found = json.loads(result.out)
    (layer,) = found["layers"]
    assert {"layer", "heads", "worth", "tolerance", "units", "kl", "pruned_heads", "curve"} <= set(layer)
    assert {"kl", "pruned_kl", "modes", "h_min"} <= set(found)
    assert [point["kl"] for point in layer["curve"]] == [layer["worth"], found["kl"], 0]
    assert json.loads((tmp_path / "units.json").read_text())["layers"] == found["layers"]
    assert "<img" in (tmp_path / "report.html").read_text("utf-8")

    units = empirical.find_units(MODEL, count=1, sequences=200, modes=False)
    tokens = [[0, 1, 2, 1]]
    assert torch.equal(empirical.mix_heads(MODEL, found["mixing"])(tokens), units.model(tokens))
    assert not torch.equal(empirical.as_model(MODEL)(tokens), units.model(tokens))
    assert len(units.plot().axes) == 4
    assert "<table" in units._repr_html_()


@pytest.mark.parametrize("name", ["report.html", "units.json", "mixing.json"])
def test_another_tools_file_is_refused_before_any_work(refusal, tmp_path, name):
    (tmp_path / name).write_text("theirs")
    assert "left as it is" in refusal(main, "missing.pt", "--out", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
