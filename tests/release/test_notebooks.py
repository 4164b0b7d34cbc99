"""The example notebooks run in a real kernel, and give the answers that their text and stored outputs state."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(ROOT.glob("docs/notebooks/*.ipynb"))
ANSWERS = {
    "from_tokens": [
        "These data pay for 2 heads",
        "h_tolerance = 2",
        "Verdict: confirmed",
    ],
    "phase_diagram": ["else if a + b <= 3/2", "H_min = 3 for", "1 < a + b <= 3/2", r"\begin{cases}"],
}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def check(notebook, name):
    shown = outputs(notebook)
    text = " ".join(" ".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in shown).split())
    assert [answer for answer in ANSWERS[name] if answer not in text] == []
    assert any("image/png" in output.get("data", {}) for output in shown)
    assert not any(output.output_type == "error" for output in shown)


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_and_leaves_no_file(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)  # The kernel then draws inline.
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=None, resources={"metadata": {"path": str(tmp_path)}}).execute()
    check(notebook, path.stem)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_stored_outputs_are_whole(path):
    """The site shows these. To renew them: jupyter execute --inplace docs/notebooks/*.ipynb"""
    notebook = nbformat.read(path, as_version=4)
    check(notebook, path.stem)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not any(output.get("name") == "stderr" for output in outputs(notebook))
    for cell in notebook.cells:
        for page in re.findall(r"\]\((\.\./[^)#]+)", cell.source):
            assert (path.parent / page).exists()
