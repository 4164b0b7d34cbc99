"""The survey's processes are what its page says, by the theory alone, and its command runs."""

import csv
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import empirical
from empirical._command.validate import main
from empirical._configuration.configuration import digest_of
from empirical._experiment import survey
from empirical._experiment.studies import STUDIES, study_plan, study_settings
from empirical._experiment.sweeps import Sweep


def test_the_processes_and_settings_never_change():
    plan = study_plan("survey", study_settings("survey"), None, Sweep(seeds=1))
    assert (len(plan), digest_of(plan)) == (48, "8ce20a65")


def test_the_processes_are_of_mixed_sizes_and_many_have_complex_modes():
    processes = [survey.random_process(draw) for draw in survey.DRAWS]
    assert Counter(map(survey.kind_of, processes)) == survey.QUOTAS
    factors = [factor for process in processes for factor in process.factors]
    assert {factor.state_count for factor in factors} == {factor.token_count for factor in factors} == {2, 3, 4}
    assert sum(np.iscomplex(np.linalg.eigvals(factor.numeric().transition)).any() for factor in factors) == 11


@pytest.mark.slow
def test_the_draws_are_the_first_that_the_theory_covers():
    assert tuple(survey.select_draws()) == survey.DRAWS


def test_a_study_has_one_table_and_one_figure(command, tmp_path, monkeypatch):
    two = {name: STUDIES["survey"].processes[name] for name in ("draw-4", "draw-7")}
    monkeypatch.setitem(STUDIES, "survey", replace(STUDIES["survey"], processes=two))
    monkeypatch.setattr("empirical._report.writing.write_report", lambda results, folder: folder / "report.html")
    monkeypatch.setattr("empirical._experiment.loss_figure.loss_against_heads", lambda _: Figure())
    study = empirical.run_study("survey", empirical.Settings(width=4, steps=2), seeds=2, out=tmp_path)
    assert [[row.heads for row in validation.head_counts] for validation in study] == [[1, 2, 3]] * 2 + [[1, 2]] * 2

    words = ["--study", "survey", "--width", 4, "--steps", 2, "--seeds", 2, "--out", tmp_path]
    row, _ = csv.DictReader(command(main, *words, "--format", "csv").out.splitlines())
    assert (row["process"], row["sizes"], row["eigenvalues"], row["heads"]) == ("draw-4", "2x3", "-0.92", "2")
    assert [float(row["full gain"]), float(row["full later"])] == [gain.gain for gain in study[1].gains[1:]]
    assert json.loads(command(main, *words, "--json").out).items() >= study.to_json().items()

    axes = study.plot(Figure().add_subplot())
    assert axes.lines[0].get_xdata()[0] == float(row["predicted"])
    assert "Lag-only: 0 confirmed, 0 refuted, 2 unresolved" in study._repr_html_()
