"""The manual's links, paths and function names lead somewhere. Its Python examples run as doctests."""

import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_reference_resolves(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), anchor
    for path in re.findall(r"`((?:spectral|conic|empirical|tests)/[\w/.]*)`", text):
        assert (ROOT / path).exists(), path
    for name in re.findall(r"`((?:spectral|conic|empirical)(?:\.\w+)+)[`(]", text):
        assert pkgutil.resolve_name(name)


def test_every_equation_of_the_paper_has_one_row():
    numbers = []
    for cell in re.findall(r"^\| (\d[^|]*) \|", (ROOT / "docs" / "symbols.md").read_text("utf-8"), re.MULTILINE):
        listed = list(map(int, re.findall(r"\d+", cell)))
        numbers += range(listed[0], listed[1] + 1) if " to " in cell else listed
    assert sorted(numbers) == list(range(1, 50))


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    listed = set(re.findall(r"\]\(([^)#]+)", (docs / "index.md").read_text("utf-8")))
    pages = {page.relative_to(docs).as_posix() for page in [*docs.glob("*.md"), *docs.glob("notebooks/*.ipynb")]}
    assert pages - listed == {"index.md"}
