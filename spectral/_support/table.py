"""A table of results, for a terminal, a spreadsheet, a page, a paper or a notebook."""

import csv
import html
import io
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import rich.console
import rich.table

from spectral._support.escaping import NUMBER, csv_text, latex_text, markdown_text, one_line
from spectral._support.wording import number_text, paragraph

Cell = str | int | float | bool | None
"""None is an empty cell. Give an exact number as text, such as "-5/7"."""

PLAIN_HTML = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'
"""A frame in which MathJax does not read a name with two dollar signs as a formula."""
_PLAIN: dict[str, Any] = {"markup": False, "emoji": False, "color_system": None, "force_jupyter": False}


@dataclass(frozen=True)
class Column:
    """How a table heads and shows one column."""

    title: str
    digits: str = ""
    """The format of its floats, such as ".2e". The default is about three digits. CSV and JSON keep every digit."""
    key: str | None = None
    """Its name in CSV and JSON, if that is not the title."""
    latex: str | None = None
    """Its title in LaTeX, if that is not the title as text. It is not escaped, so it must not be a user's."""
    shown: bool = True
    """Whether it is there for people, and not only in CSV and JSON."""


class Table:
    """A table of results. A result's `table()` returns one, and a notebook shows it.

    Text in it stays text in every format: no name becomes a formula, a link or a command.

    Examples:
        >>> table = Table("Losses", ["heads", Column("KL", ".1e")], [[1, 0.00123], [2, 0.0]])
        >>> print(table)
        Losses
         heads       KL
             1  1.2e-03
             2  0.0e+00
        >>> print(table.to_csv())
        heads,KL
        1,0.00123
        2,0.0
    """

    def __init__(
        self,
        title: str,
        columns: Iterable[Column | str],
        rows: Iterable[Sequence[Cell]],
        notes: Iterable[str] = (),
        left: int = 0,
        *,
        name: str = "",
        source: str = "",
        shown: bool = True,
    ) -> None:
        """Make a table whose first `left` columns are aligned left. The notes stand below it, except in CSV.

        A report writes a table that has a `name` to a CSV file too, or only to that if it is not `shown`. `source` is
        the place in the paper to compare it with.
        """
        self.name, self.source, self.shown = name, source, shown
        self._title = title
        self._columns = [Column(column) if isinstance(column, str) else column for column in columns]
        self._shown_columns = [column for column in self._columns if column.shown]
        self._rows = [[cell.item() if isinstance(cell, np.generic) else cell for cell in row] for row in rows]
        self._notes = [str(note) for note in notes]
        self._left = left

    def to_csv(self) -> str:
        """Return a header and the rows as CSV, with every digit of each number.

        Text that a spreadsheet would run as a formula gets an apostrophe in front.
        """
        lines = []
        rows: list[Sequence[Cell]] = [self._keys(), *self._rows]
        for row in rows:
            buffer = io.StringIO()
            csv.writer(buffer).writerow(csv_text(cell) if isinstance(cell, str) else cell for cell in row)
            lines.append(buffer.getvalue().removesuffix("\r\n"))
        return "\n".join(lines)

    def to_markdown(self) -> str:
        """Return the title, the table and its notes as Markdown."""
        header = [markdown_text(column.title) for column in self._shown_columns]
        rule = ["---" if side == "left" else "---:" for side in self._sides()]
        lines = [f"| {' | '.join(row)} |" for row in [header, rule, *self._shown_rows(markdown_text)]]
        title = [f"**{markdown_text(self._title).strip()}**"] if self._title else []
        return "\n\n".join([*title, "\n".join(lines), *map(markdown_text, self._notes)])

    def to_latex(self) -> str:
        """Return a `table` environment that needs no package. Its caption is the title and the notes."""
        title = [f"{self._title.removesuffix('.')}."] if self._title else []
        header = [column.latex or latex_text(column.title) for column in self._shown_columns]
        return "\n".join(
            [
                r"\begin{table}[ht]\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{latex_text(' '.join([*title, *self._notes]))}}}",
                rf"\begin{{tabular}}{{{''.join(side[0] for side in self._sides())}}}\hline",
                " & ".join(header) + r" \\ \hline",
                *(" & ".join(row) + r" \\" for row in self._shown_rows(_latex_cell)),
                r"\hline\end{tabular}",
                r"\end{table}",
            ]
        )

    def to_json(self) -> dict[str, Any]:
        """Return the title, the notes and an object for each row. `pandas.DataFrame` takes the rows as they are.

        A float that is not finite becomes None.
        """
        rows = [dict(zip(self._keys(), map(_json_cell, row), strict=True)) for row in self._rows]
        return {"title": self._title, "rows": rows, "notes": list(self._notes)}

    def __repr__(self) -> str:
        table, text = rich.table.Table(box=None, header_style=""), io.StringIO()
        for column, side in zip(self._shown_columns, self._sides(), strict=True):
            table.add_column(one_line(column.title), justify=side)
        for row in self._shown_rows(one_line):
            table.add_row(*row)
        # The console is so wide that no number is ever cut.
        rich.console.Console(file=text, width=10**5, **_PLAIN).print(table)
        lines = "\n".join(line.rstrip() for line in text.getvalue().splitlines())
        return "\n".join(filter(None, [paragraph(self._title), lines, paragraph(*self._notes)]))

    def _repr_html_(self) -> str:
        return PLAIN_HTML.format(self.to_html())

    def to_html(self) -> str:
        """Return the title, the table and its notes as HTML."""

        def line(tag: str, cells: Sequence[str]) -> str:
            sided = zip(self._sides(), cells, strict=True)
            return (
                "<tr>" + "".join(f'<{tag} style="text-align: {side}">{cell}</{tag}>' for side, cell in sided) + "</tr>"
            )

        header = line("th", [html.escape(column.title) for column in self._shown_columns])
        body = "".join(line("td", row) for row in self._shown_rows(html.escape))
        title = f"<p><b>{html.escape(self._title)}</b></p>" if self._title else ""
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes)
        table = f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"
        return title + table + notes

    def _keys(self) -> list[str]:
        return [column.key or column.title for column in self._columns]

    def _sides(self) -> list[Literal["left", "right"]]:
        return ["left" if index < self._left else "right" for index in range(len(self._shown_columns))]

    def _shown_rows(self, escape: Callable[[str], str]) -> list[list[str]]:
        """Return the cells as a person reads them."""
        return [
            [escape(_shown(cell, column)) for cell, column in zip(row, self._columns, strict=True) if column.shown]
            for row in self._rows
        ]


TABLE_FORMATS: dict[str, Callable[[Table], str]] = {
    "text": str,
    "markdown": Table.to_markdown,
    "csv": Table.to_csv,
    "latex": Table.to_latex,
}
"""What a command's --format may name, and what writes it."""


def _shown(cell: Cell, column: Column) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if not isinstance(cell, float):
        return str(cell)
    return format(cell, column.digits) if column.digits else number_text(cell)


def _latex_cell(text: str) -> str:
    """Return text escaped, and a number with a true minus sign and a power of ten."""
    if not NUMBER.fullmatch(text):
        return latex_text(text)
    digits, _, exponent = text.partition("e")
    if exponent.startswith(("+", "-")):
        return rf"${digits} \times 10^{{{int(exponent)}}}$" if float(digits) else "0"
    return f"${text}$" if text.startswith("-") else text


def _json_cell(cell: Cell) -> Cell:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
