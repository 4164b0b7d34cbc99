"""Tables 1 and 3 of the paper, computed, with the published figures beside ours."""

import itertools
import json
from typing import Literal

from conic._cover.solve import solve
from conic._problem.lags import PAPER_WINDOW
from spectral._support import TABLE_FORMATS, Cell, Column, Document, Table, blocks_text, require_choice

Row = dict[str, Cell]

# What the paper prints: table, configuration, eigenvalues, H_min, H_min(modes). Table 3 gives no eigenvalues,
# so each of its rows has an example, and its mixed-sign row has one for either mode being the larger.
PUBLISHED = (
    (1, "distinct positive", "0.7", "0.4", 2, 2),
    (1, "identical positive", "0.7", "0.7", 1, 1),
    (1, "mixed sign, same magnitude", "0.5", "-0.5", 2, 2),
    (1, "mixed sign, positive larger", "0.7", "-0.5", 2, 3),
    (1, "identical negative", "-0.5", "-0.5", 2, 2),
    (3, "distinct positive", "0.7", "0.4", 2, None),
    (3, "identical positive", "0.7", "0.7", 1, None),
    (3, "mixed sign, same magnitude", "0.5", "-0.5", 2, None),
    (3, "mixed sign, positive larger", "0.7", "-0.5", 2, None),
    (3, "mixed sign, negative larger", "0.3", "-0.5", 2, None),
    (3, "identical negative", "-0.5", "-0.5", 2, None),
    (3, "distinct negative", "-0.5", "-0.25", 3, None),
)


def paper_tables(numbers: tuple[int, ...] = (1, 3)) -> list[Row]:
    return [_computed(*published) for published in PUBLISHED if published[0] in numbers]


def _computed(table: int, configuration: str, zeta_1: str, zeta_2: str, h_min: int, h_modes: int | None) -> Row:
    cover = solve([zeta_1, zeta_2])
    window = solve([zeta_1, zeta_2], first_lag=PAPER_WINDOW.first, max_lag=PAPER_WINDOW.last)
    return {
        "table": table,
        "configuration": configuration,
        "zeta_1": zeta_1,
        "zeta_2": zeta_2,
        "h_min": cover.h_min,
        "paper_h_min": h_min,
        "h_modes": cover.h_modes,
        "paper_h_modes": h_modes,
        "h_min_lags_1_to_8": window.h_min,
        "pointed": cover.pointed,
        "decided_by": cover.decided_by,
        "agrees": cover.h_min == h_min and h_modes in (None, cover.h_modes),
    }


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

_LEGEND = (
    "Each row is two Mess3 factors with the eigenvalues zeta_1 and zeta_2. H_min is the fewest heads of one layer, and "
    "'modes' is that count if eigenvalues of different size could not share a head. 'paper' is the published figure "
    "for the column to its left. 'lags 1..8' is H_min if attention looks only 8 tokens back, as in the paper's models. "
    "'lp' means that a linear program found the count. For the reason behind a row, give its eigenvalues to --zeta."
)
_CORRECTION = (
    "Correction to Table {table} ({configuration}): ({zeta_1}, {zeta_2}) needs {h_min} heads over all lags, where the "
    "paper says {paper_h_min}. On lags 1 to 8 it needs {h_min_lags_1_to_8}."
)

TableNumber = Literal[1, 3]


def paper_table(number: TableNumber) -> Table:
    """Return the paper's table of this `number`, 1 or 3, computed, with the published figures beside ours.

    >>> [row["h_min"] for row in paper_table(1).to_json()["rows"]]
    [2, 1, 2, 2, 2]
    """
    require_choice("the number of the table", number, TableNumber)
    rows = paper_tables((number,))
    return _table(rows, _corrections(rows))


def written_as(rows: list[Row], format_name: str, explain: bool) -> str:
    """Return the rows in one of `TABLE_FORMATS`, or as JSON. CSV and JSON hold both tables in one list of rows.

    - `rows`: the `table`, `configuration`, `zeta_1` and `zeta_2`; `h_min`, `h_modes`, `h_min_lags_1_to_8`, `pointed`
      and `decided_by`; the published `paper_h_min` and `paper_h_modes`, and whether the row `agrees` with them
    - `notes`: a correction for each row that does not
    """
    if format_name == "json":
        return json.dumps({"rows": rows, "notes": _corrections(rows)}, indent=1)
    if format_name == "csv":
        return Table("", rows[0], [list(row.values()) for row in rows]).to_csv()
    groups = [list(group) for _, group in itertools.groupby(rows, key=lambda row: row["table"])]
    if format_name == "text":
        answer = f"{len(rows) - len(_corrections(rows))} of the {len(rows)} rows below agree with the paper."
        document = Document([answer], _corrections(rows), [_table(group, []) for group in groups], [_LEGEND])
        return blocks_text(document.blocks(explain))
    return "\n\n".join(TABLE_FORMATS[format_name](_table(group, _corrections(group))) for group in groups)


def _table(rows: list[Row], notes: list[str]) -> Table:
    """Return the rows of one table, without the columns that it leaves empty."""
    names = [name for name in _COLUMNS if any(row[name] is not None for row in rows)]
    return Table(
        f"Table {rows[0]['table']} of the paper: heads needed over all lags, computed and as published",
        [_COLUMNS[name] for name in names],
        [["NO" if row[name] is False else row[name] for name in names] for row in rows],
        notes,
        left=1,
    )


def _corrections(rows: list[Row]) -> list[str]:
    return [_CORRECTION.format(**row) for row in rows if not row["agrees"]]
