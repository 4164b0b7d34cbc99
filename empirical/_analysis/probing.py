"""Belief probes on activations that the user brings, from any kind of model."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from empirical._data.source import Oracle
from empirical.measure._probes import Probes, ProbeTally
from empirical.measure._trial import MIN_SEQUENCES, Targets, lag_count
from spectral import InputError, ProcessLike
from spectral._shared import read_factors

ActivationsLike: TypeAlias = ArrayLike | Tensor | Sequence[ArrayLike | Tensor]
"""An array (sequences, positions, width), or a list with one for each layer."""

_BATCH_TOKENS = 4096


def probe(
    activations: ActivationsLike,
    tokens: ArrayLike | Tensor,
    process: ProcessLike,
    *,
    untrained: ActivationsLike | None = None,
) -> Probes:
    """Read the Bayes belief from any activations, such as an RNN's, and score that beside the controls.

    A fixed random half of the sequences fits the probes, and the other half scores them.

    Args:
        activations: An array or tensor (sequences, positions, width), or a list with one for each layer. Position t
            is the state after token t was read.
        tokens: Integers (sequences, positions), numbered as in the process. If there is one id more, and all
            sequences start with it, that is BOS, and the others are the process's tokens in order.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.
        untrained: The activations of an untrained model on the same tokens, for that control.
    """
    oracle = Oracle(read_factors(process))
    words, has_bos = _read_tokens(tokens, oracle)
    shape = (len(words), words.shape[1] + has_bos)
    layers = _read_layers(activations, shape, "activations")
    control = None
    if untrained is not None:
        control = _tally(_read_layers(untrained, shape, "untrained"), words, has_bos, oracle).result().best_r2
    return _tally(layers, words, has_bos, oracle).result(control)


def _tally(layers: list[Tensor], words: NDArray[np.int64], has_bos: bool, oracle: Oracle) -> ProbeTally:
    random = np.random.default_rng(0)
    fitting, scoring = np.array_split(random.permutation(len(words)), 2)  # The user's sequences may be sorted.
    positions = words.shape[1] + has_bos
    lags = lag_count(oracle, words.shape[1], len(fitting) * positions)
    tally = ProbeTally(oracle, [layer.shape[-1] for layer in layers], lags)
    size = max(1, _BATCH_TOKENS // positions)
    for half, take in ((fitting, tally.fit_on), (scoring, tally.score_on)):
        others = np.roll(half, 1)
        for start in range(0, len(half), size):
            own, unrelated = half[start : start + size], others[start : start + size]
            streams = [layer[own].cpu() for layer in layers]
            take(streams, Targets(oracle, words[own], has_bos), Targets(oracle, words[unrelated], has_bos))
    return tally


def _read_tokens(tokens: ArrayLike | Tensor, oracle: Oracle) -> tuple[NDArray[np.int64], bool]:
    """Return the process's tokens, and whether a BOS came before them."""
    ids = _as_tensor(tokens, "tokens").cpu().numpy()
    if ids.ndim != 2 or len(ids) < MIN_SEQUENCES or ids.shape[1] < 2:
        raise InputError(f"tokens must be at least {MIN_SEQUENCES} sequences of 2 tokens, a row each, not {ids.shape}")
    process, first, rest = oracle.process, ids[0, 0], ids[:, 1:]
    has_spare_id = not 0 <= first < process.token_count or (first not in rest and rest.max() == process.token_count)
    has_bos = bool((ids[:, 0] == first).all() and has_spare_id)
    words = (rest - (rest > first if first >= 0 else 0)) if has_bos else ids
    process.split(words)  # It refuses what is not a token.
    return words.astype(np.int64), has_bos


def _read_layers(activations: ActivationsLike, shape: tuple[int, int], name: str) -> list[Tensor]:
    is_list = isinstance(activations, list | tuple) and bool(activations)
    if is_list and _as_tensor(activations[0], name).ndim == 3:  # type: ignore[index]
        layers = [_as_tensor(layer, name) for layer in activations]  # type: ignore[union-attr]
    else:
        whole = _as_tensor(activations, name)
        layers = list(whole) if whole.ndim == 4 else [whole]
    for layer in layers:
        if layer.ndim != 3 or layer.shape[:2] != shape or not layer.shape[2]:
            raise InputError(f"{name} must have the shape ({shape[0]}, {shape[1]}, width), not {tuple(layer.shape)}")
        if not all(part.isfinite().all() for part in layer.split(1024)):
            raise InputError(f"{name} must be finite, but some are NaN or infinite")
    return layers


def _as_tensor(values: ActivationsLike, name: str) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    try:
        return torch.from_numpy(np.require(values, requirements=["C", "W"]))
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{name} must be a rectangular array of numbers") from None
