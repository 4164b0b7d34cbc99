"""Files whose cells are not tokens, and would give a count of something else."""

import itertools
import re
from collections import Counter
from statistics import median

from spectral._support.errors import InputError, quoted

_QUOTED = re.compile(r'"[^"]*"')


def refuse_table(rows: list[list[str]], titles: str) -> None:
    """Refuse a table of events, whose columns hold different things, such as a user, a time and an action."""
    if len(rows) < 20 or len(rows[0]) > 10 or any(len(row) != len(rows[0]) for row in rows[:-1]):
        return
    columns = [values for column in zip(*rows[:-1], strict=True) if len(values := set(column)) > 1]
    if any(len(one & other) < len(one | other) / 10 for one, other in itertools.combinations(columns, 2)):
        raise InputError(
            f"its columns, {quoted(titles)}, hold different things. Save the column of tokens alone, with a blank line "
            "between sequences. If each row is a sequence, give --split words"
        )


def refuse_sequences_as_labels(rows: list[list[str]]) -> None:
    """Refuse lines such as "ACGTTGCAACGT,1", whose first cell is the sequence and not its name."""
    firsts = [row[0] for row in rows]
    length, rest = median(map(len, firsts)), median(len("".join(row[1:])) for row in rows)
    if length > rest and (length > 40 or (length >= 12 and len(set("".join(firsts))) < 10)):
        raise InputError(
            f"its first column, with cells such as {quoted(firsts[0])}, looks like sequences, and others follow it. "
            "Save the column of tokens alone"
        )


def refuse_cut_cells(lines: list[str], delimiter: str | None) -> None:
    """Refuse quoted tokens such as "Paris, Texas", which the delimiter would cut in two."""
    by_line = [[cell for cell in _QUOTED.findall(line) if cell.split(delimiter)[1:]] for line in lines]
    cut = Counter(itertools.chain.from_iterable(cells for cells in by_line if cells[1:]))
    if cut.total() > 10 * len(cut):
        raise InputError(
            f"quoted tokens such as {quoted(next(iter(cut)))} hold the mark that separates tokens. "
            "Save them with tabs between, or one a line"
        )


def refuse_measurements(numbers: list[str], cells: int) -> None:
    """Refuse a file whose distinct `numbers` are too often fractional to be the names of tokens."""
    fractions = [number for number in numbers if not float(number).is_integer()]
    if len(fractions) > min(1000, cells / 4):
        raise InputError(
            f"it holds measurements, such as {quoted(fractions[0])}. Tokens are discrete: sort them into bins first"
        )


def refuse_sequences_as_tokens(names: list[str], tokens: int) -> None:
    """Refuse long strings that seldom recur, as in a list with a string for each sequence."""
    if len(names) > tokens / 2 > 1 and median(map(len, names)) >= 20:
        raise InputError(
            f"most tokens are long strings that occur once, such as {quoted(names[-1])}. If each is a sequence, "
            "save them as lines of text, or in Python give list(string) or string.split() for each"
        )
