"""Aligned plain-text tables."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 0) -> str:
    """Columns as wide as their cells, so that no number is ever cut. The first `left` are left-aligned."""
    table = Table(box=None, header_style="")
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < left else "right")
    for row in rows:
        table.add_row(*row)
    buffer = io.StringIO()
    console = Console(file=buffer, width=10**5, markup=False, emoji=False, color_system=None, force_jupyter=False)
    console.print(table)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
