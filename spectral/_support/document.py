"""What a result has to say, said once. `writers.py` turns it into text, Markdown, LaTeX and HTML."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from spectral._support.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Formula:
    """Mathematics, in both notations. Neither is wrapped, and the LaTeX is not escaped, so it must not be a user's."""

    text: str
    latex: str


@dataclass(frozen=True)
class Picture:
    """A figure. Only a page shows it, so it is drawn only for one."""

    name: str
    """The name of its PDF file."""
    draw: Callable[[], "Figure"]
    caption: str
    """What it shows."""
    look_for: str = ""
    """What a reader should look for in it, and what that would mean."""
    source: str = ""
    """The places in the paper to compare it with, such as "Figure 6"."""


@dataclass(frozen=True)
class Terms:
    """Words with their definitions."""

    meanings: Mapping[str, str]


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. Sections may be nested."""

    title: str
    blocks: Sequence["Block"]
    folded: bool = False
    """Whether a page hides the blocks until the reader opens the heading."""


Block: TypeAlias = str | Table | Formula | Picture | Terms | Section
"""A string is a paragraph, not yet wrapped, and is left out if it is empty. A `Note` is shown after its label."""


@dataclass(frozen=True)
class Document:
    """One result's blocks, in the order in which every format gives them."""

    answer: Sequence[Block]
    doubts: Sequence[Block] = ()
    """Whatever a reader must know before relying on the answer."""
    reason: Sequence[Block] = ()
    details: Sequence[Block] = ()
    """What only a report, LaTeX and --explain give."""
    title: str = ""
    """The heading of its page."""

    def __add__(self, other: "Document") -> "Document":
        """Return both answers, then the doubts of both, and so on."""
        return Document(
            [*self.answer, *other.answer],
            [*self.doubts, *other.doubts],
            [*self.reason, *other.reason],
            [*self.details, *other.details],
            self.title or other.title,
        )

    def blocks(self, explain: bool = True) -> list[Block]:
        """Return the blocks in order, with the details only if `explain`."""
        return [*self.answer, *self.doubts, *self.reason, *(self.details if explain else ())]


def leaves(blocks: Sequence[Block]) -> list[Block]:
    """Return the blocks with each section replaced by what it holds."""
    return [leaf for block in blocks for leaf in (leaves(block.blocks) if isinstance(block, Section) else [block])]
