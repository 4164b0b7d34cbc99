"""The paper's tables as text, Markdown, CSV, LaTeX or JSON."""

import csv
import io
import json
import textwrap
from collections.abc import Iterator
from dataclasses import asdict, astuple, fields

from conic._paper.tables import TableRow
from spectral._support import text_table

# Each column: the field of a row, its title, and its title in LaTeX.
_COLUMNS = (
    ("configuration", "Configuration", "Configuration"),
    ("zeta_1", "zeta_1", r"$\zeta_1$"),
    ("zeta_2", "zeta_2", r"$\zeta_2$"),
    ("h_min", "H_min", r"$H_{\min}$"),
    ("paper_h_min", "paper", "paper"),
    ("h_modes", "modes", "modes"),
    ("paper_h_modes", "paper", "paper"),
    ("h_min_lags_1_to_8", "lags 1..8", "lags 1--8"),
    ("decided_by", "decided by", "decided by"),
    ("agrees", "agrees", "agrees"),
)


def as_text(rows: list[TableRow]) -> str:
    blocks = [f"{title}\n{text_table(header, cells, left=1)}" for title, header, cells in _tables(rows)]
    return "\n\n".join([*blocks, *(textwrap.fill(note, 100) for note in _corrections(rows))])


def as_markdown(rows: list[TableRow]) -> str:
    blocks = []
    for title, header, cells in _tables(rows):
        lines = [header, ["---", *["---:"] * (len(header) - 1)], *cells]
        blocks += [f"**{title}**", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return "\n\n".join([*blocks, *_corrections(rows)])


def as_latex(rows: list[TableRow]) -> str:
    """Two `table` environments that need no package."""
    blocks = []
    for title, header, cells in _tables(rows, latex=True):
        notes = _corrections([row for row in rows if title.startswith(f"Table {row.table}")])
        body = [" & ".join(f"${c}$" if c.startswith("-") else c for c in line) + r" \\" for line in cells]
        lines = [
            r"\begin{table}[ht]\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{' '.join([f'{title}.', *notes])}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}\hline",
            " & ".join(header) + r" \\ \hline",
            *body,
            r"\hline\end{tabular}",
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def as_csv(rows: list[TableRow]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([[field.name for field in fields(TableRow)], *map(astuple, rows)])
    return buffer.getvalue().rstrip("\n")


def as_json(rows: list[TableRow]) -> str:
    return json.dumps({"rows": [asdict(row) for row in rows], "notes": _corrections(rows)}, indent=1)


FORMATS = {"text": as_text, "markdown": as_markdown, "csv": as_csv, "latex": as_latex, "json": as_json}


def _tables(rows: list[TableRow], latex: bool = False) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """The title, header and cells of each table, without the columns that it leaves empty."""
    for number in sorted({row.table for row in rows}):
        records = [asdict(row) for row in rows if row.table == number]
        columns = [column for column in _COLUMNS if any(record[column[0]] is not None for record in records)]
        yield (
            f"Table {number} of the paper: heads needed over all lags, computed and as published",
            [column[2 if latex else 1] for column in columns],
            [[_cell(record[column[0]]) for column in columns] for record in records],
        )


def _cell(value: str | int | bool | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "NO"
    return str(value)


def _corrections(rows: list[TableRow]) -> list[str]:
    return [
        f"Correction to Table {row.table} ({row.configuration}): ({row.zeta_1}, {row.zeta_2}) needs {row.h_min} "
        f"heads over all lags, where the paper says {row.paper_h_min}. "
        f"On lags 1 to 8 it needs {row.h_min_lags_1_to_8}."
        for row in rows
        if not row.agrees
    ]
