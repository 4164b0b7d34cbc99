"""A study and a sweep over shapes, read as an outsider would."""

import re
from dataclasses import asdict, dataclass, replace

import pytest
from matplotlib.figure import Figure

import empirical
from empirical._command.validate import main
from empirical._experiment.summary import validation_text
from empirical._report import document, verdict_sections
from empirical._report.drawing import Drawing

pytestmark = pytest.mark.slow

TINY = empirical.Settings(width=4, steps=2)


@pytest.fixture(autouse=True)
def no_loss_figure(monkeypatch):
    monkeypatch.setattr("empirical._experiment.procedure._save_summary", lambda *_: None)
    monkeypatch.setattr(verdict_sections, "loss_against_heads", lambda _: Figure())


@pytest.fixture
def study(tmp_path):
    return empirical.run_study("init", TINY, heads=[1], seeds=1, out=tmp_path)


def opening(validations, folder, monkeypatch):
    """The page's sections on the verdict."""
    monkeypatch.setattr(document, "draw_all", lambda figures, cores: dict.fromkeys(figures, Drawing(b"", b"")))
    findings = [verdict_sections.question(validations), verdict_sections.short_answer(validations)]
    made = document.Document("", findings, verdict_sections.verdict_sections(validations), {})
    return document.write_document(made, folder).read_text("utf-8")


def test_a_large_study_shows_its_table_before_any_single_configuration(study, tmp_path, monkeypatch):
    doubted = [replace(validation, doubts=(f"Doubt {index}.",)) for index, validation in enumerate(study)]
    page = opening(doubted, tmp_path, monkeypatch)
    visible = re.sub(r"<details>.*?</details>", "", page, flags=re.S)
    assert "Small: 0 confirmed, 0 refuted, 5 unresolved. Default: 0" in visible
    assert not any(validation.name in visible[: visible.index("tables/study.csv")] for validation in study)
    assert all(f"{v.name}: Unresolved" in page and v.doubts[0] in page for v in doubted)
    assert (tmp_path / "tables" / "study.csv").read_text("utf-8").strip() == study.table().to_csv().strip()


def test_validations_of_one_name_get_no_table_that_would_drop_some(study, tmp_path, monkeypatch):
    page = opening([replace(validation, name="model") for validation in study[:2]], tmp_path, monkeypatch)
    assert "study.csv" not in page
    assert "In all: 0 confirmed, 0 refuted, 2 unresolved" in page


def test_each_text_and_panel_of_a_study_names_its_configuration(study, command, tmp_path, monkeypatch):
    monkeypatch.setattr("empirical._report.writing.write_report", lambda results, folder: folder / "report.html")
    words = ["--study", "init", "--width", 4, "--steps", 2, "--heads", 1, "--seeds", 1, "--out", tmp_path]
    assert re.findall(r"Verdict on (\S+):", command(main, *words).out) == [validation.name for validation in study]
    assert study[1].plot(Figure().add_subplot()).get_title().startswith(study[1].name)


def test_a_study_goes_wherever_a_list_went(study):
    @dataclass
    class Record:
        validations: list

    assert [row["name"] for row in asdict(Record(study))["validations"]] == [validation.name for validation in study]


def test_a_sweep_over_shapes_says_what_a_shape_is_and_which_should_suffice(tmp_path, monkeypatch):
    settings = replace(TINY, attention_only=True, lag_only=True)
    validation = empirical.validate([0.9, 0.45, -0.5], settings, shapes=["2", "3", "1,1"], seeds=1, out=tmp_path)
    page = opening([validation], tmp_path, monkeypatch)
    assert "A shape lists" in page[: page.index("The answer:")]
    assert "while they are under-trained" in page
    for text in (page, " ".join(validation_text(validation).split())):
        assert "Shapes that should suffice: 3, 1+1. Shapes that should fall short: 2." in text
        assert "The gain of 3 over 1+1 is how far" in text
        assert "stalled if its KL is over 1.05 times" in text
