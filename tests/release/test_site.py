"""The manual's site holds the whole public API, and needs no network."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import conic
import empirical
import spectral

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    pytest.importorskip("mkdocs", reason="needs the extra `docs`")
    site = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", site], cwd=ROOT, check=True)
    return {page.relative_to(site).as_posix(): page.read_text("utf-8") for page in site.rglob("*.html")}


def test_every_public_name_has_an_entry(pages):
    for package in (spectral, conic, empirical, empirical.measure):
        entries = set(re.findall(r'id="([\w.]+)"', pages[f"api/{package.__name__}.html"]))
        names = {f"{package.__name__}.{name}" for name in package.__all__}
        assert names - entries <= {"empirical.measure"}  # A module has a page of its own.


def test_every_command_lists_its_flags_and_its_json_keys(pages):
    sections = dict(re.findall(r'<h2 id="([\w-]+)">(.*?)(?=<h2|</article)', pages["api/commands.html"], re.DOTALL))
    assert set(sections) == set(tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"])
    for section in sections.values():
        assert "--help" in section
        assert "to_json" in section


def test_no_page_loads_anything_from_the_network(pages):
    for name, page in pages.items():
        assert re.findall(r'<(?:script|link|img|iframe)\b[^>]*(?:src|href)="(?:https?:)?//[^"]*', page) == [], name
