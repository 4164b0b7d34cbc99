"""A program that follows the released manual keeps working: its examples run, and its names and flags exist."""

import doctest
import importlib
import pkgutil
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
_, *PARTS = re.split(r"^## (.*)\n", (ROOT / "tests/data/release/manual.txt").read_text("utf-8"), flags=re.MULTILINE)
SHOWN = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]


@pytest.mark.slow
@pytest.mark.parametrize("page", [name for name in SHOWN if name.endswith(".md")])
def test_the_examples_print_what_they_did(page, tmp_path, monkeypatch):
    (tmp_path / "tests").symlink_to(ROOT / "tests")  # One example opens a file of the repository.
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed=None: generator(seed or 0))  # 0.1 sampled with seed 0.
    examples = doctest.DocTestParser().get_doctest(SHOWN[page], {}, page, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted > 0
    assert result.failed == 0


def test_the_names_exist():
    for name in SHOWN["names"].split():
        assert pkgutil.resolve_name(name) is not None


@pytest.mark.parametrize("name", [name for name in SHOWN if name in SCRIPTS])
def test_the_flags_exist(name, capsys):
    with pytest.raises(SystemExit):
        importlib.import_module(SCRIPTS[name].partition(":")[0]).main(["--help"])
    assert set(SHOWN[name].split()) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))
