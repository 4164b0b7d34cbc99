"""The list of measurements: one more is one more entry, and one whose needs are not met is skipped."""

import copy
import pickle

import pytest

import empirical
from empirical._command.analyze import main
from empirical._model.transformer import Architecture, untrained
from empirical.measure._list import MEASUREMENTS
from empirical.measure._measurement import Measurement, one_layer
from spectral._support import Document, Section

DEEP = untrained(Architecture(4, 4, 8, (1, 2), 4, 0), init="default")


def test_a_new_entry_gives_an_attribute_its_json_and_its_section_or_else_a_reason(monkeypatch):
    def entry(name, needs):
        def describe(width, _):
            return Document([], details=[Section(name, [f"{width} wide"])])

        return Measurement(name, needs, lambda s: s.found.architecture.width, {f"probes.{name}": ""}, describe)

    for module in ("pipeline", "results"):
        longer = [*MEASUREMENTS, entry("taken", []), entry("unmet", [one_layer])]
        monkeypatch.setattr(f"empirical._analysis.{module}.MEASUREMENTS", longer)
    analysis = empirical.analyze(DEEP, [0.7], sequences=16)
    numbers = analysis.to_json()
    assert (analysis.taken, analysis.unmet) == (numbers["probes"]["taken"], numbers["probes"]["unmet"]) == (8, None)
    assert numbers["skipped"]["unmet"] == numbers["skipped"]["attention"] == analysis.left_out != ""
    assert "taken" not in numbers["skipped"]
    assert {section.title for section in analysis._document().details} & {"taken", "unmet"} == {"taken"}


def test_an_analysis_can_be_copied_and_stored_and_has_no_other_attributes():
    analysis = empirical.analyze(DEEP, [0.7], sequences=16)
    assert pickle.loads(pickle.dumps(copy.deepcopy(analysis))).to_json() == analysis.to_json()
    assert not hasattr(analysis, "kl")


@pytest.mark.parametrize("name", ["report.html", "measurements.json", "tables/probes.csv", "figures/model.pt"])
def test_the_report_replaces_no_other_file(refusal, tmp_path, name):
    theirs = tmp_path / name
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("theirs")
    assert "left as it is" in refusal(main, "model.pt", "--zeta", 0.7, "--out", tmp_path)
    assert theirs.read_text() == "theirs"


def test_the_mean_squared_error_is_that_of_what_each_probe_reads():
    analysis = empirical.analyze(DEEP, [0.7], sequences=64)  # So few that every scored point is kept.
    misses = analysis.probes.recovered[:-1] - analysis.probes.truth
    assert analysis.to_json()["probes"]["belief_mse"] == pytest.approx((misses**2).mean((1, 2)))
