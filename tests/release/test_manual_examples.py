"""The manual's commands and programs run, and print what the page shows. Its `>>>` examples run as doctests."""

import doctest
import importlib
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
BLOCK = re.compile(r"^```(sh|console|python)\n(?!>>>)(.*?)^```", re.MULTILINE | re.DOTALL)
LINE_OR_HEREDOC = re.compile(r"[^\n]*<<'END'\n.*?\nEND|[^\n]+", re.DOTALL)
PROMPT_AND_OUTPUT = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
WRITES_A_FILE = ("cat >", "echo ", "python - ", "python -c ")
OTHER_MACHINES = re.compile(r"--scheduler|--device cuda|\$")
# A long command whose output the page does not show runs at a small size. The last of a repeated flag counts.
SMALLER = {
    "empirical-validate": ["--steps", "5", "--seeds", "1"],
    "hf:": ["--sequences", "4", "--context", "12"],
}


def examples(page):
    """Each command or program of a page, as its language, its text and the output that the page shows for it."""
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        lines = block.replace("\\\n", "")
        if language == "python":
            yield language, block, ""
        elif language == "console":
            yield from (("sh", line, shown) for line, shown in PROMPT_AND_OUTPUT.findall(lines))
        else:
            yield from (("sh", line, "") for line in LINE_OR_HEREDOC.findall(lines))


def our_command(line):
    """The name and the arguments of one of our commands, and the file that takes its output. None for another line."""
    if line.split()[0] not in MODULES:
        return None, [], None
    command, _, target = line.partition(" > ")
    name, *words = shlex.split(re.split(r" [|&]", command)[0], comments=True)
    return name, words, target and target.split()[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_exist(page, monkeypatch):
    for _, line, _ in examples(page):
        name, words, _ = our_command(line)
        if name and "$" not in line:
            monkeypatch.setattr(MODULES[name], "run", lambda parser, *_: parser)
            numbers_as_values = [re.sub(r"^-(?=\d)", " -", word) for word in words]
            _, unknown = MODULES[name].main([]).parse_known_args(numbers_as_values)
            assert unknown == [], line


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_in_order(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("tests", "docs", "README.md"):
        (tmp_path / name).symlink_to(ROOT / name)
    names = {"__name__": "__main__"}
    for language, text, shown in examples(page):
        name, words, target = our_command(text)
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif text.startswith(WRITES_A_FILE):
            subprocess.run(["bash", "-c", text], check=True)
        elif name and not OTHER_MACHINES.search(text):
            smaller = [word for mark, flags in SMALLER.items() if mark in text and not shown for word in flags]
            result = command(MODULES[name].main, *words, *smaller)
            assert result.status == 0, (text, result.err)
            loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert not shown or doctest.OutputChecker().check_output(shown, result.out, loosely), result.out
            if target:
                Path(target).write_text(result.out, "utf-8")
