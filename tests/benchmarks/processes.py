"""Time and memory of `conic-hmin --process` on HMMs and other sources. Run: python tests/benchmarks/processes.py"""

import json
import tempfile
from pathlib import Path

import numpy as np
from measure import machine, measure, script

SOURCES = {
    "Three Mess3 and two Bloch walks, 432 tokens": ["mess3(0.15, 0.6)"] * 3 + ["tom_quantum(1, 3)"] * 2,
    "A mixture of two Mess3": ["mixture([mess3(0.1, 0.6), mess3(0.2, 0.6)])"],
    "Two Mess3 through one noisy channel": ["noisy([mess3(zeta=0.7), mess3(zeta=-0.5)], 0.2)"],
}


def dense(states):
    """Three tokens, with entries in thousandths."""
    random = np.random.default_rng(0)
    counts = [random.multinomial(1000, random.dirichlet(np.full(3 * states, 2))) for _ in range(states)]
    return np.reshape(counts, (states, 3, states)).transpose(1, 0, 2) / 1000


def main():
    job, _ = measure([script("conic-hmin"), "--json", "--zeta", "0.7", "-0.5"], 5)
    print(f"{machine()}; the main job takes {job:.2f} s\n")
    print("| States | Certificate | Seconds | Times the main job | Peak MiB |\n|---:|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        path, proof = Path(folder, "process.json"), ["--certificate", str(Path(folder, "proof.json"))]
        for states, certified in [(3, True), (6, True), (10, False), (10, True), (17, True), (32, False), (64, False)]:
            path.write_text(json.dumps({"matrices": dense(states).tolist()}))
            seconds, memory = measure([script("conic-hmin"), "--json", "--process", str(path), *proof * certified], 1)
            print(f"| {states} | {'yes' if certified else 'no'} | {seconds:.1f} | {seconds / job:.1f} | {memory:.0f} |")
    print("\n| Source | Seconds | Times the main job | Peak MiB |\n|---|---:|---:|---:|")
    for name, factors in SOURCES.items():
        seconds, memory = measure([script("conic-hmin"), "--json", "--process", *factors], 3)
        print(f"| {name} | {seconds:.1f} | {seconds / job:.1f} | {memory:.0f} |")


if __name__ == "__main__":
    main()
