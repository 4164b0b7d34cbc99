"""A MkDocs hook that writes a page with each command's --help."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the page api/commands.md."""
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]
    sections = [f"## {name}\n\n```text\n{help_of(target)}```" for name, target in scripts.items()]
    files.append(File.generated(config, "api/commands.md", content="\n\n".join(["# Commands", *sections])))
    return files


def help_of(target: str) -> str:
    """Return what the entry point MODULE:FUNCTION prints for --help."""
    module, function = target.split(":")
    words = [sys.executable, "-c", f"import {module}; {module}.{function}()", "--help"]
    return subprocess.check_output(words, cwd=ROOT, env=os.environ | {"COLUMNS": "100"}, text=True)
