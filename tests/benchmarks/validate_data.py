"""A million tokens of (0.7, -0.5), counted, trained on and judged. Run: python tests/benchmarks/validate_data.py

The verdict should be "confirmed" within 3 minutes on 2 cores, with the gain of head 2 within 1.5 times the counted one.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import machine, measure, script

import spectral

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tokens, run = Path(folder, "tokens.npy"), Path(folder, "run")
        slow, alternating = (spectral.mess3(zeta=z).sample(1, 10**6, seed=n) for n, z in enumerate(["0.7", "-0.5"]))
        np.save(tokens, 3 * slow[0] + alternating[0])
        command = [script("empirical-validate"), f"--data={tokens}", f"--out={run}", "--attention-only", "--lag-only"]
        print(machine())
        results = []
        for flags in ([], ["--expect=1"]):
            seconds, peak = measure([*command, *flags], repeats=1)
            results += json.loads((run / "result.json").read_bytes())["configurations"]
            print(f"{' '.join(flags) or 'The count'}: {results[-1]['verdict']} in {seconds:.0f} s and {peak:.0f} MiB")

    second = results[0]["gains"][1]
    print(f"Head 2 gains {second['gain']:.2e}, and was counted at {second['predicted']:.2e}")
    verdicts = [result["verdict"] for result in results]
    if verdicts != ["confirmed", "refuted"] or not 1 / 1.5 < second["gain"] / second["predicted"] < 1.5:
        sys.exit("That is not the expected result.")
