"""Time and memory of `conic-hmin --process` on dense HMMs. Run: python tests/benchmarks/processes.py"""

import json
import tempfile
from pathlib import Path

import numpy as np
from measure import machine, measure, script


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


if __name__ == "__main__":
    main()
