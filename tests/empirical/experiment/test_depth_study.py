"""The study's cases are what they claim to be, by the theory alone, and its command runs."""

import csv
import json
from dataclasses import replace

import pytest

import conic
from conic._surface import excess_by_shape
from empirical._command.validate import main
from empirical._experiment.studies import DEPTH_CASES, STUDIES
from empirical._runs.folder import RunFolder
from spectral._shared import read_factors

MAX_LAG = STUDIES["depth"].settings["context"] - 2


@pytest.mark.parametrize("case", DEPTH_CASES.values(), ids=DEPTH_CASES)
def test_the_predicted_shape_is_the_smallest_and_saves_heads(case):
    depth = conic.depth(read_factors(case.factors), len(case.predicted), max_lag=MAX_LAG)
    assert 3 <= depth.curve.start.cols <= 5
    assert depth.at_least == sum(case.predicted) == sum(case.one_fewer) + 1 < depth.h_min == case.h_min
    assert [depth.suffices(shape) for shape in case.shapes] == [True, False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("case", DEPTH_CASES.values(), ids=DEPTH_CASES)
def test_each_missing_head_is_priced_high_enough_to_see(case):
    shapes = [case.predicted, case.one_fewer, (case.h_min - 1,)]
    enough, *short = excess_by_shape(read_factors(case.factors), shapes, MAX_LAG)
    assert min(short) > 2e-5 > 1000 * enough


@pytest.mark.slow
def test_the_study_trains_four_shapes_twice_and_reports_them(command, tmp_path, monkeypatch):
    one_case = {"three-real": DEPTH_CASES["three-real"].factors}
    monkeypatch.setitem(STUDIES, "depth", replace(STUDIES["depth"], processes=one_case))
    words = ["--study", "depth", "--width", 4, "--context", 6, "--steps", 2, "--seeds", 1, "--out", tmp_path, "--json"]
    lag_only, full = json.loads(command(main, *words).out)["configurations"]
    assert (lag_only["settings"]["lag_only"], full["settings"]["lag_only"]) == (True, False)
    assert [run["shape"] for run in full["runs"]] == [[1], [2], [3], [1, 1]]
    with (tmp_path / "tables" / "depth.csv").open(newline="") as file:
        _, row = csv.DictReader(file)
    assert [float(row[key]) for key in ("H_min in one layer", "KL: predicted shape")] == [
        r["kl"] for r in full["runs"][2:]
    ]
    assert RunFolder(tmp_path).h_min("three-real-full") == 1
