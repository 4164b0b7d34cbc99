"""Time and memory of `conic-hmin`, up to its limits. Run: python tests/benchmarks/hmin.py"""

import random
import sys

import numpy as np
from measure import machine, measure, script


def spectrum(count, digits, signs):
    """Distinct eigenvalues: of both signs, all negative, or all negative but for one weak positive."""
    generator, moduli = random.Random(0), set()
    while len(moduli) < count:
        moduli.add(f"0.{generator.randrange(10 ** (digits - 1), 10**digits)}")
    values = [generator.choice("+-" if signs == "mixed" else "-") + modulus for modulus in sorted(moduli)]
    return ["0.1", *values[1:]] if signs == "one weak positive" else values


JOBS = [
    *((count, 3, "mixed", None) for count in (16, 64, 128, 256)),
    (256, 50, "mixed", None),
    *((2, 1, "one weak positive", lag) for lag in (100, 10_000)),
    (2, 8, "one weak positive", 10_000),
    (12, 3, "one weak positive", 10_000),
    (256, 3, "one weak positive", 2_500),
    (256, 3, "negative", 200),
    (256, 3, "negative", 10_000),
]


def main():
    hmin = [script("conic-hmin"), "--json", "--zeta"]
    pair = [sys.executable, "-c", "import cvxpy, sympy"], [*hmin, "0.7", "-0.5"]
    rounds = [[measure(command, 1) for command in pair] for _ in range(7)]  # In turns, as the machine's speed drifts.
    (floor, floor_memory), (job, job_memory) = np.median(rounds, axis=0)
    print(f"{machine()}\n\n| Job | Seconds | Ratio | Peak MiB |\n|---|---:|---:|---:|")
    print(f"| `import cvxpy, sympy` | {floor:.2f} | | {floor_memory:.0f} |")
    print(f"| The main job | {job:.2f} | {job / floor:.2f}x the import | {job_memory:.0f} |")
    seconds, memory = measure([*hmin, "0.7", "-0.5", "--tradeoff"])
    print(f"| Its trade-off curve | {seconds:.2f} | {seconds / job:.2f}x the main job | {memory:.0f} |")
    for count, digits, signs, lag in JOBS:
        window = [] if lag is None else ["--max-lag", str(lag)]
        seconds, memory = measure([*hmin, *spectrum(count, digits, signs), *window], 1 if lag else 3)
        name = f"{count} eigenvalues, {digits}-digit, {signs}, {f'to lag {lag:,}' if lag else 'all lags'}"
        print(f"| {name} | {seconds:.2f} | {seconds / job:.2f}x the main job | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
