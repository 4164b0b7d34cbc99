"""The paper's tables as text, Markdown, CSV, LaTeX or JSON."""

import json
from dataclasses import asdict, astuple, fields

from conic._paper.tables import TableRow
from spectral._support import TABLE_FORMATS, Cell, Column, Table

# The column for each field of a row.
_COLUMNS = {
    "configuration": Column("Configuration", key="configuration"),
    "zeta_1": Column("zeta_1", latex=r"$\zeta_1$"),
    "zeta_2": Column("zeta_2", latex=r"$\zeta_2$"),
    "h_min": Column("H_min", key="h_min", latex=r"$H_{\min}$"),
    "paper_h_min": Column("paper", key="paper_h_min"),
    "h_modes": Column("modes", key="h_modes"),
    "paper_h_modes": Column("paper", key="paper_h_modes"),
    "h_min_lags_1_to_8": Column("lags 1..8", key="h_min_lags_1_to_8", latex="lags 1--8"),
    "decided_by": Column("decided by", key="decided_by"),
    "agrees": Column("agrees"),
}


def written_as(rows: list[TableRow], format_name: str) -> str:
    """Return the rows in one of `TABLE_FORMATS`, or as JSON. CSV and JSON hold both tables in one list of rows."""
    if format_name == "json":
        return json.dumps({"rows": [asdict(row) for row in rows], "notes": corrections(rows)}, indent=1)
    if format_name == "csv":
        return Table("", [field.name for field in fields(TableRow)], map(astuple, rows)).to_csv()
    numbers = sorted({row.table for row in rows})
    return "\n\n".join(TABLE_FORMATS[format_name](one_table(rows, number)) for number in numbers)


def one_table(rows: list[TableRow], number: int) -> Table:
    """Return the table with this number, without the columns that it leaves empty."""
    rows = [row for row in rows if row.table == number]
    names = [name for name in _COLUMNS if any(getattr(row, name) is not None for row in rows)]
    return Table(
        f"Table {number} of the paper: heads needed over all lags, computed and as published",
        [_COLUMNS[name] for name in names],
        [[_cell(row, name) for name in names] for row in rows],
        corrections(rows),
        left=1,
    )


def _cell(row: TableRow, name: str) -> Cell:
    return "NO" if name == "agrees" and not row.agrees else getattr(row, name)


def corrections(rows: list[TableRow]) -> list[str]:
    """Return a sentence for each row whose count is not the published one."""
    return [
        f"Correction to Table {row.table} ({row.configuration}): ({row.zeta_1}, {row.zeta_2}) needs {row.h_min} "
        f"heads over all lags, where the paper says {row.paper_h_min}. "
        f"On lags 1 to 8 it needs {row.h_min_lags_1_to_8}."
        for row in rows
        if not row.agrees
    ]
