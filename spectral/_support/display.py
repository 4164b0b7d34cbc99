"""How a result shows in a notebook."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

from spectral._support.table import PLAIN_HTML, Table
from spectral._support.wording import paragraph

Block = str | Table
"""A paragraph, not yet wrapped, or a table."""


def blocks_text(blocks: Iterable[Block]) -> str:
    """Return paragraphs and tables for a terminal, with an empty line between them."""
    return "\n\n".join(paragraph(block) if isinstance(block, str) else str(block) for block in blocks)


class Displayed:
    """A result that a notebook shows as HTML, and IPython as text, from the same few blocks."""

    def __init_subclass__(cls) -> None:
        # IPython prefers a class's own __repr__, such as a dataclass has, to a _repr_pretty_ that it only inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def _display(self) -> Sequence[Block]:
        """Return the answer in a sentence or two, and perhaps a short table."""
        raise NotImplementedError

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(blocks_text(self._display()))

    def _repr_html_(self) -> str:
        parts = [
            f"<p>{html.escape(block)}</p>" if isinstance(block, str) else block._repr_html_()
            for block in self._display()
        ]
        return PLAIN_HTML.format("".join(parts))
