"""Batches for a training loop of one's own."""

import itertools
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from empirical._data.opening import SourceLike, read_source
from empirical._data.sampling import Sequences
from empirical._data.source import Source
from spectral import InputError
from spectral._shared import NumberLike, TokensLike, is_token_data, read_integer, read_tokens

_NO_TARGET = -100
_MOST_POSITIONS = 2**27
_ENTRIES_AT_ONCE = 2**18


class Batch(NamedTuple):
    """Sequences for one step, on the CPU.

    Attributes:
        tokens: The input, of shape (size, context). Each row begins with BOS, the id after the source's last.
        targets: The token that follows each. After a sequence's end it is -100, which torch's cross-entropy skips.
        bayes: The exact distribution of each target, of shape (size, context, tokens without BOS), or None for data.
    """

    tokens: Tensor
    targets: Tensor
    bayes: Tensor | None


def batches(
    source: SourceLike | TokensLike, size: int = 64, context: int = 10, seed: int = 0, *, q: NumberLike | None = None
) -> Iterator[Batch]:
    """Return endless batches of a process, of the eigenvalues of Mess3 factors of fidelity `q`, or of token data.

    A process gives new sequences each time, and none of those that models are scored on. Token data give random
    windows of all their tokens, which never cross a sequence's end or a gap. Ids stay as they are, and tokens that are
    not ids, such as letters, are numbered in sorted order. The same seed gives the same batches.

    >>> batch = next(batches([0.7, -0.5], size=4, context=6))
    >>> batch.tokens[:, 0].tolist(), tuple(batch.targets.shape), tuple(batch.bayes.shape)
    ([9, 9, 9, 9], (4, 6), (4, 6, 9))
    """
    context, seed = read_integer(context, "context", 1, _MOST_POSITIONS), read_integer(seed, "seed", 0, 2**62)
    size = read_integer(size, "size", 1, _MOST_POSITIONS // context)
    if q is None and not isinstance(source, Source) and is_token_data(source):
        return _windows(*_stored(source), size, context, seed)
    return _samples(read_source(source, q), size, context, seed)


def _samples(source: Source, size: int, context: int, seed: int) -> Iterator[Batch]:
    def drawn(first: int) -> Iterator[Batch]:
        data = source.training(seed, context, count, first)
        for part in torch.arange(count).split(size):
            bayes = data.predictions[part].float() if source.oracle else None
            yield Batch(data.tokens[part], _targets(data)[part], bayes)

    source.training(seed, context, 1)  # So that a process with symbols is refused now, and not in the loop.
    count = size * max(1, _ENTRIES_AT_ONCE // (size * context * source.token_count))
    return itertools.chain.from_iterable(map(drawn, itertools.count(0, count)))


def _stored(given: TokensLike) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the ids, mapped from a temporary file, the edges of their unbroken runs, and the id of BOS."""
    data = read_tokens(given, marks=False)
    names = sorted(name for name, count in zip(data.names, data.counts, strict=True) if count)
    if not names:
        raise InputError("the data hold no tokens")
    are_ids = all(name.isdecimal() and len(name) < 10 for name in names)
    numbers = {name: int(name) if are_ids else rank for rank, name in enumerate(names)}
    bos = max(numbers.values()) + 1
    ids = np.array([numbers.get(name, 0) for name in data.names], np.min_scalar_type(bos))
    edges, seen = [np.array([0, data.tokens])], 0
    with tempfile.TemporaryFile() as file:
        for piece in data.pieces():
            file.write(ids[piece[piece >= 0]].tobytes())
            edges.append(np.unique(seen + (piece >= 0).cumsum()[piece < 0]))
            seen += np.count_nonzero(piece >= 0)
        file.flush()
        return np.memmap(file, ids.dtype, "r"), np.unique(np.concatenate(edges)), bos


def _windows(ids: np.ndarray, edges: np.ndarray, bos: int, size: int, context: int, seed: int) -> Iterator[Batch]:
    """Yield windows, each as likely as any other. A run that is too short for one counts as one."""
    random, before = np.random.default_rng(seed), np.append(0, (np.diff(edges) - context + 1).clip(1).cumsum())
    while True:
        numbers = random.integers(before[-1], size=(size, 1))
        run = np.searchsorted(before, numbers, side="right") - 1
        places, ends = edges[run] + numbers - before[run] + np.arange(context), edges[run + 1]
        following = torch.from_numpy(np.array(ids[places.clip(max=ends - 1)], np.int64))
        data = Sequences(following, bos, real=torch.from_numpy(places < ends))
        yield Batch(data.tokens, _targets(data), None)


def _targets(data: Sequences) -> Tensor:
    return data.following if data.real is None else data.following.where(data.real, _NO_TARGET)
