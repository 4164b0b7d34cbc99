"""Held-out sequences with each distinct prefix listed once. A model predicts the same wherever a prefix recurs."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from empirical._data.sampling import Sequences, held_out
from spectral import FactoredProcess


class Prefixes(NamedTuple):
    """The distinct prefixes of some sequences, in the order of the places where they first end."""

    tokens: Tensor
    """(sequences, context)"""
    places: Tensor
    """(prefixes,): where in the flattened tokens each one first ends."""
    counts: Tensor
    """(prefixes,): how many sequences begin with it."""
    exact: list[Tensor]
    """The Bayes prediction after it, as (outcomes, prefixes): of the joint token, and then of each factor's own."""


@lru_cache(maxsize=4)
def held_out_prefixes(process: FactoredProcess, context: int, count: int, first: int, device: torch.device) -> Prefixes:
    """Return the prefixes of `held_out`. The last few results are kept, since every model of a run asks for them."""
    sequences = held_out(process, context, count, first, device)
    places, counts = _distinct(sequences)
    joint = sequences.predictions.flatten(0, 1)[places].T.contiguous()
    return Prefixes(
        sequences.tokens, places, counts.double(), [joint, *(m @ joint for m in memberships(process, joint))]
    )


def memberships(process: FactoredProcess, like: Tensor) -> list[Tensor]:
    """Return for each factor the matrix (subtokens, joint tokens) that sums a joint distribution into its own."""
    subtokens = torch.from_numpy(process.split(range(process.token_count))).to(like.device)
    return [torch.nn.functional.one_hot(tokens).T.to(like) for tokens in subtokens]


def _distinct(sequences: Sequences) -> tuple[Tensor, Tensor]:
    """Return the place where each distinct prefix first ends, in rising order, and how often it occurs."""
    tokens = sequences.tokens
    rows = torch.arange(len(tokens), device=tokens.device)
    counts, label = torch.zeros_like(tokens), torch.zeros_like(rows)  # Equal prefixes have the same label.
    for position, column in enumerate(tokens.T):
        extended = label * (sequences.alphabet + 1) + column
        _, label, sizes = extended.unique(return_inverse=True, return_counts=True)
        first_rows = torch.full_like(sizes, len(tokens)).scatter_reduce(0, label, rows, "amin")
        counts[first_rows, position] = sizes
    (places,) = counts.flatten().nonzero(as_tuple=True)
    return places, counts.flatten()[places]
