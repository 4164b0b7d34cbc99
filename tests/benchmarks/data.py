"""Time and memory of `conic-hmin --data` at two sizes, which fails unless time is linear and memory flat.

Run: python tests/benchmarks/data.py [MILLIONS] (10 by default, which needs 1 GB of temporary files)
"""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import machine, measure, script

MILLION, GROWTH, ROW = 1_000_000, 10, 1000
SORTED = "long.csv"  # Its rows come in any order, so it is held in memory. It gets a tenth of the tokens.


def million_tokens(vocabulary, seed):
    """Zipf's law, and a token repeats the third before it one time in five."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, vocabulary + 1)
    tokens = random.choice(vocabulary, MILLION, p=weights / weights.sum())
    return np.where(random.random(MILLION) < 0.2, np.roll(tokens, 3), tokens)


def bases(tokens):
    return np.frombuffer(b"ACGT", np.uint8)[tokens].tobytes().decode()


def joined(tokens, between):
    return between.join(map(str, tokens.tolist()))


# For each file: its heading, the tokens in a record, and the text of the record with a given number.
TEXTS = {
    "characters.txt": ("", MILLION, lambda row, _: bases(row)),
    "words.txt": ("", MILLION, lambda row, _: joined(row, " ") + "\n"),
    "genome.fasta.gz": (">record\n", 80, lambda row, _: bases(row) + "\n"),
    "reads.fastq.gz": ("", 100, lambda row, n: f"@read{n}\n{bases(row)}\n+\n{'I' * len(row)}\n"),
    "rows.jsonl": ("", ROW, lambda row, _: json.dumps({"input_ids": row.tolist()}) + "\n"),
    "panel.csv": (f"id,t{joined(np.arange(ROW), ',t')}\n", ROW, lambda row, n: f"{n},{joined(row, ',')}\n"),
    SORTED: ("id,time,state\n", ROW, lambda row, n: "".join(f"{n},{t},{x}\n" for t, x in enumerate(row.tolist()))),
}
ARRAYS = {"array.npy": np.save, "array.npz": np.savez, "train.bin": lambda path, tokens: tokens.tofile(path)}


def write(path, vocabulary, millions):
    parts = (million_tokens(int(vocabulary), seed) for seed in range(int(millions)))
    if (name := Path(path).name) in ARRAYS:
        ARRAYS[name](path, np.concatenate([part.astype(np.uint16) for part in parts]))
        return
    heading, length, record = TEXTS[name]
    with gzip.open(path, "wt", compresslevel=1) if name.endswith(".gz") else open(path, "w") as file:
        file.write(heading)
        file.writelines(
            record(row, n) for n, row in enumerate(row for part in parts for row in part.reshape(-1, length))
        )


def count(name, vocabulary, millions):
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, name))
        # Another process writes the file, because a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, path, str(vocabulary), str(millions)], check=True)
        return measure([script("conic-hmin"), "--json", "--data", path], 1)


def main(millions=10):
    print(f"{machine()}\n\n| File | Million tokens | Seconds | Peak MiB | At ten times the tokens |")
    print("|---|---:|---:|---:|---|")
    missed = []
    for name in (*TEXTS, *ARRAYS):
        size = max(int(millions) // GROWTH, 1) if name == SORTED else int(millions)
        (seconds, memory), (more_seconds, more_memory) = (count(name, 4, size * times) for times in (1, GROWTH))
        growth = f"{more_seconds / seconds:.1f}x the time, {more_memory / memory:.2f}x the memory"
        print(f"| {name} | {size} | {seconds:.2f} | {memory:.0f} | {growth} |", flush=True)
        if more_seconds > 1.2 * GROWTH * seconds or (name != SORTED and more_memory > 1.2 * memory):
            missed.append(name)
    seconds, memory = count("words.txt", 50_000, millions)
    print(f"| words.txt, of 50,000 kinds | {millions} | {seconds:.2f} | {memory:.0f} | |")
    sys.exit(f"time is not linear, or memory not flat, for {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    (write if sys.argv[2:] else main)(*sys.argv[1:])
