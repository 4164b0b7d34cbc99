"""What the page and the commands say, read as an outsider would."""

import re
from collections import defaultdict
from dataclasses import replace

import pytest

import empirical
from empirical._report.sweep_sections import sweep_document
from spectral._support import PAPER, blocks_text, page_html

NUDGE = "nudges each head towards a lag of its own"


@pytest.fixture(scope="module")
def validation(tmp_path_factory):
    settings = empirical.Settings(width=12, context=6, steps=20)
    found = empirical.validate([0.7, -0.5], settings, heads=[1, 2], seeds=2, out=tmp_path_factory.mktemp("run"))
    return replace(found, doubts=("The loss was still falling.",))


@pytest.fixture(scope="module")
def report(validation):
    """The document, and its page with blank pictures."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("empirical.measure._one_layer._SEQUENCES", 128)
        patch.setattr("empirical.measure._trial.SEQUENCES", 256)
        made, _ = sweep_document([validation])
        return made, page_html(made, defaultdict(bytes), "")


def test_each_figure_says_what_to_look_for_and_whose_figure_it_cites(report):
    _, page = report
    assert page.count("What to look for:") == page.count("<img") > 10
    uncited = re.sub(f"Compare [^<]* of <cite>{re.escape(PAPER)}</cite>", "", page)
    assert re.findall(r"(?:Figures?|Table|Appendix) [\dA-Z]+\b", uncited) == []


@pytest.mark.parametrize("definition", ["routed sum should: it adds", "Polysemy runs from", "Collaboration runs from"])
def test_a_term_is_defined_where_it_first_appears(report, definition):
    page = report[1].lower()
    term = re.split(" should| runs| is", definition)[0].lower()
    paragraphs = [text for text in re.findall(r"<(?:p|figcaption)>(.*?)</", page, re.S) if term in text]
    assert definition.lower() in paragraphs[0]


def test_the_nudge_stands_beside_every_division_of_work_unless_there_was_none(report, validation):
    by_head = {"sharing", "kernels", "alpha", "raw-attention", "ov", "geometry", "dynamics"}
    warned = [s for s in report[0].details if any(isinstance(part, str) and NUDGE in part for part in s.blocks)]
    assert by_head <= {part.name for section in warned for part in section.blocks if not isinstance(part, str)}
    analysis = empirical.analyze(validation.runs[-1].path, sequences=64)
    assert NUDGE in blocks_text(analysis._document().details)
    assert NUDGE not in blocks_text(replace(analysis, settings=empirical.Settings(preset="paper"))._document().details)
