"""From the plan of a shape to the attention of its heads."""

from collections.abc import Iterator

import numpy as np

from conic._depth.problem import Plan, Problem
from conic._depth.shapes import Shape, virtual_heads
from conic._depth.sharing import Share
from spectral import InputError
from spectral._support import Floats

_DRAWS = 100
_WORK = 2e6
"""Fewer heads are drawn where draws * slots^2 * lags would pass this."""


def attention_by_plan(problem: Problem, plan: Plan, shape: Shape, max_lag: int) -> Iterator[list[Floats]]:
    """Yield ways to carry out a plan, each with an array (heads, lags from 1) for every layer."""
    if plan.kind == "side by side":
        try:
            heads = problem.one_layer_proof.require_heads()
        except InputError:
            return
        weights = np.array([heads.attention_after(steps).to_list_flat() for steps in range(max_lag)], dtype=float)
        yield np.split(weights.T, np.cumsum(shape)[:-1])
    elif plan.kind == "delays":
        yield [_delays(heads, 1 + virtual_heads(shape[:layer]), max_lag) for layer, heads in enumerate(shape)]
    else:
        generator = np.random.default_rng(0)
        for _ in range(int(np.clip(_WORK / (1 + virtual_heads(shape)) ** 2 / max_lag, 3, _DRAWS))):
            drawn = [_draw(share, max_lag, generator) for share in plan.shares]
            yield [_take_layer(drawn, heads) if heads else np.zeros((0, max_lag)) for heads in shape]


def _take_layer(layers: list[Floats], heads: int) -> Floats:
    """Remove and return a layer of so many heads. Convolution commutes, so any layer may come at any depth."""
    return layers.pop([len(layer) for layer in layers].index(heads))


def _delays(heads: int, spacing: int, max_lag: int) -> Floats:
    """Return heads that attend to lags spacing, 2 * spacing, ... Each lag is then one sum of a delay a layer."""
    return (np.arange(1, max_lag + 1) == spacing * np.arange(1, heads + 1)[:, None]).astype(float)


def _draw(share: Share, max_lag: int, generator: np.random.Generator) -> Floats:
    """Return random heads for a layer: mixtures of its modes, each with just enough of the carrier to be >= 0."""
    roots = [mode.value for mode in share.modes]
    if share.helper:
        largest = max(map(abs, roots))
        roots.append(largest + generator.uniform(0, 1) * max(1 - largest, 0))
    spare = share.room - share.helper - sum(mode.size for mode in share.modes)
    roots += [0] * spare  # The room of later layers counts on this one being full.

    carrier = max((root.real for root in roots if not root.imag), default=0)
    sequences = np.array(list(_mode_sequences(roots, max_lag)))
    heads = generator.standard_normal((share.heads, len(sequences))) @ sequences
    if carrier <= 0:
        return np.abs(heads)  # Delays alone: any weights on the first lags will do.
    floor = np.sum(list(_mode_sequences([carrier] * roots.count(carrier), max_lag)), axis=0)
    deficit = np.max(-heads / np.maximum(floor, 1e-300), axis=1, keepdims=True)
    return heads + (deficit if len(sequences) > 1 else deficit + 1) * floor


def _mode_sequences(roots: list[complex], max_lag: int) -> Iterator[Floats]:
    """Yield a basis of the real sequences with these roots, from lag 1. Each repeat convolves a root's powers again."""
    for root in dict.fromkeys(roots):
        powers = complex(root) ** np.arange(max_lag)
        sequence = powers
        for _ in range(roots.count(root)):
            for part in (sequence.real, sequence.imag) if root.imag else (sequence.real,):
                yield part / np.maximum(np.linalg.norm(part), 1e-300)
            sequence = np.convolve(sequence, [0, *powers])[:max_lag]
