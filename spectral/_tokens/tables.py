"""Tokens in the named columns of a table: a sequence a row, a sequence a cell, or a row for each id and time."""

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from spectral._support import info, listing
from spectral._support.errors import InputError, quoted
from spectral._tokens.layout import DELIMITERS, SAMPLED_LINES, are_sequences, differ
from spectral._tokens.options import Tokens
from spectral._tokens.store import END, END_NAME, GAP, PIECE, Ids, Reading, Vocabulary, batches
from spectral._tokens.text import read_text, token_kind, word_name

_NUMBERED = re.compile(r"(.*?)(\d{4}(?:\D\d\d?){1,2}|\d+)(\D*)")  # A date counts as one number.
_EMPTY_CELLS = (".", "?", "*", "%", "null", "nan")  # As SAS, Weka, TraMineR, databases and numpy write them.
_TIME = re.compile(
    r"(?i)(.*[\W_])?(t|ts|(date)?time(stamp|step|point)?|date|step|frame|pos(ition)?|order|period|wave|trial|visit|"
    r"round|iter(ation)?|year|quarter|month|week|day|hour|age)([\W_].*)?"
)
_ID = re.compile(r"(.*[\W_])?(?i:[pu]?id|user|subject|person|patient|session|traj(ectory)?|run)|.*[a-z]I[dD]")


def read_table(heading: str, sample: str, lines: Iterator[str], tokens: Tokens) -> Reading | None:
    """Read the columns that hold tokens. Return None if the heading is a title, and so does not name columns."""
    mark = max(DELIMITERS, key=heading.count)
    delimiter = mark if mark in heading or len(heading.split()) == 1 else " "
    csv.field_size_limit(2**31 - 1)
    names = [name.strip() for name in next(_rows([heading], delimiter))]
    opening = list(filter(any, itertools.islice(_rows(sample.splitlines(True), delimiter), SAMPLED_LINES)))
    columns = list(itertools.zip_longest(*opening[:-1] or opening, fillvalue=""))  # The sample may end halfway.
    width = max((number for number, column in enumerate(columns, 1) if any(column)), default=0)
    if width == len(names) + 1 and not _recur(columns[0]):  # R writes no name above the rows' names.
        names.insert(0, "")
    fits = width <= len(names) and width - 1 <= sum(map(bool, names)) < 2 * width
    if not (tokens._named("column") or (fits and (width > 1 or sample.startswith('"')))) or not width:
        return None

    columns += [("",) * len(columns[0])] * len(names)
    keys, used = _roles(names, columns, tokens._named("column"))
    rows = (row + [""] * (len(names) - len(row)) for row in _rows(lines, delimiter))
    skipped = [quoted(name) for column, name in enumerate(names) if name and column not in (*keys.values(), *used)]
    notes = [info("columns", "Skipped the columns {columns:list}.", columns=skipped)] if skipped else []
    first, last = quoted(names[used[0]]), quoted(names[used[-1]])
    if len(used) == 1 and not keys:
        chunks = map("".join, batches(" ".join(row[used[0]].split()) + "\n" for row in rows))
        sample = next(chunks)
        text = read_text(sample, itertools.chain([sample], chunks), tokens.split)
        return text._replace(description=f"{text.description} (the column {first})", notes=[*notes, *text.notes])
    tokens._allow("a table", "column")
    token_kind([cell for column in used for cell in columns[column] if cell])
    vocabulary = Vocabulary(word_name)
    if keys:
        by = " and ".join(f"{role} {quoted(names[column])}" for role, column in keys.items())
        pieces = _sorted(filter(any, rows), keys, used[0], vocabulary)
        return Reading(f"a long table: the tokens of {first}, by {by}", vocabulary.names, pieces, notes)
    sequences = batches([*(row[column] for column in used), END_NAME] for row in filter(any, rows))
    pieces = (vocabulary.of_fields(list(itertools.chain.from_iterable(batch))) for batch in sequences)
    description = f"a table: a sequence a row, from {first} to {last}"
    return Reading(description, vocabulary.names, pieces, notes, _EMPTY_CELLS)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    lines = (line.replace("\t", " ").strip() if delimiter == " " else line for line in lines)
    return csv.reader((line for line in lines if not line.startswith("# ")), delimiter=delimiter, skipinitialspace=True)


def _roles(names: list[str], cells: Sequence[Sequence[str]], chosen: list[str]) -> tuple[dict[str, int], list[int]]:
    """Return the columns of a long table's id and time, and the columns of tokens."""
    listed, runs = f"its columns are {listing(list(map(quoted, names)), 8)}", _numbered(names)
    known = runs | {name: [column] for column, name in enumerate(names)}
    chosen = chosen or ["input_ids"] * ("input_ids" in names)
    if missing := [name for name in chosen if name not in known]:
        raise InputError(f"--column {quoted(missing[0])} is not there: {listed}")
    if runs and not chosen:
        longest = max(map(len, runs.values()))
        if len(chosen := [stem for stem, run in runs.items() if len(run) > longest / 2]) > 1:
            raise InputError(f"it has the numbered columns {listing(list(map(quoted, runs)))}; name one with --column")
        return {}, runs[chosen[0]]
    used = [column for name in chosen for column in known[name]]
    if len(used) == 3 and differ(cells[column] for column in used):
        return {"id": used[0], "time": used[1]}, used[2:]

    rest = [column for column, name in enumerate(names) if name and column not in used]
    ids = [column for column in rest if _ID.fullmatch(names[column]) and _recur(cells[column])]
    times = [column for column in rest if _TIME.fullmatch(names[column]) and column not in ids]
    if len(named := ids + times) == 1 and len(rest + used) > 2 and _recur(key := cells[named[0]]):
        # The other key is the column that tells the rows of this one apart, with few values.
        others = [column for column in rest if _recur(cells[column], share=0.5) and not _recur(cells[column], key)]
        ids, times = ids or others, times or others
    keys = {role: found[0] for role, found in (("id", ids), ("time", times)) if found}
    labels = [column for column in rest if _ID.fullmatch(names[column]) and column not in ids]
    if not _recur(cells[0]) and (not are_sequences(cells[0]) or are_sequences(cells[1])):
        labels.append(0)
    used = used or [column for column in rest if column not in (*keys.values(), *labels)] or rest
    are_whole = any(are_sequences(list(filter(None, cells[column]))) for column in used)
    if len(used) == 1 and (are_whole or (len(ids) < 2 and len(times) < 2)):
        return {} if are_whole else keys, used
    if len(used) > 1 and (chosen or not (times or are_whole or differ(cells[column] for column in used))):
        return {}, used
    raise InputError(
        f"{listed}, which hold different things. Name the tokens with --column, as in --column STATE or, for a row "
        "at each time, --column ID TIME STATE"
    )


def _numbered(names: list[str]) -> dict[str, list[int]]:
    """Return, under their stem and in order, the columns that are named by a stem and a running number."""
    stems = defaultdict(list)
    for column, name in enumerate(names):
        if match := _NUMBERED.fullmatch(name):
            stem = (match[1] + match[3]).strip(" ._-")
            numbers = list(map(int, re.findall(r"\d+", match[2])))
            stems[stem].append((numbers, column))
    return {stem: [column for _, column in sorted(run)] for stem, run in stems.items() if len(run) > 2}


def _recur(*columns: Sequence[str], share: float = 1) -> bool:
    """Return whether under this share of the rows are distinct in these columns."""
    return len(set(zip(*columns, strict=True))) < share * len(columns[0])


def _sorted(rows: Iterable[list[str]], keys: dict[str, int], state: int, vocabulary: Vocabulary) -> Iterator[Ids]:
    """Yield each id's tokens in order of time. Where most steps are from one time to the next, others are gaps."""
    owners, moments = (defaultdict[str, int](itertools.count().__next__) for _ in range(2))
    triples = (
        (
            owners[row[keys["id"]].strip() if "id" in keys else ""],
            moments[row[keys["time"]]] if "time" in keys else number,
            vocabulary[row[state]],
        )
        for number, row in enumerate(rows)
    )
    owner, time, ids = np.fromiter(triples, np.dtype((np.int32, 3))).T
    owner = np.argsort(np.argsort([name.zfill(20) for name in owners]))[owner]  # The rows' order must not matter.
    if moments:
        time = np.unique(list(map(_time, moments)), return_inverse=True)[1][time]
    order = np.lexsort((time, owner))
    same, step = np.diff(owner[order]) == 0, np.diff(time[order])
    if tied := np.count_nonzero(same & (step == 0)):
        raise InputError(f"{tied:,} rows repeat an id and a time; name others with --column ID TIME STATE")
    is_regular = bool(moments) and np.count_nonzero(same & (step == 1)) > same.sum() / 2
    cuts = np.flatnonzero(~same | (is_regular & (step > 1)))
    ids = np.insert(ids[order], cuts + 1, np.where(same[cuts], GAP, END))
    yield from np.split(ids, range(PIECE, len(ids), PIECE))


def _time(cell: str) -> float:
    """Return the number of a time such as 3, "wave3", 2024-01 or 2024-01-31 12:00."""
    text = cell.strip().replace("/", "-")
    try:
        if not re.match(r"\d{4}-\d", text):
            return float(re.sub(r"^[A-Za-z]+[._]?", "", text))
        moment = datetime.fromisoformat(text + "-01" * (len(text) == 7))
    except ValueError:
        raise InputError(f"the time {quoted(cell)} is neither a number nor a date such as 2024-01-31") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
