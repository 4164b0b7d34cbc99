"""Time and memory of `conic-hmin` on float HMMs and complex eigenvalues. Run: python tests/benchmarks/limits.py"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import machine, measure, script


def complex_eigenvalues(count, digits, pointed):
    """In the upper half plane. The cone is pointed if the first is replaced by a larger positive one."""
    random = np.random.default_rng(0)
    values = random.uniform(0.1, 0.95, count) * np.exp(1j * random.uniform(0.05, 3.1, count))
    texts = [f"{value.real:.{digits}f}{value.imag:+.{digits}f}j" for value in values]
    return ["0.97", *texts[1:]] if pointed else texts


def float_hmm(folder, states, tokens):
    random = np.random.default_rng(0)
    transition, emission = random.dirichlet(np.ones(states), states), random.dirichlet(np.ones(tokens), states)
    path = Path(folder, f"{states}-{tokens}.npy")
    np.save(path, np.einsum("ij,jx->xij", transition, emission))
    return str(path)


def seconds_to_refuse(command):
    start = time.perf_counter()
    assert subprocess.run(command, capture_output=True).returncode == 2
    return time.perf_counter() - start


def main():
    hmin = script("conic-hmin")
    job, _ = measure([hmin, "--zeta", "0.7", "-0.5"], 5)
    print(f"{machine()}; the main job takes {job:.2f} s\n")
    print("| Job | Seconds | Times the main job | Peak MiB |\n|---|---:|---:|---:|")

    def row(name, *words):
        seconds, memory = measure([hmin, *words], 1)
        print(f"| {name} | {seconds:.1f} | {seconds / job:.1f} | {memory:.0f} |", flush=True)

    for count, digits in [(128, 3), (128, 16), (255, 3)]:
        for pointed in (True, False):
            name = f"{count} complex eigenvalues, {digits}-digit, {'pointed' if pointed else 'not pointed'}"
            row(name, "--zeta", *complex_eigenvalues(count, digits, pointed))
    with tempfile.TemporaryDirectory() as folder:
        for tokens in (4, 8, 27):
            row(f"A float HMM of 64 states and {tokens} tokens", "--process", float_hmm(folder, 64, tokens))
        proof = str(Path(folder, "proof.json"))
        seconds = seconds_to_refuse([hmin, "--process", float_hmm(folder, 40, 4), "--certificate", proof])
        print(f"| Refusing a certificate for 40 states | {seconds:.1f} | {seconds / job:.1f} | |")


if __name__ == "__main__":
    main()
