"""A document as terminal text, Markdown, LaTeX, a page or a notebook's display. Users' text stays text in each."""

import base64
from collections.abc import Iterable, Mapping
from html import escape
from importlib import resources
from string import Template
from typing import Any

from spectral._support.about import PAPER, version
from spectral._support.document import Block, Document, Formula, Picture, Section, Terms
from spectral._support.escaping import latex_text, markdown_text
from spectral._support.notes import Note
from spectral._support.table import PLAIN_HTML, Table
from spectral._support.wording import paragraph

_LATEX_OPENING = r"""\documentclass{article}
\usepackage{amsmath,graphicx}
\usepackage[margin=2cm]{geometry}
\newsavebox{\formulabox}
% Displays a formula, shrunk if it is wider than the page.
\newcommand{\formula}[1]{\sbox{\formulabox}{$\displaystyle #1$}\[\ifdim\wd\formulabox>\linewidth
  \resizebox{\linewidth}{!}{\usebox{\formulabox}}\else\usebox{\formulabox}\fi\]}
\renewcommand{\arraystretch}{1.4}
\raggedright
\begin{document}"""


class _Writer:
    """Walks through blocks. Each format says how it writes each kind, and empty text leaves a block out."""

    def write(self, blocks: Iterable[Block], depth: int = 0) -> str:
        return "\n\n".join(filter(None, (self._block(block, depth) for block in blocks)))

    def _block(self, block: Block, depth: int) -> str:
        match block:
            case Note():
                return self.note(block)
            case str():
                return block and self.paragraph(block)
            case Table():
                return self.table(block) if block.shown else ""
            case Formula():
                return self.formula(block)
            case Picture():
                return self.picture(block)
            case Terms():
                return self.terms(block)
            case Section():
                body = self.write(block.blocks, depth + 1)
                return body and self.section(block, body, depth)

    def paragraph(self, text: str) -> str:
        return paragraph(text)

    def note(self, note: Note) -> str:
        return self.paragraph(note.labelled)

    def table(self, table: Table) -> str:
        return str(table)

    def formula(self, formula: Formula) -> str:
        return formula.text

    def picture(self, picture: Picture) -> str:
        return ""

    def terms(self, terms: Terms) -> str:
        return self.write(f"{term}: {meaning}" for term, meaning in terms.meanings.items())

    def section(self, section: Section, body: str, depth: int) -> str:
        heading = section.title if depth else f"{section.title}\n{'=' * len(section.title)}\n"
        return f"{heading}\n{body}"


class _Markdown(_Writer):
    def paragraph(self, text: str) -> str:
        return markdown_text(text)

    def table(self, table: Table) -> str:
        return table.to_markdown()

    def formula(self, formula: Formula) -> str:
        return f"$${formula.latex}$$"

    def section(self, section: Section, body: str, depth: int) -> str:
        return f"{'#' * (depth + 2)} {markdown_text(section.title)}\n\n{body}"


class _Latex(_Writer):
    def paragraph(self, text: str) -> str:
        return rf"{latex_text(text)}\par\medskip"

    def table(self, table: Table) -> str:
        return table.to_latex().replace("[ht]", "[!ht]", 1)

    def formula(self, formula: Formula) -> str:
        return rf"\formula{{{formula.latex}}}"

    def section(self, section: Section, body: str, depth: int) -> str:
        return rf"\{'sub' * min(depth, 2)}section*{{{latex_text(section.title)}}}" + f"\n{body}"


class _Html(_Writer):
    def paragraph(self, text: str) -> str:
        return f"<p>{escape(text)}</p>"

    def note(self, note: Note) -> str:
        return f'<p class="{note.severity}">{escape(note.labelled)}</p>'

    def table(self, table: Table) -> str:
        return table.to_html()

    def formula(self, formula: Formula) -> str:
        return f"<pre>{escape(formula.text)}</pre>"

    def terms(self, terms: Terms) -> str:
        entries = (f"<dt>{escape(term)}</dt><dd>{escape(meaning)}</dd>" for term, meaning in terms.meanings.items())
        return f"<dl>{''.join(entries)}</dl>" if terms.meanings else ""

    def section(self, section: Section, body: str, depth: int) -> str:
        if section.folded:
            return f"<details><summary>{escape(section.title)}</summary>{body}</details>"
        return f"<h{depth + 2}>{escape(section.title)}</h{depth + 2}>\n{body}"


class _Page(_Html):
    """HTML with the pictures in it, which names the file of each figure and table."""

    def __init__(self, images: Mapping[str, bytes]) -> None:
        self._images = images

    def table(self, table: Table) -> str:
        credit = self._credit(table.source, f"tables/{table.name}.csv") if table.name else ""
        return f"<figure>{table.to_html()}<figcaption>{credit}</figcaption></figure>"

    def picture(self, picture: Picture) -> str:
        image, caption = base64.b64encode(self._images[picture.name]).decode(), escape(picture.caption)
        advice = picture.look_for and f" <strong>What to look for:</strong> {escape(picture.look_for)}"
        credit = self._credit(picture.source, f"figures/{picture.name}.pdf")
        return (
            f'<figure><img src="data:image/png;base64,{image}" alt="{caption}">'
            f"<figcaption>{caption}{advice}{credit}</figcaption></figure>"
        )

    def _credit(self, source: str, file: str) -> str:
        citation = source and f"Compare {escape(source)} of <cite>{PAPER}</cite>. "
        return f"<small>{citation}({escape(file)})</small>"


def blocks_text(blocks: Iterable[Block]) -> str:
    """Return blocks for a terminal, with an empty line between them."""
    return _Writer().write(blocks)


def blocks_markdown(blocks: Iterable[Block]) -> str:
    """Return blocks as Markdown."""
    return _Markdown().write(blocks)


def blocks_latex(blocks: Iterable[Block]) -> str:
    """Return blocks as a whole LaTeX file."""
    return "\n".join([_LATEX_OPENING, _Latex().write(blocks), r"\end{document}"])


def page_html(document: Document, images: Mapping[str, bytes], numbers_file: str) -> str:
    """Return a page that opens offline, given the PNG of each picture by its name."""
    page, template = _Page(images), resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return Template(template).substitute(
        title=escape(document.title),
        answer=page.write(document.answer),
        rest=page.write([*document.doubts, *document.reason, *document.details]),
        version=version(),
        numbers_file=numbers_file,
    )


class Displayed:
    """A result that a notebook shows as HTML, and IPython as text: its document without the details."""

    def __init_subclass__(cls) -> None:
        # IPython prefers a class's own __repr__, such as a dataclass has, to a _repr_pretty_ that it only inherits.
        cls._repr_pretty_ = cls._repr_pretty_  # type: ignore[method-assign]

    def _document(self) -> Document:
        """Return what the result has to say."""
        raise NotImplementedError

    def _short_text(self) -> str:
        return blocks_text(self._document().blocks(explain=False))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._short_text())

    def _repr_html_(self) -> str:
        return PLAIN_HTML.format(_Html().write(self._document().blocks(explain=False)))
