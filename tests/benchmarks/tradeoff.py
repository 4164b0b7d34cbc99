"""Time and memory of `conic-hmin --tradeoff`, up to its limits. Run: python tests/benchmarks/tradeoff.py"""

import tempfile
from pathlib import Path

import numpy as np
from measure import machine, measure, script

JOBS = {
    "Two eigenvalues, to lag 32": "--zeta 0.7 -0.5 --max-lag 32",
    "The same with `--token-attention`, to lag 8": "--zeta 0.7 -0.5 --token-attention",
    "The same with `--token-attention`, to lag 16": "--zeta 0.7 -0.5 --token-attention --max-lag 16",
    "Three eigenvalues, shapes of 2 layers": "--zeta 0.9 0.45 -0.5 --layers 2",
    "A cycle of 7 states, shapes of 4 layers, to lag 20": "--process noisy_cycle(7,0.1,0.6) --layers 4 --max-lag 20",
}


def float_hmm(states, tokens):
    random = np.random.default_rng(0)
    transition = (np.eye(states) + random.dirichlet(np.full(states, 0.5), states)) / 2
    emission = random.dirichlet(np.full(tokens, 0.5), states)
    return transition * emission.T[:, None]


def main():
    hmin = [script("conic-hmin"), "--json"]
    main_job, _ = measure([*hmin, "--zeta", "0.7", "-0.5"])
    print(f"{machine()}\n\n| Trade-off | Seconds | Ratio to the main job | Peak MiB |\n|---|---:|---:|---:|")
    jobs = {name: words.split() for name, words in JOBS.items()}
    with tempfile.TemporaryDirectory() as folder:
        for tokens in (4, 27):
            path = Path(folder, f"hmm{tokens}.npy")
            np.save(path, float_hmm(64, tokens))
            jobs[f"A float HMM of 64 states and {tokens} tokens"] = ["--process", str(path)]
        for name, words in jobs.items():
            seconds, memory = measure([*hmin, "--tradeoff", *words], repeats=1)
            print(f"| {name} | {seconds:.2f} | {seconds / main_job:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
