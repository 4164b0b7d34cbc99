"""Time and memory of `conic-hmin --data`. Run: python tests/benchmarks/data.py (needs 0.5 GB of temporary files)"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import machine, measure, script

MILLION = 1_000_000
JOBS = [
    *((form, 4, size) for form in ("characters", "FASTA, gzipped", "words", ".npy") for size in (10, 100)),
    ("words", 50_000, 10),
]


def million_tokens(vocabulary, seed):
    """Zipf's law, and a token repeats the third before it one time in five."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, vocabulary + 1)
    tokens = random.choice(vocabulary, MILLION, p=weights / weights.sum())
    return np.where(random.random(MILLION) < 0.2, np.roll(tokens, 3), tokens)


def write(path, form, vocabulary, millions):
    parts = (million_tokens(int(vocabulary), seed) for seed in range(int(millions)))
    with gzip.open(path, "wb", compresslevel=1) if "gzip" in form else open(path, "wb") as file:
        if form == ".npy":
            np.save(file, np.concatenate([part.astype(np.uint8) for part in parts]))
        for part in parts:
            if form == "words":
                file.write(f"{' '.join(map(str, part.tolist()))}\n".encode())
                continue
            letters = np.frombuffer(b"ACGT", np.uint8)[part]
            if "FASTA" in form:
                letters = np.insert(letters, np.arange(80, MILLION + 1, 80), ord("\n"))
                file.write(b">record\n")
            file.write(letters.tobytes())


def main():
    hmin = [script("conic-hmin"), "--json"]
    job, job_memory = measure([*hmin, "--zeta", "0.7", "-0.5"], 7)
    print(f"{machine()}\n\n| Job | Seconds | Ratio | Peak MiB |\n|---|---:|---:|---:|")
    print(f"| The main job | {job:.2f} | | {job_memory:.0f} |")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "tokens"))
        for form, vocabulary, millions in JOBS:
            # Another process writes the file, because a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, __file__, path, form, str(vocabulary), str(millions)], check=True)
            seconds, memory = measure([*hmin, "--data", path], 3 if millions == 10 else 1)
            if millions == 10:
                ratio, fewer, fewer_memory = f"{seconds / job:.2f}x the main job", seconds, memory
            else:
                ratio = f"{seconds / fewer:.2f}x the time and {memory / fewer_memory:.2f}x the memory of 10 million"
            name = f"{millions} million tokens of {vocabulary:,} kinds, {form}"
            print(f"| {name} | {seconds:.2f} | {ratio} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    write(*sys.argv[1:]) if sys.argv[1:] else main()
