"""The page of a study, and of a sweep over shapes."""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass, replace

import pytest
from matplotlib.figure import Figure

import empirical
from empirical._experiment.figures import gain_figure
from empirical._experiment.wording import verdict_document
from spectral._support import PAPER, page_html, warning

pytestmark = pytest.mark.slow

TINY = empirical.Settings(width=4, steps=2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return empirical.run_study("init", TINY, heads=[1], seeds=2, out=tmp_path_factory.mktemp("study"), threads=1)


def page(validations):
    """The page on the verdict, with blank pictures."""
    return page_html(verdict_document(validations), defaultdict(bytes), "")


def test_a_page_has_all_that_a_referee_needs(study):
    doubted = replace(study[0], doubts=(warning("some_kind", "Mind this."),))
    in_order = [doubted.reason, "tables/gains.csv", "Mind this.", "figures/gains.pdf", "figures/loss.pdf"]
    in_order += [f"that of &quot;{PAPER}", "needs 2 heads", "width 4", "2 steps"]
    text = page([doubted]).replace("&#x27;", "'")
    places = [text.index(words) for words in in_order]
    assert places == sorted(places)


def test_a_large_study_shows_its_table_before_any_single_configuration(study):
    doubted = [replace(validation, doubts=(f"Doubt {index}.",)) for index, validation in enumerate(study)]
    text = page(doubted)
    visible = re.sub(r"<details>.*?</details>", "", text, flags=re.S)
    assert "Small: 0 confirmed, 0 refuted, 5 unresolved. Default: 0" in visible
    assert not any(validation.name in visible[: visible.index("tables/study.csv")] for validation in study)
    assert all(f"{v.name}: unresolved" in text and v.doubts[0] in text for v in doubted)
    assert study[1].plot(Figure().add_subplot()).get_title().startswith(study[1].name)


def test_validations_of_one_name_get_no_table_that_would_drop_some(study):
    text = page([replace(validation, name="model") for validation in study[:2]])
    assert "study.csv" not in text
    assert "In all: 0 confirmed, 0 refuted, 2 unresolved" in text


def test_a_study_goes_wherever_a_list_went(study):
    @dataclass
    class Record:
        validations: list

    assert [row["name"] for row in asdict(Record(study))["validations"]] == [validation.name for validation in study]


def test_the_figure_of_gains_holds_each_interval_and_the_tolerance(study):
    (axes,) = gain_figure(study[:1]).axes
    drawn = [list(line.get_xdata()) for line in axes.lines]
    assert all([gain.low, gain.high] in drawn and [gain.gain] in drawn for gain in study[0].gains)
    assert {segment[0, 0] for lines in axes.collections for segment in lines.get_segments()} == {study[0].tolerance}


def test_a_sweep_over_shapes_says_which_should_suffice(tmp_path, no_figures):
    validation = empirical.validate([0.9, 0.45, -0.5], TINY, shapes=["2", "3", "1,1"], seeds=1, out=tmp_path)
    assert "should suffice: 3, 1+1. Models that should fall short: 2." in page([validation])
