"""Tokens under a name: the columns of a table, or a key of JSON lines."""

import csv
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from spectral._support import info, listing
from spectral._support.errors import InputError, quoted
from spectral._tokens.arrays import read_sequences
from spectral._tokens.layout import are_sequences, find_header
from spectral._tokens.options import Tokens
from spectral._tokens.text import read_text, word_name
from spectral._tokens.vocabulary import END, END_NAME, GAP, PIECE, Reading, Vocabulary, batches

JSON_RECORD = re.compile(r'[\s\[]*\{\s*"')

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_TIME = re.compile(
    r"(?i)(.*[\W_])?(t|ts|(date)?time(stamp|step|point)?|date|step|frame|pos(ition)?|order|period|wave|trial|visit|"
    r"year|month|week|day|age)([\W_].*)?"
)
_ID = re.compile(
    r"(.*[\W_])?(?i:[pu]?id|user|subject|person|patient|session|seq(uence)?|traj(ectory)?|run)|.*[a-z]I[dD]"
)
_NOT_TOKENS = ("attention_mask", "token_type_ids", "position_ids", "special_tokens_mask")
_SAMPLED_ROWS = 2000
_LONGEST_CELL = 2**31 - 1


def choose(kind: str, names: list[str], tokens: Tokens) -> str:
    """Return the one of these arrays or lists that holds the tokens."""
    chosen = tokens._named("column") or [name for name in names if name not in _NOT_TOKENS]
    if "input_ids" in chosen:
        return "input_ids"
    if len(chosen) != 1 or chosen[0] not in names:
        listed = listing(list(map(quoted, names)), 8) or "none"
        raise InputError(
            f"its {kind} are {listed}; name the one of tokens with --column. A process goes with --process"
        )
    return chosen[0]


def read_json_lines(lines: Iterable[str], tokens: Tokens) -> Reading:
    """Read one list from each record. Where the record has an attention mask, what that hides is a gap."""
    records = (_record(line, number) for number, line in enumerate(lines, 1) if line.strip())
    first = next(records)
    key = choose("lists", [name for name, value in first.items() if isinstance(value, list)], tokens)

    def sequence(record: dict[str, Any]) -> list[Any]:
        values, mask = record.get(key), record.get("attention_mask")
        if not isinstance(values, list):
            raise InputError(f"the record {quoted(record)} has no list {quoted(key)}")
        if isinstance(mask, list) and len(mask) == len(values) and 0 in mask:
            return [value if shown else None for value, shown in zip(values, mask, strict=True)]
        return values

    sequences = map(sequence, itertools.chain([first], records))
    return read_sequences(sequences, f"JSON lines: a sequence a record, under {quoted(key)}")


def _record(line: str, number: int) -> dict[str, Any]:
    try:
        return {**json.loads(line)}
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"line {number} is not one whole JSON object. A process goes with --process") from None


def read_table(sample: str, lines: Iterator[str], tokens: Tokens) -> Reading | None:
    """Read the columns that hold tokens. Return None for a text with no named columns, or with all of them alike."""
    chosen = tokens._named("column")
    above, delimiter = find_header(sample, chosen)
    if not above or (tokens.split and not chosen):
        tokens._allow("text with no row of names", "split")
        return None
    csv.field_size_limit(_LONGEST_CELL)
    names, *opening = _rows(sample.split("\n")[len(above) - 1 :][:_SAMPLED_ROWS], delimiter)
    opening = opening[:-1] or opening  # The sample may end halfway.
    names = [""] * all(len(row) == len(names) + 1 for row in opening) + [name.strip() for name in names]
    if not chosen and (len(names) < 2 or any(any(row[len(names) :]) for row in opening)):
        return None
    cells = list(zip(*(row + [""] * len(names) for row in opening), strict=False))[: len(names)]
    if not cells or not (roles := _roles(names, cells, chosen)):
        return None

    keys, columns = roles
    rows = (row + [""] * (len(names) - len(row)) for row in _rows(itertools.islice(lines, len(above), None), delimiter))
    used = [names[column] for column in columns]
    skipped = [quoted(name) for column, name in enumerate(names) if name and column not in (*keys.values(), *columns)]
    notes = [info("columns", "Skipped the columns {columns:list}.", columns=skipped)] if skipped else []
    if len(columns) == 1 and not keys:
        chunks = ("".join(batch) for batch in batches(" ".join(row[columns[0]].split()) + "\n" for row in rows))
        first = next(chunks)
        reading = read_text(first, itertools.chain([first], chunks), tokens.split)
        return reading._replace(description=f"the column {quoted(used[0])} of {reading.description}", notes=notes)
    tokens._allow("a table", "column")
    vocabulary = Vocabulary(word_name)
    if keys:
        by = " and ".join(f"{role} {quoted(names[column])}" for role, column in keys.items())
        description = f"a long table: the tokens of {quoted(used[0])}, by {by}"
        return Reading(description, vocabulary.names, _sorted(rows, keys, columns[0], vocabulary), notes)
    sequences = batches([*(row[column] for column in columns), END_NAME] for row in rows)
    pieces = (vocabulary.of_fields(list(itertools.chain.from_iterable(batch))) for batch in sequences)
    description = f"a table: a sequence a row, from {quoted(used[0])} to {quoted(used[-1])}"
    return Reading(description, vocabulary.names, pieces, notes)


def _rows(lines: Iterable[str], delimiter: str | None) -> Iterator[list[str]]:
    spaced = lines if delimiter else (line.replace("\t", " ").strip() for line in lines)
    rows = csv.reader(spaced, delimiter=delimiter or " ", skipinitialspace=True)
    return (row for row in rows if any(row) and not row[0].startswith("# "))


def _roles(names: list[str], cells: list[Any], chosen: list[str]) -> tuple[dict[str, int], list[int]] | None:
    """Return the columns of a long table's id and time, and the columns of tokens."""
    stems = defaultdict(list)
    for column, name in enumerate(names):
        if match := _NUMBERED.fullmatch(name):
            stems[(match[1] + match[3]).strip(" ._-")].append((int(match[2]), column))
    runs = {stem: [column for _, column in sorted(run)] for stem, run in stems.items() if len(run) > 2}
    listed = f"its columns are {listing(list(map(quoted, names)), 8)}"
    if missing := [name for name in chosen if name not in names and name not in runs]:
        raise InputError(f"--column {quoted(missing[0])} is not there: {listed}")
    columns = [column for name in chosen for column in ([names.index(name)] if name in names else runs[name])]
    if runs and not chosen:
        *others, longest = sorted(runs.values(), key=len)
        if others and len(others[-1]) > len(longest) / 2:
            raise InputError(f"it has the numbered columns {listing(list(map(quoted, runs)))}; name one with --column")
        return {}, longest
    if len(columns) == 3 and _differ([cells[column] for column in columns]):
        return {"id": columns[0], "time": columns[1]}, columns[2:]
    if len(columns) > 1 or (columns and _hold_sequences(cells[columns[0]])):
        return {}, columns

    rest = [column for column, name in enumerate(names) if name and column not in columns]
    ids = [column for column in rest if _ID.fullmatch(names[column]) and len(set(cells[column])) < len(cells[column])]
    times = [column for column in rest if _TIME.fullmatch(names[column]) and column not in ids]
    keys = {role: found[0] for role, found in (("id", ids), ("time", times)) if found}
    rest = [column for column in rest if column not in keys.values()]
    if not ids and times and len(set(cells[times[0]])) < len(cells[times[0]]) and len(rest) > (not columns):
        keys = {"id": rest.pop(0), **keys}  # Times recur, so the first other column must tell sequences apart.
    if len(ids) < 2 and len(times) < 2 and (columns or (keys and len(rest) == 1)):
        return ({} if _hold_sequences(cells[(columns or rest)[0]]) else keys), columns or rest
    unlabelled = cells[len(set(cells[0])) == len(cells[0]) :]
    are_alike = len(unlabelled) == 1 or not (_differ(unlabelled) or any(map(_hold_sequences, unlabelled)))
    if are_alike and not chosen and not times:
        return None
    raise InputError(
        f"{listed}, which hold different things. Name the tokens with --column, as in --column STATE or, for a row "
        "at each time, --column ID TIME STATE"
    )


def _differ(columns: list[Any]) -> bool:
    """Return whether some columns hold different things, such as a user and an action."""
    kinds = [values for column in columns if len(values := set(column) - {""}) > 1]
    return any(len(one & other) < len(one | other) / 5 for one, other in itertools.combinations(kinds, 2))


def _hold_sequences(cells: Iterable[str]) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    return bool(filled) and are_sequences(filled)


def _sorted(rows: Iterable[list[str]], keys: dict[str, int], state: int, vocabulary: Vocabulary) -> Iterator[Any]:
    """Yield each id's tokens in order of time. Where most steps are from one time to the next, others are gaps."""
    owners: dict[Any, int] = defaultdict(itertools.count().__next__)
    moments: dict[Any, int] = defaultdict(itertools.count().__next__)
    triples = (
        (
            owners[row[keys["id"]].strip()] if "id" in keys else 0,
            moments[row[keys["time"]]] if "time" in keys else number,
            vocabulary[row[state]],
        )
        for number, row in enumerate(rows)
    )
    owner, time, ids = np.fromiter(triples, np.dtype((np.int32, 3))).T
    owner = np.argsort(np.argsort([name.zfill(20) for name in owners or [""]]))[owner]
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
    for read in (float, lambda text: datetime.fromisoformat(text + "-01" * (len(text) == 7)).timestamp()):
        with suppress(ValueError, OverflowError):
            return read(cell.strip())
    raise InputError(f"the time {quoted(cell)} is neither a number nor a date such as 2024-01-31")
