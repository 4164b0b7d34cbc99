"""How often `conic.from_data` counts right, and how often its errors cover. Some minutes.

Run: python tests/benchmarks/data_accuracy.py, which writes data_accuracy_counts.csv and data_accuracy_errors.csv
"""

import csv
from pathlib import Path

import numpy as np

import conic
import spectral

NO_GAIN, CLEAR_GAIN = 1e-7, 2e-4
SAMPLES = 100


def random_hmm(seed):
    """2 to 6 states and 2 to 6 tokens. Rows are uneven, so that the tokens say something."""
    random = np.random.default_rng(seed)
    states, tokens = 2 + seed % 5, random.integers(2, 7)
    transition, emission = (0.98 * random.dirichlet([0.3] * size, states) + 0.02 / size for size in (states, tokens))
    return spectral.Process(np.einsum("ij,jx->xij", transition, emission))


def save(name, header, rows):
    with Path(__file__).with_name(name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def counts():
    for seed in range(30):
        process = random_hmm(seed)
        gains = -np.diff([budget.excess_kl for budget in conic.tradeoff(process, tolerance=NO_GAIN).budgets])
        least, most = (max(np.flatnonzero(gains > level) + 1, default=0) for level in (CLEAR_GAIN, NO_GAIN))
        h_data = conic.from_data(process.sample(1, 1_000_000, seed=seed)).h_data
        yield seed, process.state_count, least, most, h_data


def coverage():
    process = random_hmm(4)
    sources = {
        "Independent, 4 kinds": lambda seed: np.random.default_rng(seed).integers(4, size=100_000),
        "mess3(0.005, 0.7), which is sticky": lambda seed: spectral.mess3(0.005, 0.7).sample(1, 100_000, seed=seed),
        "A random HMM of 6 states": lambda seed: process.sample(1, 100_000, seed=seed),
        "The same, in sequences of 12": lambda seed: process.sample(8_333, 12, seed=seed),
    }
    for name, sample in sources.items():
        results = [conic.from_data(sample(1000 + seed)) for seed in range(SAMPLES)]
        gains, errors = np.array([[(gain.gain, gain.error) for gain in result.gains] for result in results]).T
        misses = (np.abs(gains - gains.mean(axis=1, keepdims=True)) / errors)[gains.any(axis=1)]  # Some are never used.
        by_head = ", ".join(f"{100 * share:.0f}" for share in (misses < 2).mean(axis=1))
        found = zip(*np.unique([result.h_data for result in results], return_counts=True), strict=True)
        found = ", ".join(f"{h_data} in {times}" for h_data, times in found)
        yield name, f"{(misses < 1).mean():.0%}", f"{(misses < 2).mean():.0%}", by_head, found


if __name__ == "__main__":
    save("data_accuracy_counts.csv", "seed states heads_that_gain_over_2e-4 heads_that_gain h_data", counts())
    save("data_accuracy_errors.csv", "source within_1_error within_2_errors within_2_by_head h_data", coverage())
