"""Tokens in a text: words, numbers or single characters."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial

import numpy as np

from spectral._support import info
from spectral._support.errors import InputError, quoted
from spectral._tokens import layout
from spectral._tokens.options import Split
from spectral._tokens.store import END, END_NAME, GAP, Ids, Reading, Vocabulary, whole_pieces

LIST = re.compile(r"\s*(\[\s*)+([-\d\"']|[A-Za-z]+,)")
_LISTS_AS_LINES = str.maketrans("[]\n", " \n ")
_NO_TOKENS = {
    layout.find_comments: "lines that start with #",
    layout.find_labels: "the label or length that opens each line",
    layout.find_brackets: "the brackets around each line",
}


def read_text(sample: str, chunks: Iterable[str], split: Split | None) -> Reading:
    """Read a text, given in `chunks`, in the layout that `sample`, its opening, suggests. `split` overrules that."""
    if is_list := bool(LIST.match(sample)):  # As JSON and Python write them.
        sample, chunks = sample.translate(_LISTS_AS_LINES), (chunk.translate(_LISTS_AS_LINES) for chunk in chunks)
    lines = sample.split("\n", layout.SAMPLED_LINES)[: layout.SAMPLED_LINES]
    text = "\n".join(["", *lines])
    skipped = {}
    may_hold_words = split in (None, "words")
    for find, what in _NO_TOKENS.items():
        if (may_hold_words or find != layout.find_brackets) and (pattern := find(text)):
            text, skipped[pattern] = pattern.sub("", text), what
    delimiter = layout.find_delimiter(text)
    if not (rows := layout.split_cells(text, delimiter)):
        raise InputError("it holds no tokens")
    if joiner := may_hold_words and layout.find_joiner(rows):
        rows = layout.split_cells(text, joiner)
    separator = joiner or delimiter
    cells = [cell for row in rows for cell in row]
    spaced_length = sum(len(" ".join(row)) for row in rows if row[1:])
    spaced = spaced_length > len(" ".join(cells)) / 4
    if split is None and spaced:
        split = "words" if layout.hold_words(text, rows, separator) else "lines"
    split = split or ("characters" if layout.are_sequences(cells) else "lines")
    kind = "character" if split == "characters" else token_kind(cells)
    if (is_list or kind == "number") and re.search(r"[\s\d]\.\.\.", text):
        raise InputError('its arrays were printed cut short, with "..." for most tokens; write them with numpy.save')

    unit = "list" if is_list else "line"
    vocabulary = Vocabulary(partial(word_name, marks=delimiter or ""))
    if split == "characters":
        how = f"a sequence a {unit}, of single characters" + ", spaces included" * spaced
        dropped = str.maketrans("\n", END_NAME, "\ufeff" if spaced else f'\ufeff \t\xa0"{delimiter or ""}')
        vocabulary = Vocabulary(chr)
    elif split == "lines":
        is_double_spaced = text.count("\n") > 1.9 * len(rows)
        how = f"one {kind} a {unit}" + ", and a blank line ends a sequence" * (not is_double_spaced)
    else:
        between = quoted(joiner) if joiner else layout.DELIMITERS.get(delimiter or "", "spaces")
        how = f"a sequence a {unit}, of {kind}s between {between}"

    def pieces() -> Iterator[Ids]:
        for piece in whole_pieces(chunks, [] if split != "words" else [separator] if separator else " \t"):
            for pattern in skipped:
                piece = pattern.sub("", piece)
            if split == "characters":
                yield vocabulary.of_characters(piece.translate(dropped))
            elif split == "lines":
                ids = vocabulary.of_fields(piece.split("\n")[piece[:1] in "\n" :])
                yield ids[ids != GAP] if is_double_spaced else np.where(ids == GAP, END, ids)
            else:
                mark = separator or " "
                words = piece.replace("\n", mark + END_NAME + mark).removeprefix(mark)
                yield vocabulary.of_fields(words.split(separator) if words else [])

    notes = [info("skipped", "Skipped {parts:list}.", parts=list(skipped.values()))] if skipped else []
    return Reading(f"text: {how}", vocabulary.names, pieces(), notes)


def word_name(spelling: str, marks: str = "") -> str:
    """Return the token that a cell spells, without what stands around it. 1, 1.0 and 1e+00 are one token."""
    word = layout.unquoted(spelling.strip(f"\ufeff {marks}"))
    if layout.NUMBER.fullmatch(word):
        number = Decimal(word)
        return str(int(number)) if number == int(number) else str(float(number))
    return unicodedata.normalize("NFC", word)


def token_kind(cells: list[str]) -> str:
    """Return what most cells are. Refuse numbers that are too often fractional to be the names of tokens."""
    numbers = Counter({cell: count for cell, count in Counter(cells).items() if layout.NUMBER.fullmatch(cell)})
    if numbers.total() <= len(cells) / 2:
        return "word"
    fractions = [number for number in numbers if not float(number).is_integer()]
    if len(fractions) > min(1000, len(cells) / 4):
        raise InputError(f"it holds measurements, such as {quoted(fractions[0])}. Sort them into bins, as tokens")
    return "number"
