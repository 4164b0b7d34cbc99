"""Whole runs of `empirical-units`, beside one forward pass. Run: python tests/benchmarks/units.py

It downloads DistilGPT-2. The text is Python's own help.
"""

import json
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import torch
from measure import machine, measure, script
from transformers import AutoModelForCausalLM

import empirical

NAME = "distilbert/distilgpt2"


def forward_seconds(sequences, context):
    model, tokens = AutoModelForCausalLM.from_pretrained(NAME), torch.randint(50_000, (sequences, context))
    with torch.no_grad():
        model(tokens[:4])
        start = time.perf_counter()
        for batch in tokens.split(4):
            model(batch)
    return time.perf_counter() - start


def main():
    print(f"{machine()}\n\n| Job | Seconds | Peak MiB |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (text := folder / "text.txt").write_text("\n".join(topics.values()), "utf-8")
        empirical.validate([0.7, -0.5], heads=[6], seeds=1, out=folder / "toy")
        language = [f"hf:{NAME}", "--data", text]
        jobs = {
            "A toy model of 6 heads": [folder / "toy/models/model-h6-s0.safetensors"],
            "DistilGPT-2, its last layer": [*language, "--layer", 5],
            "The same on 4 times the tokens": [*language, "--layer", 5, "--sequences", 416],
            "DistilGPT-2": language,
        }
        for job, words in jobs.items():
            seconds, peak = measure([script("empirical-units"), *map(str, words), "--out", str(folder / "out")], 1)
            print(f"| {job} | {seconds:.1f} | {peak:,.0f} |", flush=True)
        found = json.loads((folder / "out/units.json").read_text())
    forward = forward_seconds(found["sequences"], found["context"])
    print(f"\nOne forward pass over those tokens takes {forward:.1f} s, so that is {seconds / forward:.1f} passes.")


if __name__ == "__main__":
    main()
