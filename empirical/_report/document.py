"""The parts of a report, and how they are written."""

import base64
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

import spectral
from empirical._configuration.cores import available_cores, using_cores
from empirical._report.drawing import draw_all
from empirical.measure._results import plain
from spectral._support import PAPER, make_folder, stamp, version, write_atomically


@dataclass(frozen=True)
class Table:
    name: str
    """The name of its CSV file."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    on_page: bool = True
    source: str = ""
    """The places in the paper to compare it with, such as "Table 2"."""
    first_column: int = 0
    """The page leaves out the columns before this one."""


@dataclass(frozen=True)
class Picture:
    name: str
    """The name of its PDF file."""
    figure: Figure
    caption: str
    """What it shows."""
    look_for: str
    """What a reader should look for in it, and what that would mean."""
    source: str = ""
    """The places in the paper to compare it with, such as "Figure 6"."""


@dataclass(frozen=True)
class Folded:
    """Paragraphs that stay hidden until the reader opens their summary."""

    summary: str
    paragraphs: Sequence[str]


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[str | Folded | Table | Picture]
    """A string is a paragraph. An empty one is left out."""
    warnings: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Document:
    title: str
    findings: list[str]
    sections: list[Section]
    numbers: dict[str, Any]
    warnings: Sequence[str] = field(default=())


def numbered_table(
    name: str, caption: str, index: str, columns: Mapping[str, Iterable[object]], source: str = ""
) -> Table:
    """Return a table of named columns, after one called `index` that counts the rows from 1.

    Without a caption it is only a file, and is not shown on the page.
    """
    rows = [[i, *row] for i, row in enumerate(zip(*columns.values(), strict=True), start=1)]
    return Table(name, caption, [index, *columns], rows, bool(caption), source)


def write_document(document: Document, folder: Path) -> Path:
    """Write the page, its figures, its tables and its numbers into a folder, and return the page's path."""
    for path in (folder, folder / "figures", folder / "tables"):
        make_folder(path)
    parts = [part for section in document.sections for part in section.parts]
    cores = available_cores()
    with using_cores(1):  # The other cores are the helpers', and idle BLAS threads would spin on them.
        drawings = draw_all({part.name: part.figure for part in parts if isinstance(part, Picture)}, cores)
    for name, drawing in drawings.items():
        write_atomically(folder / "figures" / f"{name}.pdf", drawing.pdf)
    for part in parts:
        if isinstance(part, Table):
            write_atomically(folder / "tables" / f"{part.name}.csv", f"{_csv(part)}\n".encode())
    numbers = stamp("measurements") | document.numbers
    write_atomically(folder / "measurements.json", f"{json.dumps(numbers, allow_nan=False)}\n".encode())

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["number"] = number
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    images = {name: base64.b64encode(drawing.png).decode() for name, drawing in drawings.items()}
    page = template.render(document=document, images=images, paper=PAPER, version=version())
    write_atomically(folder / "report.html", page.encode())
    return folder / "report.html"


def number(value: object) -> str:
    """Return a cell for reading: three decimals, or three digits where that would hide the value."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "n/a"
    if not isinstance(value, float):
        return str(value)
    if value == 0:
        return "0"
    return f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.2e}"


def _csv(table: Table) -> str:
    return spectral.Table("", table.header, plain([list(row) for row in table.rows])).to_csv()
