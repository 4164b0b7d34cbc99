"""The manual's commands are valid, and those that train nothing run and print what the page shows."""

import doctest
import importlib
import itertools
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = {
    name: importlib.import_module(target.partition(":")[0])
    for name, target in tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"].items()
}
BLOCK = re.compile(r"^```(sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINE_OR_HEREDOC = re.compile(r"[^\n]*<<'END'\n.*?\nEND|[^\n]+", re.DOTALL)
PROMPT_AND_OUTPUT = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
WRITES_A_FILE = ("cat >", "echo ", "python - ", "python -c ")


def examples(page):
    """Each command of a page, with the output that the page shows for it."""
    for language, block in BLOCK.findall(page.read_text("utf-8").replace("\\\n", "")):
        if language == "console":
            yield from PROMPT_AND_OUTPUT.findall(block)
        else:
            yield from ((line, "") for line in LINE_OR_HEREDOC.findall(block))


def our_command(line):
    """The name and the arguments of one of our commands, without a redirection. None for any other line."""
    if line.split()[0] not in MODULES:
        return None, []
    name, *words = itertools.takewhile(lambda word: word not in (">", "|", "&"), shlex.split(line, comments=True))
    return name, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_exist(page, monkeypatch):
    for line, _ in examples(page):
        name, words = our_command(line)
        if name and not any("$" in word for word in words):
            monkeypatch.setattr(MODULES[name], "run", lambda parser, *_: parser)
            numbers_as_values = [re.sub(r"^-(?=\d)", " -", word) for word in words]
            _, unknown = MODULES[name].main([]).parse_known_args(numbers_as_values)
            assert unknown == [], line


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_theory_commands_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for line, shown in examples(page):
        name, words = our_command(line)
        needs_own_data = "--data" in words and not Path(words[words.index("--data") + 1]).exists()
        if line.startswith(WRITES_A_FILE):
            subprocess.run(["bash", "-c", line], check=True)
        elif name in ("conic-hmin", "spectral-derive") and not needs_own_data:
            result = command(MODULES[name].main, *words)
            assert result.status == 0, (line, result.err)
            loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert not shown or doctest.OutputChecker().check_output(shown, result.out, loosely), result.out
