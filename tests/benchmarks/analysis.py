"""Whole runs of `empirical-analyze`, reports included. Run: python tests/benchmarks/analysis.py [--pretrained]

`--pretrained` adds DistilGPT-2, which is downloaded.
"""

import sys
import tempfile
from pathlib import Path

import torch
from measure import machine, measure, script

import empirical
from empirical._model.transformer import Architecture, untrained

ONE_LAYER = Path(__file__).parents[1] / "data" / "transformer_lens" / "trained.pt"
FOUR_LAYERS = Architecture(3, 10, 64, (1, 1, 1, 1), 8, 256)  # The model that most of the field trains.


def main():
    with tempfile.TemporaryDirectory() as folder:
        config, state = empirical.to_transformer_lens(untrained(FOUR_LAYERS, init="default"), version=2)
        torch.save({"config": config, "state_dict": state}, deep := Path(folder, "deep.pt"))
        mess3 = ["--process", "mess3(0.5, 0.85)"]
        jobs = {
            "One layer, two factors": ([ONE_LAYER, "--zeta", 0.7, -0.5, "--token-order", "simplexity"], 3),
            "Four layers": ([deep, *mess3], 3),
            "Four layers, 40,960 sequences": ([deep, *mess3, "--sequences", 40960], 1),
        }
        if "--pretrained" in sys.argv:
            jobs["DistilGPT-2"] = (["hf:distilbert/distilgpt2", *mess3], 1)
            jobs["DistilGPT-2, 160 sequences"] = (["hf:distilbert/distilgpt2", *mess3, "--sequences", 160], 1)
        print(f"{machine()}\n\n| Model | Seconds | Peak MiB |\n|---|---:|---:|")
        for name, (words, repeats) in jobs.items():
            command = [script("empirical-analyze"), *map(str, words), "--out", str(Path(folder, "report"))]
            seconds, peak = measure(command, repeats)
            print(f"| {name} | {seconds:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
