"""The sections on one model, as blocks of the common document."""

from typing import Any

from empirical._analysis.findings import answer, heads_together
from empirical._analysis.results import Analysis
from empirical._report import document as old
from empirical._report.model_sections import model_sections
from empirical._report.terms import TERMS
from empirical.measure._results import plain
from spectral._support import Block, Picture, Section, Table, Terms


def terms_section() -> Section:
    """Return the list of terms."""
    return Section("Terms", [Terms(TERMS)])


def walk_through(analysis: Analysis, heading: str, prefix: str) -> list[Section]:
    """Return the sections on one model, after one that says how it was chosen."""
    lead = "The next sections look inside one model: the best seed at the head count nearest the prediction."
    first = old.Section(heading, [lead, answer(analysis), heads_together(analysis)], analysis.warnings)
    sections = [first, *model_sections(analysis, prefix)]
    return [Section(s.title, [*(f"Warning: {w}" for w in s.warnings), *map(_block, s.parts)]) for s in sections]


def _block(part: Any) -> Block:
    if isinstance(part, old.Table):
        rows = plain([list(row) for row in part.rows])
        return Table("", part.header, rows, [part.caption], name=part.name, source=part.source, shown=part.on_page)
    if isinstance(part, old.Picture):
        return Picture(part.name, lambda: part.figure, part.caption, part.look_for, part.source)
    return str(part)
