"""The manual's site holds the whole public API, and needs no network."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PINNED = ROOT / "tests" / "data" / "release"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    pytest.importorskip("mkdocs", reason="needs the extra `docs`")
    site = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", site], cwd=ROOT, check=True)
    return {page.relative_to(site).as_posix(): page.read_text("utf-8") for page in site.rglob("*.html")}


def owner_and_name(path):
    return tuple(path.split(".")[-2:])


def test_every_public_name_has_an_entry(pages):
    entries = {owner_and_name(path) for page in pages.values() for path in re.findall(r'id="([\w.]+)"', page)}
    names = set(re.findall(r"^\w+\.[\w.]+", (PINNED / "python.txt").read_text("utf-8"), re.MULTILINE))
    missing = {name for name in names if owner_and_name(name) not in entries}
    # A module has a page, and a fitted model is another library's object.
    assert missing == {"empirical.measure", "FittedModel.emissionprob_", "FittedModel.transmat_"}


def test_every_flag_is_listed(pages):
    flags = set(re.findall(r"--[\w-]+", (PINNED / "flags.txt").read_text("utf-8")))
    assert flags - set(re.findall(r"--[\w-]+", pages["api/commands.html"])) == set()


def test_no_page_loads_anything_from_the_network(pages):
    for name, page in pages.items():
        assert re.findall(r'<(?:script|link|img|iframe)\b[^>]*(?:src|href)="(?:https?:)?//[^"]*', page) == [], name
