"""Files as people bring them: each gives the count of its real tokens."""

import json

import numpy as np
import pytest

import conic

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.integers(5, size=(500, 50))
IS_TOKEN = np.arange(50) < RANDOM.integers(15, 51, size=(500, 1))
RAGGED = [row[shown] for row, shown in zip(NOISE, IS_TOKEN, strict=True)]
IS_LOST = np.repeat(RANDOM.random(1000) < 0.2, 25) & (RANDOM.random(25_000) < 0.6)
MOTIF = np.where((np.arange(50) // 6 == 3) & (RANDOM.random((500, 50)) < 0.7), np.arange(50) % 3, NOISE % 4)
# A hidden bit that tends to flip, seen through noise, takes two heads.
HIDDEN = (RANDOM.random((200, 300)) < 0.9).cumsum(axis=1) % 2
SIGNAL = 2 * (HIDDEN ^ (RANDOM.random(HIDDEN.shape) < 0.2)) + RANDOM.integers(2, size=HIDDEN.shape)


def lines(rows, between=" "):
    return "".join(between.join(map(str, row)) + "\n" for row in rows)


def bases(row):
    return "".join("ACGT"[token] for token in row)


def panel():
    states = np.where(IS_TOKEN, np.array(list("abcde"))[NOISE], "NA")
    rows = [[n, ["north", "south"][n % 2], 1980 + n % 3, *row] for n, row in enumerate(states)]
    return lines([["id", "region", "cohort", *(f"month{n}" for n in range(1, 51))], *rows], ",")


def long_table():
    rows = [(n, t, "abcd"[token]) for (n, t), token in np.ndenumerate(SIGNAL)]
    return "id,time,state\n" + lines(np.random.default_rng(0).permutation(rows), ",")


FILES = {
    "unassigned.npy": (lambda: np.where(IS_LOST, -1, NOISE.ravel()), 0, (~IS_LOST).sum()),
    "padded.npy": (lambda: np.where(IS_TOKEN, NOISE, -100), 0, IS_TOKEN.sum()),
    "padded_with_zero.npy": (lambda: np.where(IS_TOKEN, NOISE + 1, 0), 0, IS_TOKEN.sum()),
    "copies.txt": (lambda: lines(np.insert(NOISE, range(0, 500, 10), NOISE[0], axis=0)), 0, 27_500),
    "short_copies.txt": (lambda: lines(np.tile(NOISE.reshape(-1, 10)[:700], (5, 1))), 0, 35_000),
    "motif.fasta": (lambda: "".join(f">site\n{bases(row)}\n" for row in MOTIF), 0, MOTIF.size),
    "panel.csv": (panel, 0, IS_TOKEN.sum()),
    "lengths_first.txt": (lambda: "500 5\n" + lines([len(row), *row] for row in RAGGED), 0, IS_TOKEN.sum()),
    "separators.txt": (lambda: lines([*row + 1, -2] for row in RAGGED).replace(" ", " -1 "), 0, IS_TOKEN.sum()),
    "trailing_axis.npy": (lambda: SIGNAL[..., None], 2, SIGNAL.size),
    "train.bin": (lambda: SIGNAL.astype(np.uint16).tobytes(), 2, SIGNAL.size),
    "rows.jsonl": (lambda: lines([json.dumps({"input_ids": row})] for row in SIGNAL.tolist()), 2, SIGNAL.size),
    "reads.fastq": (lambda: "".join(f"@read\n{bases(row)}\n+\n{'@I' * 150}\n" for row in SIGNAL), 2, SIGNAL.size),
    "long.csv": (long_table, 2, SIGNAL.size),
    "spins.npy": (lambda: SIGNAL // 2 * 2 - 1, 2, SIGNAL.size),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_count_of_its_real_tokens(tmp_path, name):
    make, heads, tokens = FILES[name]
    if isinstance(content := make(), np.ndarray):
        np.save(tmp_path / name, content)
    else:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    count = conic.from_data(tmp_path / name, max_lag=3)
    assert (count.h_data, count.tokens) == (heads, tokens)
