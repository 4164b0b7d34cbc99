"""A report's folder holds its page, figures, tables and numbers, and replaces nothing of another tool's."""

import json

import pytest
from matplotlib.figure import Figure

from empirical._report.folder import write_document
from empirical._report.rendering import render_all
from spectral import InputError, Table
from spectral._support import Document, Picture, Section


def line(slope):
    figure = Figure((1, 1))
    figure.add_axes((0, 0, 1, 1), ylim=(0, 9)).plot([0, slope])
    return figure


DOCUMENT = Document([Section("Part", [Picture("line", lambda: line(1), ""), Table("", ["x"], [[0.1]], name="xs")])])


def test_a_report_is_written_whole_and_again(tmp_path):
    for value in (1, 2):
        page = write_document(DOCUMENT, {"value": value}, tmp_path)
    assert "<img" in page.read_text("utf-8")
    assert json.loads((tmp_path / "measurements.json").read_text())["value"] == 2
    assert (tmp_path / "tables/xs.csv").read_text() == "x\n0.1\n"
    assert (tmp_path / "figures/line.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("name", ["report.html", "measurements.json", "figures/line.pdf", "tables/xs.csv"])
def test_another_tools_file_is_left_as_it_is(tmp_path, name):
    theirs = tmp_path / name
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("theirs")
    with pytest.raises(InputError, match="left as it is"):
        write_document(DOCUMENT, {}, tmp_path)
    assert [(path, path.read_text()) for path in tmp_path.rglob("*.*")] == [(theirs, "theirs")]


@pytest.mark.slow
def test_helpers_draw_what_this_process_does():
    drawers = {str(slope): lambda slope=slope: line(slope) for slope in range(8)}
    alone, helped = ({name: png for name, (png, _) in render_all(drawers, cores).items()} for cores in (1, 2))
    assert helped == alone
    assert len(set(alone.values())) == 8
