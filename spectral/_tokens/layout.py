"""How a text file holds its tokens, judged from its opening lines. docs/data.md lists the rules."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass
from statistics import median

from spectral._support.errors import InputError, quoted
from spectral._tokens.options import Split

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,30})(\.\d*)?([eE][+-]?\d{1,2})?", re.ASCII)

_JOINERS = ("->", "\u2192", "-", ">", "/")
_SAMPLED_LINES = 20_000
_MOST_HEADER_LINES = 10
_ENOUGH_TEXT = 100  # With fewer characters below it, a header cannot be told from data.
_FIELD = re.compile(r"[^\s,;|\"']+")


@dataclass(frozen=True)
class Layout:
    """What to skip in a text file, and how to split the rest.

    Attributes:
        split: What one token is.
        delimiter: What stands between cells, or None for any white space.
        joiner: What stands between tokens within a cell, as in "A-B-A", or else "".
        brackets: The pair around each line's tokens, or else "".
        header: The lines above the data.
        comments: Whether lines that start with # are skipped.
        labels: Whether each line starts with its name, its number or its length.
        numbers: Whether the tokens are numbers.
        spaced: Whether lines hold several cells. Characters then include the spaces between them.
        double_spaced: Whether a blank line follows every line, and so means nothing.
    """

    split: Split
    delimiter: str | None
    joiner: str
    brackets: str
    header: list[str]
    comments: bool
    labels: bool
    numbers: bool
    spaced: bool
    double_spaced: bool


def find_layout(sample: str, split: Split | None) -> Layout:
    """Return the layout of a text that starts with `sample`. `split` overrules what a token seems to be."""
    lines = sample.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES]
    header = lines[: _header_length(lines)]
    lines = lines[len(header) :]
    if comments := _has_comments(lines):
        lines = [line for line in lines if not COMMENT.match(line)]

    delimiter = _delimiter("\n".join(lines))
    rows = [row for line in lines if (row := _cells(line, delimiter))]
    if not rows:
        raise InputError("it holds no tokens")
    if labels := _has_labels(rows):
        _refuse_sequences_as_labels(rows)
        rows = [row[1:] for row in rows if row[1:]]
        delimiter = _delimiter("\n".join((delimiter or " ").join(row) for row in rows), default=delimiter)
    if brackets := "" if split in ("characters", "lines") else _brackets(rows):
        rows = [[unquoted(cell.strip(brackets)) for cell in row] for row in rows]
    if joiner := "" if split in ("characters", "lines") else _joiner(rows):
        rows = [_cells(" ".join(row), joiner) for row in rows]

    cells = list(itertools.chain.from_iterable(rows))
    spaced = sum(len(" ".join(row)) for row in rows if len(row) > 1) > len(" ".join(cells)) / 4
    if split is None:
        if spaced:
            _refuse_cut_cells(lines, delimiter)
            split = "lines" if delimiter is None and _are_phrases(rows) else "words"
        else:
            split = "characters" if are_sequences(cells) else "lines"
    spellings = Counter(cells)
    numbers = list(filter(NUMBER.fullmatch, spellings)) if split != "characters" else []
    is_numeric = sum(map(spellings.__getitem__, numbers)) > len(cells) / 2
    fractions = [number for number in numbers if not float(number).is_integer()]
    if is_numeric and len(fractions) > min(1000, len(cells) / 4):
        raise InputError(f"it holds measurements, such as {quoted(fractions[0])}. Sort them into bins, as tokens")
    double_spaced = len(lines) > 1.9 * len(rows)
    return Layout(split, delimiter, joiner, brackets, header, comments, labels, is_numeric, spaced, double_spaced)


def find_header(sample: str, names: list[str]) -> tuple[list[str], str | None]:
    """Return the lines down to the row of column names, and its delimiter. That row holds `names`, if any is given."""
    lines = sample.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES]
    naming = (number for number, line in enumerate(lines[:_MOST_HEADER_LINES], 1) if names and names[0] in line)
    header = lines[: _header_length(lines) or next(naming, 0)]
    mark = max(DELIMITERS, key="".join(header[-1:]).count)
    return header, mark if header and (mark in header[-1] or len(header[-1].split()) == 1) else None


def unquoted(cell: str) -> str:
    """Return a cell without the spaces and quotation marks around it. A lone mark is a token of its own."""
    cell = cell.strip()
    return "" if cell in ('""', "''") else cell.strip("\"'").strip() or cell


def _cells(line: str, delimiter: str | None) -> list[str]:
    return [cell for cell in map(unquoted, line.split(delimiter)) if cell]


def _header_length(lines: list[str]) -> int:
    """Count the lines down to the last title or row of column names: distinct words, spelt unlike the data."""
    text = "\n".join(lines)
    later = text[len(text) // 2 :]
    alphabet, length, used = set(later), 0, 0
    for number, line in enumerate(lines[:_MOST_HEADER_LINES], 1):
        fields = _FIELD.findall(line)
        used += len(line) + 1
        if not fields or (COMMENT.match(line) and "#" not in alphabet):
            length = number if fields or length else 0
            continue
        if len(text) - used < _ENOUGH_TEXT or lines.count(line) > 1:
            break
        letters = "".join(fields)
        unlike = sum(letter not in alphabet for letter in letters) >= len(letters) / 5
        unlike |= len(fields) > 1 and _names_columns(fields, lines[number:])
        names = unlike and len(set(fields)) > len(fields) * 0.7 and max(map(len, fields)) <= 40
        if not (names or _numbers_columns(fields, lines[number:]) or _gives_sizes(fields, lines[number:])):
            break
        length = number
    return length


def _names_columns(fields: list[str], below: list[str]) -> bool:
    """Return whether a line has a new word for each cell of the rows below, whose own words do recur."""
    rows = [_FIELD.findall(line) for line in below[:100]]
    words = Counter(itertools.chain.from_iterable(rows))
    widths = {*map(len, rows), *(len(re.split("[,;\t|]", line)) for line in below[:100])}
    is_new = all(not field[0].isdigit() and field not in words for field in fields)
    return is_new and bool(widths & {len(fields), len(fields) + 1}) and len(words) < 0.8 * words.total()


def _gives_sizes(fields: list[str], below: list[str]) -> bool:
    """Return whether a line such as "600 5" stands above lines that open with their length."""
    return len(fields) == 2 and fields[0] != "1" and _open_with_lengths([_FIELD.findall(line) for line in below[:100]])


def _open_with_lengths(rows: list[list[str]]) -> bool:
    whole = list(filter(None, rows))[:-1]  # The sample may end halfway.
    return len(whole) >= 5 and all(row[0] == str(len(row) - 1) for row in whole)


def _numbers_columns(fields: list[str], below: list[str]) -> bool:
    """Return whether a line is 0, 1, 2, ..., as pandas names the columns, and not a sequence of the data."""
    if not _counts_up(fields):
        return False
    rows = [row for line in below[:100] if (row := _FIELD.findall(line))]
    indexed = len(rows) >= 5 and len(rows[0]) > len(fields) and _counts_up([row[0] for row in rows])
    return indexed or (len(fields) >= 5 and not any(map(_counts_up, rows)))


def _counts_up(fields: list[str]) -> bool:
    return fields[0] in ("0", "1") and all(field == str(n) for n, field in enumerate(fields, int(fields[0])))


def _has_comments(lines: list[str]) -> bool:
    """Return whether # only opens remarks, and so is no token."""
    remarks = [line for line in lines if COMMENT.match(line)]
    others = "".join(line for line in lines if not COMMENT.match(line))
    return any(line.strip("# ") for line in remarks) and bool(others.strip()) and "#" not in others


def _delimiter(text: str, default: str | None = None) -> str | None:
    """Return the mark that separates cells, or None if spaces do."""
    mark = max(DELIMITERS, key=text.count)
    spaces = len(re.findall(rf"[^\s{mark}] +(?=[^\s{mark}])", text))
    is_stray = text.count(mark) <= max(text.count("\n") / 4, min(4, len(text) / 1000))
    if not is_stray and (text.count(mark) > spaces / 2 or _separates_phrases(text, mark)):
        return mark
    return None if spaces else default


def _separates_phrases(text: str, mark: str) -> bool:
    """Return whether cells such as "add to cart" recur as wholes, with no more variety than their words have."""
    cells = [tuple(cell.split()) for cell in re.split(f"[\n{mark}]", text)[:-1] if cell.strip()]
    phrases = set(cells)
    words = set(itertools.chain.from_iterable(phrases))
    return f" {mark} " not in text and len(phrases) <= min(len(words), len(cells) / 10)


def _brackets(rows: list[list[str]]) -> str:
    """Return the pair that encloses each row and occurs nowhere else, as around a Python list or tuple."""
    for opening, closing in ("[]", "()"):
        texts = (" ".join(row) for row in rows[:-1] or rows)
        enclosed = re.compile(rf"\{opening}[^\{opening}\{closing}]*\{closing}")
        if all(map(enclosed.fullmatch, texts)) and any(row[1:] and row[0] != opening for row in rows):
            return opening + closing
    return ""


def _joiner(rows: list[list[str]]) -> str:
    """Return a dash or an arrow that stands between all tokens, and so is none itself."""
    texts = [" ".join(row) for row in rows]
    for joiner in _JOINERS:
        if median(text.count(joiner) for text in texts) < 4:
            continue
        parts = {part.strip() for part in joiner.join(texts).split(joiner)[:-1]}  # The sample may end halfway.
        if all(re.fullmatch(r"\w+", part) for part in parts) and len(set("".join(parts))) > 1:
            return joiner
    return ""


def _has_labels(rows: list[list[str]]) -> bool:
    """Return whether the first cells number the lines, give their lengths, or are names that occur nowhere else."""
    if _open_with_lengths(rows):
        return True
    firsts = [row[0] for row in rows]
    if len(rows) < 5 or any(len(row) < 2 for row in rows[:-1]) or len(set(firsts)) < len(rows):
        return False
    others = {cell for row in rows for cell in row[1:]}
    return _counts_up(firsts) or len(others.intersection(firsts)) < len(rows) / 10


def _are_phrases(rows: list[list[str]]) -> bool:
    """Return whether short lines such as "New York" recur as wholes, with no more variety than their words have."""
    phrases = set(map(tuple, rows))
    words = set(itertools.chain.from_iterable(phrases))
    return max(map(len, phrases)) <= 4 and len(phrases) < min(len(words), len(rows) / 10)


def are_sequences(lines: list[str]) -> bool:
    """Return whether lines without separators are strings of characters, and not one token each."""
    if all(NUMBER.fullmatch(line) and not line.isdigit() for line in lines[:-1] or lines):
        return False
    length, distinct, alphabet = median(map(len, lines)), len(set(lines)), len(set("".join(lines)))
    seldom_repeated = length >= 7 and distinct > 0.8 * len(lines)
    spelt_freely = length >= 4 and alphabet < min(10, distinct)
    return length > 40 or seldom_repeated or spelt_freely


def _refuse_sequences_as_labels(rows: list[list[str]]) -> None:
    """Refuse lines such as "ACGTTGCAACGT,1", whose first cell is the sequence and not its name."""
    firsts = [row[0] for row in rows]
    length, rest = median(map(len, firsts)), median(len("".join(row[1:])) for row in rows)
    if length > rest and (length > 40 or (length >= 12 and len(set("".join(firsts))) < 10)):
        raise InputError(
            f"its first column, with cells such as {quoted(firsts[0])}, looks like sequences, and others follow it. "
            "Name it with --column, or save it alone"
        )


def _refuse_cut_cells(lines: list[str], delimiter: str | None) -> None:
    """Refuse quoted tokens such as "Paris, Texas", which the delimiter would cut in two."""
    by_line = [[cell for cell in re.findall(r'"[^"]*"', line) if cell.split(delimiter)[1:]] for line in lines]
    cut = Counter(itertools.chain.from_iterable(cells for cells in by_line if cells[1:]))
    if cut.total() > 10 * len(cut):
        raise InputError(
            f"quoted tokens such as {quoted(next(iter(cut)))} hold the mark that separates tokens. "
            "Save them with tabs between, or one a line"
        )
