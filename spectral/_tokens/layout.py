"""How a text holds its tokens. Each rule judges a sample of its opening lines, the last of which may be cut."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import median

from spectral._support.errors import InputError, quoted

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,30})(\.\d*)?([eE][+-]?\d{1,2})?", re.ASCII)
SAMPLED_LINES = 20_000

_COMMENT = re.compile(r"\n#(?!N/A|[A-Z/0]+[!?]).*")  # Spreadsheets' errors start with # too.
_BRACKETS = re.compile(r'(?m)^"?(tensor|array)?[(\[]+|[\])]+"?$')
_FIELD = re.compile(r"[^\s,;|\"']+")
_JOINERS = ("->", "\u2192", "-", ">", "/")
_MOST_HEADER_LINES = 10
_ENOUGH_TEXT = 100  # With fewer characters below it, a header cannot be told from data.


def find_header(sample: str) -> list[str]:
    """Return the lines down to the last title or row of column names."""
    lines = sample.split("\n", SAMPLED_LINES)[:SAMPLED_LINES]
    length = 0
    for number, line in enumerate(lines[:_MOST_HEADER_LINES], 1):
        if _FIELD.search(line):
            if not _is_heading(line, lines[number:]):
                break
            length = number
    return lines[:length]


def _is_heading(line: str, below: list[str]) -> bool:
    """Return whether a line is unlike the data below it: in its letters, in its words, or in how it counts."""
    fields, text = _FIELD.findall(line), "\n".join(below)
    later = text[len(text) // 2 :]
    if _COMMENT.match(f"\n{line}") and "#" not in later:
        return True
    if len(text) < _ENOUGH_TEXT or line in below:
        return False
    rows = list(filter(None, map(_FIELD.findall, below[:100])))
    if _counts_up(line) and not any(map(_counts_up, below[:100])):
        return True
    if _open_with_numbers(rows):
        return not _open_with_numbers([fields, *rows])
    letters, words = "".join(fields), Counter(_FIELD.findall(text))
    new = {field for field in fields if field not in words}
    has_new_letters = sum(map(letters.count, set(letters) - set(later))) >= len(letters) / 5
    has_new_words = len(new) == len(fields) > 1 and letters[0].isalpha() and len(words) < 0.8 * words.total()
    return len(new) > 0.7 * len(fields) and max(map(len, fields)) <= 40 and bool(has_new_letters or has_new_words)


def _counts_up(line: str) -> bool:
    """Return whether most numbers of a line follow on from the one before, as in "id, day 1, day 2, ..."."""
    numbers = list(map(int, re.findall(r"\d{1,9}", line[:1000])))
    steps = {first for first, second in itertools.pairwise(numbers) if second == first + 1}
    return len(steps) >= max(4, 0.7 * len(numbers))


def _open_with_numbers(rows: list[list[str]]) -> bool:
    """Return whether each row starts with its own number, or with its length."""
    firsts = [row[0] for row in rows[:-1]]
    lengths = [str(len(row) - 1) for row in rows[:-1]]
    numberings = (list(map(str, range(start, start + len(firsts)))) for start in (0, 1))
    return len(firsts) >= 4 and max(map(len, rows)) > 1 and firsts in (lengths, *numberings)


def find_comments(text: str) -> re.Pattern[str] | None:
    """Return the pattern of the lines that start with #, if that only opens remarks and so is no token."""
    has_remarks = any(line.strip("\n# ") for line in _COMMENT.findall(text))
    rest = _COMMENT.sub("", text)
    return _COMMENT if has_remarks and rest.strip() and "#" not in rest else None


def find_labels(text: str) -> re.Pattern[str] | None:
    """Return the pattern of each line's first cell, if that is its number, its length, or a name found nowhere else."""
    mark = find_delimiter(text)
    rows = split_cells(text, mark)
    firsts = [row[0] for row in rows]
    others = {cell for row in rows for cell in row[1:]}
    are_distinct = len(set(firsts)) == len(rows) >= 5 and all(row[1:] for row in rows[:-1])
    if not (_open_with_numbers(rows) or (are_distinct and len(others.intersection(firsts)) < len(rows) / 10)):
        return None
    length = median(map(len, firsts))
    rest = median(len("".join(row[1:])) for row in rows)
    if length > rest and (length > 40 or (length >= 12 and len(set("".join(firsts))) < 10)):
        raise InputError(
            f"its first column, with cells such as {quoted(firsts[0])}, looks like sequences, and others follow it. "
            "Save it alone, or name the columns and give --column"
        )
    return re.compile(rf"(?<=\n)[^\n{mark}]*[{mark}]?" if mark else r"(?<=\n)[ \t]*[^\s,;|]*[,;|\t ]?")


def find_brackets(text: str) -> re.Pattern[str] | None:
    """Return the pattern of the brackets around each line, if none occur within, as for a Python list or tuple."""
    lines = text.strip().split("\n")
    bare = [_BRACKETS.subn("", line) for line in lines[:-1] or lines]
    are_enclosed = all(found == 2 and re.fullmatch(r"([^\s()\[\]][^()\[\]]*)?", line) for line, found in bare)
    return _BRACKETS if are_enclosed else None


def find_delimiter(text: str) -> str | None:
    """Return the mark that separates cells, or None if only white space does."""
    mark = max(DELIMITERS, key=text.count)
    if text.count(mark) <= max(text.count("\n") / 4, min(4, len(text) / 1000)):
        return None
    spaces = len(re.findall(rf"[^\s{mark}] +(?=[^\s{mark}])", text))
    is_commoner = text.count(mark) > spaces / 2
    return mark if is_commoner or (f" {mark} " not in text and _are_phrases(re.split(f"[\n{mark}]", text))) else None


def find_joiner(rows: list[list[str]]) -> str | None:
    """Return a dash or an arrow that stands between all tokens, and so is none itself."""
    texts = [" ".join(row) for row in rows]
    for joiner in _JOINERS:
        if median(text.count(joiner) for text in texts) >= 4:
            parts = {part.strip() for part in joiner.join(texts).split(joiner)[:-1]}
            if all(re.fullmatch(r"\w+", part) for part in parts) and len(set("".join(parts))) > 1:
                return joiner
    return None


def hold_words(text: str, rows: list[list[str]], separator: str | None) -> bool:
    """Return whether rows of several cells are sequences, and not one phrase each. Refuse cells that are no tokens."""
    has_three_columns = len(rows) >= 20 and {len(row) for row in rows[:-1]} == {3}
    if has_three_columns and differ(zip(*rows[:-1], strict=True)):
        raise InputError(
            "its three columns hold different things. Name them in a first row, such as id, time and state. "
            "If each row is a sequence, give --split words"
        )
    quoted_by_line = (re.findall('"[^"]*"', line) for line in text.split("\n"))
    by_line = ([cell for cell in cells if cell.split(separator)[1:]] for cells in quoted_by_line)
    cut = Counter(cell for cells in by_line if cells[1:] for cell in cells)
    if cut.total() > 10 * len(cut):
        raise InputError(
            f"quoted tokens such as {quoted(next(iter(cut)))} hold the mark that separates tokens. "
            "Save them with tabs between, or one a line"
        )
    return bool(separator) or not _are_phrases(text.split("\n"))


def _are_phrases(cells: list[str]) -> bool:
    """Return whether short cells such as "add to cart" recur as wholes, with less variety than their words have."""
    phrases = Counter(tuple(unquoted(cell).split()) for cell in cells[:-1] if cell.strip())
    words = set(itertools.chain.from_iterable(phrases))
    return len(phrases) < min(len(words), phrases.total() / 10) and max(map(len, phrases)) <= 6


def are_sequences(cells: Sequence[str]) -> bool:
    """Return whether cells are strings of characters, and not one token each."""
    if all(NUMBER.fullmatch(cell) and not cell.isdigit() for cell in cells[:-1] or cells):
        return False
    length = median(map(len, cells))
    distinct = len(set(cells))
    alphabet = len(set("".join(cells)))
    seldom_repeated = length >= 7 and distinct > 0.8 * len(cells)
    spelt_freely = length >= 4 and alphabet < min(10, distinct)
    return length > 40 or seldom_repeated or spelt_freely


def differ(columns: Iterable[Sequence[str]]) -> bool:
    """Return whether some columns hold different things, such as a user and an action."""
    kinds = [values for column in columns if len(values := set(column) - {""}) > 1]
    return any(len(one & other) < len(one | other) / 5 for one, other in itertools.combinations(kinds, 2))


def split_cells(text: str, separator: str | None) -> list[list[str]]:
    """Return the filled cells of each line that has any."""
    bare = cache(unquoted)
    rows = (list(filter(None, map(bare, line.split(separator)))) for line in text.split("\n"))
    return list(filter(None, rows))


def unquoted(cell: str) -> str:
    """Return a cell without the spaces and quotation marks around it. A lone mark is a token of its own."""
    cell = cell.strip()
    return "" if cell in ('""', "''") else cell.strip("\"'").strip() or cell
