"""Tokens in a text file: words, numbers or single characters."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial

import numpy as np

from spectral._support import Note, info
from spectral._support.errors import InputError, quoted
from spectral._tokens.layout import COMMENT, DELIMITERS, NUMBER, Layout, find_layout, unquoted
from spectral._tokens.options import Split
from spectral._tokens.vocabulary import END, END_NAME, GAP, Ids, Reading, Vocabulary, whole_pieces

_LIST = re.compile(r"\s*(\[\s*)+([-\d\"']|([Tt]rue|[Ff]alse),)")
_LISTS_AS_LINES = str.maketrans("[]\n", " \n ")
_COMMENT = re.compile(f"\n{COMMENT.pattern}")


def read_text(sample: str, chunks: Iterable[str], split: Split | None) -> Reading:
    """Read a text, given in `chunks`, in the layout that `sample`, its opening, suggests."""
    if is_list := bool(_LIST.match(sample)):  # As JSON and Python write them.
        sample = sample.translate(_LISTS_AS_LINES)
        chunks = (chunk.translate(_LISTS_AS_LINES) for chunk in chunks)
    layout = find_layout(sample, split)
    if (is_list or layout.brackets) and re.search(r"\s\.\.\.[\s,\])]", sample):
        raise InputError('its arrays were printed cut short, with "..." for most tokens; write them with numpy.save')
    name = partial(word_name, marks=layout.delimiter or "", brackets=layout.brackets)
    vocabulary = Vocabulary(_character_name if layout.split == "characters" else name)
    pieces = (_ids(text, layout, vocabulary) for text in _data_text(chunks, layout))
    return Reading(_description(layout, "list" if is_list else "line"), vocabulary.names, pieces, _notes(layout))


def _data_text(chunks: Iterable[str], layout: Layout) -> Iterator[str]:
    """Yield the text without its header, comments and labels."""
    separators = [layout.joiner] if layout.joiner else list(layout.delimiter or " \t")
    if layout.split != "words":
        separators = []
    label = re.compile(rf"\n[ \t]*[^\s{''.join(DELIMITERS)}]*[{''.join(DELIMITERS)} ]?")
    if layout.delimiter:
        label = re.compile(rf"\n[^\n{layout.delimiter}]*[{layout.delimiter}]?")
    for text in whole_pieces(_after(sum(len(line) + 1 for line in layout.header), chunks), separators):
        if layout.comments:
            text = _COMMENT.sub("", text)
        if layout.labels:
            text = label.sub("\n", text)
        yield text.replace(layout.joiner, layout.delimiter or " ") if layout.joiner else text


def _after(length: int, chunks: Iterable[str]) -> Iterator[str]:
    """Yield the chunks without their first `length` characters."""
    for chunk in chunks:
        yield chunk[length:]
        length = max(0, length - len(chunk))


def _ids(text: str, layout: Layout, vocabulary: Vocabulary) -> Ids:
    """Return the ids of a piece. An empty cell is a `GAP`."""
    if layout.split == "characters":
        layout_marks = "" if layout.spaced else f' \t\xa0"{layout.delimiter or ""}'
        return vocabulary.of_characters(text.translate(str.maketrans("", "", layout_marks)))
    if layout.split == "lines":
        ids = vocabulary.of_fields(text.removeprefix("\n").split("\n") if text else [])
        return ids[ids != GAP] if layout.double_spaced else np.where(ids == GAP, END, ids)
    if mark := layout.delimiter:
        cells = text.replace("\n", mark + END_NAME + mark).removeprefix(mark)
        return vocabulary.of_fields(cells.split(mark) if text else [])
    return vocabulary.of_fields(text.replace("\n", f" {END_NAME} ").split())


def _character_name(point: int) -> str:
    return chr(point).replace("\n", END_NAME).strip("\ufeff")


def word_name(spelling: str, marks: str = "", brackets: str = "") -> str:
    """Return the token that a cell spells, without what stands around it. 1, 1.0 and 1e+00 are one token."""
    word = unquoted(unquoted(spelling.strip(f"\ufeff {marks}")).strip(brackets))
    if NUMBER.fullmatch(word):
        number = Decimal(word)
        return str(int(number)) if number == int(number) else str(float(number))
    return unicodedata.normalize("NFC", word)


def _description(layout: Layout, unit: str) -> str:
    kind = "number" if layout.numbers else "word"
    if layout.split == "lines":
        return f"text: one {kind} a {unit}" + ("" if layout.double_spaced else ", and a blank line ends a sequence")
    if layout.split == "characters":
        return f"text: a sequence a {unit}, of single characters" + (", spaces included" if layout.spaced else "")
    between = quoted(layout.joiner) if layout.joiner else DELIMITERS.get(layout.delimiter or "", "spaces")
    return f"text: a sequence a {unit}, of {kind}s between {between}"


def _notes(layout: Layout) -> list[Note]:
    titles = [quoted(line) for line in layout.header if line.strip()]
    skipped = [f"the header {', '.join(titles)}", "lines that start with #", "the label or length that opens each line"]
    skipped = list(itertools.compress(skipped, [titles, layout.comments, layout.labels]))
    return [info("skipped", "Skipped: {parts}.", parts="; ".join(skipped))] if skipped else []
