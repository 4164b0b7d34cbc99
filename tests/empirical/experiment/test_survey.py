"""The survey's processes are what its page says, by the theory alone, and its command runs."""

import csv
import itertools
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import conic
import empirical
from empirical._command.validate import main
from empirical._configuration.configuration import Configuration, digest_of
from empirical._experiment import survey
from empirical._experiment.prediction import predict
from empirical._experiment.studies import STUDIES, study_plan, study_settings
from empirical._experiment.sweeps import DEFAULT_TOLERANCE, Sweep

LEAST_PRICE = 3 * DEFAULT_TOLERANCE  # A gain nearer the tolerance than this is often left open.

QUOTAS = {(1, 1): 3, (1, 2): 4, (1, 3): 4, (1, 4): 1, (2, 2): 3, (2, 3): 4, (2, 4): 2, (3, 3): 2, (3, 4): 1}
"""How many processes the survey takes of each number of factors and H_min."""


def is_covered(process):
    """Return whether the theory says that it applies to a process, and prices the last head high enough to see."""
    prediction = predict(Configuration.of("draw", process, empirical.Settings()), Sweep(seeds=1))
    heads = prediction.h_min
    if prediction.losses.predicts_badly or not heads or not prediction.excess_kl:
        return False
    return prediction.gain((heads,), (heads - 1,)) >= LEAST_PRICE


def kind_of(process):
    """Return the number of factors, and H_min on the lags of the default context."""
    cover = conic.solve(process, first_lag=1, max_lag=empirical.Settings().context - 2, certify=False)
    return len(process.factors), cover.h_min


def select_draws():
    """Return the first draws that the theory covers, as many of each kind as its quota."""
    wanted, chosen = Counter(QUOTAS), []
    for draw in itertools.count():
        process = survey.random_process(draw)
        if wanted[kind := kind_of(process)] and is_covered(process):
            wanted[kind] -= 1
            chosen.append(draw)
        if not wanted.total():
            break
    return chosen


def test_the_processes_and_settings_never_change():
    plan = study_plan("survey", study_settings("survey"), None, Sweep(seeds=1))
    assert (len(plan), digest_of(plan)) == (48, "8ce20a65")


def test_the_processes_are_of_mixed_sizes_and_many_have_complex_modes():
    processes = [survey.random_process(draw) for draw in survey.DRAWS]
    assert Counter(map(kind_of, processes)) == QUOTAS
    factors = [factor for process in processes for factor in process.factors]
    assert {factor.state_count for factor in factors} == {factor.token_count for factor in factors} == {2, 3, 4}
    assert sum(np.iscomplex(np.linalg.eigvals(factor.numeric().transition)).any() for factor in factors) == 11


@pytest.mark.slow
def test_the_draws_are_the_first_that_the_theory_covers():
    assert tuple(select_draws()) == survey.DRAWS


def test_a_study_has_one_table_and_one_figure(command, tmp_path, monkeypatch):
    two = {name: STUDIES["survey"].processes[name] for name in ("draw-4", "draw-7")}
    monkeypatch.setitem(STUDIES, "survey", replace(STUDIES["survey"], processes=two))
    monkeypatch.setattr("empirical._report.writing.write_report", lambda results, folder: folder / "report.html")
    monkeypatch.setattr("empirical._experiment.procedure.loss_figure", lambda _: Figure())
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
