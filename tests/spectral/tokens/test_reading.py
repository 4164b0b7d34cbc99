"""Token files as people save them, against the sequences that were written."""

import gzip
import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest

from spectral import InputError
from spectral._tokens import read_tokens

RANDOM = np.random.default_rng(0)
GRID = RANDOM.integers(3, size=(40, 30))
ROWS = [list(map(str, row)) for row in GRID]
FLAT = [token for row in ROWS for token in row]
WEATHER = [[["sunny", "rainy", "fog"][token] for token in row] for row in GRID]
PLACES = [[["New York", "Rome", "Lima"][token] for token in row] for row in GRID]
ACTIONS = [[["add to cart", "view an item", "go back home"][token] for token in row] for row in GRID]
IDS = [list(map(str, row)) for row in RANDOM.choice(RANDOM.integers(50_000, size=300), size=(40, 30))]
DNA = ["".join(RANDOM.choice(list("ACGT"), size)) for size in (500, 130, 61)]


def lines(rows, between=" ", end="\n"):
    return "".join(between.join(row) + end for row in rows)


def numbered(rows, first=0):
    return [[str(number), *row] for number, row in enumerate(rows, first)]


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


def read(source, split=None):
    """The sequences, as lists of names, and the data."""
    with read_tokens(source, split) as data:
        tokens = np.concatenate(list(data.pieces()))
    names, gap = np.array([*data.names, ""]), len(data.names)
    parts = np.split(tokens, np.flatnonzero(tokens == gap))
    sequences = [names[part[part != gap]].tolist() for part in parts if (part != gap).any()]
    assert (data.sequences, data.tokens) == (len(sequences), sum(map(len, sequences)))
    return sequences, data


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "tokens"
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
    for module in ("files", "lines"):
        monkeypatch.setattr(f"spectral._tokens.{module}.PIECE", 53)
    monkeypatch.setattr("spectral._tokens.files._SAMPLED_CHUNKS", 1000)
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
        (GRID.ravel() > 0, [[min(token, "1") for token in FLAT]]),
        (GRID * 2**61 - 1, (GRID * 2**61 - 1).astype(str).tolist()),
    ],
)
@pytest.mark.parametrize("piece", [7, 100])
def test_an_array_reads_alike_from_memory_and_from_a_file(file, monkeypatch, array, expected, piece):
    monkeypatch.setattr("spectral._tokens.arrays.PIECE", piece)
    assert read(array)[0] == read(array.tolist())[0] == read(file(npy(array)))[0] == expected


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
    assert read(file(text), split)[0] == [list(sequence) for sequence in expected]


def test_the_reading_and_what_it_skipped_are_told(file):
    data = read(file(gzip.compress(TEXTS["pandas series"][0].encode())))[1]
    assert data.description == "gzipped text: one number a line, and a blank line ends a sequence"
    assert data.notes == ["Skipped: the header ',0'; the label that opens each line."]
    assert read(file(TEXTS["FASTA, N"][0]))[1].notes == [
        "Unknown bases, such as N, were left out: 204. Each ends a sequence."
    ]
    assert read(file(">a\nAC--G.T"))[1].notes[0].endswith("gaps, and closed: 3.")


def test_marks_of_a_start_and_an_end_are_left_out(file):
    sequences, data = read(file(lines([["<s>", *row, "</s>"] for row in ROWS])))
    assert sequences == ROWS
    assert data.notes == [
        "'<s>' only opens sequences, so it was left out.",
        "'</s>' only closes sequences, so it was left out.",
    ]


def test_a_stray_token_is_named():
    assert read([*FLAT, "Total"])[1].notes == ["Seen only once or twice, so perhaps a slip, but counted: 'Total'."]


def test_rare_tokens_are_pooled():
    sequences, data = read([*range(511), *range(511), *range(600)])
    assert sequences == [[*map(str, range(511))] * 3 + ["(other)"] * 89]
    assert "600 distinct tokens, past the limit of 512. The rarest 89, which make up 5.49%" in data.notes[0]
    assert read(list(range(512)))[1].notes == []
    assert read(list(range(2000)))[1].notes[0].severity == "warning"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no tokens"),
        (" \n\n", "holds no tokens"),
        (lines(ROWS).encode("utf-16"), "Save text as UTF-8"),
        (GRID.astype(np.uint16).tobytes(), "numpy.save"),
        (zipped(lines(ROWS)), "unpack"),
        (gzip.compress(npy(GRID)), "unpack"),
        (gzip.compress(lines(ROWS).encode())[:-20], "cut short"),
        (npy(GRID)[:-20], "cut short"),
        (npy(np.array([[1], [1, 2]], object)), "unequal lengths"),
        (npy(np.zeros((2, 3, 3))), r"shape \(2, 3, 3\)"),
        (npy(RANDOM.random(200)), "not a whole number"),
        (saved(RANDOM.random(200)), "measurements"),
        (npy(np.eye(3)[GRID.ravel()]), "one-hot"),
        (str(GRID), r'"\.\.\." for most'),
        (lines([["".join(row), row[0]] for row in ROWS], "\t"), "first column.*looks like sequences"),
        (lines(quoted(PLACES)), "New York.*hold the mark"),
        (lines(quoted(PLACES), ",").replace("Rome", "Rome, GA"), "Rome, GA.*hold the mark"),
        ("@read\nACGT\n+\nIIII\n", "FASTQ"),
        ('{"tokens": [0, 1]}', "JSON objects"),
        ("user,action\n" + lines([[f"u{n // 9}", word] for n, word in enumerate(WEATHER[0])], ","), "different things"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_an_unreadable_file_is_refused_with_the_cause(file, content, cause):
    with pytest.raises(InputError, match=f"cannot read .*tokens.*{cause}"):
        read(file(content))


@pytest.mark.parametrize("source", [None, 3, {"a": 1}, [[1, 2], 3], [[[1, 2]], [[1], [2]]], [1j], "no such file", "."])
def test_other_things_are_refused(source):
    with pytest.raises(InputError):
        read(source)


def test_too_many_distinct_tokens_are_refused(monkeypatch):
    monkeypatch.setattr("spectral._tokens.vocabulary.MAX_DISTINCT", 100)
    with pytest.raises(InputError, match="limit of 100"):
        read(np.arange(200))


@pytest.mark.slow
@pytest.mark.parametrize("between", ["", " ", ","])
def test_memory_does_not_grow_with_the_length_of_a_line(file, between):
    peaks = []
    for repeats in (5_000, 15_000):
        path = file((between.join(FLAT) + between) * repeats)
        tracemalloc.start()
        with read_tokens(path) as data:
            assert (data.tokens, data.sequences) == (len(FLAT) * repeats, 1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
