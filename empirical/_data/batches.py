"""Batches for a training loop of one's own."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from empirical._data.opening import SourceLike, read_source
from empirical._data.sampling import Sequences, Windows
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
    source: SourceLike, size: int = 64, context: int = 10, seed: int = 0, *, q: NumberLike | None = None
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
    if q is None and is_token_data(source):
        runs, token_count = _stored(cast(TokensLike, source))
        draw: Callable[..., Sequences] = Windows(runs, token_count, context, short=True, offsets=None).at_random
    else:
        process = read_source(source, q)
        draw, token_count = process.sampler([process], context, None), process.token_count
    count = size * max(1, _ENTRIES_AT_ONCE // (size * context * token_count))

    def drawn(first: int) -> Iterator[Batch]:
        data = draw([seed], first, count)
        targets = data.following if data.real is None else data.following.where(data.real, _NO_TARGET)
        for rows in torch.arange(count).split(size):
            bayes = data.predictions[0, rows].float() if data.marginals else None
            yield Batch(data.tokens[0, rows], targets[0, rows], bayes)

    return itertools.chain.from_iterable(map(drawn, itertools.count(0, count)))


def _stored(given: TokensLike) -> tuple[list[np.ndarray], int]:
    """Return the runs of all the tokens, which are mapped from a temporary file, and the id of BOS."""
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
            seen += int(np.count_nonzero(piece >= 0))
        file.flush()
        lengths = np.diff(np.unique(np.concatenate(edges)))
        unknown = np.broadcast_to(0, len(lengths))  # Neither places nor blocks matter here.
        return [np.memmap(file, ids.dtype, "r"), lengths, unknown, unknown], bos
