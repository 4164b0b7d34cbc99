"""Time of `conic-hmin --layers`, and how often its bounds meet. Run: python tests/benchmarks/depth.py"""

import random

import numpy as np
from hmin import spectrum
from measure import machine, measure, script

import conic

JOBS = [(16, 4), (64, 8), (256, 128)]
SPECTRA = 1000


def print_times():
    hmin = [script("conic-hmin"), "--json", "--zeta"]
    commands = [[*hmin, "0.7", "-0.5"]]
    commands += [[*hmin, *spectrum(modes, 3, "mixed"), "--layers", str(layers)] for modes, layers in JOBS]
    rounds = [[measure(command, 1) for command in commands] for _ in range(5)]  # In turns, as the speed drifts.
    (job, job_memory), *results = np.median(rounds, axis=0)
    print(f"{machine()}\n\n| Job | Seconds | Ratio | Peak MiB |\n|---|---:|---:|---:|")
    print(f"| The main job | {job:.2f} | | {job_memory:.0f} |")
    for (modes, layers), (seconds, memory) in zip(JOBS, results, strict=True):
        ratio = f"{seconds / job:.2f}x the main job"
        print(f"| `--layers {layers}` on {modes} modes | {seconds:.2f} | {ratio} | {memory:.0f} |")


def random_spectrum(generator, share_of_pairs):
    """2 to 16 eigenvalues of uniform modulus. Each is a pair at a uniform angle, or else real with a random sign."""
    values = []
    for _ in range(generator.randint(2, 16)):
        is_pair = generator.random() < share_of_pairs
        turn = generator.uniform(0, np.pi) if is_pair else generator.choice([0, np.pi])
        z = generator.uniform(0.01, 0.99) * np.exp(1j * turn)
        values.append(f"{z.real:.4f}{z.imag:+.4f}j" if is_pair else f"{z.real:.4f}")
    return values


def print_gaps():
    print("\n| Eigenvalues | Totals meet | Per-layer bounds meet | Largest gap of totals |\n|---|---:|---:|---:|")
    for name, share_of_pairs in (("Real", 0), ("Half of them pairs", 0.5), ("All pairs", 1)):
        generator = random.Random(0)
        found = [
            conic.depth(random_spectrum(generator, share_of_pairs), generator.randint(2, 4)) for _ in range(SPECTRA)
        ]
        gaps = np.array([(d.at_most - d.at_least, d.per_layer_at_most - d.per_layer_at_least) for d in found])
        totals, per_layer = (gaps == 0).mean(0)
        print(f"| {name} | {totals:.1%} | {per_layer:.1%} | {gaps[:, 0].max()} |", flush=True)


if __name__ == "__main__":
    print_times()
    print_gaps()
