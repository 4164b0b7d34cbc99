"""Time and memory of `conic-hmin --verify` on long proofs. Run: python tests/benchmarks/verify.py"""

import itertools
import json
import tempfile
from fractions import Fraction
from pathlib import Path

from measure import machine, measure, script

import conic

WEIGHTS = 100_000


def cancelling(zeta):
    """The coefficients of (1 + x + x^2 + ...) prod (x - z), which are all positive."""
    polynomial = [Fraction(1)]
    for z in zeta:
        polynomial = [a - z * b for a, b in zip([0, *polynomial], [*polynomial, 0], strict=True)]
    *rising, total = itertools.accumulate(polynomial)
    return [*map(str, rising), *[str(total)] * (WEIGHTS - 2 * len(zeta)), *(str(total - x) for x in rising)]


def jobs():
    """Each job's name, eigenvalues, weights and exit status."""
    for count in (2, 16, 256):
        zeta = [Fraction(-300 - n, 1000) for n in range(count)]
        if count < 256:  # Those of 256 eigenvalues would have 1,500 digits each.
            yield f"{count} eigenvalues, weights that cancel", zeta, cancelling(zeta), 0
        yield f"{count} eigenvalues, weights that do not", zeta, ["1"] * WEIGHTS, 1


def main():
    hmin = [script("conic-hmin"), "--json"]
    job, memory = measure([*hmin, "--zeta", "0.7", "-0.5"], 5)
    print(f"{machine()}\n\n| `--verify` on {WEIGHTS:,} weights | Seconds | Ratio | Peak MiB |\n|---|---:|---:|---:|")
    print(f"| The main job | {job:.2f} | | {memory:.0f} |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "proof.json")
        for name, zeta, weights, status in jobs():
            certificate = conic.solve(zeta).certificate()
            certificate["lower"]["line"] = {"kind": "cancelling weights", "weights": weights}
            path.write_text(json.dumps(certificate))
            seconds, memory = measure([*hmin, "--verify", str(path)], expected_status=status)
            print(f"| {name} | {seconds:.2f} | {seconds / job:.2f}x the main job | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
