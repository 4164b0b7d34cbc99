"""A MkDocs hook that writes a page with each command's --help, and where its JSON keys are listed."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
RESULTS = {
    "conic-hmin": [f"conic.{name}" for name in ("Cover", "DataCount", "Depth", "Tradeoff", "Regions", "Verification")],
    "empirical-analyze": ["empirical.Analysis"],
    "empirical-units": ["empirical.Units"],
    "empirical-validate": ["empirical.Validation", "empirical.Study"],
}
"""The classes whose JSON each command prints."""
PRIVATE_WRITERS = {"conic-hmin": "conic._paper.written_as", "spectral-derive": "spectral._derive.output.to_json"}
"""The functions that write the rest of it."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the page api/commands.md."""
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]
    sections = [f"## {name}\n\n```text\n{help_of(target)}```\n\n{keys_of(name)}" for name, target in scripts.items()]
    files.append(File.generated(config, "api/commands.md", content="\n\n".join(["# Commands", *sections])))
    return files


def keys_of(command: str) -> str:
    """Return the Markdown that lists a command's JSON keys, or links to their lists."""
    links = [f"[`{result}.to_json`][{result}.to_json]" for result in RESULTS.get(command, [])]
    parts = [f"Its JSON is that of {', '.join(links)}."] if links else []
    if command in PRIVATE_WRITERS:
        parts.append(f"::: {PRIVATE_WRITERS[command]}\n    options: {{show_root_full_path: false}}")
    return "\n\n".join(parts)


def help_of(target: str) -> str:
    """Return what the entry point MODULE:FUNCTION prints for --help."""
    module, function = target.split(":")
    words = [sys.executable, "-c", f"import {module}; {module}.{function}()", "--help"]
    return subprocess.check_output(words, cwd=ROOT, env=os.environ | {"COLUMNS": "100"}, text=True)
