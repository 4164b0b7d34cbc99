"""The gains of `conic.from_data` against a lag-only model with a softmax output, fitted to a genome by likelihood.

Run: python tests/benchmarks/data_against_fit.py GENOME.fna.gz > tests/benchmarks/data_against_fit.csv
The genome is one record of A, C, G and T. This takes some minutes. The model shares no code with the estimate, keeps
the genome's copies, and starts at random. It has local optima, and a search that stops in one moves that gain to the
next head, so compare totals before single heads.
"""

import gzip
import sys

import numpy as np
from scipy.optimize import minimize

import conic

LAGS, BLOCKS, STARTS, HEADS = 8, 64, 6, 5


def word_counts(path):
    """For the even and the odd blocks: how often each base follows each context of LAGS + 1, the latest base first."""
    with gzip.open(path, "rt") as file:
        text = "".join(line.strip() for line in file if not line.startswith(">"))
    bases = np.searchsorted(list(b"ACGT"), np.frombuffer(text.upper().encode(), np.uint8))
    windows = np.lib.stride_tricks.sliding_window_view(bases, LAGS + 2)
    words = sum(windows[:, place] * 4**place for place in range(LAGS + 2))
    blocks = np.array_split(words, BLOCKS)
    return [np.bincount(np.concatenate(blocks[half::2]), minlength=4 ** (LAGS + 2)) for half in range(2)]


def contexts(counts):
    """The joint frequencies (next base, context) for contexts of 0 to LAGS + 1 bases."""
    return [counts.reshape(4, 4**length, -1).sum(axis=2) / counts.sum() for length in range(LAGS + 2)]


def cross_entropy(bias, weights, frequencies):
    """The mean loss over the context lengths, and its gradients. `weights` is (lag from 0, next base, base)."""
    logits, loss, pulls = bias[:, None], 0, []
    for length, joint in enumerate(frequencies):
        if length:
            logits = (logits[:, :, None] + weights[length - 1][:, None, :]).reshape(4, -1)
        odds, seen = np.exp(logits), joint.sum(axis=0)
        total = odds.sum(axis=0)
        loss += seen @ np.log(total) - np.vdot(joint, logits)
        pulls.append(odds * (seen / total) - joint)
    slopes = np.zeros_like(weights)
    for length in range(LAGS + 1, 0, -1):
        pull = pulls[length].reshape(4, -1, 4)
        slopes[length - 1] = np.ones(pull.shape[1]) @ pull
        pulls[length - 1] += pull @ np.ones(4)
    return loss / len(frequencies), pulls[0][:, 0] / len(frequencies), slopes / len(frequencies)


def loss_and_gradient(flat, heads, frequencies):
    attention, bias, skip, values = np.split(flat, np.cumsum([heads * LAGS, 4, 16]))
    attention, values = attention.reshape(heads, LAGS), values.reshape(heads, 16)
    weights = np.vstack([skip, attention.T @ values]).reshape(-1, 4, 4)
    loss, on_bias, slopes = cross_entropy(bias, weights, frequencies)
    on_lags = slopes[1:].reshape(LAGS, 16)
    parts = [values @ on_lags.T, on_bias, slopes[0], attention @ on_lags]
    return 100 * loss, 100 * np.concatenate([part.ravel() for part in parts])


def fit(heads, frequencies, random):
    """The best of several fits. Attention is kept non-negative."""
    results = []
    for _ in range(STARTS if heads else 1):
        start = np.concatenate([random.random(heads * LAGS) ** 2 / 2, random.normal(0, 0.05, 20 + 16 * heads)])
        bounds = [(0, None)] * (heads * LAGS) + [(None, None)] * (20 + 16 * heads)
        options = {"maxiter": 500, "maxcor": 50, "ftol": 1e-10}
        results.append(
            minimize(loss_and_gradient, start, (heads, frequencies), jac=True, bounds=bounds, options=options)
        )
    return min(results, key=lambda result: result.fun).x


def main(path):
    halves, random = [contexts(counts) for counts in word_counts(path)], np.random.default_rng(0)

    def held_out_loss(heads):
        losses = [
            loss_and_gradient(fit(heads, seen, random), heads, other)[0] for seen, other in (halves, halves[::-1])
        ]
        return np.mean(losses) / 100

    print("head,estimate,fitted_model,ratio")
    before = held_out_loss(0)
    for gain in conic.from_data(path, max_lag=LAGS).gains[:HEADS]:
        after = held_out_loss(gain.heads)
        fitted, before = before - after, after
        print(f"{gain.heads},{gain.gain:.2e},{fitted:.2e},{gain.gain / fitted:.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
