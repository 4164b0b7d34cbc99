"""Whole runs of `empirical-analyze`, reports included.

python tests/benchmarks/analysis.py [--pretrained] [--text FILE]

`--pretrained` adds DistilGPT-2, which is downloaded, on a process. `--text` adds it on a text, such as the paper's, on
a tenth of that and on ten times it. Their peaks show whether memory grows with the tokens.
"""

import argparse
import tempfile
from pathlib import Path

import torch
from measure import machine, measure, script

import empirical
from empirical._model.transformer import Architecture, untrained

ONE_LAYER = Path(__file__).parents[1] / "data" / "transformer_lens" / "trained.pt"
FOUR_LAYERS = Architecture(3, 10, 64, (1, 1, 1, 1), 8, 256)  # The model that most of the field trains.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pretrained", action="store_true")
    parser.add_argument("--text", type=Path)
    parser.add_argument("--only", default="", help="run only the jobs whose name has this")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        config, state = empirical.to_transformer_lens(untrained(FOUR_LAYERS, init="default"), version=2)
        torch.save({"config": config, "state_dict": state}, deep := Path(folder, "deep.pt"))
        mess3 = ["--process", "mess3(0.5, 0.85)"]
        jobs = {
            "One layer, two factors": ([ONE_LAYER, "--zeta", 0.7, -0.5, "--token-order", "simplexity"], 3),
            "Four layers": ([deep, *mess3], 3),
            "Four layers, 40,960 sequences": ([deep, *mess3, "--sequences", 40960], 1),
        }
        if arguments.pretrained:
            jobs["DistilGPT-2"] = (["hf:distilbert/distilgpt2", *mess3], 1)
        if arguments.text:
            text = arguments.text.read_text("utf-8")
            parts = {"a tenth of the": text[: len(text) // 10], "the": text, "ten times the": 10 * text}
            for name, part in parts.items():
                (path := Path(folder, f"{len(part)}.txt")).write_text(part, "utf-8")
                jobs[f"DistilGPT-2 on {name} text"] = (["hf:distilbert/distilgpt2", "--data", path], 1)
        jobs = {name: job for name, job in jobs.items() if arguments.only in name}
        print(f"{machine()}\n\n| Model | Seconds | Peak MiB |\n|---|---:|---:|")
        for name, (words, repeats) in jobs.items():
            command = [script("empirical-analyze"), *map(str, words), "--out", str(Path(folder, "report"))]
            seconds, peak = measure(command, repeats)
            print(f"| {name} | {seconds:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
