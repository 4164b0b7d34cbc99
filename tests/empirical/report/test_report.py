import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import conic
import empirical
from empirical import measure
from empirical._command import analyze as _analyze_cli
from empirical._command import validate as _validate_cli
from empirical._experiment.studies import study_plan
from empirical._experiment.sweeps import Sweep
from empirical._report.sweep_sections import sweep_document
from spectral import FactoredProcess, Process, mess3
from spectral._support import leaves

TINY = empirical.Settings(width=12, context=6, steps=20)


@pytest.fixture(autouse=True)
def few_sequences(monkeypatch):
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", 128)
    monkeypatch.setattr("empirical.measure._trial.SEQUENCES", 256)


@pytest.mark.slow
def test_a_study_writes_an_offline_page_with_its_figures_and_numbers(command, tmp_path):
    words = ["--study", "one-hot", "--width", 12, "--context", 6, "--steps", 20, "--seeds", 2, "--heads", 2]
    answer = json.loads(command(_validate_cli.main, *words, "--out", tmp_path, "--json").out)
    assert [c["settings"]["one_hot"] for c in answer["configurations"]] == [False, True]
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("Learned: 0 confirmed") < page.index("<img")
    assert set(re.findall(r'(?:src|href)="(\w+):?', page)) == {"data"}
    mentioned = re.findall(r"\(((?:figures|tables)/\S+)\)", page)
    assert "figures/one-hot.pdf" in mentioned
    assert all((tmp_path / name).stat().st_size for name in mentioned)
    with (tmp_path / "tables" / "models.csv").open(newline="") as file:
        losses = [float(row["KL"]) for row in csv.DictReader(file) if row["factor"] == "1"]
    assert losses == [run["kl"] for c in answer["configurations"] for run in c["runs"]]


def test_the_studies_hold_the_papers_configurations(refusal):
    assert [len(study_plan(name, TINY, None, Sweep(seeds=1))) for name in ("paper", "init", "one-hot")] == [5, 10, 2]
    assert "compares both" in refusal(_validate_cli.main, "--study", "init", "--init", "default")


@pytest.mark.slow
def test_a_sweep_is_analysed_from_its_folder_and_its_seeds_are_aligned(command, refusal, tmp_path, monkeypatch):
    validation = empirical.validate([0.7, -0.5], TINY, heads=[1, 2], seeds=2, out=tmp_path)
    pair = validation.runs[2:]
    monkeypatch.setattr("empirical._report.writing.write_report", lambda results, folder: folder)
    answer = json.loads(command(_analyze_cli.main, tmp_path, "--json").out)
    assert (answer["heads"], answer["preset"]) == (2, "fast")
    assert answer["kl"] == pytest.approx(min(run.kl for run in pair))
    assert "no finished model with 5 heads" in refusal(_analyze_cli.main, tmp_path, "--heads", 5)

    dynamics = measure.training_dynamics(run.path for run in pair)
    assert dynamics.energy.shape == (2, len(dynamics.steps), 2, 2)
    np.testing.assert_allclose(dynamics.energy[:, -1].sum(1), 1)
    first, second = dynamics.energy[:, -1]
    assert ((first - second) ** 2).sum() <= ((first - second[::-1]) ** 2).sum()

    # The same models under the names that the studies give them.
    renamed = [replace(validation, name=f"distinct-magnitude-{init}") for init in ("small", "default")]
    (table,) = (part for part in leaves(sweep_document(renamed)[0].details) if getattr(part, "name", "") == "init")
    mean = np.mean([run.kl for run in pair])
    assert [row[:3] + row[6:] for row in table._rows] == [["distinct-magnitude", 2, mean, 1, 0.0003, 0.0004]]


@pytest.mark.slow
def test_a_warning_comes_first_and_a_users_text_stays_text(tmp_path):
    name = r"<script>alert(1)</script> $\bad{$"
    process = FactoredProcess([Process(mess3(zeta=-0.5, q=0.9).matrices, name=name), mess3(0.1, "1/3")])
    analysis = empirical.analyze(empirical.compile_cover(conic.solve([0.7, 0.4]), context=4), process)
    page = empirical.write_report(analysis, tmp_path).read_text(encoding="utf-8")
    assert page.index("predicts the stated process badly") < page.index("routed sum")
    assert "<script>" not in page


def test_a_doubt_about_rounding_reaches_the_result_and_the_page(tmp_path):
    random = np.random.default_rng(0)
    transition = random.dirichlet(np.ones(2), 3) @ random.dirichlet(np.ones(3), 2)
    array = np.einsum("ij,jx->xij", transition, random.dirichlet(np.ones(2), 3))
    validation = empirical.validate(array, TINY, heads=[1], seeds=1, out=tmp_path)
    assert "H_min counts their noise" in (tmp_path / "result.json").read_text()
    assert any("H_min counts their noise" in warning for warning in sweep_document([validation])[0].doubts)


def test_a_cover_of_a_process_compiles_without_naming_it_again():
    process = mess3(zeta=0.7, q=0.9)
    model = empirical.compile_cover(conic.solve(process), context=4)
    assert measure.effective_attention(model, process).alpha[0, 1] == pytest.approx(0.7, abs=0.01)
