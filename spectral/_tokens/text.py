"""Tokens in a text file: words, numbers or single characters."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial

from spectral._support import Note
from spectral._support.errors import InputError, quoted
from spectral._tokens.layout import COMMENT, DELIMITERS, MISSING, NUMBER, Layout, Split, find_layout, unquoted
from spectral._tokens.lines import whole_pieces
from spectral._tokens.vocabulary import Ids, Reading, Vocabulary

_LIST = re.compile(r"\s*(\[\s*)+([-\d\"']|([Tt]rue|[Ff]alse),)")
_LISTS_AS_LINES = str.maketrans("[]\n", " \n ")
_COMMENT = re.compile(f"\n{COMMENT.pattern}")
_LINE_END = "\0"  # It stands for a line's end among words. Text never holds it.


def read_text(sample: str, chunks: Iterable[str], split: Split | None) -> Reading:
    """Read a text, given in `chunks`, in the layout that `sample`, its opening, suggests."""
    if is_list := bool(_LIST.match(sample)):  # As JSON and Python write them.
        if re.search(r"\s\.\.\.,?\s", sample):
            raise InputError('it is a printed array, with "..." for most of its tokens; write it with numpy.save')
        sample = sample.translate(_LISTS_AS_LINES)
        chunks = (chunk.translate(_LISTS_AS_LINES) for chunk in chunks)
    layout = find_layout(sample, split)
    vocabulary = Vocabulary(_character_name if layout.split == "characters" else partial(_word_name, layout))
    pieces = (_ids(text, layout, vocabulary) for text in _data_text(chunks, layout))
    return Reading(_description(layout, "list" if is_list else "line"), vocabulary, pieces, _notes(layout))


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
    """Return the ids of a piece. An empty cell, like a line's end, is a `BREAK`."""
    if layout.split == "characters":
        layout_marks = "" if layout.spaced else f' \t\xa0"{layout.delimiter or ""}'
        return vocabulary.of_characters(text.translate(str.maketrans("", "", layout_marks)))
    if layout.split == "lines":
        ids = vocabulary.of_fields(text.removeprefix("\n").split("\n") if text else [])
        return ids[ids > 0] if layout.double_spaced else ids
    if mark := layout.delimiter:
        return vocabulary.of_fields(text.replace("\n", 2 * mark).removeprefix(mark).split(mark) if text else [])
    return vocabulary.of_fields(text.replace("\n", f" {_LINE_END} ").split())


def _character_name(point: int) -> str:
    return chr(point).strip("\n\ufeff")


def _word_name(layout: Layout, spelling: str) -> str:
    word = unquoted(spelling.strip(f"{_LINE_END}\ufeff {layout.delimiter or ''}"))
    if layout.brackets:
        word = unquoted(word.strip(layout.brackets))
    if layout.numbers and NUMBER.fullmatch(word):
        number = Decimal(word)
        return str(int(number)) if number == int(number) else str(float(number))
    return "" if layout.numbers and MISSING.fullmatch(word) else unicodedata.normalize("NFC", word)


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
    skipped = [f"the header {', '.join(titles)}", "lines that start with #", "the label that opens each line"]
    skipped = list(itertools.compress(skipped, [titles, layout.comments, layout.labels]))
    return [Note(f"Skipped: {'; '.join(skipped)}.")] if skipped else []
