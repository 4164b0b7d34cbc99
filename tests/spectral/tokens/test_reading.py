"""Token files as people save them, against the sequences that were written."""

import gzip
import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest

from spectral import InputError, Tokens, mess3
from spectral._shared import END, GAP, distinct_and_pooled, is_plain_text, is_token_data, read_ids, read_tokens

RANDOM = np.random.default_rng(0)
GRID = RANDOM.integers(3, size=(40, 30))
ROWS = [list(map(str, row)) for row in GRID]
RAGGED = [row[: 10 + n % 21] for n, row in enumerate(ROWS)]
FLAT = [token for row in ROWS for token in row]
PAIRS = [FLAT[start : start + 60] for start in range(0, 1200, 60)]
WEATHER = [[["sunny", "rainy", "fog"][token] for token in row] for row in GRID]
PLACES = [[["New York", "Rome", "Lima"][token] for token in row] for row in GRID]
ACTIONS = [[["add to cart", "view an item", "go back home"][token] for token in row] for row in GRID]
IDS = [list(map(str, row)) for row in RANDOM.choice(RANDOM.integers(50_000, size=300), size=(40, 30))]
MONTHS = [f"{2020 + n // 12}-{1 + n % 12:02}" for n in range(30)]
DNA = ["".join(RANDOM.choice(list("ACGT"), size)) for size in (500, 130, 61)]


def lines(rows, between=" ", end="\n"):
    return "".join(between.join(row) + end for row in rows)


def numbered(rows, first=0):
    return [[str(number), *row] for number, row in enumerate(rows, first)]


def covariates(rows):
    return numbered([str(n % 2), *row] for n, row in enumerate(rows))


def quoted(rows):
    return [[f'"{token}"' for token in row] for row in rows]


def saved(array, **options):
    file = io.BytesIO()
    np.savetxt(file, array, **options)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def fasta(records, width=60):
    wrapped = ["".join(f"{record[i : i + width]}\n" for i in range(0, len(record), width)) for record in records]
    return "".join(f">record {number} of a CAT\n{text}" for number, text in enumerate(wrapped))


def zipped(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("tokens.txt", text)
    return file.getvalue()


def npz(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def fastq(reads):
    return "".join(f"@read {n}\n{read}\n+\n{('@+I' * len(read))[: len(read)]}\n" for n, read in enumerate(reads))


def records(**lists):
    return lines([[json.dumps(dict(zip(lists, row, strict=True)))] for row in zip(*lists.values(), strict=True)])


def long(header, row, between=","):
    """A table with a row for each id and time of WEATHER, shuffled."""
    rows = [row(n, t, state) for n, states in enumerate(WEATHER) for t, state in enumerate(states)]
    return lines([header.split(), *np.random.default_rng(0).permutation(np.array(rows, str))], between)


def kinds(data):
    return [note.kind for note in data.notes]


def read(source, **options):
    """The unbroken runs, as lists of names, and the data."""
    data = read_tokens(Tokens(source, **options))
    ids = np.concatenate(list(data.pieces()))
    parts = np.split(ids, np.flatnonzero(ids < 0))
    sequences = [[data.names[token] for token in part[part >= 0]] for part in parts if (part >= 0).any()]
    assert (data.sequences, data.tokens) == (len(sequences), sum(map(len, sequences)))
    return sequences, data


@pytest.fixture
def file(tmp_path):
    def write(content, suffix=""):
        path = tmp_path / f"tokens{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


TEXTS = {
    "numbers": (lines(ROWS), ROWS),
    "digits": (lines(ROWS, ""), ROWS),
    "short strings of digits": (lines([row[:5] for row in ROWS], ""), [row[:5] for row in ROWS]),
    "one string of digits": ("".join(FLAT), [FLAT]),
    "digits, a title": ("Run 12 of Mess3\n\n" + lines([FLAT], ""), [FLAT]),
    "digits, spaces at the ends": (lines(ROWS, "", " \t\n"), ROWS),
    "digits, quoted under a name": ("sequence\n" + lines(quoted([["".join(row)] for row in ROWS])), ROWS),
    "digits, named lines": (lines([[f"seq{n}", "".join(row)] for n, row in enumerate(ROWS)], "\t"), ROWS),
    "long strings of digits, named": (lines([[f"seq{n}", "".join(FLAT)] for n in range(6)], ","), [FLAT] * 6),
    "digits, empty columns": (lines(ROWS, "", ",,\n"), ROWS),
    "words": (lines(WEATHER), WEATHER),
    "words, a title": ("Weather in 2024\n" + lines(WEATHER), WEATHER),
    "words, quoted": (lines(quoted(WEATHER), ","), WEATHER),
    "cells with spaces": (lines(PLACES, ","), PLACES),
    "cells of three words": (lines(ACTIONS, ","), ACTIONS),
    "cells of three words, tabs": (lines(ACTIONS, "\t"), ACTIONS),
    "dashes": (lines(ROWS, "-"), ROWS),
    "dashes, one line": ("-".join(FLAT), [FLAT]),
    "dashes, numbered lines": ("id,states\n" + lines(numbered([["-".join(row)] for row in WEATHER]), ","), WEATHER),
    "arrows": (lines(WEATHER, " -> "), WEATHER),
    "a dash as a token": (lines(ROWS, "").replace("0", "-"), None),
    "a dash that never repeats": ("0-00-0-000-" * 20 + "0", None),
    "negative numbers": (saved(GRID - 1, fmt="%d").decode(), (GRID - 1).astype(str).tolist()),
    "negative fractions": (lines(ROWS).replace("0", "-0.5"), [[t.replace("0", "-0.5") for t in row] for row in ROWS]),
    "tuples": (lines([[str(tuple(row))] for row in GRID.tolist()]), ROWS),
    "a column of lists": (",tokens\n" + lines(numbered(quoted([[row] for row in GRID.tolist()])), ","), ROWS),
    "a column of lists of words": ("x\n" + lines(quoted([[row] for row in WEATHER])), WEATHER),
    "brackets as tokens": ("( ( ) ( ) )\n( ( ( ) ) )\n" * 9, ["(()())", "((()))"] * 9),
    "JSON, true and false": (json.dumps((GRID > 0).tolist()), np.where(GRID, "true", "false").tolist()),
    "pandas series from 1": (",0\n" + lines(numbered([[token] for token in ["1", *FLAT]]), ","), [["1", *FLAT]]),
    "token ids": (lines(IDS), IDS),
    "commas": (lines(ROWS, ","), ROWS),
    "commas and spaces": (lines(ROWS, ", "), ROWS),
    "semicolons": (lines(ROWS, ";"), ROWS),
    "tabs": (lines(ROWS, "\t"), ROWS),
    "aligned": (lines([["", *row] for row in ROWS], "   "), ROWS),
    "ragged cells": (lines([ROWS[0], [*ROWS[1][:28], "", ""], *ROWS[2:]], ","), [ROWS[0], ROWS[1][:28], *ROWS[2:]]),
    "blank lines": ("\n\n" + lines(ROWS, end="\n\n \n"), ROWS),
    "no last line end": (lines(ROWS).strip(), ROWS),
    "a quoted line each": (lines(quoted([[" ".join(row)] for row in ROWS])), ROWS),
    "savetxt": (saved(GRID, header="seed 0\nMess3").decode(), ROWS),
    "savetxt, flat": (saved(GRID.ravel()).decode(), [FLAT]),
    "comments between": (lines(ROWS, end="\n# the next 1\n"), ROWS),
    "column names": (lines([[f"t{n}" for n in range(30)], *ROWS], ","), ROWS),
    "pandas": (lines([["", *map(str, range(30))], *numbered(ROWS)], ","), ROWS),
    "pandas, no index": (lines([list(map(str, range(30))), *ROWS], ","), ROWS),
    "pandas series": (",0\n" + lines(numbered([[token] for token in FLAT]), ","), [FLAT]),
    "R": (lines([['""', *(f'"V{n}"' for n in range(30))], *quoted(numbered(ROWS, 1))], ","), ROWS),
    "a number a line": (lines([FLAT], "\n"), [FLAT]),
    "a number a line, a name": ("token\n" + lines([FLAT], "\n"), [FLAT]),
    "a number a line, blanks between sequences": (lines(ROWS, "\n", "\n\n"), ROWS),
    "a number a line, double-spaced": (lines([FLAT], "\n\n"), [FLAT]),
    "an id a line": (lines(IDS, "\n", "\n\n"), IDS),
    "a word a line": ("state\n" + lines(WEATHER, "\n", "\n\n"), WEATHER),
    "a cell with spaces a line": (lines(PLACES, "\n", "\n\n"), PLACES),
    "one line": (" ".join(FLAT), [FLAT]),
    "JSON": (json.dumps(GRID.tolist()), ROWS),
    "JSON, indented": (json.dumps(WEATHER, indent=2), WEATHER),
    "JSON lines": (lines([[json.dumps(row)] for row in GRID.tolist()]), ROWS),
    "a Python list": (str(FLAT), [FLAT]),
    "missing values": (lines([[*ROWS[0], "NA", *ROWS[1], "", *ROWS[2]], *ROWS[3:]], ","), ROWS),
    "a spreadsheet's error": (lines([["#DIV/0!", *ROWS[0]], ["#N/A", *ROWS[1]], *ROWS[2:]], ","), ROWS),
    "accents, composed or not": ("cafe\u0301 th\xe9 caf\xe9\n", [["caf\xe9", "th\xe9", "caf\xe9"]]),
    "other scripts": (lines(ROWS, "").translate({48: "λ", 49: "好", 50: "🙂"}), None),
    "# as a token": (lines(ROWS, "").replace("0", "#"), [[t.replace("0", "#") for t in row] for row in ROWS]),
    "sequences with no token in common": (lines([ROWS[0], *WEATHER]), [ROWS[0], *WEATHER]),
    "FASTA": (fasta(DNA), DNA),
    "FASTA, lower case": (fasta([record[:100].lower() + record[100:] for record in DNA]), DNA),
    "FASTA, a comment and blank lines": (";old\n\n" + fasta(DNA).replace("\n", "\n\n"), DNA),
    "FASTA, N": (fasta([f"NNN{DNA[0]}{'N' * 200}{DNA[1]}r{DNA[2]}"]), DNA),
    "FASTA, aligned": (fasta([record.replace("AC", "A--C") for record in DNA]), DNA),
    "FASTA, digits": (fasta(["".join(FLAT), "012"]), [FLAT, "012"]),
    "FASTA, other letters": (fasta(["ABCBBA" * 30, "CAB"]), ["ABCBBA" * 30, "CAB"]),
    "FASTA, protein": (fasta(["MKVNLLE*", "MNQXWW"]), ["MKVNLLE", "MNQ", "WW"]),
    "FASTA, many ambiguity codes": (fasta(["RYKM".join(DNA) + "WSBD" * 60]), DNA),
    "FASTQ": (fastq([DNA[0], f"{DNA[1].lower()}NN{DNA[2]}"]) + "\n", DNA),
    "lengths first": ("40 3\n" + lines([[str(len(row)), *row] for row in RAGGED]), RAGGED),
    "separators": (lines(RAGGED, " -1 ", " -1 -2\n"), RAGGED),
    "records": (records(id=range(40), input_ids=GRID.tolist(), labels=(GRID + 1).tolist()), ROWS),
    "records of words": (records(name=FLAT[:40], events=WEATHER), WEATHER),
    "records with a mask": (
        records(ids=GRID.tolist(), attention_mask=[[1] * len(row) + [0] * (30 - len(row)) for row in RAGGED]),
        RAGGED,
    ),
    "a panel": (
        lines([["id", "region", "x1", "x2", *(f"month{n}" for n in range(1, 31))]], ",")
        + lines(
            [[str(n), '"Rome, GA"', "0", "1", *row, *["NA"] * (30 - len(row))] for n, row in enumerate(RAGGED)], ","
        ),
        RAGGED,
    ),
    "a panel sorted by name": (
        lines([["sex", *sorted(f"w{n}" for n in range(30))]], "\t")
        + lines([["f", *(row[n] for n in sorted(range(30), key=str))] for row in WEATHER], "\t"),
        WEATHER,
    ),
    "named columns that are alike": (
        lines([["id", *"abcdefg"], *numbered(row[:7] for row in ROWS)], ","),
        [row[:7] for row in ROWS],
    ),
    "a long table": (long("id time state", lambda n, t, state: (n, t, state)), WEATHER),
    "a long table, time first": (long("t weather userId", lambda n, t, state: (t / 2, state, n), " "), WEATHER),
    "a long table of dates": (
        long("city date sky", lambda n, t, state: (f"c{n}", f"2024-01-{t + 1:02}", state), ";"),
        WEATHER,
    ),
    "a long table whose id has any name": (long("sky trial bird", lambda n, t, state: (state, t, n)), WEATHER),
    "a long table whose time has any name": (long("id x sky", lambda n, t, state: (n, f"w{t}", state)), WEATHER),
    "a long table, dates with slashes": (long("id day s", lambda n, t, s: (n, f"2024/01/{t + 1:02}", s)), WEATHER),
    "a panel of years": (lines([["id", "sex", *map(str, range(1990, 2020))], *covariates(ROWS)], ","), ROWS),
    "a panel of days": (lines([["id", "sex", *(f"day {n}" for n in range(30))], *covariates(WEATHER)], ";"), WEATHER),
    "lengths first, below a size": ("40\n" + lines([[str(len(row)), *row] for row in RAGGED], ","), RAGGED),
    "tensors": (lines([[f"tensor({row})"] for row in GRID.tolist()]), ROWS),
    "a column of wrapped arrays": (
        "x,id\n" + "".join(f'"{GRID[n : n + 2].ravel()}",{n}\n' for n in range(0, 40, 2)),
        PAIRS,
    ),
    "JSON that opens with null": (json.dumps([[None, *row] for row in GRID.tolist()]), ROWS),
    "a log of events": (
        "user,action\n" + lines([[f"u{n}", row[t]] for t in range(30) for n, row in enumerate(ACTIONS)], ","),
        ACTIONS,
    ),
    "a column a month, newest first": (
        lines([["id", *MONTHS[::-1]], *numbered(row[::-1] for row in WEATHER)], ","),
        WEATHER,
    ),
    "a tokenizer's columns": (
        "input_ids,attention_mask\n" + "".join(f'"{row}","{[1] * 30}"\n' for row in GRID.tolist()),
        ROWS,
    ),
    "a series, newest first": ("year,state\n" + lines(numbered([token] for token in FLAT)[::-1], ","), [FLAT]),
}
SAVED_AS = {
    "plain": str.encode,
    "on Windows, gzipped": lambda text: gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")),
}


@pytest.mark.parametrize("encode", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(("text", "expected"), TEXTS.values(), ids=TEXTS)
def test_a_text_gives_the_sequences_that_were_written(file, text, expected, encode):
    assert read(file(encode(text)))[0] == [list(sequence) for sequence in expected or text.split()]


@pytest.mark.parametrize(("text", "expected"), TEXTS.values(), ids=TEXTS)
def test_the_size_of_a_piece_changes_nothing(file, monkeypatch, text, expected):
    for module in ("files", "store", "tables"):
        monkeypatch.setattr(f"spectral._tokens.{module}.PIECE", 53)
    assert read(file(text))[0] == [list(sequence) for sequence in expected or text.split()]


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (GRID, ROWS),
        (np.asfortranarray(GRID), ROWS),
        (GRID.astype(">u2"), ROWS),
        (GRID.astype(np.float32), ROWS),
        (GRID.astype(str), ROWS),
        (GRID.ravel().astype(np.uint8), [FLAT]),
        (GRID.reshape(-1, 1), [FLAT]),
        (GRID[..., None], ROWS),
        (GRID[:, None], ROWS),
        (GRID.ravel() > 0, [[min(token, "1") for token in FLAT]]),
        (GRID * 2**61 + 1, (GRID * 2**61 + 1).astype(str).tolist()),
    ],
)
@pytest.mark.parametrize("piece", [7, 100])
def test_an_array_reads_alike_from_memory_and_from_a_file(file, monkeypatch, array, expected, piece):
    monkeypatch.setattr("spectral._tokens.arrays.PIECE", piece)
    assert (
        read(array)[0]
        == read(array.tolist())[0]
        == read(file(npy(array)))[0]
        == read(file(npz(x=array)))[0]
        == expected
    )


def test_sequences_may_differ_in_length():
    ragged = [[0, 1, 2], [], np.array([2, 2]), (1.0,)]
    assert read(ragged)[0] == read(np.array(ragged, object))[0] == [["0", "1", "2"], ["2", "2"], ["1"]]


def test_sequences_may_be_columns_as_in_hmmlearn():
    assert read([row[:, None] for row in GRID])[0] == ROWS
    assert read([GRID[0, :5, None], GRID[1, :, None]])[0] == [ROWS[0][:5], ROWS[1]]


@pytest.mark.parametrize("missing", [None, np.nan])
@pytest.mark.parametrize("tokens", [[0, 1, 2], ["a", "nan", "c"]])
def test_a_missing_value_ends_a_sequence(tokens, missing):
    given = [*tokens, missing, *tokens]
    masked = np.ma.array([*tokens, tokens[0], *tokens], mask=np.arange(7) == 3)
    assert read(given)[0] == read(np.array(given, object))[0] == read(masked)[0] == [list(map(str, tokens))] * 2


def test_strings_that_are_sequences_are_not_counted_as_tokens(file):
    strings = ["".join(row) for row in ROWS]
    for source in (strings, file(json.dumps(strings))):
        with pytest.raises(InputError, match="long strings that occur once"):
            read(source)


def test_a_pipe_is_read():
    out, into = os.pipe()
    os.write(into, gzip.compress(lines(ROWS).encode()))
    os.close(into)
    assert read(f"/dev/fd/{out}")[0] == ROWS
    os.close(out)


@pytest.mark.parametrize(
    ("text", "split", "expected"),
    [
        ("to be\nor not\n", "characters", ["to be", "or not"]),
        ("ab\nba\n", "characters", ["ab", "ba"]),
        ("0110\n1001\n1110\n", "lines", [["0110", "1001", "1110"]]),
        ("to be\nor not\n", "lines", [["to be", "or not"]]),
        ("> a b\nc > d\n", "words", [[">", "a", "b"], ["c", ">", "d"]]),
    ],
)
def test_split_overrules_the_guess(file, text, split, expected):
    assert read(file(text), split=split)[0] == [list(sequence) for sequence in expected]


def test_the_reading_and_what_it_skipped_are_told(file):
    data = read(file(gzip.compress(TEXTS["pandas series"][0].encode())))[1]
    assert data.description == "gzipped text: one number a line, and a blank line ends a sequence (the column '0')"
    assert kinds(read(file(TEXTS["lengths first"][0]))[1]) == ["header", "skipped"]
    assert read(file(TEXTS["FASTA, N"][0]))[1].notes[0].values == {"names": ["'N'", "'R'"], "times": 204}
    assert read(file(">a\nAC--G.T"))[1].notes[0].values == {"gaps": 3}
    assert read(file(TEXTS["a panel"][0]))[1].notes[0].values == {"columns": ["'id'", "'region'", "'x1'", "'x2'"]}


@pytest.mark.parametrize(
    ("content", "column", "expected"),
    [
        (long("id time state cost", lambda n, t, state: (n, t, state, t % 2)), "state", WEATHER),
        (long("who when what", lambda n, t, state: (n, t, state)), ["who", "when", "what"], WEATHER),
        ("seq,label\n" + lines([["".join(row), row[0]] for row in ROWS], ","), "seq", ROWS),
        ("label,ids\n" + lines([["x", f'"{row}"'] for row in GRID.tolist()], ","), "ids", ROWS),
        ("a1,a2,a3,b1,b2,b3\n" + lines([row[:6] for row in ROWS], ","), "b", [row[3:6] for row in ROWS]),
        ("a1,a2,a3,b1,b2,b3\n" + lines([row[:6] for row in ROWS], ","), ["b2", "a1"], [row[4::-4] for row in ROWS]),
        (records(x=GRID.tolist(), y=WEATHER), "y", WEATHER),
        (npz(train=GRID, val=GRID[0]), "val", ROWS[:1]),
    ],
    ids=range(8),
)
def test_a_column_settles_what_is_otherwise_refused(file, content, column, expected):
    with pytest.raises(InputError, match="--column"):
        read(file(content))
    with pytest.raises(InputError, match="--column"):
        read(file(content), column="absent")
    assert read(file(content), column=column)[0] == expected


def test_a_missing_time_of_a_long_table_is_a_gap_unless_times_are_irregular(file):
    text = long("id time state", lambda n, t, state: (n, t, state))
    holed = text.replace(f"\n0,7,{WEATHER[0][7]}\n", "\n")
    assert read(file(holed))[0] == [WEATHER[0][:7], WEATHER[0][8:], *WEATHER[1:]]
    assert read(file(long("id time state", lambda n, t, state: (n, 50 * t + n, state))))[0] == WEATHER


@pytest.mark.parametrize(
    ("saved_as", "suffix", "dtype"), [("u2", ".bin", None), ("u1", ".bin", "uint8"), (">i4", "", ">i4")]
)
def test_raw_numbers_are_one_sequence(file, saved_as, suffix, dtype):
    assert read(file(GRID.astype(saved_as).tobytes(), suffix), dtype=dtype)[0] == [FLAT]


@pytest.mark.parametrize(
    ("content", "dtype"),
    [
        (GRID.astype("u4").tobytes(), None),
        (GRID.tobytes(), None),
        (GRID.astype("u1").tobytes(), None),
        (b"123", None),
        (b"12", "text"),
    ],
    ids=range(5),
)
def test_raw_numbers_of_another_type_are_refused(file, content, dtype):
    with pytest.raises(InputError, match="--dtype"):
        read(file(content, ".bin"), dtype=dtype)


@pytest.mark.parametrize("dtype", ["uint8", "uint32", "int64"])
def test_the_type_that_a_refusal_suggests_is_the_one_that_was_saved(file, dtype):
    with pytest.raises(InputError, match=f"such as {dtype}$"):
        read(file(GRID.astype(dtype).tobytes(), ".bin"))


@pytest.mark.parametrize("mark", ["nan", "null", ".", "?", "*", "%"])
def test_a_panels_mark_for_no_answer_is_a_gap(file, mark):
    rows = [[*row[:9], mark, mark, *row[11:]] for row in WEATHER]
    expected = [part for row in WEATHER for part in (row[:9], row[11:])]
    assert read(file(lines([MONTHS, *rows], ",")))[0] == expected


def test_a_data_frame_is_read_by_its_columns_names():
    pandas = pytest.importorskip("pandas")
    panel = pandas.DataFrame(WEATHER, columns=MONTHS).assign(id=range(40), sex=["f", "m"] * 20)
    log = panel.melt("id", MONTHS, "month", "state").sample(frac=1, random_state=0)
    assert read(panel)[0] == read(log)[0] == read(pandas.DataFrame(WEATHER))[0] == WEATHER


def test_a_few_long_sequences_show_padding_with_an_id_that_is_also_a_token():
    rows = [[*FLAT[start:], "1"] for start in (0, 300, 500, 900)]
    assert read([row + ["0"] * (1201 - len(row)) for row in rows])[0] == rows


def padded(value, side="end", rows=RAGGED):
    return [[*row, *[value] * (32 - len(row))] if side == "end" else [*[value] * (32 - len(row)), *row] for row in rows]


@pytest.mark.parametrize(
    ("rows", "left_out"),
    [
        (padded("-100"), ["negative"]),
        (padded("-1"), ["negative"]),
        (padded("7"), ["padding"]),
        (padded("7", "start"), ["padding"]),
        (padded("7", rows=[["7"] * (n % 3) + row for n, row in enumerate(RAGGED)]), ["padding"]),
        (padded("7")[:20] + padded("8")[20:], ["padding"]),
        (padded("NA"), ["missing"]),
        (padded("7", rows=[["<s>", *row, "</s>"] for row in RAGGED]), ["padding", "marks"]),
    ],
    ids=range(8),
)
def test_padding_and_marks_are_left_out(rows, left_out):
    sequences, data = read(rows)
    assert (sequences, kinds(data)) == (RAGGED, left_out)


def test_padding_with_an_id_that_is_also_a_token_is_left_out_at_the_ends_alone():
    assert read(padded("0"))[0] == [list("".join(row).rstrip("0")) for row in RAGGED]


@pytest.mark.parametrize("pad", [0, 9, -100])
def test_spins_are_tokens_beside_any_padding(pad):
    spins = [[1 if token == "0" else -1 for token in row] for row in RAGGED]
    assert read(padded(pad, rows=spins))[0] == [list(map(str, row)) for row in spins]


def test_minus_one_pads_bits_though_it_mirrors_one():
    bits = [[min(token, "1") for token in row] for row in RAGGED]
    assert read(padded("-1", rows=bits))[0] == bits


def test_ignore_and_keep_overrule_the_rules():
    tokens = [0, 1, 2, -1, 2, 9, 1, 0]
    assert read(tokens)[0] == [list("012"), list("2910")]
    assert read(tokens, ignore=9, keep=[" -1"])[0] == [["0", "1", "2", "-1", "2"], list("10")]
    assert read(padded("7"), keep="7")[0] == padded("7")
    assert read(list("a b c a"), ignore=" ")[0] == [list("abca")]
    assert kinds(read(GRID, ignore="x")[1]) == ["absent"]
    with pytest.raises(InputError, match="--keep"):
        read(-1 - GRID)


def test_a_given_models_ids_stay_as_they_are():
    rows = padded(-100, rows=[[50_256, *map(int, row)] for row in IDS])
    ids = np.concatenate(list(read_ids(rows, 50_257).pieces()))
    assert ids.reshape(40, 33).tolist() == [[*row[:31], GAP, END] for row in rows]
    for wrong in (rows, WEATHER):
        with pytest.raises(InputError, match="not an id from 0 to 49,999"):
            read_ids(wrong, 50_000)


def test_prose_is_told_from_containers_of_ids(file):
    assert is_plain_text(Tokens(file("To be, or not")))
    for content in (npy(GRID), npz(x=GRID), TEXTS["records"][0], TEXTS["JSON"][0]):
        assert not is_plain_text(Tokens(file(content)))


def test_token_data_are_told_from_processes(file):
    chain = file("0.5,0.5\n0.1,0.9\n", ".csv")
    assert is_token_data([[0, 1, 3, 1, 4]])
    assert is_token_data([[0, 1, 2], [2, 1]])
    assert all(
        map(
            is_token_data,
            [GRID, GRID * 1.0, GRID[0], ROWS, FLAT, WEATHER[0], Tokens(chain), file(lines(ROWS)), "absent.txt"],
        )
    )
    assert not any(
        map(
            is_token_data,
            [
                chain,
                "mess3(0.1, 0.6)",
                "rrxor",
                [0.7, "-1/2"],
                [1, 0],
                np.full((4, 4), 0.25),
                [mess3(0.1)] * 9,
                mess3(0.1),
                0.7,
            ],
        )
    )


def test_a_stray_token_is_named():
    assert distinct_and_pooled(read_tokens([*FLAT, "Total"])).notes[0].values == {"names": ["'Total'"]}


def test_rare_tokens_are_pooled():
    tokens = np.random.default_rng(0).permutation([*range(511), *range(511), *range(600)])
    data = distinct_and_pooled(read_tokens(tokens))
    pooled = [data.names[token] for token in next(data.pieces())[:-1]]
    assert pooled == [str(token) if token < 511 else "(other)" for token in tokens]
    assert [(note.kind, note.values["share"]) for note in data.notes] == [("pooled", 89 / 1622)]
    assert distinct_and_pooled(read_tokens(range(512))).notes == []
    assert distinct_and_pooled(read_tokens(range(2000))).notes[0].severity == "warning"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no tokens"),
        (" \n\n", "holds no tokens"),
        (lines(ROWS).encode("utf-16"), "Save text as UTF-8"),
        (GRID.astype(np.uint16).tobytes(), "--dtype"),
        (zipped(lines(ROWS)), "unpack"),
        (gzip.compress(npy(GRID)), "unpack"),
        (gzip.compress(lines(ROWS).encode())[:-20], "cut short"),
        (npy(GRID)[:-20], "cut short"),
        (npy(np.array([[1], [1, 2]], object)), "unequal lengths"),
        (npy(np.zeros((2, 3, 3))), r"shape \(2, 3, 3\)"),
        (npy(RANDOM.random(200)), "not a whole number"),
        (saved(RANDOM.random(200)), "measurements"),
        (long("id time state", lambda n, t, _: (n, t, n / 7 + t / 1000)), "measurements"),
        (npy(np.eye(3)[GRID.ravel()]), "one-hot"),
        (str(GRID), r'"\.\.\." for most'),
        (lines([["".join(row), row[0]] for row in ROWS], "\t"), "first column.*looks like sequences"),
        (lines(quoted(PLACES)), "New York.*hold the mark"),
        (lines(quoted(PLACES), ",").replace("Rome", "Rome, GA"), "Rome, GA.*hold the mark"),
        ("ids\n" + '"tensor([1, 2, 0,  ..., 0, 1, 1])"\n' * 40, r'"\.\.\." for most'),
        ("1 2 0 ... 0 1 1\n" * 40, r'"\.\.\." for most'),
        (long("id time state", lambda n, t, state: (n, t, state)).partition("\n")[2], "three columns"),
        (f"```\n{lines(ROWS)}```", "code fence"),
        ("// a remark\n" + records(x=ROWS), "line 1"),
        (fastq(DNA)[:-20], "cut short"),
        (records(x=ROWS)[:-20], "line 40"),
        (records(x=ROWS) + "{}", "no list 'x'"),
        (npz(x=GRID)[:-20], "cut short"),
        ("input_ids\n" + '"[1 2 0 ... 0 1 1]"\n"[2 2 0 ... 0 2 1]"\n' * 20, r'"\.\.\." for most'),
        (long("id time state", lambda n, t, state: (n, t // 2, state)), "repeat an id and a time"),
        (long("id date state", lambda n, t, state: (n, f"{t}/1/24", state)), "nor a date"),
        ("who,action\n" + lines([[f"u{n // 9}", word] for n, word in enumerate(WEATHER[0])], ","), "different things"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_an_unreadable_file_is_refused_with_the_cause(file, content, cause):
    with pytest.raises(InputError, match=f"cannot read .*tokens.*{cause}"):
        read(file(content))


@pytest.mark.parametrize("source", [None, 3, {"a": 1}, [[1, 2], 3], [[[1, 2], [3, 4]], [1]], [1j], "no such file", "."])
def test_other_things_are_refused(source):
    with pytest.raises(InputError):
        read(source)


def test_too_many_distinct_tokens_are_refused(monkeypatch):
    monkeypatch.setattr("spectral._tokens.store.MAX_DISTINCT", 100)
    with pytest.raises(InputError, match="limit of 100"):
        read(np.arange(200))


@pytest.mark.slow
@pytest.mark.parametrize("between", ["", " ", ","])
def test_memory_does_not_grow_with_the_length_of_a_line(file, between):
    peaks = []
    for repeats in (5_000, 15_000):
        path = file((between.join(FLAT) + between) * repeats)
        tracemalloc.start()
        data = read_tokens(path)
        assert (data.tokens, data.sequences) == (len(FLAT) * repeats, 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
